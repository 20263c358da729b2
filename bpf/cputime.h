/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The current thread's CPU clock, from the scheduler's own fields. */
#ifndef GCBPF_BPF_CPUTIME_H
#define GCBPF_BPF_CPUTIME_H

#include "state.h"

/*
 * The scheduler adds to a thread's CPU time only at ticks and switches, and notes when it did.
 * The difference of the two is the time off a CPU, which stands still while the thread runs. The
 * note is by a clock that each CPU holds back by its stolen time, so that is put in again.
 */
static __always_inline u64 cputime_off_ns(struct task_struct *task)
{
	u64 off_ns = task->se.exec_start - task->se.sum_exec_runtime;

	if (bpf_core_field_exists(task->se.cfs_rq) && bpf_core_field_exists(struct cfs_rq, rq)) {
		const struct rq *queue = task->se.cfs_rq->rq;

		off_ns += queue->clock - queue->clock_task;
	}
	return off_ns;
}

/* From any origin. A tick can come between the reads, but not twice. */
static __always_inline u64 cputime_now_ns(struct task_struct *task, u64 now_ns)
{
	u64 off_ns = cputime_off_ns(task);

	barrier();
	if (cputime_off_ns(task) != off_ns) {
		barrier();
		off_ns = cputime_off_ns(task);
	}
	return now_ns - off_ns;
}

#endif
