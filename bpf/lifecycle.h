/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Following the processes of the scope through fork, exec, dlopen and exit.
 *
 * The command that gcbpf started is also "held": stopped by a signal when it has new code, until
 * user space has hooked that code. This is what makes its first collection visible.
 */
#ifndef GCBPF_BPF_LIFECYCLE_H
#define GCBPF_BPF_LIFECYCLE_H

#include "journal.h"
#include "registry.h"
#include "scheduler.h"

/*
 * Only while nobody but gcbpf can tell. Another thread's wait would be interrupted, a child could
 * look, and SIGCONT can be handled or left pending. The signal that it is to get if gcbpf dies is
 * what keeps it from staying stopped then, and a change of its user clears that.
 */
static __always_inline u8 lifecycle_hold_flag(struct task_struct *task, u32 pid)
{
	struct task_struct *parent = task->real_parent;

	if (pid != settings.command_pid || stopped || task->pdeath_signal != SIGCONT ||
	    identity_pid(parent) != settings.own_pid || (parent->signal->flags & SIGNAL_GROUP_EXIT))
		return 0;
	if (task->signal->live.counter > 1 ||
	    BPF_CORE_READ(task, children.next) != &task->children ||
	    BPF_CORE_READ(task, sighand, action[SIGCONT - 1].sa.sa_handler) ||
	    (BPF_CORE_READ(task, blocked.sig[0]) >> (SIGCONT - 1) & 1))
		return 0;
	return MESSAGE_HELD;
}

/* The kernel takes a task's perf events away when it execs a program that changes its rights. */
static __always_inline u8 lifecycle_perf_flag(struct task_struct *task)
{
	struct task_struct___two_contexts *older = (void *)task;

	if (bpf_core_field_exists(task->perf_event_ctxp))
		return BPF_CORE_READ(task, perf_event_ctxp) ? 0 : MESSAGE_NO_PERF;
	return BPF_CORE_READ(older, perf_event_ctxp[1]) ? 0 : MESSAGE_NO_PERF;
}

VERIFIED_ONCE int lifecycle_loaded(u64 identity)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u32 pid = identity >> IDENTITY_PID_SHIFT;
	struct member *member = bpf_map_lookup_elem(&members, &pid);
	struct process *process = state_process();
	u64 pages = task->mm->exec_vm;
	bool changed;

	if (!member)
		return 0;
	changed = pages != member->executable_pages;
	member->executable_pages = pages;
	if (!changed)
		return 0;
	if (process)
		process->loads++;
	/* Once its runtime is hooked, no library is worth holding it for. */
	return send_notice(NOTICE_LOADED, member->has_hooks ? 0 : lifecycle_hold_flag(task, pid),
			   identity, 0);
}

static __always_inline int lifecycle_inherit(struct task_struct *parent, struct task_struct *child,
					     bool shares_mm)
{
	struct registry_list *list;
	struct member *member, inherited;
	u32 parent_pid, pid;

	parent_pid = identity_pid(parent);
	member = bpf_map_lookup_elem(&members, &parent_pid);
	if (!member)
		return 0;
	pid = identity_pid(child);
	__builtin_memcpy(&inherited, member, sizeof(inherited));
	if (bpf_map_update_elem(&members, &pid, &inherited, BPF_ANY)) {
		state_count_lost();
		return 0;
	}
	list = shares_mm ? NULL : bpf_map_lookup_elem(&registries, &parent_pid);
	if (list)
		bpf_map_update_elem(&registries, &pid, list, BPF_ANY);
	return send_notice(NOTICE_FORK, shares_mm ? MESSAGE_SHARES_MM : 0, identity_of(child, pid),
			   parent_pid);
}

static __always_inline int lifecycle_moved(struct task_struct *task)
{
	u32 pid = identity_pid(task);

	return pid ? send_notice(NOTICE_MOVED, 0, identity_of(task, pid), 0) : 0;
}

SEC("tp_btf/sched_process_fork")
int on_fork(u64 *args)
{
	struct task_struct *parent = (void *)args[0], *child = (void *)args[1];
	bool shares_mm;

	if (child->pid != child->tgid)
		return 0;
	shares_mm = BPF_CORE_READ(child, mm) == BPF_CORE_READ(parent, mm);
	lifecycle_inherit(parent, child, shares_mm);
	/* CLONE_INTO_CGROUP has no tracepoint. A vfork child is considered at its exec. */
	if (settings.watch_cgroups && !shares_mm &&
	    BPF_CORE_READ(child, cgroups) != BPF_CORE_READ(parent, cgroups))
		lifecycle_moved(child);
	return 0;
}

/* Raw, so that it loads on a kernel that lacks the tracepoint. */
SEC("raw_tp/sched_prepare_exec")
int before_exec(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return registry_fold_all(identity_of(task, identity_pid(task)));
}

