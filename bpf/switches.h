/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The scheduler's tracepoints, which move threads between the states of watch.h. */
#ifndef GCBPF_BPF_SWITCHES_H
#define GCBPF_BPF_SWITCHES_H

#include "watch.h"

/* A wake-up this soon before a thread leaves its CPU has overtaken its going to sleep. */
#define OVERTAKEN_NS (20 * NS_PER_US)
#define POLL_NS (100 * NS_PER_US)
/* Every stack starts with at least these: the program, its caller and the scheduler. */
#define OWN_FRAMES 3

/* The current task has finished something that others may have waited for. */
VERIFIED_ONCE int switches_offer_straggler(struct scene *scene, struct watch *watch, u64 now_ns)
{
	u64 busy_ns;

	if (!scene || !watch || watch->leads)
		return 0;
	/* A thread inside a system call is as good as stopped, so that time does not count. */
	busy_ns = ledger_total(&watch->ledger) - watch->ledger.ns[ACTIVITY_SYSCALL];
	if (busy_ns < (now_ns - scene->episode_ns) / 2 + watch->inherited_ns)
		return 0;
	/* One that only queued behind the straggler was never what the others waited for. */
	if (scene->straggler.tid && ledger_own_rivals_ns(&watch->ledger) > busy_ns / 2 &&
	    watch->ledger.ns[ACTIVITY_RUNNING] < busy_ns / 16)
		return 0;
	scene->straggler.tid = identity_tid(bpf_get_current_task_btf());
	bpf_get_current_comm(scene->straggler.comm, COMM_SIZE);
	scene->straggler.ledger = watch->ledger;
	if (scene->stopping_wait_ns && !scene->last_to_stop.tid)
		scene->last_to_stop = scene->straggler;
	return 0;
}

VERIFIED_ONCE int switches_woken_by(struct scene *scene, struct watch *sleeper, struct watch *waker,
				    u64 now_ns)
{
	if (!scene || !sleeper || !waker)
		return 0;
	watch_settle_current(scene, waker, now_ns);
	if (waker->leads) {
		if (!sleeper->leads)
			sleeper->futex_ns = 0;
		return 0;
	}
	switches_offer_straggler(scene, waker, now_ns);
	/* A waker that itself polled was waiting for the straggler. */
	if (scene->straggler.tid && ledger_add_like(&waker->ledger, &scene->straggler.ledger,
						    waker->futex_ns + waker->sleep_ns)) {
		waker->inherited_ns += waker->futex_ns + waker->sleep_ns;
		waker->futex_ns = waker->sleep_ns = 0;
	}
	watch_book_sleeps(waker);
	/* One that came in only at the end cannot stand for the whole wait. */
	if (ledger_add_like(&sleeper->ledger,
			    scene->straggler.tid &&
					    ledger_total(&waker->ledger) < sleeper->futex_ns / 2
				    ? &scene->straggler.ledger
				    : &waker->ledger,
			    sleeper->futex_ns)) {
		sleeper->inherited_ns += sleeper->futex_ns;
		sleeper->futex_ns = 0;
	}
	return 0;
}

static __always_inline void switches_start_waiting(struct scene *scene, struct watch *watch,
						   struct task_struct *task)
{
	watch->activity = ACTIVITY_WAITING;
	if (!scene->limit)
		return;
	watch->queue = scheduler_queue(task);
	watch->queue_throttled_ns = scheduler_queue_throttled_ns(watch->queue);
	watch->limit_throttled_ns = scheduler_limit_throttled_ns(scene->limit);
}

VERIFIED_ONCE int switches_send(struct scene *scene, struct watch *watch, u32 tid, u64 now_ns,
				u64 throttled_ns)
{
	struct switch_message message;

	if (!(settings.streams & STREAM_SWITCHES) || !scene || !watch ||
	    (!watch->has_run && watch->activity != ACTIVITY_WAITING) || now_ns <= watch->since_ns)
		return 0;
	__builtin_memset(&message, 0, sizeof(message));
	message.head.kind = MESSAGE_SWITCH;
	message.head.tid = tid;
	message.head.process = scene->identity;
	message.head.time_ns = now_ns;
	message.duration_ns = now_ns - watch->since_ns;
	message.activity =
		throttled_ns > message.duration_ns / 2 ? ACTIVITY_THROTTLED : watch->activity;
	send_event(&message, sizeof(message));
	return 0;
}

/* A brief look between two sleeps found nothing yet, so it was a part of the same wait. */
static __always_inline void switches_hold_back_poll(struct watch *watch, u64 *held_ns)
{
	u64 *ns = watch->ledger.ns;
	u64 look_ns = ns[ACTIVITY_RUNNING] - watch->ran_before_ns + ns[ACTIVITY_WAITING] -
		      watch->waited_before_ns;

	if (*held_ns && look_ns < POLL_NS) {
		ns[ACTIVITY_RUNNING] = watch->ran_before_ns;
		ns[ACTIVITY_WAITING] = watch->waited_before_ns;
		*held_ns += look_ns;
	}
	watch->ran_before_ns = ns[ACTIVITY_RUNNING];
	watch->waited_before_ns = ns[ACTIVITY_WAITING];
}

/* A lead that queues behind the straggler gets the CPU before that thread can go to sleep. */
static __always_inline bool switches_kept_lead_waiting(const struct scene *scene,
						       struct task_struct *task,
						       struct task_struct *next, u64 now_ns)
{
	struct watch *lead = next->tgid == task->tgid ? watch_of(next) : NULL;

