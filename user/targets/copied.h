/*
 * Code that runs from a copy, as when a runtime moves it to huge pages. Probes attached after the
 * copy never fire. Probes attached before it are copied as bare breakpoints, and kill the process.
 */
#ifndef TARGETS_COPIED_H
#define TARGETS_COPIED_H

#include "types.h"

enum copying {
	COPYING_NONE,
	/*
	 * A new child may be about to exec this file with other options. Its probes would outlast
	 * the exec, and could be copied before gcbpf had removed them.
	 */
	COPYING_UNDECIDED,
	COPYING_ASKED_FOR,
	COPYING_DONE,
};

struct copied_code {
	u64 inode;
	u64 *offsets; /* of its probes */
	u32 count;
	char option[NAME_SIZE]; /* that has the runtime copy it, or "" */
};

/* For a worker. */
enum copying copied_check(u32 pid, const struct copied_code *code);

#endif
