#include "serve/metrics.h"

#include <math.h>

#include "base/array.h"

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Adds a service's series, or none where its runtime cannot tell. */
typedef void metrics_writer(struct exposition *out, const struct service *service, int which);

enum scalar {
	SCALAR_PROCESSES,
	SCALAR_OBSERVED,
	SCALAR_CYCLES,
	SCALAR_UNMATCHED,
	SCALAR_ACTIVE,
	SCALAR_STALLED,
	SCALAR_GC_CPU,
	SCALAR_PROCESS_CPU,
	SCALAR_OOM_KILLS,
	SCALAR_RECLAIMED,
	SCALAR_ALLOCATIONS,
	SCALAR_ALLOCATED,
};

static double metrics_seconds(u64 ns)
{
	return (double)ns / NS_PER_SECOND;
}

static void metrics_timing(struct exposition *out, const struct service *service, int timing)
{
	if (service->timings[timing].count || (timing == SPAN_PAUSE && service->tells_pauses) ||
	    (timing == SPAN_OTHER_STOP && service->tells_other_stops))
		exposition_add_histogram(out, service->labels, &service->timings[timing]);
}

static void metrics_scalar(struct exposition *out, const struct service *service, int scalar)
{
	const struct gcbpf_tally *allocs = &service->events[GCBPF_EVENT_ALLOC];
	const struct {
		bool is_known;
		double value;
	} scalars[] = {
		[SCALAR_PROCESSES] = {true, (double)service->processes},
		[SCALAR_OBSERVED] = {true, metrics_seconds(service->observed_ns)},
		[SCALAR_CYCLES] = {service->tells_cycles, (double)service->cycles},
		[SCALAR_UNMATCHED] = {true, (double)service->unmatched},
		[SCALAR_ACTIVE] = {true, metrics_seconds(service->active_ns)},
		[SCALAR_STALLED] = {true, metrics_seconds(service->timings[SPAN_STALL].sum_ns)},
		[SCALAR_GC_CPU] = {service->tells_gc_cpu, metrics_seconds(service->gc_cpu_ns)},
		[SCALAR_PROCESS_CPU] = {true, metrics_seconds(service->process_cpu_ns)},
		[SCALAR_OOM_KILLS] = {true, (double)service->oom_kills},
		[SCALAR_RECLAIMED] = {service->tells_reclaimed, (double)service->reclaimed_bytes},
		[SCALAR_ALLOCATIONS] = {allocs->count != 0, (double)allocs->count},
		[SCALAR_ALLOCATED] = {allocs->count != 0, (double)allocs->bytes},
	};

	if (scalars[scalar].is_known)
		exposition_add(out, service->labels, NULL, scalars[scalar].value);
}

static void metrics_level(struct exposition *out, const struct service *service, int level)
{
	if (!isnan(service->levels[level]))
		exposition_add(out, service->labels, NULL, service->levels[level]);
}

static void metrics_wait(struct exposition *out, const struct service *service, int wait)
{
	if (service->tells_pauses)
		exposition_add(out, service->labels, NULL, service->wait_ns[wait] / NS_PER_SECOND);
}

static void metrics_pause_kinds(struct exposition *out, const struct service *service, int which)
{
	for (int i = 0; i < BREAKDOWN_NAMES; i++) {
		const struct share *kind = &service->pause_kinds.items[i];

		if (kind->name)
			exposition_add(out, service->labels, LABELS("kind", kind->name),
				       which == SHARE_NS ? metrics_seconds(kind->values[which])
							 : (double)kind->values[which]);
	}
}

static void metrics_activities(struct exposition *out, const struct service *service, int unused)
{
	(void)unused;
	for (int i = 0; service->explained_pauses && i < ACTIVITIES; i++)
		exposition_add(out, service->labels, LABELS("activity", explain_activity_name(i)),
			       metrics_seconds(service->explained_ns[i]));
}

