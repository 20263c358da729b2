/* The text view of a snapshot. */
#ifndef OUTPUT_VIEW_H
#define OUTPUT_VIEW_H

#include "base/units.h"
#include "model/snapshot.h"
#include "output/style.h"

/* A part of the view that its caller has rendered. */
struct view_extra {
	const char *name;
	GString *text;
};

#define VIEW_EXTRAS 2

struct view_options {
	bool of_totals;	     /* or else of the current interval */
	bool leads_with_all; /* all processes together, and not the costliest service */
	struct view_extra extras[VIEW_EXTRAS];
};

/*
 * A verbose view has every service and process in full. Any other has the costliest service and a
 * row for each of the rest, keeps to the style's lines, and says what it left out.
 */
void view_append_snapshot(GString *out, const struct style *style, const struct snapshot *snapshot,
			  const struct view_options *options);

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
