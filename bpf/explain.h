/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Where a pause's wall time went.
 *
 * The "lead" is the thread that runs the pause. Its time is split by what the scheduler did with
 * it. When it sleeps on a futex it is waiting for its peers, and that time is held back until the
 * peer that ends the wait is known. It is then split as that peer's own time was over the same
 * stretch, the "episode". Peers do the same among themselves, so the split follows the critical
 * path, and a thread that wakes nobody on it has no say.
 *
 * A lead that polls, as HotSpot does for a safepoint, has no waker. Its wait is split like that of
 * the "straggler": the last thread that was busy for most of the episode and then went to sleep.
 *
 * The scheduler hooks return at once unless some pause is open. A thread's state before they first
 * see it in a pause follows from what they see: one that is switched out was running, one that is
 * switched in was waiting, and one that is woken was asleep.
 */
#ifndef GCBPF_BPF_EXPLAIN_H
#define GCBPF_BPF_EXPLAIN_H

#include "switches.h"

VERIFIED_ONCE int explain_begin(struct thread *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scene *scene = state_create(&scenes, task->group_leader);
	struct watch *watch = watch_of(task);

	if (!thread || !scene || !watch)
		return 0;
	/* A thread has one set of books, so only the first of overlapping pauses is explained. */
	if (watch->leads && scene->pauses && watch->family != thread->family)
		return 0;
	thread->stop.explained = true;
	watch->family = thread->family;
	if (!scene->pauses) {
		scene->identity = thread->identity;
		scene->start_ns = scene->episode_ns = thread->now_ns;
		scene->cpu = scene->stopping_wait_ns = 0;
		scene->switches = scene->minor_faults = scene->major_faults = 0;
		scene->threads = scene->straggler.tid = scene->last_to_stop.tid = 0;
		scene->has_stopped = false;
		scene->limit = scheduler_limit(scheduler_queue(task));
		scene->limit_throttled_ns = scheduler_limit_throttled_ns(scene->limit);
	}
	watch_settle_current(scene, watch, thread->now_ns);
	watch_clear(watch);
	watch->leads = true;
	__sync_fetch_and_add(&scene->pauses, 1);
	__sync_fetch_and_add(&open_pauses, 1);
	return 0;
}

/* The CPU time of the whole process, from an origin that holds while a pause is open. */
VERIFIED_ONCE u64 explain_cpu_ns(u64 now_ns)
{
	struct scene *scene = watch_scene(bpf_get_current_task_btf());

	return scene ? watch_cpu_of(scene, now_ns) : 0;
}

/* Returns the CPU time since `cpu_start_ns`. */
VERIFIED_ONCE u64 explain_stopped(struct thread *thread, u64 cpu_start_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scene *scene = watch_scene(task);
	struct watch *watch = watch_of(task);
	u64 cpu_ns;

	if (!thread || !scene || !watch || !watch->leads)
		return 0;
	watch_keep_straggler(scene);
	scene->has_stopped = true;
	scene->stopping_wait_ns = watch->futex_ns + watch->sleep_ns;
	if (watch->sleep_ns > watch->ledger.longest_block_ns)
		watch->ledger.longest_block_ns = 0;
	watch->futex_ns = watch->sleep_ns = 0;
	cpu_ns = watch_cpu_of(scene, thread->now_ns);
	return cpu_ns > cpu_start_ns ? cpu_ns - cpu_start_ns : 0;
}

VERIFIED_ONCE int explain_end(struct thread *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scene *scene = watch_scene(task);
	struct watch *watch = watch_of(task);

	if (!thread || !scene || !watch)
		return 0;
	if (!watch->leads) {
		watch->pause_ns = 0; /* it was evicted, so there is nothing to report */
		return 0;
	}
	watch_settle_current(scene, watch, thread->now_ns);
	watch_stop_leading(scene, watch);
	if (!scene->last_to_stop.tid ||
	    !ledger_add_like(&watch->ledger, &scene->last_to_stop.ledger, scene->stopping_wait_ns))
		watch->sleep_ns += scene->stopping_wait_ns;
	scene->stopping_wait_ns = 0;
	return watch_book_sleeps(watch);
}

VERIFIED_ONCE int explain_abandon(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scene *scene = watch_scene(task);
	struct watch *watch = watch_of(task);

	if (scene && watch && watch->leads)
		watch_stop_leading(scene, watch);
	return 0;
}

/* After explain_end(). False if the pause was not followed. */
VERIFIED_ONCE int explain_report(struct raw_explanation *explanation)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scene *scene = watch_scene(task);
	struct watch *watch = watch_of(task);

	if (!explanation || !scene || !watch || !watch->pause_ns)
		return false;
	explanation->ledger = watch->ledger;
	scheduler_read_limit(scene->limit, &explanation->ledger);
	explanation->switches = scene->switches;
	explanation->minor_faults = scene->minor_faults;
	explanation->major_faults = scene->major_faults;
	explanation->threads = scene->threads;
	explanation->late_tid = scene->last_to_stop.tid;
	__builtin_memcpy(explanation->late_comm, scene->last_to_stop.comm, COMM_SIZE);
	return true;
}

#endif
