#include "model/snapshot.h"

#include <string.h>

#include "base/array.h"
#include "model/archive.h"
#include "model/history.h"

/* Of one process. Any more have lost their ends. */
#define OPEN_CYCLES_LIMIT 64

static void snapshot_free_process(void *data)
{
	struct process *process = data;

	figures_release(&process->recent);
	figures_release(&process->total);
	g_clear_pointer(&process->history, history_free);
	g_clear_pointer(&process->by_cycle, g_hash_table_unref);
	g_free(process->comm);
	g_free(process->service);
	g_free(process->runtime);
	g_free(process->description);
	g_free(process->cgroup);
	g_free(process->host);
	g_free(process);
}

struct snapshot *snapshot_new(void)
{
	struct snapshot *snapshot = g_new0(struct snapshot, 1);

	snapshot->processes = g_ptr_array_new_with_free_func(snapshot_free_process);
	return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
	g_ptr_array_unref(snapshot->processes);
	g_queue_clear_full(&snapshot->archive, (GDestroyNotify)g_bytes_unref);
	g_free(snapshot);
}

struct process *snapshot_add_process(struct snapshot *snapshot, u32 pid, const char *comm,
				     const char *runtime, const char *description)
{
	static u64 last_id;
	struct process *process = g_new0(struct process, 1);

	process->id = ++last_id;
	process->pid = pid;
	process->comm = text_clean(comm, TEXT_SIZE);
	process->runtime = text_clean(runtime, TEXT_SIZE);
	process->description = text_clean(description, TEXT_SIZE);
	figures_init(&process->recent);
	figures_init(&process->total);
	g_ptr_array_add(snapshot->processes, process);
	return process;
}

static void snapshot_free_cycle(void *figures)
{
	figures_release(figures);
	g_free(figures);
}

static gboolean snapshot_is_open_cycle(void *cycle, void *figures, void *context)
{
	(void)figures, (void)context;
	return cycle != NULL;
}

struct figures *snapshot_cycle(struct process *process, u32 cycle)
{
	struct figures *figures;

	if (!process->by_cycle)
		process->by_cycle = g_hash_table_new_full(NULL, NULL, NULL, snapshot_free_cycle);
	figures = g_hash_table_lookup(process->by_cycle, GUINT_TO_POINTER(cycle));
	if (figures)
		return figures;
	if (cycle && g_hash_table_size(process->by_cycle) > OPEN_CYCLES_LIMIT)
		g_hash_table_foreach_remove(process->by_cycle, snapshot_is_open_cycle, NULL);
	figures = g_new(struct figures, 1);
	figures_init(figures);
	g_hash_table_insert(process->by_cycle, GUINT_TO_POINTER(cycle), figures);
	return figures;
}

void snapshot_forget_cycle(struct process *process, u32 cycle)
{
	g_hash_table_remove(process->by_cycle, GUINT_TO_POINTER(cycle));
}

struct process *snapshot_add_merged(struct snapshot *snapshot)
{
	struct process *merged = snapshot_add_process(snapshot, 0, "all", "", "");

	merged->live_is_absolute = true;
	return merged;
}

void snapshot_merge_process(struct process *merged, const struct process *process, bool of_totals)
{
	struct figures *figures = of_totals ? &merged->total : &merged->recent;

	figures_merge(figures, of_totals ? &process->total : &process->recent);
	merged->tells_pauses |= process->tells_pauses;
	merged->tells_cycles |= process->tells_cycles;
	merged->tells_other_stops |= process->tells_other_stops;
	merged->live_is_absolute &= process->live_is_absolute;
	merged->unobserved_ns += process->unobserved_ns;
	merged->past_unobserved_ns += process->past_unobserved_ns;
	/* The last level of one process says nothing of the others. */
	figures->heap_before = figures->heap_after = HEAP_UNKNOWN;
	g_clear_pointer(&figures->tables[TABLE_MEMORY], g_hash_table_unref);
	g_clear_pointer(&figures->tables[TABLE_VALUES], g_hash_table_unref);
}

struct title snapshot_title(const struct process *process)
{
	struct title title;
	char pid[16] = "";

	if (process->pid)
		g_snprintf(pid, sizeof(pid), " %u", process->pid);
	g_snprintf(title.text, sizeof(title.text), "%s%s%s%s",
		   process->pid ? snapshot_service(process) : process->comm, pid,
		   process->host ? " on " : "", process->host ? process->host : "");
	return title;
}

void snapshot_take_processes(struct snapshot *snapshot, struct snapshot *from)
{
	g_ptr_array_extend(snapshot->processes, from->processes, NULL, NULL);
	g_free(g_ptr_array_steal(from->processes, NULL));
}

static u64 snapshot_pause_ns(const struct process *process)
{
	u64 ns = 0;

	array_for_each(struct span, span, process->total.spans->children)
		ns += span->type == SPAN_PAUSE ? span->stats.sum_ns : 0;
	return ns;
}

int snapshot_compare_pause_time(const void *left, const void *right)
{
	u64 a = snapshot_pause_ns(*(struct process *const *)left),
	    b = snapshot_pause_ns(*(struct process *const *)right);

	return (a < b) - (a > b);
}

void snapshot_close_interval(struct snapshot *snapshot)
{
	array_for_each(struct process, process, snapshot->processes)
		figures_merge(&process->total, &process->recent);
	snapshot->elapsed_ns += snapshot->recent_ns;
	snapshot->lost += snapshot->recent_lost;
}

void snapshot_open_interval(struct snapshot *snapshot)
{
	array_for_each(struct process, process, snapshot->processes) {
		figures_empty(&process->recent);
		process->is_past = process->exited;
		if (process->exited)
			g_clear_pointer(&process->by_cycle, g_hash_table_unref);
		process->past_unobserved_ns = process->unobserved_ns;
	}
	snapshot->recent_ns = snapshot->recent_lost = 0;
	snapshot->archived_recently = 0;
}

