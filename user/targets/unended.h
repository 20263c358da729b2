/* Pauses that have lasted a second and not ended. No row has them, so they are looked for. */
#ifndef TARGETS_UNENDED_H
#define TARGETS_UNENDED_H

#include "targets/members.h"

/* Sets each process's open pause as of then. One that has exited keeps the pause that it was in. */
void unended_review(struct targets *targets, const GPtrArray *listed, u64 now_ns);

#endif
