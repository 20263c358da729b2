/* The signals that ask gcbpf to end. They are blocked, and read when gcbpf is ready for them. */
#ifndef BASE_ENDING_H
#define BASE_ENDING_H

#include "types.h"

/* Blocks them, and returns a descriptor that is readable while one is pending. */
int ending_watch(void);

/* Takes one that is pending. False if none is. */
bool ending_take(void);

bool ending_was_asked(void);

/* The last one taken, unless the terminal has sent it to the command too; or 0. */
int ending_signal_for_command(void);

#endif
