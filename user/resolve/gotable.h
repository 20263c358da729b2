/* The table of functions that every Go program keeps for its stack traces, even when stripped. */
#ifndef RESOLVE_GOTABLE_H
#define RESOLVE_GOTABLE_H

#include "resolve/unwind.h"

/* The numbers are addresses, but for `count`. */
struct gotable {
	const struct image *image;
	u64 header;
	u64 text; /* what the functions' offsets count from */
	u64 names, units, files, values, functions, count;
	const u8 *entries; /* the bytes at `functions` */
	u8 quantum;	   /* the size of the shortest instruction */
	bool is_before_1_20;
};

/* The start of runtime._func. Each `_table` is for gotable_value(). */
struct go_record {
	u32 start, name, argument_bytes, defer_return;
	u32 frame_table, file_table, line_table, more_tables, unit;
};

struct go_function {
	u64 address, size;
	struct go_record record;
	u8 kind, flags; /* FuncID and FuncFlag */
	u8 data_count;
	u64 lists; /* the address of its further tables, which the offsets of its data follow */
};

/* False unless it has the layout of Go 1.18 and newer. */
bool gotable_open(const struct image *image, struct gotable *table);

/* Zeroed if there is none. */
struct function gotable_function(const struct gotable *table, const char *name);

/* Of the function that starts at an address, or NULL. */
const char *gotable_name_at(const struct gotable *table, u64 address);

/* Of the function of that number; for `count`, where the last one ends. */
u64 gotable_start(const struct gotable *table, u64 number);

/* What its arguments would take on the stack, which tells whether they are as expected; or -1. */
s32 gotable_argument_bytes(const struct gotable *table, struct function function);

/* The function that holds an address. */
bool gotable_find(const struct gotable *table, u64 address, struct go_function *function);

/* What one of a function's tables says of an address in it, or -1. */
s32 gotable_value(const struct gotable *table, const struct go_function *function, u32 which,
		  u64 address);

/* The address of runtime.moduledata, or 0. */
u64 gotable_module(const struct gotable *table);

#endif
