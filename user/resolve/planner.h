/* Turns the hook tables of the runtimes in a file into its plan. */
#ifndef RESOLVE_PLANNER_H
#define RESOLVE_PLANNER_H

#include "resolve/hook.h"
#include "resolve/plan.h"
#include "resolve/runtime.h"

struct planner {
	struct image *image;
	GArray *probes; /* struct usdt_probe */
	struct plan *plan;
	const struct runtime *table;  /* the one being recognised or planned */
	struct plan_runtime *runtime; /* the one being planned */
	unsigned int classes;
	u16 label_tables;
	GHashTable *tables_by_names; /* within one planner_add(), while the names cannot change */
};

/* Fills in a zeroed plan. `debug_folder` is for image_new(), and `classes` is from --events. */
void planner_run(struct plan *plan, int fd, const char *debug_folder, unsigned int classes);

/* The rest is for runtime tables. */

/*
 * Adds all the hooks. False, with none added, if one that is not optional is missing. A malformed
 * hook refuses the runtime.
 */
bool planner_add(struct planner *planner, const struct hook *hooks, size_t count);
#define PLANNER_ADD(planner, hooks) planner_add(planner, hooks, G_N_ELEMENTS(hooks))

/* `name` is "provider:probe". */
bool planner_has_probe(const struct planner *planner, const char *name);

void planner_set_version(struct planner *planner, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Tells `gcbpf list` that something will not be shown, and why. */
void planner_note_unavailable(struct planner *planner, const char *purpose, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* The runtime cannot be traced. Give the cause and the cure. */
void planner_refuse(struct planner *planner, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
