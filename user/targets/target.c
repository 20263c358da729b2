#include "targets/target.h"

#include <signal.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/task.h"
#include "resolve/runtime.h"
#include "targets/labels.h"
#include "targets/sample.h"
#include "targets/scan.h"
#include "targets/use.h"

void target_note_new_code(struct target *target, u64 since_ns)
{
	if (!target->new_code_ns)
		target->new_code_ns = since_ns;
	if (!target->code.stale_since_ns && target->state < TARGET_EXITED &&
	    !target->targets->is_stopped)
		target->code.stale_since_ns = MAX(since_ns, 1);
	target->needs_scan = true;
	if (target->state != TARGET_BLOCKED && target->state < TARGET_EXITED)
		target->state = TARGET_SCANNING;
	members_wake(target);
}

static void target_take_stand_in(struct target *target, u32 thread)
{
	if (thread == target->stand_in)
		return;
	target->stand_in = thread;
	kernel_set_stand_in(target->targets->config.kernel, target->pid, thread);
	/* Its exit may have come too soon to be told of. */
	target->needs_scan |= thread && task_find_live(target->pid) != thread;
}

void target_note_exec(struct target *target, bool links_are_dead, u64 time_ns)
{
	const struct file *exe = target->targets->exe;

	/* Removing a probe is slow, so a file stays hooked where it can, in case it comes back. */
	array_for_each(struct use, use, target->uses) {
		use->mapping.start = 0;
		use->has_moved = true;
		use->is_gated =
			use->is_gated && !links_are_dead && !*use->file->plan->copying_option;
	}
	array_for_each(struct instance, instance, target->instances)
		if (!instance->replaced_ns)
			instance->replaced_ns = time_ns;
	g_clear_pointer(&target->counters, counters_free);
	g_clear_pointer(&target->problem, g_free);
	labels_forget(target);
	target_take_stand_in(target, 0);
	target->has_execed = true;
	target->execed_ns = time_ns;
	target->exe_inode = exe ? exe->identity.inode : 0;
	target->new_code_ns = 0;
	target_note_new_code(target, time_ns);
}

bool target_is_settled(const struct target *target, u64 by_ns)
{
	return target->state == TARGET_TRACED && !target->new_code_ns && target->execed_ns < by_ns;
}

void target_drop_replaced(struct target *target)
{
	for (guint i = target->instances->len; i-- > 0;) {
		struct instance *instance = target->instances->pdata[i];

		if (!instance->process->exited)
			continue;
		sample_stop(instance);
		g_ptr_array_remove_index(target->instances, i);
		members_wake(target);
	}
}

void target_note_thread_exit(struct target *target, u64 time_ns)
{
	target->thread_exit_ns = time_ns;
	target_note_new_code(target, time_ns);
}

/* Old probes must be gone before a held command goes on. Returns whether it waits for that. */
static bool target_drop_unmapped(struct target *target)
{
	bool is_waiting = false;

	for (guint i = target->uses->len; i-- > 0;) {
		struct use *use = target->uses->pdata[i];

		if (use->mapping.start || (use->is_gated && use->file->state == FILE_READY))
			continue;
		use_close(use);
		use->state = USE_DONE;
		if (target->is_held && keeper_is(use->link, HANDLE_CLOSING))
			is_waiting = true;
		else
			use_free(g_ptr_array_steal_index(target->uses, i));
	}
	return is_waiting;
}

static struct use *target_find_mapping(const struct target *target, const struct mapping *mapping)
{
	array_for_each(struct use, use, target->uses)
		if (scan_same_mapping(&use->mapping, mapping))
			return use;
	return NULL;
}

static struct use *target_use(struct target *target, struct file *file,
			      const struct mapping *mapping)
{
	struct use *old = target_find_mapping(target, mapping);
	struct use added = {target, file, .mapping = *mapping, .resumes = !target->instances->len,
			    .since_ns = target->new_code_ns};

	/* It is mapped again, or has a second piece of code. Its probes cover that already. */
	array_for_each(struct use, use, target->uses) {
		if (use->file == file && (use->mapping.start || use->is_gated)) {
			use->mapping = *mapping;
			file_put(file);
			return use;
		}
	}
	if (old) {
		old->mapping.start = 0;
		added.since_ns = old->state == USE_DONE ? old->file->expired_ns : old->since_ns;
		added.born_ns = old->born_ns ? old->born_ns : old->file->version.born_ns;
		added.resumes = true;
	}
	g_ptr_array_add(target->uses, g_memdup2(&added, sizeof(added)));
	return target->uses->pdata[target->uses->len - 1];
}

