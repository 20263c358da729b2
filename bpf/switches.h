/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The scheduler's tracepoints, which move threads between the states of account.h. */
#ifndef GCBPF_BPF_SWITCHES_H
#define GCBPF_BPF_SWITCHES_H

#include "account.h"
#include "send.h"

/* A wake-up this soon before a thread leaves its CPU may have overtaken its going to sleep. */
#define OVERTAKEN_NS (20 * NS_PER_US)
#define POLL_NS (100 * NS_PER_US)
/* Every stack starts with at least these: the program, its caller and the scheduler. */
#define OWN_FRAMES 3

VERIFIED_ONCE int switches_send(struct process_account *process, struct task_account *account,
				u32 tid, u64 now_ns, u64 throttled_ns)
{
	struct switch_message message;

	if (!(settings.streams & STREAM_SWITCHES) || !process || !account ||
	    (!account->has_run && account->activity != ACTIVITY_WAITING) ||
	    now_ns <= account->since_ns)
		return 0;
	__builtin_memset(&message, 0, sizeof(message));
	message.head.kind = MESSAGE_SWITCH;
	message.head.tid = tid;
	message.head.process = process->identity;
	message.head.time_ns = now_ns;
	message.duration_ns = now_ns - account->since_ns;
	message.activity =
		throttled_ns > message.duration_ns / 2 ? ACTIVITY_THROTTLED : account->activity;
	send_event(&message, sizeof(message));
	return 0;
}

/* How much of a wait for a CPU, up to now, the thread's cgroup was held to its limit. */
static __always_inline u64 switches_throttled_ns(const struct process_account *process,
						 const struct task_account *account,
						 struct task_struct *task)
{
	if (account->activity != ACTIVITY_WAITING || !process->limit)
		return 0;
	if (account->queue && account->queue == scheduler_queue(task))
		return scheduler_queue_throttled_ns(account->queue) - account->queue_throttled_ns;
	return scheduler_limit_throttled_ns(process->limit) - account->limit_throttled_ns;
}

/*
 * The hooks now and then miss a thread's return to its CPU, and even its wake-up. The kernel's own
 * accounts then say when the current task came back: exactly after a wait, and to within a tick
 * after a sleep.
 */
VERIFIED_ONCE int switches_catch_up(struct process_account *process, struct task_account *account,
				    u64 now_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u64 back_ns, absent_ns, throttled_ns;

	if (!process || !account || account->pause_ns != process->start_ns ||
	    account->activity == ACTIVITY_RUNNING)
		return 0;
	if (account->activity == ACTIVITY_WAITING)
		back_ns = account->since_ns + scheduler_waited_ns(task) - account->total_waited_ns;
	else
		back_ns = now_ns - (task->se.sum_exec_runtime - account->total_ran_ns);
	back_ns = back_ns < now_ns ? back_ns : now_ns;
	throttled_ns = switches_throttled_ns(process, account, task);
	if (settings.streams & STREAM_SWITCHES)
		switches_send(process, account, identity_tid(task), back_ns, throttled_ns);
	absent_ns = account_take_time(process, account, back_ns);
	throttled_ns = throttled_ns < absent_ns ? throttled_ns : absent_ns;
	account->breakdown.ns[ACTIVITY_THROTTLED] += throttled_ns;
	account_add_absence(account, absent_ns - throttled_ns);
	account->activity = ACTIVITY_RUNNING;
	return account_set_on_cpu(process, account, account->since_ns, true);
}

/* The current task has finished something that others may have waited for. */
VERIFIED_ONCE int switches_offer_straggler(struct process_account *process,
					   struct task_account *account, u64 now_ns)
{
	u64 busy_ns;

	if (!process || !account || account->owns_pause)
		return 0;
	/* A thread inside a system call is as good as stopped, so that time does not count. */
	busy_ns = breakdown_total(&account->breakdown) - account->breakdown.ns[ACTIVITY_SYSCALL];
	if (busy_ns < (now_ns - process->wait_start_ns) / 2 + account->inherited_ns)
		return 0;
	/* One that only queued behind the straggler was never what the others waited for. */
	if (process->straggler.tid && breakdown_own_threads_ns(&account->breakdown) > busy_ns / 2 &&
	    account->breakdown.ns[ACTIVITY_RUNNING] < busy_ns / 16)
		return 0;
	process->straggler.tid = identity_tid(bpf_get_current_task_btf());
	bpf_get_current_comm(process->straggler.comm, COMM_SIZE);
	process->straggler.breakdown = account->breakdown;
	if (process->stopping_wait_ns && !process->last_to_stop.tid)
		process->last_to_stop = process->straggler;
	return 0;
}

