/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finding and creating rows, within each process's share of them. */
#ifndef GCBPF_BPF_ROWS_H
#define GCBPF_BPF_ROWS_H

#include "send.h"

static const union row blank_row;

static __always_inline u64 rows_what(u64 hash, u64 kind)
{
	return (hash & ~ROW_KIND_MASK) | kind;
}

/* The deepest calls end here, so it makes none: Linux 6.1 allows 8 frames, of 512 bytes in all. */
VERIFIED_ONCE int rows_take_share(bool always)
{
	struct process *process = state_process();
	struct notice *notice;

	if (!process)
		return always;
	if (process->rows_epoch != epoch) {
		process->rows_epoch = epoch;
		process->rows = 0;
	}
	if (process->rows >= ROWS_PER_PROCESS && !always)
		return false;
	process->rows++;
	if (__sync_fetch_and_add(&rows_in_epoch, 1) != settings.rows / 2)
		return true;
	notice = send_reserve_notice(NOTICE_ROWS_FILLING, 0, 0);
	if (notice)
		bpf_ringbuf_submit(notice, BPF_RB_FORCE_WAKEUP);
	return true;
}

static __always_inline void *rows_active(void)
{
	u32 only = 0;

	return bpf_map_lookup_elem(&active_rows, &only);
}

static __always_inline union row *rows_find(const struct thread *thread, u64 what)
{
	struct row_key key = {thread->identity, what};
	void *rows = rows_active();

	return rows ? bpf_map_lookup_elem(rows, &key) : NULL;
}

/* Pass `always` only for rows of which a process can have a fixed few. */
static __always_inline union row *rows_get(const struct thread *thread, u64 what, bool always)
{
	struct row_key key = {thread->identity, what};
	void *rows = rows_active();
	union row *row;

	if (!rows)
		return NULL;
	row = bpf_map_lookup_elem(rows, &key);
	if (row || !rows_take_share(always))
		return row;
	bpf_map_update_elem(rows, &key, &blank_row, BPF_NOEXIST);
	return bpf_map_lookup_elem(rows, &key);
}

/* The row for *name, or the row for "other" with *name changed to match. */
static __always_inline union row *rows_get_named(const struct thread *thread, u64 *name, u64 salt,
						 u8 kind)
{
	union row *row = rows_get(thread, rows_what(state_mix(salt, *name), kind), false);

	if (!row) {
		*name = NAME_OTHER;
		row = rows_get(thread, kind, true);
	}
	if (!row)
		state_count_lost();
	return row;
}

VERIFIED_ONCE int rows_count_gaps(struct thread *thread, u32 gap, u32 amount)
{
	union row *row;

	if (!thread || !amount)
		return 0;
	row = rows_get(thread, ROW_GAPS, true);
	if (row)
		__sync_fetch_and_add(&row->gaps[state_index(gap, GAP_KINDS)], amount);
	else
		state_count_lost();
	return 0;
}

/* Each lost race means that another CPU raised it, so a few tries are enough. */
static __always_inline void rows_raise(u64 *maximum, u64 value)
{
	for (int try = 0; try < 4; try++) {
		u64 seen = *(volatile u64 *)maximum;

		if (seen >= value || __sync_val_compare_and_swap(maximum, seen, value) == seen)
			return;
	}
}

#endif