static void target_take_mappings(struct target *target, struct scan *scan)
{
	g_autoptr(GHashTable) mapped = g_hash_table_new(NULL, NULL);

	scan->mapper.holds_it = true;
	target->born_ns = scan->born_ns;
	if (target->new_code_ns)
		target->new_code_ns = MAX(target->new_code_ns, scan->born_ns);
	for (u32 i = 0; i < scan->count; i++) {
		const struct mapping *mapping = &scan->mappings[i];
		struct file *file = NULL;
		struct use *use = target_find_mapping(target, mapping);

		if (scan->fds[i] >= 0)
			file = files_get(target->targets->files, fd_steal(&scan->fds[i]),
					 &scan->mapper);
		if (file)
			use = target_use(target, file, mapping);
		/* It had expired before the scan, and could not be opened again. */
		else if (use && use->file->state == FILE_EXPIRED &&
			 use->file->expired_ns < scan->job.started_ns)
			continue;
		g_hash_table_add(mapped, use);
		if (use)
			codemap_note(&target->code, mapping, use->file);
	}
	if (scan->count)
		codemap_end_scan(&target->code);
	if (!target->needs_scan)
		target->code.stale_since_ns = 0;
	/* Another file can come to have the same address and number. */
	array_for_each(struct use, use, target->uses)
		if (!g_hash_table_contains(mapped, use) &&
		    (scan->count || use->file->state == FILE_EXPIRED))
			use->mapping.start = 0;
}

static void target_on_scanned(struct job *job)
{
	struct scan *scan = (struct scan *)job;
	struct target *target = job->context;

	target->scan = NULL;
	if (target->state == TARGET_BLOCKED)
		g_clear_pointer(&target->problem, g_free);
	target->state = TARGET_HOOKING;
	members_wake(target);
	if (target->has_execed)
		return;
	/* With no mappings at all it is ending. */
	target->is_ending = !scan->count;
	if (scan->count)
		target_take_stand_in(target, scan->thread == target->pid ? 0 : scan->thread);
	if (scan->error && !target->problem && !target->exe_inode && procfs_is_running(target->pid))
		members_note_problem(target,
				     "cannot read its mappings: %s; run it as root, with sudo",
				     g_strerror(scan->error));
	target_take_mappings(target, scan);
}

static void target_tell(struct target *target)
{
	struct targets *targets = target->targets;

	if (target->problem)
		g_hash_table_add(targets->untraced, GUINT_TO_POINTER(target->pid));
	else
		g_hash_table_remove(targets->untraced, GUINT_TO_POINTER(target->pid));
	targets->config.has_news(targets->config.context, target);
	targets->config.changed(targets->config.context);
}

static void target_on_overdue(struct job *job)
{
	struct target *target = job->context;

	target->state = TARGET_BLOCKED;
	if (!target->exe_inode)
		members_note_problem(target, "cannot read its mappings yet: " SCAN_LOCKED);
	target_tell(target);
}

static void target_scan_if_needed(struct target *target)
{
	struct scan scan = {
		{.done = target_on_scanned, .overdue = target_on_overdue, .context = target},
		target->pid,
		target->exe_inode};

	array_for_each(struct use, use, target->uses)
		target->needs_scan |= use->mapping.start && use->file->state == FILE_EXPIRED;
	if (target->scan || !target->needs_scan)
		return;
	if (target->has_parents_labels)
		members_read_labels(target);
	scan.job.owner = target->uid;
	scan.known = g_new(struct mapping, target->uses->len);
	array_for_each(struct use, use, target->uses)
		if (use->mapping.start && use->file->state != FILE_EXPIRED && use->file->fd >= 0)
			scan.known[scan.known_count++] = use->mapping;
	target->needs_scan = target->has_execed = false;
	target->scan = scan_start(target->targets->config.workers, scan);
}