SEC("tp_btf/sched_process_exec")
int on_exec(u64 *args)
{
	struct task_struct *task = (void *)args[0];
	u32 pid = identity_pid(task);
	struct member *member = bpf_map_lookup_elem(&members, &pid);

	if (!member)
		return 0;
	__builtin_memset(member, 0, sizeof(*member));
	bpf_map_delete_elem(&registries, &pid);
	state_forget(task);
	return send_notice(NOTICE_EXEC, lifecycle_hold_flag(task, pid) | lifecycle_perf_flag(task),
			   identity_of(task, pid), (int)args[1] != task->pid);
}

static __always_inline bool lifecycle_is_fatal(struct task_struct *task, int number,
					       struct k_sigaction *action)
{
	/* By default these are ignored, or stop or continue the process. */
	if ((number >= SIGCHLD && number <= SIGURG) || number == SIGWINCH)
		return false;
	return number == SIGKILL || (!BPF_CORE_READ(action, sa.sa_handler) &&
				     !(task->signal->flags & SIGNAL_UNKILLABLE));
}

/* For kernels on which the memory is gone by sched_process_exit. */
SEC("tp_btf/signal_deliver")
int on_signal(u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct member *member;
	u32 pid;

	if (bpf_core_type_exists(struct trace_event_raw_sched_process_exit) ||
	    !lifecycle_is_fatal(task, (int)args[0], (void *)args[2]))
		return 0;
	journal_note_exit(task);
	pid = identity_pid(task);
	member = bpf_map_lookup_elem(&members, &pid);
	/* Every thread comes here, and a fold from each would flood the ring. */
	if (!member ||
	    (__sync_lock_test_and_set(&member->is_dying, 1) && task->signal->live.counter > 1))
		return 0;
	return registry_fold_all(identity_of(task, pid));
}

/* exit_group(), a fatal signal and another thread's exec also end the main thread early. */
static __always_inline int lifecycle_thread_exit(struct task_struct *task)
{
	const struct member *member;
	u32 pid;

	if (scheduler_syscall(task) != __NR_exit)
		return 0;
	pid = identity_pid(task);
	member = bpf_map_lookup_elem(&members, &pid);
	if (!member || (task->pid != task->tgid && identity_tid(task) != member->stand_in))
		return 0;
	return send_notice(NOTICE_THREAD_EXIT, 0, identity_of(task, pid), 0);
}

/* A process that was exiting anyway when memory ran out is marked too. */
static __always_inline bool lifecycle_was_oom_killed(struct task_struct *task)
{
	return BPF_CORE_READ(task, signal, oom_mm) && task->signal->group_exit_code == SIGKILL;
}

/* Of the last thread, of those that have been reaped, and of the main one, which is reaped last. */
static __always_inline u64 lifecycle_cpu_ns(struct task_struct *task)
{
	return task->se.sum_exec_runtime + task->signal->sum_sched_runtime +
	       (task->pid == task->tgid ? 0 : task->group_leader->se.sum_exec_runtime);
}

SEC("tp_btf/sched_process_exit")
int on_process_exit(u64 *args)
{
	struct task_struct *task = (void *)args[0];
	u64 identity;
	u32 pid;

	journal_note_exit(task);
	if (task->signal->live.counter)
		return lifecycle_thread_exit(task);
	pid = identity_pid(task);
	/* Two threads can both see that none is left. Only one of them deletes the entry. */
	if (bpf_map_delete_elem(&members, &pid))
		return 0;
	identity = identity_of(task, pid);
	/* Before Linux 6.16 the memory is gone by now, and this finds nothing. */
	registry_fold_all(identity);
	bpf_map_delete_elem(&registries, &pid);
	return send_notice(NOTICE_EXIT, lifecycle_was_oom_killed(task) ? MESSAGE_OOM_KILLED : 0,
			   identity, lifecycle_cpu_ns(task));
}

SEC("tp_btf/cgroup_attach_task")
int on_cgroup_move(u64 *args)
{
	return lifecycle_moved((void *)args[2]);
}

u64 sought_address;
u32 sought_pid;

/* Uprobes attach to the inode beneath an overlay, and only the kernel knows which that is. */
SEC("iter/task_vma")
int find_real_inode(struct bpf_iter__task_vma *context)
{
	struct vm_area_struct *vma = context->vma;
	struct task_struct *task = context->task;
	u64 found;

	if (!task || !vma || vma->vm_start != sought_address || identity_pid(task) != sought_pid)
		return 0;
	found = (u64)BPF_CORE_READ(vma, vm_file, f_inode);
	bpf_seq_write(context->meta->seq, &found, sizeof(found));
	return 0;
}

#endif
