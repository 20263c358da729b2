#include "model/group.h"

#include <math.h>
#include <string.h>

#include "base/array.h"

/* A process is idle if it has under this share of the busiest one's CPU, and of the worst one's GC.
 */
#define IDLE_SHARE 0.05

static const struct figures *group_figures(const struct process *process, bool of_totals)
{
	return of_totals ? &process->total : &process->recent;
}

/* GC CPU is a share of the CPU of the runtimes that tell it, and of no others. */
static u64 group_cpu_untold(const GPtrArray *processes, bool of_totals)
{
	g_autoptr(GHashTable) telling = g_hash_table_new(g_str_hash, g_str_equal);
	u64 untold_ns = 0;

	array_for_each(struct process, process, processes)
		if (group_figures(process, of_totals)->tells_gc_cpu)
			g_hash_table_add(telling, (char *)process->runtime);
	array_for_each(struct process, process, processes)
		if (g_hash_table_size(telling) && !g_hash_table_contains(telling, process->runtime))
			untold_ns += group_figures(process, of_totals)->process_cpu_ns;
	return untold_ns;
}

struct group *group_new(GPtrArray *processes, bool of_totals)
{
	g_autofree double *severities = g_new(double, processes->len);
	g_autofree double *cpus = g_new(double, processes->len);
	struct group *group = g_new0(struct group, 1);
	double worst = -1, busiest = 0;
	u64 open_ns = 0;

	group->processes = g_ptr_array_ref(processes);
	group->is_idle = g_new0(bool, processes->len);
	figures_init(&group->figures);
	for (guint i = 0; i < processes->len; i++) {
		const struct figures *figures = group_figures(processes->pdata[i], of_totals);
		const struct process *process = processes->pdata[i];
		struct cost cost = cost_without_wait(figures);

		cost.open_ns = MIN(process->open_pause.ns, figures->observed_ns);
		cost_set_shares(&cost);
		open_ns += cost.open_ns;
		severities[i] = cost_severity(&cost);
		cpus[i] = (double)cost.process_cpu_ns / (double)MAX(cost.observed_ns, 1);
		busiest = fmax(busiest, cpus[i]);
		if (severities[i] > worst) {
			worst = severities[i];
			group->worst = processes->pdata[i];
		}
		figures_merge(&group->figures, figures);
	}
	for (guint i = 0; i < processes->len; i++) {
		/* With no CPU time to go by, only one that never collected is taken to be idle. */
		if (severities[i] >= worst * IDLE_SHARE || cpus[i] > busiest * IDLE_SHARE ||
		    (!busiest && severities[i] > 0))
			continue;
		group->idle++;
		group->recent_idle_ns +=
			((struct process *)processes->pdata[i])->recent.observed_ns;
		group->is_idle[i] = true;
		group->figures.idle_ns +=
			group_figures(processes->pdata[i], of_totals)->observed_ns;
	}
	group->figures.process_cpu_ns -= group_cpu_untold(processes, of_totals);
	group->cost = cost_of(&group->figures);
	group->cost.open_ns = open_ns;
	cost_set_shares(&group->cost);
	return group;
}

void group_free(struct group *group)
{
	figures_release(&group->figures);
	g_ptr_array_unref(group->processes);
	g_free(group->is_idle);
	g_free(group);
}

static int group_compare(const void *left, const void *right)
{
	double a = cost_severity(&(*(struct group *const *)left)->cost),
	       b = cost_severity(&(*(struct group *const *)right)->cost);

	return (a < b) - (a > b);
}

static guint group_hash_name(const void *process)
{
	return g_str_hash(snapshot_service(process));
}

static gboolean group_is_same_name(const void *left, const void *right)
{
	const struct process *a = left, *b = right;

	return !strcmp(snapshot_service(a), snapshot_service(b)) &&
	       !strcmp(a->runtime, b->runtime) &&
	       !strcmp(a->kubernetes.namespace, b->kubernetes.namespace) &&
	       !strcmp(a->kubernetes.container, b->kubernetes.container);
}

/* A name that was given holds across cgroups, and a program's only within one. */
static const char *group_place(const struct process *process)
{
	return process->service_is_given || !process->cgroup ? "" : process->cgroup;
}

static guint group_hash_service(const void *process)
{
	return group_hash_name(process) ^ g_str_hash(group_place(process));
}

static gboolean group_is_same_service(const void *left, const void *right)
{
	return group_is_same_name(left, right) && !strcmp(group_place(left), group_place(right));
}

GPtrArray *group_by_service(const GPtrArray *processes, bool of_totals)
{
	g_autoptr(GHashTable) firsts = g_hash_table_new(group_hash_name, group_is_same_name);
	g_autoptr(GHashTable) by_service =
		g_hash_table_new(group_hash_service, group_is_same_service);
	g_autoptr(GPtrArray) lists =
		g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)group_free);

	array_for_each(struct process, process, processes)
		if (process->cgroup && !g_hash_table_contains(firsts, process))
			g_hash_table_add(firsts, process);
	array_for_each(struct process, process, processes) {
		/* One that was gone before its cgroup could be read joins the first of its name. */
		struct process *first =
			process->cgroup ? NULL : g_hash_table_lookup(firsts, process);
		struct process *key = first ? first : process;
		GPtrArray *list = g_hash_table_lookup(by_service, key);

		if (!list) {
			g_ptr_array_add(lists, list = g_ptr_array_new());
			g_hash_table_insert(by_service, key, list);
		}
		g_ptr_array_add(list, process);
	}
	array_for_each(GPtrArray, list, lists)
		g_ptr_array_add(groups, group_new(list, of_totals));
	g_ptr_array_sort(groups, group_compare);
	return groups;
}

GPtrArray *group_each(const GPtrArray *processes, bool of_totals)
{
	GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)group_free);

	array_for_each(struct process, process, processes) {
		g_autoptr(GPtrArray) one = g_ptr_array_new();

		g_ptr_array_add(one, process);
		g_ptr_array_add(groups, group_new(one, of_totals));
	}
	g_ptr_array_sort(groups, group_compare);
	return groups;
}
