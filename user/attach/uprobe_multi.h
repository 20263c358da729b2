/* The kernel's uprobe_multi link (Linux 6.6), which libbpf 1.1 and its headers do not know. */
#ifndef ATTACH_UPROBE_MULTI_H
#define ATTACH_UPROBE_MULTI_H

#include "types.h"

#define UPROBE_MULTI_ATTACH_TYPE 48

struct uprobe_multi {
	const char *path;
	const u64 *offsets, *semaphore_offsets, *cookies;
	u32 count;
	int pid; /* 0 for every process */
};

/* Returns the link's descriptor, or a negative errno. */
int uprobe_multi_create(int program, const struct uprobe_multi *probe);

#endif
