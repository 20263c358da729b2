/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The accounts that --explain keeps for each thread and each process during a pause. */
#ifndef GCBPF_BPF_ACCOUNT_H
#define GCBPF_BPF_ACCOUNT_H

#include "scheduler.h"
#include "timeslices.h"

/* CPU time and the number of running threads share a word, so that they change together. */
#define RUNNERS_BITS 12

struct task_account {
	u64 pause_ns, wait_start_ns; /* when the pause, and its owner's wait, began */
	u64 since_ns, woken_ns;
	u64 futex_ns, sleep_ns; /* held back */
	u64 inherited_ns;	/* the part of its breakdown that came from its wakers */
	u64 ran_before_ns, waited_before_ns; /* its breakdown when it last went to sleep */
	u64 total_ran_ns, total_waited_ns;   /* by the kernel, when it was last seen off its CPU */
	u64 queue, queue_throttled_ns, limit_throttled_ns;
	u64 minor_faults, major_faults;
	s64 stack;
	s32 syscall, tgid;
	u8 activity;
	u8 family; /* of the pause that it owns */
	bool owns_pause, on_cpu, has_run, in_iowait;
	struct time_breakdown breakdown;
};

struct straggler {
	u32 tid;
	char comm[COMM_SIZE];
	struct time_breakdown breakdown;
};

struct process_account {
	u64 identity;
	u64 start_ns, wait_start_ns;
	u64 cpu;
	u64 limit, limit_throttled_ns;
	u64 switches, minor_faults, major_faults;
	u64 stopping_wait_ns; /* held back for the last thread to stop */
	u32 threads, pauses;
	bool has_stopped;
	struct straggler straggler, last_to_stop;
};

u32 open_pauses;

TASK_STORAGE(process_accounts, struct process_account);
/* Not task storage, which older kernels cannot safely allocate under the scheduler's lock. */
SIZED_MAP(task_accounts, BPF_MAP_TYPE_LRU_HASH, u32, struct task_account);

struct {
	__uint(type, BPF_MAP_TYPE_STACK_TRACE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(u32));
	__uint(value_size, STACK_FRAMES * sizeof(u64));
} stacks SEC(".maps");

static __always_inline struct process_account *account_of_process(struct task_struct *task)
{
	return bpf_task_storage_get(&process_accounts, task->group_leader, NULL, 0);
}

static __always_inline struct task_account *account_of_task(struct task_struct *task)
{
	static const struct task_account blank;
	u32 tid = task->pid;
	struct task_account *account = bpf_map_lookup_elem(&task_accounts, &tid);

	if (account)
		return account;
	bpf_map_update_elem(&task_accounts, &tid, &blank, BPF_NOEXIST);
	return bpf_map_lookup_elem(&task_accounts, &tid);
}

VERIFIED_ONCE int account_clear(struct task_account *account)
{
	if (account) {
		__builtin_memset(&account->breakdown, 0, sizeof(account->breakdown));
		account->futex_ns = account->sleep_ns = account->inherited_ns = 0;
	}
	return 0;
}

/* True if this is the first sight of the thread in this pause. */
VERIFIED_ONCE int account_start(struct process_account *process, struct task_account *account,
				u8 assumed)
{
	if (!process || !account || account->pause_ns == process->start_ns)
		return false;
	account->pause_ns = account->since_ns = process->start_ns;
	account->wait_start_ns = account->woken_ns = account->queue = 0;
	account->limit_throttled_ns = process->limit_throttled_ns;
	account->minor_faults = ~0ULL;
	account->stack = -1;
	account->activity = assumed;
	account->owns_pause = account->on_cpu = account->has_run = false;
	return true;
}

/* The time since the last change of state that has yet to be accounted for, which it now counts as.
 */
VERIFIED_ONCE u64 account_take_time(struct process_account *process, struct task_account *account,
				    u64 now_ns)
{
	u64 ns;

	if (!process || !account)
		return 0;
	if (!account->owns_pause && account->wait_start_ns != process->wait_start_ns) {
		account_clear(account);
		account->wait_start_ns = process->wait_start_ns;
		if (account->since_ns < process->wait_start_ns)
			account->since_ns = process->wait_start_ns;
	}
	if (now_ns <= account->since_ns)
		return 0;
	ns = now_ns - account->since_ns;
	account->since_ns = now_ns;
	return ns;
}