static void metrics_findings(struct exposition *out, const struct service *service, int unused)
{
	(void)unused;
	for (int kind = 0; kind < FINDING_KINDS; kind++)
		if (service->diagnosis.ever_found >> kind & 1)
			exposition_add(out, service->labels,
				       LABELS("kind", findings_kind_name(kind)),
				       service->diagnosis.found >> kind & 1);
}

static void metrics_chunks(struct exposition *out, const struct service *service, int in_bytes)
{
	for (int event = GCBPF_EVENT_CHUNK_NEW; event < GCBPF_EVENT_HEAP_CREATED; event++) {
		const struct gcbpf_tally *tally = &service->events[event];

		if (tally->count)
			exposition_add(out, service->labels,
				       LABELS("event", figures_event_name(event)),
				       (double)(in_bytes ? tally->bytes : tally->count));
	}
}

static void metrics_allocators(struct exposition *out, const struct service *service, int kind)
{
	for (int i = 0; i < BREAKDOWN_NAMES; i++) {
		const struct share *allocator = &service->allocators.items[i];

		if (allocator->name)
			exposition_add(out, service->labels, LABELS("allocator", allocator->name),
				       (double)allocator->values[kind]);
	}
}

static const struct {
	metrics_writer *write;
	int which;
	struct family family;
} by_service[] = {
	/* clang-format off */
	{metrics_timing, SPAN_PAUSE, {"gcbpf_pause_seconds", METRIC_HISTOGRAM,
	 "Stops of application threads for garbage collection."}},
	{metrics_timing, TIMING_SAFEPOINT, {"gcbpf_time_to_safepoint_seconds", METRIC_HISTOGRAM,
	 "The part of a pause spent waiting for threads to stop."}},
	{metrics_timing, SPAN_STALL, {"gcbpf_stall_seconds", METRIC_HISTOGRAM,
	 "Times that one application thread did or waited for collector work."}},
	{metrics_timing, SPAN_CONCURRENT, {"gcbpf_concurrent_seconds", METRIC_HISTOGRAM,
	 "Collector work beside the running application."}},
	{metrics_timing, SPAN_OTHER_STOP, {"gcbpf_other_stop_seconds", METRIC_HISTOGRAM,
	 "Stops of the world that were not for garbage collection."}},
	{metrics_scalar, SCALAR_STALLED, {"gcbpf_stalled_seconds_total", METRIC_COUNTER,
	 "Wall time in stalls, summed over threads."}},
	{metrics_scalar, SCALAR_GC_CPU, {"gcbpf_gc_cpu_seconds_total", METRIC_COUNTER,
	 "CPU time of all collector work."}},
	{metrics_scalar, SCALAR_PROCESS_CPU, {"gcbpf_process_cpu_seconds_total", METRIC_COUNTER,
	 "CPU time of the processes, the collector's included."}},
	{metrics_scalar, SCALAR_ACTIVE, {"gcbpf_active_seconds_total", METRIC_COUNTER,
	 "Wall time under trace, summed over processes apart from idle ones."}},
	{metrics_wait, WAIT_P90, {"gcbpf_wait_p90_seconds", METRIC_GAUGE,
	 "The wait for a pause that 1 request in 10 exceeded, in the last 4 to 5 minutes."}},
	{metrics_wait, WAIT_P99, {"gcbpf_wait_p99_seconds", METRIC_GAUGE,
	 "The wait for a pause that 1 request in 100 exceeded, in the last 4 to 5 minutes."}},
	{metrics_wait, WAIT_P999, {"gcbpf_wait_p999_seconds", METRIC_GAUGE,
	 "The wait for a pause that 1 request in 1,000 exceeded, in the last 4 to 5 minutes."}},
	{metrics_findings, 0, {"gcbpf_finding", METRIC_GAUGE,
	 "1 if the last 1 to 2 minutes show this kind of problem, and 0 once they no longer do."}},
	{metrics_level, LEVEL_LIVE, {"gcbpf_live_heap_bytes", METRIC_GAUGE,
	 "Heap that survives collection, summed over live processes."}},
	{metrics_level, LEVEL_LIVE_OBJECTS, {"gcbpf_live_objects", METRIC_GAUGE,
	 "Objects that survive collection, for a runtime that cannot tell bytes."}},
	{metrics_level, LEVEL_GROWTH, {"gcbpf_live_heap_growth_bytes_per_second", METRIC_GAUGE,
	 "The live heap's trend, summed over live processes; 0 if it is steady."}},
	{metrics_level, LEVEL_HEAP_LIMIT, {"gcbpf_heap_limit_bytes", METRIC_GAUGE,
	 "The runtime's limit on its heap, summed over live processes."}},
	{metrics_level, LEVEL_FULLEST, {"gcbpf_live_heap_limit_ratio", METRIC_GAUGE,
	 "The live heap as a share of the runtime's limit, in the fullest process."}},
	{metrics_level, LEVEL_RSS, {"gcbpf_rss_bytes", METRIC_GAUGE,
	 "Resident memory, summed over live processes."}},
	{metrics_level, LEVEL_MEMORY_LIMIT, {"gcbpf_memory_limit_bytes", METRIC_GAUGE,
	 "The lowest limit on the memory of a live process's cgroup."}},
	{metrics_scalar, SCALAR_OOM_KILLS, {"gcbpf_oom_kills_total", METRIC_COUNTER,
	 "Processes that the kernel killed for memory."}},
	{metrics_pause_kinds, SHARE_COUNT, {"gcbpf_kind_pauses_total", METRIC_COUNTER,
	 "Pauses, by the runtime's name for them."}},
	{metrics_pause_kinds, SHARE_NS, {"gcbpf_kind_pause_seconds_total", METRIC_COUNTER,
	 "Pause time, by the runtime's name for the pause."}},
	{metrics_activities, 0, {"gcbpf_explained_seconds_total", METRIC_COUNTER,
	 "Pause time, by what the collector was doing or waiting for."}},
	{metrics_scalar, SCALAR_CYCLES, {"gcbpf_cycles_total", METRIC_COUNTER,
	 "Collections."}},
	{metrics_level, LEVEL_HEAP_BEFORE, {"gcbpf_heap_before_bytes", METRIC_GAUGE,
	 "Heap in use before the last collection, summed over live processes."}},
	{metrics_level, LEVEL_HEAP_AFTER, {"gcbpf_heap_after_bytes", METRIC_GAUGE,
	 "Heap in use after the last collection, summed over live processes."}},
	{metrics_scalar, SCALAR_RECLAIMED, {"gcbpf_reclaimed_bytes_total", METRIC_COUNTER,
	 "Heap before collections less heap after; a lower bound for a concurrent collector."}},
	{metrics_scalar, SCALAR_ALLOCATIONS, {"gcbpf_allocations_total", METRIC_COUNTER,
	 "Allocations."}},
	{metrics_scalar, SCALAR_ALLOCATED, {"gcbpf_allocated_bytes_total", METRIC_COUNTER,
	 "Memory allocated."}},
	{metrics_chunks, false, {"gcbpf_chunks_total", METRIC_COUNTER,
	 "Pieces of heap, by what happened to them."}},
	{metrics_chunks, true, {"gcbpf_chunk_bytes_total", METRIC_COUNTER,
	 "The size of pieces of heap, by what happened to them."}},
	{metrics_allocators, MEMORY_RESERVED, {"gcbpf_allocator_reserved_bytes", METRIC_GAUGE,
	 "Address space that an allocator holds, summed over live processes."}},
	{metrics_allocators, MEMORY_COMMITTED, {"gcbpf_allocator_committed_bytes", METRIC_GAUGE,
	 "Memory that an allocator has committed, summed over live processes."}},
	{metrics_allocators, MEMORY_USED, {"gcbpf_allocator_used_bytes", METRIC_GAUGE,
	 "Memory that an allocator has handed out, summed over live processes."}},
	{metrics_scalar, SCALAR_PROCESSES, {"gcbpf_processes", METRIC_GAUGE,
	 "Live processes that are traced."}},
	{metrics_scalar, SCALAR_OBSERVED, {"gcbpf_observed_seconds_total", METRIC_COUNTER,
	 "Wall time under trace, summed over processes."}},
	{metrics_scalar, SCALAR_UNMATCHED, {"gcbpf_unmatched_events_total", METRIC_COUNTER,
	 "Begins and ends that were left out for want of their partner."}},
	/* clang-format on */
};

