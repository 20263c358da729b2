/*
 * Which file each address of a process's code is of, now and lately. It holds those files open, so
 * that a frame can be named after its library is unloaded, or its process has gone.
 */
#ifndef FILES_CODEMAP_H
#define FILES_CODEMAP_H

#include "files/file.h"

struct codemap {
	GArray *pieces;	    /* or NULL */
	u64 stale_since_ns; /* it has had other code since then, which is yet to be read; or 0 */
};

/* Tell it of each mapping that a scan has found, and then that there are no more. */
void codemap_note(struct codemap *map, const struct mapping *mapping, struct file *file);
void codemap_end_scan(struct codemap *map);

/* The file that was there at that time, or NULL. */
struct file *codemap_find(const struct codemap *map, u64 address, u64 time_ns, u64 *offset);

/* After a drain: lets go of what was unmapped before the last one. */
void codemap_forget_old(struct codemap *map);
void codemap_clear(struct codemap *map);

#endif