static __always_inline void account_add_absence(struct task_account *account, u64 ns)
{
	if (account->activity == ACTIVITY_FAULT && account->in_iowait)
		account->breakdown.fault_io_ns += ns;
	if (account->activity != ACTIVITY_SYSCALL) {
		account->breakdown.ns[state_index(account->activity, ACTIVITIES)] += ns;
	} else if (scheduler_is_futex(account->syscall)) {
		account->futex_ns += ns;
		return;
	} else if (scheduler_is_sleep(account->syscall)) {
		account->sleep_ns += ns;
	} else {
		breakdown_add_syscall(&account->breakdown, account->syscall, ns);
	}
	if (account->activity >= ACTIVITY_FIRST_BLOCKED)
		breakdown_note_block(&account->breakdown, ns, account->stack);
}

/* For a thread that has been off its CPU. `throttled_ns` matters only for a wait. */
VERIFIED_ONCE int account_off_cpu(struct process_account *process, struct task_account *account,
				  u64 now_ns, u64 throttled_ns)
{
	u64 ns = account_take_time(process, account, now_ns);

	if (!account || !ns)
		return 0;
	if (account->activity == ACTIVITY_WAITING) {
		throttled_ns = throttled_ns < ns ? throttled_ns : ns;
		account->breakdown.ns[ACTIVITY_THROTTLED] += throttled_ns;
		account->breakdown.ns[ACTIVITY_WAITING] += ns - throttled_ns;
		return timeslices_share_wait(&account->breakdown, account->tgid, ns - throttled_ns);
	}
	account_add_absence(account, ns);
	return 0;
}

static __always_inline u64 account_cpu_ns(const struct process_account *process, u64 now_ns)
{
	u64 word = *(volatile const u64 *)&process->cpu;
	s64 ns = ((s64)word >> RUNNERS_BITS) +
		 (s64)((word & ((1 << RUNNERS_BITS) - 1)) * (now_ns - process->start_ns));

	return ns > 0 ? ns : 0;
}

VERIFIED_ONCE int account_set_on_cpu(struct process_account *process, struct task_account *account,
				     u64 at_ns, bool on)
{
	u64 change;

	if (!process || !account || account->on_cpu == on)
		return 0;
	account->on_cpu = on;
	change = ((at_ns - process->start_ns) << RUNNERS_BITS) - 1;
	__sync_fetch_and_add(&process->cpu, on ? -change : change);
	if (!account->has_run)
		__sync_fetch_and_add(&process->threads, 1);
	account->has_run = true;
	return 0;
}

/* For a thread that is going to sleep, or is first seen asleep. */
static __always_inline void account_block(struct task_account *account, struct task_struct *task)
{
	account->syscall = scheduler_syscall(task);
	account->activity = scheduler_why_blocked(task, account->syscall);
	account->in_iowait = scheduler_in_iowait(task);
}

/* Brings the account of the current task, which is running whatever was last seen, up to date. */
VERIFIED_ONCE int account_update_current(struct process_account *process,
					 struct task_account *account, u64 now_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u64 ns;

	if (!process || !account)
		return 0;
	account_start(process, account, ACTIVITY_RUNNING);
	account->activity = ACTIVITY_RUNNING;
	account_set_on_cpu(process, account, account->since_ns, true);
	if (account->minor_faults <= task->min_flt) {
		__sync_fetch_and_add(&process->minor_faults, task->min_flt - account->minor_faults);
		__sync_fetch_and_add(&process->major_faults, task->maj_flt - account->major_faults);
	}
	account->minor_faults = task->min_flt;
	account->major_faults = task->maj_flt;
	ns = account_take_time(process, account, now_ns);
	account->breakdown.ns[ACTIVITY_RUNNING] += ns;
	return 0;
}

/* Stopping can take several waits. The last to stop is the straggler of the longest. */
VERIFIED_ONCE int account_keep_straggler(struct process_account *process)
{
	if (process && !process->has_stopped && process->straggler.tid &&
	    (!process->last_to_stop.tid ||
	     breakdown_total(&process->straggler.breakdown) >
		     breakdown_total(&process->last_to_stop.breakdown)))
		process->last_to_stop = process->straggler;
	return 0;
}

/* Counts what is still held back as plain waits in system calls. */
VERIFIED_ONCE int account_flush_sleeps(struct task_account *account)
{
	if (!account)
		return 0;
	breakdown_add_syscall(&account->breakdown, __NR_futex, account->futex_ns);
	breakdown_add_syscall(&account->breakdown, __NR_clock_nanosleep, account->sleep_ns);
	account->futex_ns = account->sleep_ns = 0;
	return 0;
}

static __always_inline void account_close_pause(struct process_account *process,
						struct task_account *account)
{
	account->owns_pause = false;
	__sync_fetch_and_add(&process->pauses, -1);
	__sync_fetch_and_add(&open_pauses, -1);
}

#endif