	return lead && lead->leads && lead->activity == ACTIVITY_WAITING &&
	       now_ns - lead->since_ns > (now_ns - scene->episode_ns) / 2;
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
	struct scene *scene = watch_scene(task);
	struct watch *watch = scene && scene->pauses ? watch_of(task) : NULL;
	bool futex, sleep;

	if (!scene || !watch)
		return;
	watch_settle_current(scene, watch, now_ns);
	watch_set_on_cpu(scene, watch, now_ns, false);
	__sync_fetch_and_add(&scene->switches, 1);
	if (args[0] || !task->__state || now_ns - watch->woken_ns < OVERTAKEN_NS) {
		if (switches_kept_lead_waiting(scene, task, (void *)args[2], now_ns))
			switches_offer_straggler(scene, watch, now_ns);
		switches_start_waiting(scene, watch, task);
		return;
	}
	if (task->__state & TASK_DEAD) {
		if (watch->leads)
			watch_stop_leading(scene, watch);
		else
			switches_offer_straggler(scene, watch, now_ns);
		return;
	}
	watch->syscall = scheduler_syscall(task);
	watch->activity = scheduler_why_blocked(task, watch->syscall);
	futex = watch->activity == ACTIVITY_SYSCALL && scheduler_is_futex(watch->syscall);
	sleep = watch->activity == ACTIVITY_SYSCALL && scheduler_is_sleep(watch->syscall);
	watch->stack = futex || settings.omits_stacks ? -1 : switches_stack(args);
	if (watch->leads && (futex || sleep))
		switches_hold_back_poll(watch, futex ? &watch->futex_ns : &watch->sleep_ns);
	if (watch->leads && !watch->futex_ns && (futex || (sleep && !watch->sleep_ns))) {
		watch_keep_straggler(scene);
		scene->episode_ns = now_ns;
		scene->straggler.tid = 0;
	} else if (futex) {
		switches_offer_straggler(scene, watch, now_ns);
	}
}

static __always_inline void switches_in(u64 *args, u64 now_ns)
{
	struct task_struct *task = (void *)args[2];
	struct scene *scene = watch_scene(task);
	struct watch *watch = scene && scene->pauses ? watch_of(task) : NULL;
	u64 throttled_ns = 0;

	if (!scene || !watch)
		return;
	/* A new thread is not woken, and has waited only since its birth. */
	if (watch_meet(scene, watch, ACTIVITY_WAITING) && task->start_time > watch->since_ns)
		watch->since_ns = task->start_time;
	watch->tgid = task->tgid;
	if (watch->activity == ACTIVITY_WAITING) {
		if (scene->limit && watch->queue && watch->queue == scheduler_queue(task))
			throttled_ns = scheduler_queue_throttled_ns(watch->queue) -
				       watch->queue_throttled_ns;
		else if (scene->limit)
			throttled_ns = scheduler_limit_throttled_ns(scene->limit) -
				       watch->limit_throttled_ns;
	}
	if (settings.streams & STREAM_SWITCHES)
		switches_send(scene, watch, identity_tid(task), now_ns, throttled_ns);
	watch_settle(scene, watch, now_ns, throttled_ns);
	watch_set_on_cpu(scene, watch, now_ns, true);
	watch->activity = ACTIVITY_RUNNING;
	watch->minor_faults = task->min_flt;
	watch->major_faults = task->maj_flt;
}

SEC("tp_btf/sched_switch")
int on_switch(u64 *args)
{
	u64 now_ns;

	if (!open_pauses)
		return 0;
	now_ns = bpf_ktime_get_ns();
	rivals_end_turn((struct task_struct *)args[1], now_ns);
	switches_out(args, now_ns);
	switches_in(args, now_ns);
	return 0;
}

SEC("tp_btf/sched_waking")
int on_waking(u64 *args)
{
	struct task_struct *task, *current;
	struct scene *scene;
	struct watch *watch;
	u64 now_ns;

	if (!open_pauses)
		return 0;
	task = (void *)args[0];
	scene = watch_scene(task);
	watch = scene && scene->pauses ? watch_of(task) : NULL;
	if (!scene || !watch)
		return 0;
	now_ns = bpf_ktime_get_ns();
	if (watch_meet(scene, watch, ACTIVITY_SYSCALL)) {
		watch->syscall = scheduler_syscall(task);
		watch->activity = scheduler_why_blocked(task, watch->syscall);
	}
	if (watch->activity == ACTIVITY_RUNNING)
		watch->woken_ns = now_ns;
	if (watch->activity < ACTIVITY_FIRST_BLOCKED)
		return 0;
	if (settings.streams & STREAM_SWITCHES)
		switches_send(scene, watch, identity_tid(task), now_ns, 0);
	watch_settle(scene, watch, now_ns, 0);
	/* A timer wakes from an interrupt, on top of whatever thread happens to be running. */
	current = bpf_get_current_task_btf();
	if (watch->futex_ns && current->tgid == task->tgid &&
	    (scheduler_syscall(current) == __NR_futex || scheduler_syscall(current) == __NR_exit))
		switches_woken_by(scene, watch, watch_of(current), now_ns);
	switches_start_waiting(scene, watch, task);
	return 0;
}

#endif
