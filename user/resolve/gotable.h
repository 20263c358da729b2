/* The table of functions that every Go program keeps for its stack traces, even when stripped. */
#ifndef RESOLVE_GOTABLE_H
#define RESOLVE_GOTABLE_H

#include "resolve/unwind.h"

struct gotable {
	const struct image *image;
	u64 text; /* what the functions' offsets count from */
	u64 names, functions, count;
	const u8 *entries; /* the bytes at `functions` */
};

/* False unless it has the layout of Go 1.18 and newer. */
bool gotable_open(const struct image *image, struct gotable *table);

/* Zeroed if there is none. */
struct function gotable_function(const struct gotable *table, const char *name);

/* Of the function that starts at an address, or NULL. */
const char *gotable_name_at(const struct gotable *table, u64 address);

#endif
