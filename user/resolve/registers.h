/* This machine's registers, as slots of struct operand. */
#ifndef RESOLVE_REGISTERS_H
#define RESOLVE_REGISTERS_H

#include <glib.h>

void registers_append_name(GString *out, int slot); /* with "%" */

/* By any of its assembler names, without "%". These return -1 if there is none. */
int registers_named(const char *name);

/* Of a function's integer argument, counted from 0, in the C calling convention. */
int registers_argument(int number);
const char *registers_argument_name(int number); /* or NULL */
int registers_result(void);
int registers_stack_pointer(void);
int registers_frame_pointer(void);
int registers_link(void); /* -1 if a call puts its return address on the stack */

#endif
