/*
 * How the kernel side walks a stack of whose runtime it knows nothing.
 *
 * A walk is a small program over registers, built by resolve/walker.h. It reads the target's memory
 * and reports frames. A frame is a few words that, within one process, always mean the same
 * function and line. Their hash is its ID, and the hash of a stack's frame IDs is the stack's.
 *
 * Most walks end there, with an ID that was sent before. A new stack is walked again, and this time
 * each new frame's description runs: it sends the bytes from which user space will name the frame.
 * They are copied while the thread stands still, so names outlive code that is moved or unloaded,
 * and the process itself.
 */
#ifndef GCBPF_WALK_H
#define GCBPF_WALK_H

#include "types.h"

#define WALK_FRAMES 64
#define WALK_WORDS 4 /* of a frame */
#define WALK_REGISTERS 256
#define WALK_PARAMETERS 96
#define WALK_FIELDS 256	      /* of one description */
#define WALK_FIELD_BYTES 4096 /* the rest of a longer field is left out */
#define WALK_SLICES 128	      /* a walk is given up after this many slices of ops */
#define WALK_SLICE_OPS 512
#define WALK_COUNTED_BYTES 512
#define WALK_DIGEST_BYTES 128
#define WALK_PAST_SPANS 128

/* IDs below STACK_FIRST_ID stand for no walk. */
#define STACK_NONE 0ULL
#define STACK_OTHER 1ULL /* there was no room to count it apart */
#define STACK_FIRST_ID 2ULL
#define FRAME_UNKNOWN 0ULL

/* A and B are an op's two operands. */
enum walk_code {
	WALK_END,
	WALK_ADD,
	WALK_SUBTRACT,
	WALK_MULTIPLY,
	WALK_AND,
	WALK_OR,
	WALK_XOR,
	WALK_SHIFT_LEFT,
	WALK_SHIFT_RIGHT,
	WALK_LOAD,	/* `size` bytes at A + B; see walker_load() */
	WALK_TRY_LOAD,	/* the same, or 0 */
	WALK_DIGEST,	/* a hash of the B bytes at A, or of the last WALK_DIGEST_BYTES */
	WALK_SLOT,	/* A is an enum slot */
	WALK_PARAMETER, /* A is its index */
	WALK_IF_EQUAL,	/* these jump if they hold; the lowest bit negates one */
	WALK_IF_DIFFERENT,
	WALK_IF_BELOW, /* unsigned */
	WALK_IF_NOT_BELOW,
	WALK_IF_LESS,
	WALK_IF_NOT_LESS,
	WALK_IF_ANY_BIT,
	WALK_IF_NO_BIT,
	WALK_MORE_WORDS, /* the last two of the next frame */
	WALK_FRAME,	 /* its first two; jumps past the description unless that is wanted */
	WALK_NUMBER,	 /* a field: A */
	WALK_BYTES,	 /* a field: B bytes at A */
	WALK_DESCRIBED,
	WALK_UNKNOWN_FRAME,
	WALK_SET_EXPLICIT,
	WALK_SET_AMOUNT,     /* bytes */
	WALK_SET_THREAD,     /* A is the address of its name */
	WALK_SET_THREAD_ID,  /* A is its ID, as the target sees it */
	WALK_SET_SLOT,	     /* the thread variable A = B */
	WALK_CANCEL,	     /* there is nothing to count */
	WALK_CODE_VERSION,   /* changes when an address may have come to mean other code */
	WALK_CUT,	     /* ends a stack that has more frames */
	WALK_LOAD_VARINT,    /* LEB128 at A, whose register it moves on */
	WALK_COUNT_NEWLINES, /* among B bytes at A, in characters of `size`; -1 if unreadable */
	WALK_PAST_SPAN, /* A is the address of its name; WALK_MORE_WORDS has its start and end */
};
#define WALK_NEGATED(code) (WALK_IF_EQUAL + (((code)-WALK_IF_EQUAL) ^ 1))

/* Register 0 holds zero, and register 1 starts with the step's argument. */
#define WALK_ARGUMENT_REGISTER 1

struct walk_op {
	u8 code;
	u8 result, a, b; /* registers */
	s32 a_plus, b_plus;
	u16 jump;
	s8 size; /* negative if signed */
};

/* What a process's sampler has found out for its walks. */
struct walk_parameters {
	u64 words[WALK_PARAMETERS];
};

/* Why a stack was taken. Recordings hold these numbers. */
enum origin_kind {
	ORIGIN_TRIGGER,
	ORIGIN_LATE,
	ORIGIN_ALLOCATION,
	ORIGIN_KINDS,
};

/* A stop that took longer than this to reach its safepoint names its late thread. */
#define LATE_NS NS_PER_MS

struct raw_origin {
	u64 stack;
	u64 name, cause; /* of the collection or stop that followed */
	u64 bytes;
	u32 weight; /* how many it stands for; 0 if there is none */
	u8 kind;
	bool is_explicit;
	char comm[COMM_SIZE];
};

/* All but the first are corrected for sampling. */
struct origin_sums {
	u64 samples;
	u64 count;
	u64 sum_ns;    /* pauses, stalls and concurrent work; for a late thread, the wait for it */
	u64 paused_ns; /* the part of that in pauses */
	u64 bytes;
};

#endif
