#include "serve/services.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "model/group.h"
#include "scope/workload.h"

#define FREE_PER_HELD 3
#define NAMES_AWAITED_NS (12 * NS_PER_SECOND)

static void services_clear_breakdown(struct breakdown *breakdown)
{
	for (int i = 0; i < BREAKDOWN_NAMES; i++)
		g_free(breakdown->items[i].name);
	*breakdown = (struct breakdown){0};
}

static u64 *services_share(struct breakdown *breakdown, const char *name)
{
	struct share *share = breakdown->items, *last = share + BREAKDOWN_NAMES - 1;

	if (!strcmp(name, OTHER_NAME))
		share = last;
	while (share < last && share->name && strcmp(share->name, name) != 0)
		share++;
	if (!share->name)
		share->name = g_strdup(share == last ? OTHER_NAME : name);
	return share->values;
}

static void services_free_one(void *data)
{
	struct service *service = data;

	for (char **text = service->labels; *text; text++)
		g_free(*text);
	for (int i = 0; i < TIMINGS; i++)
		stats_clear(&service->timings[i]);
	for (int i = 0; i < WAIT_MINUTES; i++)
		stats_clear(&service->minutes[i].pauses);
	g_ptr_array_unref(service->members);
	diagnosis_release(&service->diagnosis);
	services_clear_breakdown(&service->pause_kinds);
	services_clear_breakdown(&service->allocators);
	g_free(service->key);
	g_free(service->owner);
	g_free(service);
}

struct services *services_new(u32 limit, u64 retain_ns)
{
	struct services *services = g_new(struct services, 1);

	*services = (struct services){
		.limit = limit,
		.retain_ns = retain_ns,
		.list = g_ptr_array_new_with_free_func(services_free_one),
		.by_key = g_hash_table_new(g_str_hash, g_str_equal),
		.by_process = g_hash_table_new(NULL, NULL),
		.held_by_owner = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
	return services;
}

void services_free(struct services *services)
{
	g_hash_table_unref(services->by_key);
	g_hash_table_unref(services->by_process);
	g_hash_table_unref(services->held_by_owner);
	g_ptr_array_unref(services->list);
	g_free(services);
}

static u32 services_held(const struct services *services, const char *owner)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(services->held_by_owner, owner));
}

static void services_charge(struct services *services, const char *owner, int change)
{
	u32 held = services_held(services, owner) + change;

	services->named += change;
	if (held)
		g_hash_table_insert(services->held_by_owner, g_strdup(owner),
				    GUINT_TO_POINTER(held));
	else
		g_hash_table_remove(services->held_by_owner, owner);
}

/* Finds or adds one. NULL if the owner may have no more. */
static struct service *services_with_labels(struct services *services, const char *const *labels,
					    const char *owner)
{
	g_autofree char *key = g_strjoinv("\n", (char **)labels);
	struct service *service = g_hash_table_lookup(services->by_key, key);

	if (service)
		return service;
	if (owner &&
	    services_held(services, owner) * FREE_PER_HELD >= services->limit - services->named)
		return NULL;
	if (owner)
		services_charge(services, owner, 1);
	service = g_new0(struct service, 1);
	for (char **into = service->labels; *labels; labels += 2) {
		if (*labels[1]) {
			*into++ = g_strdup(labels[0]);
			*into++ = g_strdup(labels[1]);
		}
	}
	service->key = g_steal_pointer(&key);
	service->owner = g_strdup(owner);
	service->members = g_ptr_array_new();
	g_hash_table_insert(services->by_key, service->key, service);
	g_ptr_array_add(services->list, service);
	return service;
}

/* `overflowed` is where it has been until now, or NULL. */
static struct service *services_admit(struct services *services, const struct process *process,
				      struct service *overflowed)
{
	const struct workload workload = workload_of(process->cgroup, process->uid);
	const char *const labels[] = {
		/* clang-format off */
		"service", snapshot_service(process),
		"namespace", process->kubernetes.namespace,
		"pod", process->kubernetes.pod,
		"container", process->kubernetes.container,
		"runtime", process->runtime,
		"command", process->comm,
		"unit", workload.unit,
		"container_id", workload.container,
		"pod_id", workload.pod,
		NULL,
		/* clang-format on */
	};
	const char *const overflow[] = {
		"service",  OTHER_NAME, "runtime", process->runtime, "command", OTHER_NAME,
		"overflow", "true",	NULL,
	};
	struct service *service = services_with_labels(services, labels, workload.owner);

