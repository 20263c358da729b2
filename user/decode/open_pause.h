/* A pause of gcbpf.h that has not ended. Its begin need not trap, so only its journal has it. */
#ifndef DECODE_OPEN_PAUSE_H
#define DECODE_OPEN_PAUSE_H

#include "base/clock.h"
#include "model/snapshot.h"

#define OPEN_PAUSE_SHORTEST_NS NS_PER_SECOND

/*
 * For a worker. Replaces `longest` with any longer one in a registry's journals. What began before
 * `since_ticks` may have ended while no tracer was there.
 */
void open_pause_read(u32 pid, u64 registry, u64 since_ticks, struct open_pause *longest);

#endif
