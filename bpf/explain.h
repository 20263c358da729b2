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

#include "rivals.h"
#include "scheduler.h"
#include "send.h"

/* CPU time and the number of running threads share a word, so that they change together. */
#define RUNNERS_BITS 12
/* A wake-up this soon before a thread leaves its CPU has overtaken its going to sleep. */
#define OVERTAKEN_NS (20 * NS_PER_US)
#define POLL_NS (100 * NS_PER_US)

struct watch {
	u64 pause_ns, episode_ns; /* the starts of those that the rest is about */
	u64 since_ns, woken_ns;
	u64 futex_ns, sleep_ns;		     /* held back */
	u64 inherited_ns;		     /* the part of its ledger that came from its wakers */
	u64 ran_before_ns, waited_before_ns; /* its ledger when it last went to sleep */
	u64 queue, queue_throttled_ns, limit_throttled_ns;
	u64 minor_faults, major_faults;
	s64 stack;
	s32 syscall, tgid;
	u8 activity;
	bool leads, on_cpu, has_run;
	struct ledger ledger;
};

struct straggler {
	u32 tid;
	char comm[COMM_SIZE];
	struct ledger ledger;
};

/* One for each process. */
struct scene {
	u64 identity;
	u64 start_ns, episode_ns;
	u64 cpu;
	u64 limit, limit_throttled_ns;
	u64 switches, minor_faults, major_faults;
	u64 stopping_wait_ns; /* held back for the last thread to stop */
	u32 threads, pauses;
	struct straggler straggler, last_to_stop;
};

u32 open_pauses;

TASK_STORAGE(scenes, struct scene);
/* Not task storage, which older kernels cannot safely allocate under the scheduler's lock. */
SIZED_MAP(watches, BPF_MAP_TYPE_LRU_HASH, u32, struct watch);

struct {
	__uint(type, BPF_MAP_TYPE_STACK_TRACE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(u32));
	__uint(value_size, STACK_FRAMES * sizeof(u64));
} stacks SEC(".maps");

static __always_inline struct scene *explain_scene(struct task_struct *task)
{
	return bpf_task_storage_get(&scenes, task->group_leader, NULL, 0);
}

static __always_inline struct watch *explain_watch(struct task_struct *task)
{
	static const struct watch blank;
	u32 tid = task->pid;
	struct watch *watch = bpf_map_lookup_elem(&watches, &tid);

	if (watch)
		return watch;
	bpf_map_update_elem(&watches, &tid, &blank, BPF_NOEXIST);
	return bpf_map_lookup_elem(&watches, &tid);
}

VERIFIED_ONCE int explain_clear(struct watch *watch)
{
	if (watch) {
		__builtin_memset(&watch->ledger, 0, sizeof(watch->ledger));
		watch->futex_ns = watch->sleep_ns = watch->inherited_ns = 0;
	}
	return 0;
}

/* True if this is the first sight of the thread in this pause. */
VERIFIED_ONCE int explain_meet(struct scene *scene, struct watch *watch, u8 assumed)
{
	if (!scene || !watch || watch->pause_ns == scene->start_ns)
		return false;
	watch->pause_ns = watch->since_ns = scene->start_ns;
	watch->episode_ns = watch->woken_ns = watch->queue = 0;
	watch->limit_throttled_ns = scene->limit_throttled_ns;
	watch->minor_faults = ~0ULL;
	watch->stack = -1;
	watch->activity = assumed;
	watch->leads = watch->on_cpu = watch->has_run = false;
	return true;
}

/* The time since the last change of state that has yet to be booked, which it now counts as. */
VERIFIED_ONCE u64 explain_take_time(struct scene *scene, struct watch *watch, u64 now_ns)
{
	u64 ns;

	if (!scene || !watch)
		return 0;
	if (!watch->leads && watch->episode_ns != scene->episode_ns) {
		explain_clear(watch);
		watch->episode_ns = scene->episode_ns;
		if (watch->since_ns < scene->episode_ns)
			watch->since_ns = scene->episode_ns;
	}
	if (now_ns <= watch->since_ns)
		return 0;
	ns = now_ns - watch->since_ns;
	watch->since_ns = now_ns;
	return ns;
}

