/* What the roster does when a process forks, execs, loads code, moves or exits. */
#ifndef TRACE_NOTICES_H
#define TRACE_NOTICES_H

#include "trace/roster.h"

void notices_take(struct roster *roster, const struct message *message);

#endif
