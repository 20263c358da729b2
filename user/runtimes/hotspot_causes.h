/* Why HotSpot collects. Causes are renumbered between versions, so they are read from the file. */
#ifndef RUNTIMES_HOTSPOT_CAUSES_H
#define RUNTIMES_HOTSPOT_CAUSES_H

#include "resolve/planner.h"

#define CAUSES 64

struct causes {
	const char *names[CAUSES];
	u64 explicit; /* a bit for each by which code or a tool asks for a collection */
};

/* Leaves it empty if they cannot be read. */
void hotspot_causes_read(const struct image *image, struct causes *causes);
/* The same, if the function at an address is the one that names them. */
void hotspot_causes_read_at(const struct image *image, u64 function, struct causes *causes);

/* CAUSES if this version has no such cause. */
s32 hotspot_causes_find(const struct causes *causes, const char *name);

#endif