VERIFIED_ONCE int switches_woken_by(struct process_account *process, struct task_account *sleeper,
				    struct task_account *waker, u64 now_ns)
{
	if (!process || !sleeper || !waker)
		return 0;
	switches_catch_up(process, waker, now_ns);
	account_update_current(process, waker, now_ns);
	if (waker->owns_pause) {
		if (!sleeper->owns_pause)
			sleeper->futex_ns = 0;
		return 0;
	}
	switches_offer_straggler(process, waker, now_ns);
	/* A waker that itself polled was waiting for the straggler. */
	if (process->straggler.tid &&
	    breakdown_add_like(&waker->breakdown, &process->straggler.breakdown,
			       waker->futex_ns + waker->sleep_ns)) {
		waker->inherited_ns += waker->futex_ns + waker->sleep_ns;
		waker->futex_ns = waker->sleep_ns = 0;
	}
	account_flush_sleeps(waker);
	/* One that came in only at the end cannot stand for the whole wait. */
	if (breakdown_add_like(&sleeper->breakdown,
			       process->straggler.tid && breakdown_total(&waker->breakdown) <
								 sleeper->futex_ns / 2
				       ? &process->straggler.breakdown
				       : &waker->breakdown,
			       sleeper->futex_ns)) {
		sleeper->inherited_ns += sleeper->futex_ns;
		sleeper->futex_ns = 0;
	}
	return 0;
}

static __always_inline void switches_start_waiting(struct process_account *process,
						   struct task_account *account,
						   struct task_struct *task)
{
	account->activity = ACTIVITY_WAITING;
	account->total_ran_ns = task->se.sum_exec_runtime;
	account->total_waited_ns = scheduler_waited_ns(task);
	if (!process->limit)
		return;
	account->queue = scheduler_queue(task);
	account->queue_throttled_ns = scheduler_queue_throttled_ns(account->queue);
	account->limit_throttled_ns = scheduler_limit_throttled_ns(process->limit);
}

/* A brief look between two sleeps found nothing yet, so it was a part of the same wait. */
static __always_inline void switches_hold_back_poll(struct task_account *account, u64 *held_ns)
{
	u64 *ns = account->breakdown.ns;
	u64 look_ns = ns[ACTIVITY_RUNNING] - account->ran_before_ns + ns[ACTIVITY_WAITING] -
		      account->waited_before_ns;

	if (*held_ns && look_ns < POLL_NS) {
		ns[ACTIVITY_RUNNING] = account->ran_before_ns;
		ns[ACTIVITY_WAITING] = account->waited_before_ns;
		*held_ns += look_ns;
	}
	account->ran_before_ns = ns[ACTIVITY_RUNNING];
	account->waited_before_ns = ns[ACTIVITY_WAITING];
}

/* An owner that queues behind the straggler gets the CPU before that thread can go to sleep. */
static __always_inline bool switches_kept_owner_waiting(const struct process_account *process,
							struct task_struct *task,
							struct task_struct *next, u64 now_ns)
{
	struct task_account *owner = next->tgid == task->tgid ? account_of_task(next) : NULL;

	return owner && owner->owns_pause && owner->activity == ACTIVITY_WAITING &&
	       now_ns - owner->since_ns > (now_ns - process->wait_start_ns) / 2;
}

/* The map refuses a stack whose slot is taken. Skipping a frame gives it another slot. */
static __always_inline s64 switches_stack(u64 *args)
{
	s64 id = -1;

	for (u64 skipped = 0; id < 0 && skipped <= OWN_FRAMES; skipped++)
		id = bpf_get_stackid(args, &stacks, skipped);
	return id;
}

