/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Tasks as the user of gcbpf sees them. One outside gcbpf's PID namespace has the number 0. */
#ifndef GCBPF_BPF_IDENTITY_H
#define GCBPF_BPF_IDENTITY_H

#include "state.h"

#define PID_NAMESPACE_LEVELS 33
#define PID_TREE_LEVELS 4
#define PID_TREE_SLOTS 64
#define PID_TREE_NODE 2 /* in the low bits of a pointer */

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

/* Of another thread of this process, by the ID that it has in its own namespace. Empty if none. */
static __always_inline void identity_name_thread(char comm[COMM_SIZE], u32 tid)
{
	struct task_struct *self = bpf_get_current_task_btf(), *task;
	struct pid *own = BPF_CORE_READ(self, thread_pid);
	struct upid *upid = (void *)own->numbers +
			    (u64)BPF_CORE_READ(own, level) * bpf_core_type_size(struct upid);
	u64 entry = (u64)BPF_CORE_READ(upid, ns, idr.idr_rt.xa_head);

	for (int i = 0; i < PID_TREE_LEVELS && (entry & PID_TREE_NODE); i++) {
		struct xa_node *node = (struct xa_node *)(entry - PID_TREE_NODE);
		const u64 slot = (tid >> BPF_CORE_READ(node, shift)) % PID_TREE_SLOTS;

		bpf_probe_read_kernel(&entry, sizeof(entry),
				      (void *)node->slots + slot * sizeof(entry));
	}
	task = (void *)BPF_CORE_READ((struct pid *)entry, tasks[0].first) -
	       bpf_core_field_offset(self->pid_links);
	__builtin_memset(comm, 0, COMM_SIZE);
	if (BPF_CORE_READ(task, tgid) == self->tgid)
		bpf_core_read_str(comm, COMM_SIZE, &task->comm);
}

#endif