	if (service || overflowed)
		return service ? service : overflowed;
	services->overflowed++;
	return services_with_labels(services, overflow, NULL);
}

static void services_add_pauses(struct services *services, struct service *service,
				const struct span *pauses)
{
	u64 *kind = services_share(&service->pause_kinds, pauses->name);

	services->pauses += pauses->stats.count;
	services->pause_ns += pauses->stats.sum_ns;
	kind[SHARE_COUNT] += pauses->stats.count;
	kind[SHARE_NS] += pauses->stats.sum_ns;
	array_for_each(struct span, phase, pauses->children)
		if (!strcmp(phase->name, STOPPING_NAME))
			stats_merge(&service->timings[TIMING_SAFEPOINT], &phase->stats);
}

static void services_add_interval(struct services *services, struct service *service,
				  const struct figures *recent)
{
	array_for_each(struct span, span, recent->spans->children) {
		stats_merge(&service->timings[span->type], &span->stats);
		if (span->type == SPAN_PAUSE && span->stats.count)
			services_add_pauses(services, service, span);
	}
	service->gc_cpu_ns += recent->gc_cpu_ns;
	service->process_cpu_ns += recent->process_cpu_ns;
	service->tells_gc_cpu |= recent->tells_gc_cpu;
	service->cycles += figures_cycles(recent);
	service->reclaimed_bytes += recent->reclaimed_bytes;
	service->tells_reclaimed |= recent->heap_before != HEAP_UNKNOWN;
	service->unmatched += recent->gaps[GAP_UNMATCHED];
	for (int event = 0; recent->sizes && event < GCBPF_EVENTS; event++) {
		struct gcbpf_tally tally = figures_event_total(recent, event);

		service->events[event].count += tally.count;
		service->events[event].bytes += tally.bytes;
	}
	for (int i = 0; recent->explanation && i < ACTIVITIES; i++)
		service->explained_ns[i] += recent->explanation->ns[i];
	service->explained_pauses += recent->explanation ? recent->explanation->pauses : 0;
}

/* The time for which a process waited for its names. */
static void services_add_earlier(struct service *service, const struct process *process)
{
	const u64 earlier_ns = process->total.observed_ns - process->recent.observed_ns;

	service->observed_ns += earlier_ns;
	service->active_ns += earlier_ns;
}

static double services_known(u64 amount, u64 unknown)
{
	return amount == unknown ? NAN : (double)amount;
}

static void services_add_levels(struct service *service, const struct process *process)
{
	g_autoptr(GPtrArray) allocators = figures_entries(&process->total, TABLE_MEMORY);
	const struct live_heap live = live_heap_of(process);
	const bool has_bytes = live.is_known && !live.is_objects;
	const double own[] = {
		[LEVEL_HEAP_BEFORE] = services_known(process->total.heap_before, HEAP_UNKNOWN),
		[LEVEL_HEAP_AFTER] = services_known(process->total.heap_after, HEAP_UNKNOWN),
		[LEVEL_LIVE] = has_bytes ? (double)live.amount : NAN,
		[LEVEL_LIVE_OBJECTS] = live.is_known && live.is_objects ? (double)live.amount : NAN,
		[LEVEL_GROWTH] = has_bytes && live.has_trend ? live.growth_per_second : NAN,
		[LEVEL_HEAP_LIMIT] = services_known(process->vitals.heap_limit, 0),
		[LEVEL_RSS] = services_known(process->vitals.rss, 0),
	};
	double *levels = service->levels;

	service->processes++;
	for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
		if (!isnan(own[i]))
			levels[i] = own[i] + (isnan(levels[i]) ? 0 : levels[i]);
	levels[LEVEL_FULLEST] =
		fmax(levels[LEVEL_FULLEST], own[LEVEL_LIVE] / own[LEVEL_HEAP_LIMIT]);
	levels[LEVEL_MEMORY_LIMIT] =
		fmin(levels[LEVEL_MEMORY_LIMIT], services_known(process->vitals.memory_limit, 0));
	array_for_each(struct entry, allocator, allocators) {
		u64 *sums = services_share(&service->allocators, allocator->name);

		for (int kind = 0; kind < MEMORY_KINDS; kind++)
			sums[kind] += allocator->memory[kind];
	}
}

/* Idleness goes by the totals, since in one short interval a worker may not collect either. */
static u64 services_idle_ns(const struct service *service)
{
	struct group *group = service->members->len > 1 ? group_new(service->members, true) : NULL;
	const u64 idle_ns = group ? group->recent_idle_ns : 0;

	g_clear_pointer(&group, group_free);
	return idle_ns;
}

