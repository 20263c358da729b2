/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Writing to the two ring buffers. */
#ifndef GCBPF_BPF_SEND_H
#define GCBPF_BPF_SEND_H

#include "identity.h"

static __always_inline struct message send_head(const struct thread *thread, u8 kind)
{
	struct message head;

	__builtin_memset(&head, 0, sizeof(head));
	head.kind = kind;
	head.tid = thread->tid;
	head.process = thread->identity;
	head.time_ns = thread->now_ns;
	return head;
}

/* A wake-up costs the target microseconds, so user space polls unless the ring is filling. */
static __always_inline u64 send_wake_flag(u64 size)
{
	u64 unread = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA);
	u64 mark = settings.wake_at_bytes;

	return (unread + size + BPF_RINGBUF_HDR_SZ) / mark != unread / mark ? BPF_RB_FORCE_WAKEUP
									    : BPF_RB_NO_WAKEUP;
}

static __always_inline void send_event(void *message, u64 size)
{
	if (bpf_ringbuf_output(&events, message, size, send_wake_flag(size)))
		state_count_lost();
}

/* The caller submits it. */
static __always_inline struct notice *send_reserve_notice(u8 kind, u64 identity, u64 detail)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct notice *notice = bpf_ringbuf_reserve(&notices, sizeof(*notice), 0);

	if (!notice) {
		__sync_fetch_and_add(&lost_notices, 1);
		return NULL;
	}
	notice->head = (struct message){
		.kind = kind,
		.process = identity,
		.time_ns = bpf_ktime_get_ns(),
	};
	notice->detail = detail;
	BPF_CORE_READ_INTO(&notice->comm, task, group_leader, comm);
	return notice;
}

VERIFIED_ONCE int send_notice(u8 kind, u8 flags, u64 identity, u64 detail)
{
	struct notice *notice = send_reserve_notice(kind, identity, detail);

	if (!notice)
		return 0;
	/* Stop last of all: a process must never be left stopped without gcbpf knowing. */
	if ((flags & MESSAGE_HELD) && bpf_send_signal(SIGSTOP))
		flags &= ~MESSAGE_HELD;
	notice->head.flags = flags;
	bpf_ringbuf_submit(notice, BPF_RB_FORCE_WAKEUP);
	return 0;
}

#endif
