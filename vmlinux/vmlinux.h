/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The kernel's types, cut down to the fields that bpf/ reads. CO-RE finds their real offsets. */
#ifndef GCBPF_VMLINUX_H
#define GCBPF_VMLINUX_H

#include "types.h"

#include <linux/bpf.h>

#if defined(__TARGET_ARCH_x86)
#define REGISTER_WORDS 21
#define REGISTER_IP 16
#define REGISTER_SP 19
#define REGISTER_GOROUTINE 1 /* r14 */
#elif defined(__TARGET_ARCH_arm64)
#define REGISTER_WORDS 32
#define REGISTER_IP 32
#define REGISTER_SP 31
#define REGISTER_GOROUTINE 28
#else
#error "gcbpf supports x86-64 and arm64"
#endif

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
	unsigned long orig_ax; /* x86 */
	s32 syscallno;	       /* arm64 */
};

typedef struct {
	int counter;
} atomic_t;

struct ns_common {
	unsigned int inum;
};

struct xarray {
	void *xa_head;
};

struct xa_node {
	unsigned char shift;
	void *slots[1];
};

struct idr {
	struct xarray idr_rt;
};

struct hlist_node {
	struct hlist_node *next;
};

struct hlist_head {
	struct hlist_node *first;
};

struct pid_namespace {
	struct idr idr;
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct hlist_head tasks[1];
	struct upid numbers[1];
};

struct signal_struct {
	atomic_t live;
	int group_exit_code;
	u64 sum_sched_runtime;
	struct mm_struct *oom_mm;
	unsigned int flags;
};

struct sigaction {
	void *sa_handler;
};

struct k_sigaction {
	struct sigaction sa;
};

struct sighand_struct {
	struct k_sigaction action[64];
};

struct list_head {
	struct list_head *next;
};

/* It came with the change that put this tracepoint before the end of a process's memory. */
struct trace_event_raw_sched_process_exit {
	bool group_dead;
};

struct mm_struct {
	unsigned long exec_vm;
};

struct file {
	struct inode *f_inode;
};

struct vm_area_struct {
	unsigned long vm_start;
	struct file *vm_file;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task_vma {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	struct vm_area_struct *vma;
};

struct thread_struct {
	unsigned long fsbase; /* x86 */
	struct {
		unsigned long tp_value;
	} uw; /* arm64 */
};

struct cfs_bandwidth {
	s64 period;
	u64 quota;
	u64 throttled_time;
};

struct task_group {
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
};

struct rq {
	u64 clock;
	u64 clock_task;
};

struct cfs_rq {
	struct rq *rq;
	struct task_group *tg;
	int throttle_count;
	u64 throttled_clock_task_time; /* until 5.18 */
	u64 throttled_clock_pelt_time; /* from 5.19 */
	u64 throttled_clock_self_time; /* from 6.6 */
};

struct sched_entity {
	u64 exec_start;
	u64 sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct sched_info {
	u64 run_delay;
};

struct task_struct {
	unsigned int __state;
	unsigned int flags;
	struct sched_entity se;
	struct sched_info sched_info;
	struct mm_struct *mm;
	unsigned int in_iowait : 1;
	unsigned int frozen : 1;
	int pid;
	int tgid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct list_head children;
	int pdeath_signal;
	unsigned long nvcsw;
	unsigned long nivcsw;
	struct pid *thread_pid;
	struct hlist_node pid_links[1];
	u64 start_time;
	unsigned long min_flt;
	unsigned long maj_flt;
	char comm[COMM_SIZE];
	struct signal_struct *signal;
	struct sighand_struct *sighand;
	struct {
		unsigned long sig[1];
	} blocked;
	struct capture_control *capture_control;
	struct css_set *cgroups;
	struct perf_event_context *perf_event_ctxp;
	struct thread_struct thread;
};

/* Until 6.2. The second is for software events and uprobes. */
struct task_struct___two_contexts {
	struct perf_event_context *perf_event_ctxp[2];
};

#pragma clang attribute pop

#define PF_MEMALLOC 0x00000800
#define PF_KTHREAD 0x00200000
#define TASK_STOPPED_OR_TRACED 0x0000000c
#define TASK_DEAD 0x00000080
#define TASK_FROZEN 0x00008000 /* by the freezer of cgroup v1, from Linux 6.1 */
#define SIGNAL_GROUP_EXIT 0x00000004
#define SIGNAL_UNKILLABLE 0x00000040
#define SIGKILL 9
#define SIGCHLD 17
#define SIGCONT 18
#define SIGSTOP 19
#define SIGURG 23
#define SIGWINCH 28

#endif
