/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The stops that have begun and not ended, where user space can see one that lasts. Each takes a
 * few plain stores. One whose place is taken goes unseen, and user space frees what is left behind.
 */
#ifndef GCBPF_BPF_OPEN_STOPS_H
#define GCBPF_BPF_OPEN_STOPS_H

#include "state.h"

struct open_stop open_stops[OPEN_STOPS];

static __always_inline struct open_stop *open_stops_place(u64 owner)
{
	return &open_stops[owner % OPEN_STOPS];
}

static __always_inline u64 open_stops_owner(const struct thread *thread)
{
	return (u64)thread->tid * FAMILIES + thread->family;
}

static __always_inline void open_stops_show(const struct thread *thread, u64 owner, u64 start_ns,
					    u64 name, u8 type)
{
	struct open_stop *stop = open_stops_place(owner);

	if (stop->start_ns && stop->owner != owner)
		return;
	stop->start_ns = start_ns;
	stop->owner = owner;
	stop->process = thread->identity;
	stop->name = name;
	stop->type = type;
}

static __always_inline void open_stops_show_own(const struct thread *thread)
{
	const struct frame *top = &thread->stacks[SPAN_PAUSE].frames[0];

	open_stops_show(thread, open_stops_owner(thread), top->start_ns, top->name, top->type);
}

static __always_inline void open_stops_hide(u64 owner)
{
	struct open_stop *stop = open_stops_place(owner);

	if (stop->owner == owner)
		stop->start_ns = 0;
}

#endif