/* For a thread that has been off its CPU. `throttled_ns` matters only for a wait. */
VERIFIED_ONCE int explain_settle(struct scene *scene, struct watch *watch, u64 now_ns,
				 u64 throttled_ns)
{
	u64 ns = explain_take_time(scene, watch, now_ns);

	if (!watch || !ns)
		return 0;
	if (watch->activity == ACTIVITY_WAITING) {
		throttled_ns = throttled_ns < ns ? throttled_ns : ns;
		watch->ledger.ns[ACTIVITY_THROTTLED] += throttled_ns;
		watch->ledger.ns[ACTIVITY_WAITING] += ns - throttled_ns;
		return rivals_blame(&watch->ledger, watch->tgid, ns - throttled_ns);
	}
	if (watch->activity != ACTIVITY_SYSCALL) {
		watch->ledger.ns[state_index(watch->activity, ACTIVITIES)] += ns;
	} else if (scheduler_is_futex(watch->syscall)) {
		watch->futex_ns += ns;
		return 0;
	} else if (scheduler_is_sleep(watch->syscall)) {
		watch->sleep_ns += ns;
	} else {
		ledger_add_syscall(&watch->ledger, watch->syscall, ns);
	}
	if (watch->activity >= ACTIVITY_FIRST_BLOCKED)
		ledger_note_block(&watch->ledger, ns, watch->stack);
	return 0;
}

static __always_inline u64 explain_cpu_of(const struct scene *scene, u64 now_ns)
{
	u64 word = *(volatile const u64 *)&scene->cpu;
	s64 ns = ((s64)word >> RUNNERS_BITS) +
		 (s64)((word & ((1 << RUNNERS_BITS) - 1)) * (now_ns - scene->start_ns));

	return ns > 0 ? ns : 0;
}

VERIFIED_ONCE int explain_set_on_cpu(struct scene *scene, struct watch *watch, u64 at_ns, bool on)
{
	u64 change;

	if (!scene || !watch || watch->on_cpu == on)
		return 0;
	watch->on_cpu = on;
	change = ((at_ns - scene->start_ns) << RUNNERS_BITS) - 1;
	__sync_fetch_and_add(&scene->cpu, on ? -change : change);
	if (!watch->has_run)
		__sync_fetch_and_add(&scene->threads, 1);
	watch->has_run = true;
	return 0;
}

/* Brings the books of the current task, which is running whatever was last seen, up to date. */
VERIFIED_ONCE int explain_settle_current(struct scene *scene, struct watch *watch, u64 now_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u64 ns;

	if (!scene || !watch)
		return 0;
	explain_meet(scene, watch, ACTIVITY_RUNNING);
	watch->activity = ACTIVITY_RUNNING;
	explain_set_on_cpu(scene, watch, watch->since_ns, true);
	if (watch->minor_faults <= task->min_flt) {
		__sync_fetch_and_add(&scene->minor_faults, task->min_flt - watch->minor_faults);
		__sync_fetch_and_add(&scene->major_faults, task->maj_flt - watch->major_faults);
	}
	watch->minor_faults = task->min_flt;
	watch->major_faults = task->maj_flt;
	ns = explain_take_time(scene, watch, now_ns);
	watch->ledger.ns[ACTIVITY_RUNNING] += ns;
	return 0;
}

/* The current task has finished something that others may have waited for. */
VERIFIED_ONCE int explain_offer_straggler(struct scene *scene, struct watch *watch, u64 now_ns)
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

/* Books what is still held back as plain waits in system calls. */
VERIFIED_ONCE int explain_book_sleeps(struct watch *watch)
{
	if (!watch)
		return 0;
	ledger_add_syscall(&watch->ledger, __NR_futex, watch->futex_ns);
	ledger_add_syscall(&watch->ledger, __NR_clock_nanosleep, watch->sleep_ns);
	watch->futex_ns = watch->sleep_ns = 0;
	return 0;
}

