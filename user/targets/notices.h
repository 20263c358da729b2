/* What becomes of the kernel side's news that a process forks, execs, loads code, moves or exits.
 */
#ifndef TARGETS_NOTICES_H
#define TARGETS_NOTICES_H

#include "targets/members.h"

void notices_take(struct targets *targets, const struct message *message);

#endif
