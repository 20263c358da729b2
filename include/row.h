/*
 * What the kernel side aggregates.
 *
 * There are two hash maps of rows. BPF fills one while user space empties the other, and they
 * swap. So an interval's figures are exact, an idle process costs nothing, and a dead one leaves
 * nothing behind.
 */
#ifndef GCBPF_ROW_H
#define GCBPF_ROW_H

#include "bucket.h"
#include "walk.h"

/* Between two swaps. Past this, a process's new names go to "other". */
#define ROWS_PER_PROCESS 1024
#define ORIGINS_PER_PROCESS 384 /* the same for stacks that are not explicit triggers */

/* The low byte of `what`. Below ROW_NAME it is the octave of a span row. */
enum row_kind {
	ROW_NAME = BUCKET_OCTAVES,
	ROW_COUNT,
	ROW_CYCLE,
	ROW_HEAP,
	ROW_VALUE,
	ROW_GAPS,
	ROW_LIVE,
	ROW_CPU,
	ROW_ORIGIN,
};
#define ROW_KIND_MASK 0xffULL

struct row_key {
	u64 process;
	u64 what; /* a hash of the path or name, and the kind */
};

struct span_row {
	u64 sum_ns, child_ns, cpu_ns;
	u64 thread_cpu_ns;	     /* of the threads that ran them, and in no other row */
	u64 inverted_min_ns, max_ns; /* inverted, so that a blank row needs no set-up */
	u8 type;
	u8 depth;
	u32 counts[BUCKETS_PER_OCTAVE];
	u64 names[SPAN_DEPTH];
};

#define HOT_ROWS 256

/* One thread's own row for a span, which user space adds up like any other. See bpf/hot_rows.h. */
struct hot_row {
	_Alignas(64) struct row_key key; /* `what` is zero if it is free */
	u32 tid;
	struct span_row span;
};

#define VALUE_BYTES 256
#define VALUE_NUMBERS (VALUE_BYTES / 8)
#define VALUE_STRINGS 8

struct raw_value {
	u64 name;
	u32 length; /* of the whole array, of which `data` holds the start */
	u8 kind;
	bool is_array;
	bool unreadable;
	union {
		u64 numbers[VALUE_NUMBERS];
		u8 bools[VALUE_NUMBERS];
		char string[VALUE_BYTES];
		char strings[VALUE_STRINGS][VALUE_BYTES / VALUE_STRINGS];
	} data;
};

enum gap {
	GAP_UNMATCHED, /* a begin or an end without its partner */
	GAP_TOO_DEEP,
	GAP_KINDS,
};

#define HEAP_UNKNOWN (~0ULL)

/* A heap has a row for each 0.54 s, so its trend does not depend on how often rows are drained. */
#define LIVE_SLOT_BITS 29

/* What an amount says about the live heap. Recordings hold these numbers. */
enum live_kind {
	LIVE_UNSAID,  /* bytes after a collection that may or may not have been whole */
	LIVE_MARKED,  /* no amount: all was marked, and the lowest size that follows is the nearest
		       */
	LIVE_PARTIAL, /* bytes after a collection that leaves old garbage */
	LIVE_WHOLE,   /* bytes that survived a collection of the whole heap */
	LIVE_OBJECTS, /* a count, from a runtime that cannot tell bytes */
	LIVE_KINDS,
};

struct live_row {
	u32 tid; /* if the heap is one thread's own */
	struct {
		u64 at_ns, amount;
	} kinds[LIVE_KINDS]; /* the last of those that are exact, and the lowest of the others */
};

struct origin_row {
	struct raw_origin origin;
	struct origin_sums sums;
};

union row {
	struct origin_row origin;
	struct span_row span;
	struct live_row live;
	char name[NAME_SIZE];
	struct {
		u64 name, sum;
	} count;
	struct {
		u64 name, cause, count, sum_ns;
	} cycle;
	struct {
		u64 before, after, reclaimed;
	} heap;
	struct {
		u64 count;
		struct raw_value last;
	} value;
	u64 gaps[GAP_KINDS];
	u64 cpu_ns; /* of work that is in no span row */
};

#endif