static struct process *snapshot_remainder(struct snapshot *snapshot, const struct process *like)
{
	struct process *remainder;

	array_for_each(struct process, process, snapshot->processes) {
		if (process->pid || strcmp(process->runtime, like->runtime) != 0)
			continue;
		if (!process->cgroup)
			process->cgroup = g_strdup(like->cgroup);
		/* It is part of a service for as long as it sums no other. */
		if (g_strcmp0(process->service, snapshot_service(like)) != 0 ||
		    strcmp(process->kubernetes.namespace, like->kubernetes.namespace) != 0 ||
		    (like->cgroup && !like->service_is_given &&
		     strcmp(process->cgroup, like->cgroup) != 0)) {
			g_clear_pointer(&process->service, g_free);
			process->kubernetes = (struct pod_names){0};
		}
		return process;
	}
	remainder = snapshot_add_process(snapshot, 0, "(exited)", like->runtime, like->description);
	remainder->service = g_strdup(snapshot_service(like));
	remainder->service_is_given = like->service_is_given;
	remainder->kubernetes = like->kubernetes;
	*remainder->kubernetes.pod = '\0';
	remainder->cgroup = g_strdup(like->cgroup);
	remainder->tells_pauses = like->tells_pauses;
	remainder->tells_cycles = like->tells_cycles;
	remainder->tells_other_stops = like->tells_other_stops;
	remainder->exited = remainder->is_past = true;
	return remainder;
}

void snapshot_remove_processes(struct snapshot *snapshot,
			       bool (*is_unwanted)(const struct process *process, void *context),
			       void *context)
{
	GPtrArray *processes = snapshot->processes;
	guint kept = 0;

	for (guint i = 0; i < processes->len; i++) {
		struct process *process = processes->pdata[i];

		if (is_unwanted(process, context))
			continue;
		processes->pdata[i] = processes->pdata[kept];
		processes->pdata[kept++] = process;
	}
	g_ptr_array_set_size(processes, (gint)kept);
}

static int snapshot_compare_exits(const void *left, const void *right)
{
	const struct process *a = *(struct process *const *)left,
			     *b = *(struct process *const *)right;

	if (a->is_past != b->is_past)
		return b->is_past - a->is_past;
	return (a->seen_until_ns > b->seen_until_ns) - (a->seen_until_ns < b->seen_until_ns);
}

static bool snapshot_is_among(const struct process *process, void *set)
{
	return g_hash_table_contains(set, process);
}

/* `is_recent` if its `recent` is of the current interval, and not of one that has been closed. */
static void snapshot_sum(struct snapshot *snapshot, const struct process *process, bool is_recent)
{
	struct process *remainder = snapshot_remainder(snapshot, process);

	figures_merge(&remainder->total, &process->total);
	figures_merge(is_recent ? &remainder->recent : &remainder->total, &process->recent);
	remainder->is_past &= !is_recent;
}

static void snapshot_archive(struct snapshot *snapshot, const struct process *process, guint most)
{
	g_autoptr(GBytes) oldest = NULL;
	struct process *unpacked;

	g_queue_push_tail(&snapshot->archive, archive_pack(process));
	snapshot->archived_recently += !process->is_past;
	if (snapshot->archive.length <= most)
		return;
	oldest = g_queue_pop_head(&snapshot->archive);
	unpacked = archive_unpack(oldest);
	snapshot_sum(snapshot, unpacked, snapshot->archived_recently > most);
	snapshot->archived_recently = MIN(snapshot->archived_recently, most);
	snapshot_free_process(unpacked);
}

static void snapshot_thin_exited(struct snapshot *snapshot, guint unpacked, guint archived)
{
	g_autoptr(GPtrArray) exited = g_ptr_array_new();
	g_autoptr(GHashTable) forgotten = NULL;

	array_for_each(struct process, process, snapshot->processes)
		if (process->exited && process->pid)
			g_ptr_array_add(exited, process);
	if (exited->len <= unpacked)
		return;
	g_ptr_array_sort(exited, snapshot_compare_exits);
	g_ptr_array_set_size(exited, (gint)(exited->len - unpacked));
	forgotten = g_hash_table_new(NULL, NULL);
	array_for_each(struct process, process, exited) {
		g_hash_table_add(forgotten, process);
		if (archived)
			snapshot_archive(snapshot, process, archived);
		else if (unpacked)
			snapshot_sum(snapshot, process, !process->is_past);
	}
	snapshot_remove_processes(snapshot, snapshot_is_among, forgotten);
}

void snapshot_forget_exited(struct snapshot *snapshot, guint keep)
{
	guint unpacked = MIN(keep, SNAPSHOT_EXITED_SHOWN);

	snapshot_thin_exited(snapshot, unpacked, keep - unpacked);
}

void snapshot_sum_exited(struct snapshot *snapshot, guint keep)
{
	snapshot_thin_exited(snapshot, keep, 0);
}

void snapshot_each_process(const struct snapshot *snapshot,
			   void (*call)(void *context, const struct process *process),
			   void *context)
{
	guint left = snapshot->archive.length;

	for (const GList *link = snapshot->archive.head; link; link = link->next, left--) {
		struct process *process;

		if (!snapshot->final && left > snapshot->archived_recently)
			continue;
		process = archive_unpack(link->data);
		figures_merge(&process->total, &process->recent);
		call(context, process);
		snapshot_free_process(process);
	}
	array_for_each(struct process, process, snapshot->processes)
		if (snapshot->final || !process->is_past)
			call(context, process);
}
