/* Continuing the processes that the kernel side has stopped; see bpf/lifecycle.h. */
#ifndef SCOPE_HOLD_H
#define SCOPE_HOLD_H

#include <event2/event.h>

#include "types.h"

/* `map` is the BPF map of held PIDs. This starts a process that continues them if gcbpf is killed.
 */
struct hold *hold_new(struct event_base *loop, int map);

/* Continues all that are still held. */
void hold_free(struct hold *hold);

void hold_release(struct hold *hold, u32 pid);

#endif
