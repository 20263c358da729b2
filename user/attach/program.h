/* A file's plan, written into the kernel's array of instructions. */
#ifndef ATTACH_PROGRAM_H
#define ATTACH_PROGRAM_H

#include "attach/link.h"
#include "resolve/plan.h"

struct program {
	u32 first, length; /* its place in the array */
	u32 count;
	struct probe probes[]; /* in the order to attach them */
};

/* `file` goes into the names that its steps read. NULL and errno if it fails. */
struct program *program_new(struct kernel *kernel, const struct plan *plan, u16 file);
void program_free(struct kernel *kernel, struct program *program);

#endif
