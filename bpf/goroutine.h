/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A goroutine changes threads, and shares each with others. So for a hook on a user's Go function,
 * the goroutine has a `struct thread` of its own, for as long as it has a span open.
 */
#ifndef GCBPF_BPF_GOROUTINE_H
#define GCBPF_BPF_GOROUTINE_H

#include "state.h"

#define GOROUTINE_STACK_TOP 8 /* in runtime.g; cgo depends on it */
/* A full map drops those with no hit for this long: they may have panicked, or their process gone.
 */
#define GOROUTINE_IDLE_NS (10 * NS_PER_SECOND)

struct goroutine_key {
	u64 process, address;
};

SIZED_MAP(goroutines, BPF_MAP_TYPE_HASH, struct goroutine_key, struct thread);
u64 goroutines_swept_ns;

static long goroutine_drop_if_idle(void *map, struct goroutine_key *key, struct thread *goroutine,
				   void *unused)
{
	if (goroutine->now_ns + GOROUTINE_IDLE_NS < goroutines_swept_ns)
		bpf_map_delete_elem(map, key);
	return 0;
}

static __always_inline struct goroutine_key goroutine_key(const struct thread *thread, u64 address)
{
	return (struct goroutine_key){thread->identity & ~IDENTITY_RUNTIME_MASK, address};
}

/* It starts as a copy of `thread` with nothing open, and keeps that thread's ID. */
static __always_inline struct thread *goroutine_enter(struct thread *thread, u64 address)
{
	struct goroutine_key key = goroutine_key(thread, address);
	struct thread *goroutine = bpf_map_lookup_elem(&goroutines, &key);

	if (goroutine)
		return goroutine;
	if (bpf_map_update_elem(&goroutines, &key, thread, BPF_NOEXIST) &&
	    thread->now_ns > goroutines_swept_ns + NS_PER_SECOND) {
		goroutines_swept_ns = thread->now_ns;
		bpf_for_each_map_elem(&goroutines, goroutine_drop_if_idle, NULL, 0);
		bpf_map_update_elem(&goroutines, &key, thread, BPF_NOEXIST);
	}
	goroutine = bpf_map_lookup_elem(&goroutines, &key);
	if (!goroutine)
		return NULL;
	goroutine->is_goroutine = true;
	goroutine->stop.open = false;
#pragma unroll
	for (int type = 0; type < STACKS; type++) {
		struct stack *stack = &goroutine->stacks[type];

		stack->depth = stack->dropped_phases = stack->dropped_spans = 0;
	}
	return goroutine;
}

/* A stack is moved when it grows, so a call is known by its distance from the top. */
static __always_inline u64 goroutine_stack_top(u64 address)
{
	u64 top = 0;

	bpf_probe_read_user(&top, sizeof(top), (void *)address + GOROUTINE_STACK_TOP);
	return top;
}

static __always_inline void goroutine_leave(struct thread *thread, struct thread *goroutine,
					    u64 address)
{
	struct goroutine_key key = goroutine_key(thread, address);

	thread->trusted_pairs |= goroutine->trusted_pairs;
	thread->longest_floor_ns = goroutine->longest_floor_ns;
	if (!(goroutine->stacks[SPAN_PAUSE].depth | goroutine->stacks[SPAN_CONCURRENT].depth |
	      goroutine->stacks[SPAN_STALL].depth))
		bpf_map_delete_elem(&goroutines, &key);
}

#endif
