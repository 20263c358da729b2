/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Saving the counters of gcbpf.h as their memory goes away. While a process lives, user space
 * reads them itself. They are cumulative, so a fold and a read never count anything twice.
 */
#ifndef GCBPF_BPF_REGISTRY_H
#define GCBPF_BPF_REGISTRY_H

#include "send.h"

#define PIECE_BYTES (PIECE_WORDS * sizeof(u64))
#define PIECES_PER_RUN 16
#define REGISTRY_RUNS (sizeof(struct gcbpf_slot) / PIECE_BYTES / PIECES_PER_RUN + 1)

_Static_assert(sizeof(struct gcbpf_registry) <= sizeof(struct gcbpf_slot), "it fits in the runs");

struct fold {
	u64 identity;
	u64 address;
	u64 source;
	u32 bytes;
	u32 copies; /* to add up, a slot apart */
};

/* Adds half a piece to `piece`, if that is not NULL. Returns whether any of it was not zero. */
VERIFIED_ONCE int registry_add_half(struct registry_piece *piece, u64 source, u32 half)
{
	u64 words[PIECE_WORDS / 2], any = 0, *sums;

	/* An untouched page holds zeros. One in swap fails too, and loses only what is unread. */
	if (bpf_probe_read_user(words, sizeof(words), (void *)source + half * sizeof(words)))
		return false;
	for (u64 i = 0; i < PIECE_WORDS / 2; i++)
		any |= words[i];
	if (!piece)
		return any != 0;
	barrier_var(piece);
	sums = &piece->words[state_index(half, 2) * (PIECE_WORDS / 2)];
	for (u64 i = 0; i < PIECE_WORDS / 2; i++)
		sums[i] += words[i];
	return any != 0;
}

VERIFIED_ONCE int registry_add_copies(const struct fold *fold, u32 offset,
				      struct registry_piece *piece)
{
	int any = false;

	if (!fold)
		return false;
	for (u64 copy = 0; copy < GCBPF_SLOTS && copy < fold->copies; copy++) {
		u64 source = fold->source + copy * sizeof(struct gcbpf_slot) + offset;

		any |= registry_add_half(piece, source, 0) | registry_add_half(piece, source, 1);
	}
	return any;
}

VERIFIED_ONCE int registry_send_piece(const struct fold *fold, u32 offset)
{
	struct registry_piece *piece;

	if (!fold)
		return -1;
	/* Most pieces are all zeros, and even a discarded record takes room in the ring. */
	if (!registry_add_copies(fold, offset, NULL))
		return 0;
	piece = bpf_ringbuf_reserve(&notices, sizeof(*piece), 0);
	if (!piece)
		return -1;
	__builtin_memset(piece, 0, sizeof(*piece));
	piece->head.kind = NOTICE_REGISTRY_PIECE;
	piece->head.process = fold->identity;
	piece->address = fold->address;
	piece->offset = offset;
	piece->of_slots = fold->source != fold->address;
	registry_add_copies(fold, offset, piece);
	bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
	return 0;
}

/* Two short loops are verified much sooner than one long one. */
VERIFIED_ONCE int registry_send_run(const struct fold *fold, u32 offset)
{
	for (u32 i = 0; fold && i < PIECES_PER_RUN && offset < fold->bytes; i++) {
		if (registry_send_piece(fold, offset))
			return -1;
		offset += PIECE_BYTES;
	}
	return 0;
}

VERIFIED_ONCE int registry_send_all(const struct fold *fold)
{
	for (u32 run = 0; run < REGISTRY_RUNS; run++)
		if (registry_send_run(fold, run * PIECES_PER_RUN * PIECE_BYTES))
			return -1;
	return 0;
}

VERIFIED_ONCE int registry_fold(u64 identity, u64 address)
{
	struct fold fold = {identity, address, address, 0, 1};
	struct gcbpf_summary summary;
	int failed;

	if (bpf_probe_read_user(&summary, sizeof(summary), (void *)address) ||
	    summary.magic != GCBPF_MAGIC)
		return 0;
	if (!summary.slots_used && !summary.allocators_used)
		return 0;
	fold.bytes = GCBPF_REGISTRY_BYTES(summary.types_used);
	failed = registry_send_all(&fold);
	fold.source = summary.slots;
	fold.bytes = GCBPF_SLOT_BYTES(summary.types_used);
	fold.copies = summary.slots_used;
	if (failed || registry_send_all(&fold)) {
		state_count_lost();
		return 0;
	}
	return send_notice(NOTICE_REGISTRY_FOLDED, 0, identity, address);
}

VERIFIED_ONCE int registry_fold_all(u64 identity)
{
	u32 pid = identity >> IDENTITY_PID_SHIFT;
	struct registry_list *list = bpf_map_lookup_elem(&registries, &pid);

	if (!list)
		return 0;
	for (int i = 0; i < PROCESS_REGISTRIES && list->addresses[i]; i++)
		registry_fold(identity, list->addresses[i]);
	return 0;
}

/* Noted here as well as in user space, because the process may be gone before that wakes. */
VERIFIED_ONCE int registry_open(u64 identity, u64 address)
{
	static const struct registry_list none;
	u32 pid = identity >> IDENTITY_PID_SHIFT;
	struct registry_list *list;

	bpf_map_update_elem(&registries, &pid, &none, BPF_NOEXIST);
	list = bpf_map_lookup_elem(&registries, &pid);
	for (int i = 0; list && i < PROCESS_REGISTRIES; i++) {
		if (!list->addresses[i] || list->addresses[i] == address) {
			list->addresses[i] = address;
			break;
		}
	}
	return send_notice(NOTICE_REGISTRY_OPEN, 0, identity, address);
}

#endif
