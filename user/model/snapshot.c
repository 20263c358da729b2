#include "model/snapshot.h"

#include <string.h>

#include "base/array.h"
#include "model/history.h"

static void snapshot_free_process(void *data)
{
	struct process *process = data;

	figures_release(&process->recent);
	figures_release(&process->total);
	g_clear_pointer(&process->history, history_free);
	g_free(process->comm);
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
	g_free(snapshot);
}

struct process *snapshot_add_process(struct snapshot *snapshot, u32 pid, const char *comm,
				     const char *runtime, const char *description)
{
	struct process *process = g_new0(struct process, 1);

	process->pid = pid;
	process->comm = text_clean(comm, TEXT_SIZE);
	process->runtime = text_clean(runtime, TEXT_SIZE);
	process->description = text_clean(description, TEXT_SIZE);
	figures_init(&process->recent);
	figures_init(&process->total);
	g_ptr_array_add(snapshot->processes, process);
	return process;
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
	}
	snapshot->recent_ns = snapshot->recent_lost = 0;
}

static struct process *snapshot_remainder(struct snapshot *snapshot, const struct process *like)
{
	struct process *remainder;

	array_for_each(struct process, process, snapshot->processes)
		if (!process->pid && !strcmp(process->runtime, like->runtime))
			return process;
	remainder = snapshot_add_process(snapshot, 0, "(exited)", like->runtime, like->description);
	remainder->tells_pauses = like->tells_pauses;
	remainder->tells_cycles = like->tells_cycles;
	remainder->tells_other_stops = like->tells_other_stops;
	remainder->exited = remainder->is_past = true;
	return remainder;
}

void snapshot_forget_exited(struct snapshot *snapshot, guint keep)
{
	guint seen = 0;

	for (guint i = snapshot->processes->len; i-- > 0;) {
		struct process *process = snapshot->processes->pdata[i];

		if (!process->exited || !process->pid || ++seen <= keep)
			continue;
		if (keep)
			figures_merge(&snapshot_remainder(snapshot, process)->total,
				      &process->total);
		g_ptr_array_remove_index(snapshot->processes, i);
	}
}
