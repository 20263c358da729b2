#include "serve/services.h"

#include <string.h>

#include "base/array.h"
#include "serve/workload.h"

#define FREE_PER_HELD 3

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
	service->heap_before = service->heap_after = HEAP_UNKNOWN;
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
		"runtime",	process->runtime,   "command", process->comm, "unit", workload.unit,
		"container_id", workload.container, "pod_id",  workload.pod,  NULL,
	};
	const char *const overflow[] = {
		"runtime", process->runtime, "command", OTHER_NAME, "overflow", "true", NULL,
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
	service->observed_ns += recent->observed_ns;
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

static void services_add_heap(u64 *sum, u64 bytes)
{
	if (bytes != HEAP_UNKNOWN)
		*sum = bytes + (*sum == HEAP_UNKNOWN ? 0 : *sum);
}

static void services_add_levels(struct service *service, const struct figures *total)
{
	g_autoptr(GPtrArray) allocators = figures_entries(total, TABLE_MEMORY);

	service->processes++;
	services_add_heap(&service->heap_before, total->heap_before);
	services_add_heap(&service->heap_after, total->heap_after);
	array_for_each(struct entry, allocator, allocators) {
		u64 *sums = services_share(&service->allocators, allocator->name);

		for (int kind = 0; kind < MEMORY_KINDS; kind++)
			sums[kind] += allocator->memory[kind];
	}
}

static void services_expire(struct services *services, u64 now_ns)
{
	for (guint i = services->list->len; i-- > 0;) {
		struct service *service = services->list->pdata[i];

		if (!service->owner || now_ns - service->seen_ns <= services->retain_ns)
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
	array_for_each(struct service, service, services->list) {
		service->processes = 0;
		service->heap_before = service->heap_after = HEAP_UNKNOWN;
		services_clear_breakdown(&service->allocators);
	}
	array_for_each(struct process, process, snapshot->processes) {
		struct service *service =
			g_hash_table_lookup(before, GSIZE_TO_POINTER(process->id));

		if (!service || (!service->owner && !process->exited))
			service = services_admit(services, process, service);
		services->in_overflow += !service->owner && !process->exited;
		g_hash_table_insert(services->by_process, GSIZE_TO_POINTER(process->id), service);
		service->seen_ns = snapshot->elapsed_ns;
		service->tells_pauses |= process->tells_pauses;
		service->tells_cycles |= process->tells_cycles;
		service->tells_other_stops |= process->tells_other_stops;
		services_add_interval(services, service, &process->recent);
		if (!process->exited)
			services_add_levels(service, &process->total);
	}
	services_expire(services, snapshot->elapsed_ns);
	services->lost = snapshot->lost;
	services->attach_failures = snapshot->attach_failures;
	services->untraced = snapshot->untraced;
}
