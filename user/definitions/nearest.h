/* The names most like one that does not exist. It has no pointers, so processes can share it. */
#ifndef DEFINITIONS_NEAREST_H
#define DEFINITIONS_NEAREST_H

#include "types.h"

#define NEAREST_NAMES 3
#define NEAREST_LENGTH 128 /* longer names are compared and kept up to here */

/* Starts out zeroed. */
struct nearest {
	u32 count;
	struct near_name {
		u32 distance;
		char name[NEAREST_LENGTH];
	} names[NEAREST_NAMES];
};

/* The edits from one to the other, in any letter case, with a swap as one. At most `most`. */
u32 nearest_distance(const char *left, const char *right, u32 most);

/* `wanted` may end in "*". */
void nearest_consider(struct nearest *nearest, const char *wanted, const char *name);

/* "; nearest: a, b", or "" if there are none. The caller frees it. */
char *nearest_describe(const struct nearest *nearest);

#endif