VERIFIED_ONCE int explain_woken_by(struct scene *scene, struct watch *sleeper, struct watch *waker,
				   u64 now_ns)
{
	if (!scene || !sleeper || !waker)
		return 0;
	explain_settle_current(scene, waker, now_ns);
	if (waker->leads) {
		if (!sleeper->leads)
			sleeper->futex_ns = 0;
		return 0;
	}
	explain_offer_straggler(scene, waker, now_ns);
	/* A waker that itself polled was waiting for the straggler. */
	if (scene->straggler.tid && ledger_add_like(&waker->ledger, &scene->straggler.ledger,
						    waker->futex_ns + waker->sleep_ns)) {
		waker->inherited_ns += waker->futex_ns + waker->sleep_ns;
		waker->futex_ns = waker->sleep_ns = 0;
	}
	explain_book_sleeps(waker);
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

static __always_inline void explain_start_waiting(struct scene *scene, struct watch *watch,
						  struct task_struct *task)
{
	watch->activity = ACTIVITY_WAITING;
	if (!scene->limit)
		return;
	watch->queue = scheduler_queue(task);
	watch->queue_throttled_ns = scheduler_queue_throttled_ns(watch->queue);
	watch->limit_throttled_ns = scheduler_limit_throttled_ns(scene->limit);
}

VERIFIED_ONCE int explain_send_switch(struct scene *scene, struct watch *watch, u32 tid, u64 now_ns,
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

static __always_inline void explain_stop_leading(struct scene *scene, struct watch *watch)
{
	watch->leads = false;
	__sync_fetch_and_add(&scene->pauses, -1);
	__sync_fetch_and_add(&open_pauses, -1);
}

/* A brief look between two sleeps found nothing yet, so it was a part of the same wait. */
static __always_inline void explain_hold_back_poll(struct watch *watch, u64 *held_ns)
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

static __always_inline void explain_switch_out(u64 *args, u64 now_ns)
{
	struct task_struct *task = (void *)args[1];
	struct scene *scene = explain_scene(task);
	struct watch *watch = scene && scene->pauses ? explain_watch(task) : NULL;
	bool futex, sleep;

	if (!scene || !watch)
		return;
	explain_settle_current(scene, watch, now_ns);
	explain_set_on_cpu(scene, watch, now_ns, false);
	__sync_fetch_and_add(&scene->switches, 1);
	if (args[0] || !task->__state || now_ns - watch->woken_ns < OVERTAKEN_NS) {
		explain_start_waiting(scene, watch, task);
		return;
	}
	if (task->__state & TASK_DEAD) {
		if (watch->leads)
			explain_stop_leading(scene, watch);
		else
			explain_offer_straggler(scene, watch, now_ns);
		return;
	}
	watch->syscall = scheduler_syscall(task);
	watch->activity = scheduler_why_blocked(task, watch->syscall);
	futex = watch->activity == ACTIVITY_SYSCALL && scheduler_is_futex(watch->syscall);
	sleep = watch->activity == ACTIVITY_SYSCALL && scheduler_is_sleep(watch->syscall);
	watch->stack = futex ? -1 : bpf_get_stackid(args, &stacks, 0);
	if (watch->leads && (futex || sleep))
		explain_hold_back_poll(watch, futex ? &watch->futex_ns : &watch->sleep_ns);
	if (watch->leads && !watch->futex_ns && (futex || (sleep && !watch->sleep_ns))) {
		scene->episode_ns = now_ns;
		scene->straggler.tid = 0;
	} else if (futex) {
		explain_offer_straggler(scene, watch, now_ns);
	}
}

static __always_inline void explain_switch_in(u64 *args, u64 now_ns)
{
	struct task_struct *task = (void *)args[2];
	struct scene *scene = explain_scene(task);
	struct watch *watch = scene && scene->pauses ? explain_watch(task) : NULL;
	u64 throttled_ns = 0;

	if (!scene || !watch)
		return;
	/* A new thread is not woken, and has waited only since its birth. */
	if (explain_meet(scene, watch, ACTIVITY_WAITING) && task->start_time > watch->since_ns)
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
		explain_send_switch(scene, watch, identity_tid(task), now_ns, throttled_ns);
	explain_settle(scene, watch, now_ns, throttled_ns);
	explain_set_on_cpu(scene, watch, now_ns, true);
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
	explain_switch_out(args, now_ns);
	explain_switch_in(args, now_ns);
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
	scene = explain_scene(task);
	watch = scene && scene->pauses ? explain_watch(task) : NULL;
	if (!scene || !watch)
		return 0;
	now_ns = bpf_ktime_get_ns();
	if (explain_meet(scene, watch, ACTIVITY_SYSCALL)) {
		watch->syscall = scheduler_syscall(task);
		watch->activity = scheduler_why_blocked(task, watch->syscall);
	}
	if (watch->activity == ACTIVITY_RUNNING)
		watch->woken_ns = now_ns;
	if (watch->activity < ACTIVITY_FIRST_BLOCKED)
		return 0;
	if (settings.streams & STREAM_SWITCHES)
		explain_send_switch(scene, watch, identity_tid(task), now_ns, 0);
	explain_settle(scene, watch, now_ns, 0);
	/* A timer wakes from an interrupt, on top of whatever thread happens to be running. */
	current = bpf_get_current_task_btf();
	if (watch->futex_ns && current->tgid == task->tgid &&
	    (scheduler_syscall(current) == __NR_futex || scheduler_syscall(current) == __NR_exit))
		explain_woken_by(scene, watch, explain_watch(current), now_ns);
	explain_start_waiting(scene, watch, task);
	return 0;
}

/* The rest runs on the lead, from its hooks. */

VERIFIED_ONCE int explain_begin(struct thread *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scene *scene = bpf_task_storage_get(&scenes, task->group_leader, NULL,
						   BPF_LOCAL_STORAGE_GET_F_CREATE);
	struct watch *watch = explain_watch(task);

	if (!thread || !scene || !watch)
		return 0;
	if (!scene->pauses) {
		scene->identity = thread->identity;
		scene->start_ns = scene->episode_ns = thread->now_ns;
		scene->cpu = scene->stopping_wait_ns = 0;
		scene->switches = scene->minor_faults = scene->major_faults = 0;
		scene->threads = scene->straggler.tid = scene->last_to_stop.tid = 0;
		scene->limit = scheduler_limit(scheduler_queue(task));
		scene->limit_throttled_ns = scheduler_limit_throttled_ns(scene->limit);
	}
	explain_settle_current(scene, watch, thread->now_ns);
	explain_clear(watch);
	watch->leads = true;
	__sync_fetch_and_add(&scene->pauses, 1);
	__sync_fetch_and_add(&open_pauses, 1);
	return 0;
}

/* The CPU time of the whole process, from an origin that holds while a pause is open. */
VERIFIED_ONCE u64 explain_cpu_ns(u64 now_ns)
{
	struct scene *scene = explain_scene(bpf_get_current_task_btf());

	return scene ? explain_cpu_of(scene, now_ns) : 0;
}

/* Returns the CPU time since `cpu_start_ns`. */
VERIFIED_ONCE u64 explain_stopped(struct thread *thread, u64 cpu_start_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scene *scene = explain_scene(task);
	struct watch *watch = explain_watch(task);
	u64 cpu_ns;

	if (!thread || !scene || !watch || !watch->leads)
		return 0;
	scene->last_to_stop = scene->straggler;
	scene->stopping_wait_ns = watch->futex_ns + watch->sleep_ns;
	if (watch->sleep_ns > watch->ledger.longest_block_ns)
		watch->ledger.longest_block_ns = 0;
	watch->futex_ns = watch->sleep_ns = 0;
	cpu_ns = explain_cpu_of(scene, thread->now_ns);
	return cpu_ns > cpu_start_ns ? cpu_ns - cpu_start_ns : 0;
}

VERIFIED_ONCE int explain_end(struct thread *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scene *scene = explain_scene(task);
	struct watch *watch = explain_watch(task);

	if (!thread || !scene || !watch)
		return 0;
	if (!watch->leads) {
		watch->pause_ns = 0; /* it was evicted, so there is nothing to report */
		return 0;
	}
	explain_settle_current(scene, watch, thread->now_ns);
	explain_stop_leading(scene, watch);
	if (!scene->last_to_stop.tid ||
	    !ledger_add_like(&watch->ledger, &scene->last_to_stop.ledger, scene->stopping_wait_ns))
		watch->sleep_ns += scene->stopping_wait_ns;
	scene->stopping_wait_ns = 0;
	return explain_book_sleeps(watch);
}

VERIFIED_ONCE int explain_abandon(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scene *scene = explain_scene(task);
	struct watch *watch = explain_watch(task);

	if (scene && watch && watch->leads)
		explain_stop_leading(scene, watch);
	return 0;
}

/* After explain_end(). False if the pause was not followed. */
VERIFIED_ONCE int explain_report(struct raw_explanation *explanation)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scene *scene = explain_scene(task);
	struct watch *watch = explain_watch(task);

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
