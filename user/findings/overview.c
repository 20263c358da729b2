#include "findings/overview.h"

#include "base/array.h"

/* A worker that has only just started collects as its service does not. */
#define SETTLED_NS (5 * NS_PER_SECOND)

/* Keeps the costlier of each kind, and frees `from`. */
static void overview_take(struct findings *into, struct findings *from, const char *owner)
{
	for (u32 i = 0; i < from->count; i++) {
		struct finding *finding = &from->items[i];
		struct finding *rival = (struct finding *)findings_find(into, finding->kind);

		g_string_prepend(g_string_prepend(finding->summary, ": "), owner);
		if (!rival) {
			into->items[into->count++] = *finding;
			*finding = (struct finding){0};
		} else if (rival->cost < finding->cost) {
			const struct finding cheaper = *rival;

			*rival = *finding;
			*finding = cheaper;
		}
	}
	findings_rank(into);
	findings_free(from);
}

/* One sick worker can vanish in the sums of many. */
struct findings *overview_of_service(const struct group *service)
{
	struct findings *findings = findings_of(service->worst, &service->figures);

	if (findings->count || service->processes->len == 1)
		return findings;
	array_for_each(struct process, process, service->processes) {
		struct findings *own;

		if (!process->pid || process->total.observed_ns < SETTLED_NS)
			continue;
		own = findings_of(process, &process->total);
		overview_take(findings, own, own->count ? snapshot_title(process).text : "");
	}
	return findings;
}

struct findings *overview_of(const GPtrArray *processes)
{
	g_autoptr(GPtrArray) services = group_by_service(processes, true);
	struct findings *costliest, *all;

	if (!services->len)
		return g_new0(struct findings, 1);
	costliest = overview_of_service(services->pdata[0]);
	if (services->len == 1)
		return costliest;
	all = g_new0(struct findings, 1);
	all->verdict = costliest->verdict;
	all->unjudged = costliest->unjudged;
	all->all_clear = g_strdup(costliest->all_clear);
	array_for_each(struct group, service, services)
		overview_take(all,
			      service == services->pdata[0] ? costliest
							    : overview_of_service(service),
			      snapshot_service(service->worst));
	return all;
}
