/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Where a pause's wall time went.
 *
 * The thread that runs the pause owns it, and its time is split by what the scheduler did with it.
 * When it sleeps on a futex it is waiting for its peers, and that time is held back until the peer
 * that ends the wait is known. It is then split as that peer's own time was during the wait. Peers
 * do the same among themselves, so the split follows the critical path, and a thread that wakes
 * nobody on it has no say.
 *
 * An owner that polls, as HotSpot does for a safepoint, has no waker. Its wait is split like that
 * of the straggler: the last thread that was busy for most of the wait and then went to sleep.
 *
 * The scheduler hooks return at once unless some pause is open. A thread's state before they first
 * see it in a pause follows from what they see: one that is switched out was running, one that is
 * switched in was waiting, and one that is woken was asleep.
 */
#ifndef GCBPF_BPF_EXPLAIN_H
#define GCBPF_BPF_EXPLAIN_H

#include "switches.h"

/* At the top of each hit, since calls from deeper down would pass Linux 6.1's limit of frames. */
VERIFIED_ONCE int explain_note_hit(u64 now_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process_account *process = account_of_process(task);

	if (!process || !process->pauses)
		return 0;
	return switches_catch_up(process, account_of_task(task), now_ns);
}

VERIFIED_ONCE int explain_begin(struct thread *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process_account *process = state_create(&process_accounts, task->group_leader);
	struct task_account *account = account_of_task(task);

	if (!thread || !process || !account)
		return 0;
	/* A thread has one account, so only the first of overlapping pauses is explained. */
	if (account->owns_pause && process->pauses && account->family != thread->family)
		return 0;
	thread->stop.explained = true;
	account->family = thread->family;
	if (!process->pauses) {
		process->identity = thread->identity;
		process->start_ns = process->wait_start_ns = thread->now_ns;
		process->cpu = process->stopping_wait_ns = 0;
		process->switches = process->minor_faults = process->major_faults = 0;
		process->threads = process->straggler.tid = process->last_to_stop.tid = 0;
		process->has_stopped = false;
		process->limit = scheduler_limit(scheduler_queue(task));
		process->limit_throttled_ns = scheduler_limit_throttled_ns(process->limit);
	}
	account_update_current(process, account, thread->now_ns);
	account_clear(account);
	account->owns_pause = true;
	__sync_fetch_and_add(&process->pauses, 1);
	__sync_fetch_and_add(&open_pauses, 1);
	return 0;
}

/* The CPU time of the whole process, from an origin that holds while a pause is open. */
VERIFIED_ONCE u64 explain_cpu_ns(u64 now_ns)
{
	struct process_account *process = account_of_process(bpf_get_current_task_btf());

	return process ? account_cpu_ns(process, now_ns) : 0;
}

/* Returns the CPU time since `cpu_start_ns`. */
VERIFIED_ONCE u64 explain_stopped(struct thread *thread, u64 cpu_start_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process_account *process = account_of_process(task);
	struct task_account *account = account_of_task(task);
	u64 cpu_ns;

	if (!thread || !process || !account || !account->owns_pause)
		return 0;
	account_keep_straggler(process);
	process->has_stopped = true;
	process->stopping_wait_ns = account->futex_ns + account->sleep_ns;
	if (account->sleep_ns > account->breakdown.longest_block_ns)
		account->breakdown.longest_block_ns = 0;
	account->futex_ns = account->sleep_ns = 0;
	cpu_ns = account_cpu_ns(process, thread->now_ns);
	return cpu_ns > cpu_start_ns ? cpu_ns - cpu_start_ns : 0;
}

VERIFIED_ONCE int explain_end(struct thread *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process_account *process = account_of_process(task);
	struct task_account *account = account_of_task(task);

	if (!thread || !process || !account)
		return 0;
	if (!account->owns_pause) {
		account->pause_ns = 0; /* it was evicted, so there is nothing to report */
		return 0;
	}
	account_update_current(process, account, thread->now_ns);
	account_close_pause(process, account);
	if (!process->last_to_stop.tid ||
	    !breakdown_add_like(&account->breakdown, &process->last_to_stop.breakdown,
				process->stopping_wait_ns))
		account->sleep_ns += process->stopping_wait_ns;
	process->stopping_wait_ns = 0;
	return account_flush_sleeps(account);
}

VERIFIED_ONCE int explain_abandon(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process_account *process = account_of_process(task);
	struct task_account *account = account_of_task(task);

	if (process && account && account->owns_pause)
		account_close_pause(process, account);
	return 0;
}

/* After explain_end(). False if the pause was not followed. */
VERIFIED_ONCE int explain_report(struct raw_explanation *explanation)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process_account *process = account_of_process(task);
	struct task_account *account = account_of_task(task);

	if (!explanation || !process || !account || !account->pause_ns)
		return false;
	explanation->breakdown = account->breakdown;
	scheduler_read_limit(process->limit, &explanation->breakdown);
	explanation->switches = process->switches;
	explanation->minor_faults = process->minor_faults;
	explanation->major_faults = process->major_faults;
	explanation->threads = process->threads;
	explanation->late_tid = process->last_to_stop.tid;
	__builtin_memcpy(explanation->late_comm, process->last_to_stop.comm, COMM_SIZE);
	return true;
}

#endif
