/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the kernel's structures say about a thread that is not running. */
#ifndef GCBPF_BPF_SCHEDULER_H
#define GCBPF_BPF_SCHEDULER_H

#include "state.h"

#include <asm/unistd.h>

#define CGROUP_LEVELS 16

/* Negative when the thread entered the kernel by a fault or an interrupt. */
static __always_inline s32 scheduler_syscall(struct task_struct *task)
{
	struct pt_regs *registers = (struct pt_regs *)bpf_task_pt_regs(task);

#ifdef __TARGET_ARCH_x86
	return (s32)registers->orig_ax;
#else
	return registers->syscallno;
#endif
}

static __always_inline bool scheduler_is_futex(s32 syscall)
{
	return syscall == __NR_futex || syscall == __NR_restart_syscall;
}

static __always_inline bool scheduler_is_sleep(s32 syscall)
{
	return syscall == __NR_nanosleep || syscall == __NR_clock_nanosleep;
}

static __always_inline bool scheduler_in_iowait(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
}

static __always_inline u8 scheduler_why_blocked(struct task_struct *task, s32 syscall)
{
	if ((task->__state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN)) ||
	    BPF_CORE_READ_BITFIELD_PROBED(task, frozen))
		return ACTIVITY_SIGNAL;
	if ((task->flags & PF_MEMALLOC) ||
	    (bpf_core_field_exists(task->capture_control) && BPF_CORE_READ(task, capture_control)))
		return ACTIVITY_RECLAIM;
	if (syscall < 0)
		return ACTIVITY_FAULT;
	return scheduler_in_iowait(task) ? ACTIVITY_DISK : ACTIVITY_SYSCALL;
}

/* All its waits for a CPU that have ended. */
static __always_inline u64 scheduler_waited_ns(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;
}

static __always_inline u64 scheduler_queue(struct task_struct *task)
{
	return bpf_core_type_exists(struct cfs_bandwidth) && bpf_core_field_exists(task->se.cfs_rq)
		       ? (u64)BPF_CORE_READ(task, se.cfs_rq)
		       : 0;
}

/*
 * How long a cgroup's queue on one CPU has been throttled, by its own limit or an ancestor's. It
 * grows as each throttling ends. From Linux 6.18 threads are throttled one by one and the PELT
 * clock may keep running, so the newest of these clocks must be preferred.
 */
static __always_inline u64 scheduler_queue_throttled_ns(u64 address)
{
	struct cfs_rq *queue = (struct cfs_rq *)address;

	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return BPF_CORE_READ(queue, throttled_clock_self_time);
	if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return BPF_CORE_READ(queue, throttled_clock_pelt_time);
	if (bpf_core_field_exists(queue->throttled_clock_task_time))
		return BPF_CORE_READ(queue, throttled_clock_task_time);
	return 0;
}

/* The tightest CPU limit on the cgroup of a queue and its ancestors, or 0. */
VERIFIED_ONCE u64 scheduler_limit(u64 queue)
{
	struct task_group *group;
	u64 tightest = 0, least = ~0ULL;

	if (!bpf_core_field_exists(struct cfs_bandwidth, quota))
		return 0;
	group = BPF_CORE_READ((struct cfs_rq *)queue, tg);
	for (int level = 0; group && level < CGROUP_LEVELS; level++) {
		u64 quota = BPF_CORE_READ(group, cfs_bandwidth.quota);
		u64 cpus = quota * 1024 / (BPF_CORE_READ(group, cfs_bandwidth.period) | 1);

		if (quota != ~0ULL && cpus < least) {
			least = cpus;
			tightest = (u64)&group->cfs_bandwidth;
		}
		group = BPF_CORE_READ(group, parent);
	}
	return tightest;
}

/* Summed over all CPUs. */
static __always_inline u64 scheduler_limit_throttled_ns(u64 limit)
{
	if (!limit || !bpf_core_field_exists(struct cfs_bandwidth, throttled_time))
		return 0;
	return BPF_CORE_READ((struct cfs_bandwidth *)limit, throttled_time);
}

static __always_inline void scheduler_read_limit(u64 limit, struct time_breakdown *breakdown)
{
	if (!limit || !bpf_core_field_exists(struct cfs_bandwidth, quota))
		return;
	breakdown->quota_ns = BPF_CORE_READ((struct cfs_bandwidth *)limit, quota);
	breakdown->period_ns = BPF_CORE_READ((struct cfs_bandwidth *)limit, period);
}

#endif
