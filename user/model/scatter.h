/*
 * Pauses and stalls by time and length, in a bounded number of dots. A dot stands for those that
 * are within 19% of each other in length, and tells of the longest. Only the most crowded lengths
 * are thinned, so a rare pause keeps a dot of its own, as do the LONGEST_PAUSES.
 */
#ifndef MODEL_SCATTER_H
#define MODEL_SCATTER_H

#include "model/figures.h"

#define SCATTER_DOTS 6000
#define DOT_PHASES 8

struct dot {
	u64 slot; /* its stretch of time, which is its key */
	u64 count;
	u64 start_ns, duration_ns;
	enum span_type type;

	/* The caller fills in the rest. */
	u64 process_id;
	u64 heap_before, heap_after; /* or HEAP_UNKNOWN */
	char *label; /* an interned GRefString of lines: its name, its cause, and each phase */
	u64 phase_ns[DOT_PHASES];
};

struct scatter *scatter_new(void);
void scatter_free(struct scatter *scatter);

/* Returns its dot, to fill in before the next call; or NULL if a longer one stands for it. */
struct dot *scatter_add(struct scatter *scatter, enum span_type type, u64 start_ns,
			u64 duration_ns);

/* Thins it to about `most` dots, or to one for each length. They are in order of time. */
GPtrArray *scatter_dots(struct scatter *scatter, guint most);

#endif
