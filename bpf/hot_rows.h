/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A span that comes again between two swaps gets a row of its thread's own, if its place in a small
 * array is free. Adding to that takes no search and no atomic instruction.
 */
#ifndef GCBPF_BPF_HOT_ROWS_H
#define GCBPF_BPF_HOT_ROWS_H

#include "commit.h"

struct hot_row hot_rows[2][HOT_ROWS]; /* they swap with the maps */

static __always_inline void hot_rows_claim(struct hot_row *hot, const struct thread *thread,
					   u64 what, const struct span_row *row)
{
	/* Goroutines share the IDs of threads. */
	if (hot->key.what || thread->is_goroutine ||
	    __sync_val_compare_and_swap(&hot->key.what, 0, what))
		return;
	hot->key.process = thread->identity;
	hot->tid = thread->tid;
	hot->span.type = row->type;
	hot->span.depth = row->depth;
	__builtin_memcpy(hot->span.names, row->names, sizeof(row->names));
}

/* False, with nothing added, if it is the first of its kind since the swap. */
static __always_inline bool hot_rows_add(const struct thread *thread, u64 path, u64 duration_ns,
					 u64 child_ns, u64 thread_cpu_ns)
{
	const u32 bucket = bucket_of(duration_ns), octave = bucket / BUCKETS_PER_OCTAVE;
	const u64 what = rows_what(path, octave);
	struct hot_row *hot =
		&hot_rows[epoch & 1][((path >> 32) + octave + thread->tid) % HOT_ROWS];
	union row *row;

	if (hot->key.what == what && hot->tid == thread->tid &&
	    hot->key.process == thread->identity && !thread->is_goroutine) {
		hot->span.counts[bucket % BUCKETS_PER_OCTAVE]++;
		hot->span.sum_ns += duration_ns;
		hot->span.child_ns += child_ns;
		hot->span.thread_cpu_ns += thread_cpu_ns;
		if (duration_ns > hot->span.max_ns)
			hot->span.max_ns = duration_ns;
		if (~duration_ns > hot->span.inverted_min_ns)
			hot->span.inverted_min_ns = ~duration_ns;
		return true;
	}
	row = rows_find(thread, what);
	if (!row || !row->span.depth)
		return false;
	commit_add(&row->span, bucket, duration_ns, child_ns, thread_cpu_ns);
	hot_rows_claim(hot, thread, what, &row->span);
	return true;
}

#endif