static void metrics_add_own(struct exposition *out, const char *name, enum metric_type type,
			    const char *help, const char *const *labels, u64 value)
{
	exposition_begin(out, &(struct family){name, type, help});
	exposition_add(out, NULL, labels, (double)value);
}

static void metrics_add_pushes(struct exposition *out, const struct push_counts *pushes)
{
	static const char *const results[] = {
		[PUSH_ACCEPTED] = "accepted", [PUSH_REFUSED] = "refused", [PUSH_FAILED] = "failed"};

	exposition_begin(
		out,
		&(struct family){"gcbpf_otlp_requests_total", METRIC_COUNTER,
				 "Requests to the OTLP receiver. One that failed is tried again."});
	for (int i = 0; i < PUSH_RESULTS; i++)
		exposition_add(out, NULL, LABELS("result", results[i]),
			       (double)pushes->requests[i]);
	metrics_add_own(out, "gcbpf_otlp_dropped_pushes_total", METRIC_COUNTER,
			"Pushes that gave way to a newer one before they arrived.", NULL,
			pushes->dropped);
	metrics_add_own(out, "gcbpf_otlp_rejected_points_total", METRIC_COUNTER,
			"Points that the OTLP receiver left out of requests that it accepted.",
			NULL, pushes->rejected_points);
}

