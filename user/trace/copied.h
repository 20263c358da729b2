/*
 * Code that runs from a copy, as when a runtime moves it to huge pages. Probes attached after the
 * copy never fire. Probes attached before it are copied as bare breakpoints, and kill the process.
 */
#ifndef TRACE_COPIED_H
#define TRACE_COPIED_H

#include "resolve/plan.h"

/* Why a process that maps the file with this inode must not be hooked, to be freed; or NULL. */
char *copied_objection(u32 pid, const struct plan *plan, u64 inode);

/*
 * Whether it is a new child that may be about to exec this file with other options. Its probes
 * would outlast the exec, and could be copied before gcbpf had removed them.
 */
bool copied_is_undecided(u32 pid, const struct plan *plan);

#endif
