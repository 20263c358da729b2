/*
 * Pauses by time and length, in a bounded number of dots. A dot stands for pauses that are within
 * 19% of each other in length, and is placed at the longest. Only the most crowded lengths are
 * thinned, so a rare pause keeps a dot of its own.
 */
#ifndef MODEL_SCATTER_H
#define MODEL_SCATTER_H

#include <glib.h>

#include "types.h"

#define SCATTER_DOTS 6000

struct dot {
	u64 slot; /* its stretch of time, which is its key */
	u64 count;
	u64 start_ns, duration_ns;
	char *label; /* an interned GRefString, so that equal labels are one pointer */
};

struct scatter *scatter_new(void);
void scatter_free(struct scatter *scatter);
void scatter_add(struct scatter *scatter, u64 start_ns, u64 duration_ns, const char *label);

/* Thins it to at most `most` dots, or to one for each length. They are in order of time. */
GPtrArray *scatter_dots(struct scatter *scatter, guint most);

#endif
