/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Tasks as the user of gcbpf sees them. One outside gcbpf's PID namespace has the number 0. */
#ifndef GCBPF_BPF_IDENTITY_H
#define GCBPF_BPF_IDENTITY_H

#include "state.h"

#define PID_NAMESPACE_LEVELS 33

VERIFIED_ONCE u32 identity_in_namespace(u64 pid_address)
{
	struct pid *pid = (struct pid *)pid_address;
	u32 deepest = BPF_CORE_READ(pid, level);

	for (u64 level = 1; level < PID_NAMESPACE_LEVELS && level <= deepest; level++) {
		struct upid *upid = (void *)pid->numbers + level * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

static __always_inline u32 identity_tid(struct task_struct *task)
{
	if (!settings.pid_namespace)
		return task->pid;
	return identity_in_namespace((u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline u32 identity_pid(struct task_struct *task)
{
	return identity_tid(task->group_leader);
}

static __always_inline u64 identity_of(struct task_struct *task, u32 pid)
{
	return (u64)pid << IDENTITY_PID_SHIFT | (u64)(u32)task->group_leader->start_time
							<< IDENTITY_BIRTH_SHIFT;
}

#endif
