/* A hook's steps as text, for `gcbpf list -v`. docs/hooks.md says how to read it. */
#ifndef CLI_STEPS_H
#define CLI_STEPS_H

#include "resolve/plan.h"

/* Appends a line for each step at the hook's first site, with blocks indented. */
void steps_append(GString *out, const struct plan *plan, const struct plan_hook *hook);

#endif