static __always_inline void switches_out(u64 *args, u64 now_ns)
{
	struct task_struct *task = (void *)args[1];
	struct process_account *process = account_of_process(task);
	struct task_account *account = process && process->pauses ? account_of_task(task) : NULL;
	bool futex, sleep;

	if (!process || !account)
		return;
	switches_catch_up(process, account, now_ns);
	account_update_current(process, account, now_ns);
	account_set_on_cpu(process, account, now_ns, false);
	__sync_fetch_and_add(&process->switches, 1);
	switches_start_waiting(process, account, task);
	if (args[0] || !task->__state) {
		if (switches_kept_owner_waiting(process, task, (void *)args[2], now_ns))
			switches_offer_straggler(process, account, now_ns);
		return;
	}
	if (task->__state & TASK_DEAD) {
		if (account->owns_pause)
			account_close_pause(process, account);
		else
			switches_offer_straggler(process, account, now_ns);
		return;
	}
	account_block(account, task);
	futex = account->activity == ACTIVITY_SYSCALL && scheduler_is_futex(account->syscall);
	sleep = account->activity == ACTIVITY_SYSCALL && scheduler_is_sleep(account->syscall);
	account->stack = futex || settings.omits_stacks ? -1 : switches_stack(args);
	if (account->owns_pause && (futex || sleep))
		switches_hold_back_poll(account, futex ? &account->futex_ns : &account->sleep_ns);
	if (account->owns_pause && !account->futex_ns && (futex || (sleep && !account->sleep_ns))) {
		account_keep_straggler(process);
		process->wait_start_ns = now_ns;
		process->straggler.tid = 0;
	} else if (futex) {
		switches_offer_straggler(process, account, now_ns);
	}
}

static __always_inline void switches_in(u64 *args, u64 now_ns)
{
	struct task_struct *task = (void *)args[2];
	struct process_account *process = account_of_process(task);
	struct task_account *account = process && process->pauses ? account_of_task(task) : NULL;
	u64 throttled_ns;

	if (!process || !account)
		return;
	/* A new thread is not woken, and has waited only since its birth. */
	if (account_start(process, account, ACTIVITY_WAITING) &&
	    task->start_time > account->since_ns)
		account->since_ns = task->start_time;
	account->tgid = task->tgid;
	/* Only now is it sure that the wake-up was meant for this sleep: no other came. */
	if (account->woken_ns + OVERTAKEN_NS > account->since_ns)
		account->activity = ACTIVITY_WAITING;
	throttled_ns = switches_throttled_ns(process, account, task);
	if (settings.streams & STREAM_SWITCHES)
		switches_send(process, account, identity_tid(task), now_ns, throttled_ns);
	account_off_cpu(process, account, now_ns, throttled_ns);
	account_set_on_cpu(process, account, now_ns, true);
	account->activity = ACTIVITY_RUNNING;
	account->minor_faults = task->min_flt;
	account->major_faults = task->maj_flt;
}

SEC("tp_btf/sched_switch")
int on_switch(u64 *args)
{
	u64 now_ns;

	if (!open_pauses)
		return 0;
	now_ns = bpf_ktime_get_ns();
	timeslices_end((struct task_struct *)args[1], now_ns);
	switches_out(args, now_ns);
	switches_in(args, now_ns);
	return 0;
}

SEC("tp_btf/sched_waking")
int on_waking(u64 *args)
{
	struct task_struct *task, *current;
	struct process_account *process;
	struct task_account *account;
	u64 now_ns;

	if (!open_pauses)
		return 0;
	task = (void *)args[0];
	process = account_of_process(task);
	account = process && process->pauses ? account_of_task(task) : NULL;
	if (!process || !account)
		return 0;
	now_ns = bpf_ktime_get_ns();
	if (account_start(process, account, ACTIVITY_SYSCALL))
		account_block(account, task);
	if (account->activity == ACTIVITY_RUNNING)
		account->woken_ns = now_ns;
	if (account->activity < ACTIVITY_FIRST_BLOCKED)
		return 0;
	if (settings.streams & STREAM_SWITCHES)
		switches_send(process, account, identity_tid(task), now_ns, 0);
	account_off_cpu(process, account, now_ns, 0);
	/* A timer wakes from an interrupt, on top of whatever thread happens to be running. */
	current = bpf_get_current_task_btf();
	if (account->futex_ns && current->tgid == task->tgid &&
	    (scheduler_syscall(current) == __NR_futex || scheduler_syscall(current) == __NR_exit))
		switches_woken_by(process, account, account_of_task(current), now_ns);
	switches_start_waiting(process, account, task);
	return 0;
}

#endif
