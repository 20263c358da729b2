/*
 * What /proc says about a process's address space. That takes a lock which the process can keep, so
 * these give up with ETIMEDOUT after GUARD_TIMEOUT_NS, and at once while an earlier one still
 * waits.
 */
#ifndef SCOPE_SPACE_H
#define SCOPE_SPACE_H

#include <glib.h>

#include "types.h"

#define SPACE_LOCKED "its address space is locked; it may be waiting for a file system"

struct mapping {
	u64 start, end, offset, inode;
};

/* The files that are mapped executable, as a GArray of struct mapping. */
GArray *space_code_mappings(u32 pid);

/* An O_PATH descriptor of the very file that is mapped, even if deleted; or a negative errno. */
int space_open_mapping(u32 pid, const struct mapping *mapping);
void space_open_mappings(u32 pid, const struct mapping *mappings, u32 count, int *fds);

/* `name` is the literal "cmdline" or "environ". NULL if it cannot be read. */
char *space_read_words(u32 pid, const char *name, gsize *size);

#endif
