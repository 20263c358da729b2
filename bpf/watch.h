/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The books that --explain keeps for each thread and each process during a pause. */
#ifndef GCBPF_BPF_WATCH_H
#define GCBPF_BPF_WATCH_H

#include "rivals.h"
#include "scheduler.h"
#include "send.h"

/* CPU time and the number of running threads share a word, so that they change together. */
#define RUNNERS_BITS 12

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
	u8 family; /* of the pause that it leads */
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
	bool has_stopped;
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

static __always_inline struct scene *watch_scene(struct task_struct *task)
{
	return bpf_task_storage_get(&scenes, task->group_leader, NULL, 0);
}

static __always_inline struct watch *watch_of(struct task_struct *task)
{
	static const struct watch blank;
	u32 tid = task->pid;
	struct watch *watch = bpf_map_lookup_elem(&watches, &tid);

	if (watch)
		return watch;
	bpf_map_update_elem(&watches, &tid, &blank, BPF_NOEXIST);
	return bpf_map_lookup_elem(&watches, &tid);
}

VERIFIED_ONCE int watch_clear(struct watch *watch)
{
	if (watch) {
		__builtin_memset(&watch->ledger, 0, sizeof(watch->ledger));
		watch->futex_ns = watch->sleep_ns = watch->inherited_ns = 0;
	}
	return 0;
}

/* True if this is the first sight of the thread in this pause. */
VERIFIED_ONCE int watch_meet(struct scene *scene, struct watch *watch, u8 assumed)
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
VERIFIED_ONCE u64 watch_take_time(struct scene *scene, struct watch *watch, u64 now_ns)
{
	u64 ns;

	if (!scene || !watch)
		return 0;
	if (!watch->leads && watch->episode_ns != scene->episode_ns) {
		watch_clear(watch);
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
VERIFIED_ONCE int watch_settle(struct scene *scene, struct watch *watch, u64 now_ns,
			       u64 throttled_ns)
{
	u64 ns = watch_take_time(scene, watch, now_ns);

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

static __always_inline u64 watch_cpu_of(const struct scene *scene, u64 now_ns)
{
	u64 word = *(volatile const u64 *)&scene->cpu;
	s64 ns = ((s64)word >> RUNNERS_BITS) +
		 (s64)((word & ((1 << RUNNERS_BITS) - 1)) * (now_ns - scene->start_ns));

	return ns > 0 ? ns : 0;
}

VERIFIED_ONCE int watch_set_on_cpu(struct scene *scene, struct watch *watch, u64 at_ns, bool on)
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
VERIFIED_ONCE int watch_settle_current(struct scene *scene, struct watch *watch, u64 now_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u64 ns;

	if (!scene || !watch)
		return 0;
	watch_meet(scene, watch, ACTIVITY_RUNNING);
	watch->activity = ACTIVITY_RUNNING;
	watch_set_on_cpu(scene, watch, watch->since_ns, true);
	if (watch->minor_faults <= task->min_flt) {
		__sync_fetch_and_add(&scene->minor_faults, task->min_flt - watch->minor_faults);
		__sync_fetch_and_add(&scene->major_faults, task->maj_flt - watch->major_faults);
	}
	watch->minor_faults = task->min_flt;
	watch->major_faults = task->maj_flt;
	ns = watch_take_time(scene, watch, now_ns);
	watch->ledger.ns[ACTIVITY_RUNNING] += ns;
	return 0;
}

/* Stopping can take several episodes. The last to stop is the straggler of the longest. */
VERIFIED_ONCE int watch_keep_straggler(struct scene *scene)
{
	if (scene && !scene->has_stopped && scene->straggler.tid &&
	    (!scene->last_to_stop.tid ||
	     ledger_total(&scene->straggler.ledger) > ledger_total(&scene->last_to_stop.ledger)))
		scene->last_to_stop = scene->straggler;
	return 0;
}

/* Books what is still held back as plain waits in system calls. */
VERIFIED_ONCE int watch_book_sleeps(struct watch *watch)
{
	if (!watch)
		return 0;
	ledger_add_syscall(&watch->ledger, __NR_futex, watch->futex_ns);
	ledger_add_syscall(&watch->ledger, __NR_clock_nanosleep, watch->sleep_ns);
	watch->futex_ns = watch->sleep_ns = 0;
	return 0;
}

static __always_inline void watch_stop_leading(struct scene *scene, struct watch *watch)
{
	watch->leads = false;
	__sync_fetch_and_add(&scene->pauses, -1);
	__sync_fetch_and_add(&open_pauses, -1);
}

#endif
