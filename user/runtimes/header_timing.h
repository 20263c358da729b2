/* The timed probes of gcbpf.h, which hand over a thread's journal; see bpf/journal.h. */
#ifndef RUNTIMES_HEADER_TIMING_H
#define RUNTIMES_HEADER_TIMING_H

#include "resolve/planner.h"

/* Returns whether the timed probes are to take the place of their plain twins. */
bool header_timing_switch_on(struct planner *planner);

/* The probes that have no twin: from other languages, or from a header with no clock. */
GArray *header_timing_other_probes(const GArray *probes);

/* The twin of a hook, if the file has it. A trigger at a begin gives way to `end_trigger`. */
void header_timing_add(struct planner *planner, const struct hook *plain,
		       const struct hook_step *end_trigger);

#endif
