/* The text view of a snapshot. */
#ifndef OUTPUT_VIEW_H
#define OUTPUT_VIEW_H

#include "base/units.h"
#include "model/snapshot.h"
#include "output/style.h"

enum view_range {
	VIEW_TOTAL,
	VIEW_FINAL, /* the same, when nothing more will come */
	VIEW_INTERVAL,
};

void view_append_process(GString *out, const struct style *style, const struct process *process,
			 enum view_range range);

/* Every process, those with the most pause time first. */
void view_append_snapshot(GString *out, const struct style *style, const struct snapshot *snapshot,
			  enum view_range range);

/* "14:02:11.482  212 ms  full (System.gc)  812 MB -> 301 MB", with no newline. */
void view_append_pause(GString *out, const struct pause *pause);
void view_append_heap_change(GString *out, u64 before, u64 after);

/* A sentence, to be freed, if figures_are_unreliable() holds for its totals; or else NULL. */
char *view_unreliable(const struct process *process);

/* A named count, which can go down as well as up. */
struct quantity view_count(u64 count);

/* The lines beneath a pause that has been explained. */
void view_append_why(GString *out, const struct style *style, const struct pause *pause,
		     int indent);

#endif
