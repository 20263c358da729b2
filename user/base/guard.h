/* Reads that a target can make wait for ever: its memory, or a file on its own file system. */
#ifndef BASE_GUARD_H
#define BASE_GUARD_H

#include "types.h"

#define GUARD_TIMEOUT_NS (2 * NS_PER_SECOND)

/*
 * For the main thread only.
 * Runs work(job) on another thread and waits for it. If it is not done in time this returns false,
 * and `job` then belongs to that thread, which calls discard(job) should it ever finish.
 */
bool guard_run(void (*work)(void *job), void (*discard)(void *job), void *job);

#endif
