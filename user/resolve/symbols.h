/*
 * Naming addresses of code from their file. A reading child does that, and sends an answer that
 * gcbpf doubts as it would the file.
 */
#ifndef RESOLVE_SYMBOLS_H
#define RESOLVE_SYMBOLS_H

#include "resolve/naming.h"

#define SYMBOLS_BATCH 512 /* offsets; so many fit in any pipe */
#define SYMBOLS_ANSWER_BYTES (SYMBOLS_BATCH * NAMING_CALLS * 3 * TEXT_SIZE)

struct named_address {
	u64 code;	    /* the eight bytes that end with this one */
	bool has_frame;	    /* so the frame pointer leads to its caller */
	struct naming what; /* only its calls; the caller frees them */
};

/* In the child. `offsets` are in the file. */
GBytes *symbols_name(int fd, const char *debug_folder, const u64 *offsets, u32 count);

/* Fills in `count` of them, or else returns false. */
bool symbols_read(GBytes *answer, struct named_address *named, u32 count);

#endif