/* For --exe. Returns whether it has to wait to know if it maps that file. */
static bool target_look_for_exe(struct target *target)
{
	bool is_waiting = target->targets->exe_lookup;

	array_for_each(struct use, use, target->uses) {
		const struct file *file = use->file;

		if (use->mapping.start && (file->is_named || (file->twin && file->twin->is_named)))
			target->exe_inode = 0;
		is_waiting |= file->state < FILE_READY;
	}
	return target->exe_inode && is_waiting;
}

static bool target_has_native_frames(const struct target *target)
{
	array_for_each(struct instance, instance, target->instances)
		if (runtime_at(instance->runtime)->has_native_frames)
			return true;
	return false;
}

static void target_finish(struct target *target)
{
	const struct scope *scope = target->targets->config.scope;
	bool is_deferred = false;

	array_for_each(struct use, use, target->uses)
		is_deferred |= use->state == USE_DEFERRED;
	target->state = TARGET_TRACED;
	if (!is_deferred && !target_has_native_frames(target))
		codemap_clear(&target->code);
	if (!is_deferred && !target->is_ending) {
		target->new_code_ns = 0;
		target->may_be_missed = false;
	}
	if (target->is_held)
		kill((pid_t)target->pid, SIGCONT);
	target->is_held = false;
	target_tell(target);
	/* Mapping more code brings it back, except that --exe looks only for its own file. */
	if (target->exe_inode ||
	    (scope->kind > SCOPE_EXE && !is_deferred && !target->instances->len &&
	     !target->counters) ||
	    (!scope_contains(scope, target->pid) && procfs_is_running(target->pid)))
		target_dismiss(target);
}

void target_advance(struct target *target)
{
	bool is_waiting = target_drop_unmapped(target);

	if (target->exe_inode)
		is_waiting |= target_look_for_exe(target);
	array_for_each(struct use, use, target->uses)
		if (use->mapping.start && !target->exe_inode)
			is_waiting |= use_advance(use);
	target_scan_if_needed(target);
	if (target->scan && target->state != TARGET_BLOCKED)
		target->state = TARGET_SCANNING;
	else if (!target->scan && is_waiting)
		target->state = TARGET_HOOKING;
	else if (!target->scan)
		target_finish(target);
}

void target_depart(struct target *target, u64 time_ns)
{
	target->state = TARGET_EXITED;
	target->exited_ns = time_ns;
	target->code.stale_since_ns = 0;
	workers_cancel(g_steal_pointer(&target->scan));
	workers_cancel(g_steal_pointer(&target->names_job));
	g_clear_pointer(&target->names_due, event_free);
	sample_end(target, 0);
	array_for_each(struct use, use, target->uses)
		use_close(use);
	members_move_to_departed(target);
	target->targets->config.changed(target->targets->config.context);
}

void target_dismiss(struct target *target)
{
	kernel_remove_member(target->targets->config.kernel, target->pid);
	target_depart(target, clock_now_ns());
}

void target_free(struct target *target)
{
	workers_cancel(target->scan);
	sample_end(target, 0);
	array_for_each(struct use, use, target->uses)
		use_free(use);
	g_ptr_array_unref(target->uses);
	g_ptr_array_unref(target->instances);
	codemap_clear(&target->code);
	counters_free(target->counters);
	g_free(target->cgroup);
	labels_forget(target);
	g_free(target->problem);
	g_free(target->caveat);
	g_free(target);
}

struct target *target_consider(struct targets *targets, u32 pid, u64 new_code_ns)
{
	struct target *target = members_find(targets, pid);

	if (pid == (u32)getpid() || !scope_contains(targets->config.scope, pid)) {
		/* A new child has its parent's breakpoints, and only unhooking it removes them. */
		if (target && !target->may_be_missed && procfs_is_running(pid))
			target_dismiss(target);
		return NULL;
	}
	if (!target && (target = members_enrol(targets, pid)) && targets->exe)
		target->exe_inode = targets->exe->identity.inode;
	if (target)
		target_note_new_code(target, new_code_ns);
	return target;
}
