/* The signals that ask gcbpf to end. They are blocked, and read when gcbpf is ready for them. */
#ifndef BASE_ENDING_H
#define BASE_ENDING_H

#include "types.h"

/* Blocks them, and returns a descriptor that is readable while one is pending. */
int ending_watch(void);

/* Takes one that is pending. False if none is. */
bool ending_take(void);

bool ending_was_asked(void);

/* Whether gcbpf sent itself the last one, as `top` does for its q. */
bool ending_is_own(void);
bool ending_is_signal(int number);

/* Has gcbpf die of a signal in place of exiting, once all its output is written. */
void ending_die_of(int number);

#endif