void metrics_write_own(struct exposition *out, const struct services *services)
{
	if (services->is_pushed)
		metrics_add_pushes(out, &services->pushes);
	metrics_add_own(out, "gcbpf_lost_events_total", METRIC_COUNTER,
			"Events that gcbpf had no room for.", NULL, services->lost);
	metrics_add_own(out, "gcbpf_attach_failures_total", METRIC_COUNTER,
			"Processes with a runtime that gcbpf could not trace.", NULL,
			services->attach_failures);
	metrics_add_own(out, "gcbpf_overflowed_processes_total", METRIC_COUNTER,
			"Processes that got no series of their own.", NULL, services->overflowed);
	metrics_add_own(out, "gcbpf_untraced_processes", METRIC_GAUGE,
			"Live processes with a runtime that gcbpf cannot trace.", NULL,
			services->untraced);
	metrics_add_own(out, "gcbpf_overflow_processes", METRIC_GAUGE,
			"Live processes that have no series of their own.", NULL,
			services->in_overflow);
	metrics_add_own(out, "gcbpf_services", METRIC_GAUGE, "Services with series of their own.",
			NULL, services->named);
	metrics_add_own(out, "gcbpf_services_limit", METRIC_GAUGE, "The value of --max-services.",
			NULL, services->limit);
	metrics_add_own(out, "gcbpf_build_info", METRIC_GAUGE, "The version of gcbpf.",
			LABELS("version", GCBPF_VERSION), 1);
}

void metrics_write_service(struct exposition *out, const struct service *service)
{
	for (size_t i = 0; i < G_N_ELEMENTS(by_service); i++) {
		exposition_begin(out, &by_service[i].family);
		by_service[i].write(out, service, by_service[i].which);
	}
}

GBytes *metrics_render(const struct services *services, enum format format)
{
	struct exposition *out = exposition_new(format);

	for (size_t i = 0; i < G_N_ELEMENTS(by_service); i++) {
		exposition_begin(out, &by_service[i].family);
		array_for_each(struct service, service, services->list)
			by_service[i].write(out, service, by_service[i].which);
	}
	metrics_write_own(out, services);
	return exposition_finish(out);
}
