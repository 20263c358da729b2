#ifndef BASE_TASK_H
#define BASE_TASK_H

#include "types.h"

#define TASK_FIELD_FLAGS 6 /* of /proc/PID/stat, counted from the one after the name */
#define TASK_EXITING 0x4

/*
 * The oldest thread of a process that is not exiting, or 0. Once the main thread has exited, the
 * kernel shows the process's memory only by the ID of another.
 */
u32 task_find_live(u32 pid);

#endif