static void services_find_wait(struct service *service, u64 minute_now)
{
	static const double shares[WAITS] = {0.1, 0.01, 0.001};
	struct stats pauses = {0};
	u64 active_ns = 0;

	for (int i = 0; i < WAIT_MINUTES; i++) {
		if (minute_now - service->minutes[i].number >= WAIT_MINUTES)
			continue;
		stats_merge(&pauses, &service->minutes[i].pauses);
		active_ns += service->minutes[i].active_ns;
	}
	for (int i = 0; i < WAITS; i++)
		service->wait_ns[i] = cost_wait_ns(&pauses, active_ns, shares[i]);
	stats_clear(&pauses);
}

/* What takes all of a service's processes together. */
static void services_take_members(struct service *service, u64 now_ns)
{
	const u64 minute_now = now_ns / (60 * NS_PER_SECOND);
	struct minute *minute = &service->minutes[minute_now % WAIT_MINUTES];
	u64 observed_ns = 0, active_ns;

	if (minute->number != minute_now) {
		stats_clear(&minute->pauses);
		*minute = (struct minute){minute_now};
	}
	service->processes = 0;
	for (int i = 0; i < LEVELS; i++)
		service->levels[i] = NAN;
	services_clear_breakdown(&service->allocators);
	array_for_each(struct process, process, service->members) {
		struct stats pauses = span_total(process->recent.spans, SPAN_PAUSE);

		stats_merge(&minute->pauses, &pauses);
		stats_clear(&pauses);
		observed_ns += process->recent.observed_ns;
		service->oom_kills +=
			process->was_oom_killed && process->exited && !process->is_past;
		if (!process->exited)
			services_add_levels(service, process);
	}
	active_ns = observed_ns - services_idle_ns(service);
	service->observed_ns += observed_ns;
	service->active_ns += active_ns;
	minute->active_ns += active_ns;
	services_find_wait(service, minute_now);
	/* The overflow mixes programs that have nothing in common. */
	if (service->owner)
		diagnosis_take(&service->diagnosis, service->members, observed_ns - active_ns,
			       now_ns);
	g_ptr_array_set_size(service->members, 0);
}

static void services_expire(struct services *services, u64 now_ns)
{
	for (guint i = services->list->len; i-- > 0;) {
		struct service *service = services->list->pdata[i];

		if (!service->owner || service->processes ||
		    (service->is_retained && now_ns - service->seen_ns <= services->retain_ns))
			continue;
		services_charge(services, service->owner, -1);
		g_hash_table_remove(services->by_key, service->key);
		g_ptr_array_remove_index(services->list, i);
	}
}

void services_take(struct services *services, const struct snapshot *snapshot)
{
	g_autoptr(GHashTable) before = services->by_process;

	services->by_process = g_hash_table_new(NULL, NULL);
	services->in_overflow = 0;
	array_for_each(struct process, process, snapshot->processes) {
		struct service *service =
			g_hash_table_lookup(before, GSIZE_TO_POINTER(process->id));
		const bool is_new = !service;

		/* A series cannot be renamed. Its figures wait in its totals. */
		if (is_new && process->awaits_names && !process->exited && !snapshot->final &&
		    process->total.observed_ns < NAMES_AWAITED_NS)
			continue;
		if (process->was_launcher)
			continue;
		if (!service || (!service->owner && !process->exited))
			service = services_admit(services, process, service);
		services->in_overflow += !service->owner && !process->exited;
		g_hash_table_insert(services->by_process, GSIZE_TO_POINTER(process->id), service);
		service->seen_ns = snapshot->elapsed_ns;
		if (!service->since_ns)
			service->since_ns = snapshot->start_ns + snapshot->clock_step_ns +
					    snapshot->elapsed_ns - snapshot->recent_ns;
		service->is_retained |= process->exited;
		service->tells_pauses |= process->tells_pauses;
		service->tells_cycles |= process->tells_cycles;
		service->tells_other_stops |= process->tells_other_stops;
		services_add_interval(services, service,
				      is_new ? &process->total : &process->recent);
		if (is_new)
			services_add_earlier(service, process);
		g_ptr_array_add(service->members, process);
	}
	array_for_each(struct service, service, services->list)
		services_take_members(service, snapshot->elapsed_ns);
	services_expire(services, snapshot->elapsed_ns);
	services->lost = snapshot->lost;
	services->attach_failures = snapshot->attach_failures;
	services->untraced = snapshot->untraced;
}
