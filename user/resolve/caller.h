/* Where code keeps the way back to its caller, by the unwinding tables of ELF or of Go. */
#ifndef RESOLVE_CALLER_H
#define RESOLVE_CALLER_H

#include "resolve/image.h"

/* A rule is these flags and two offsets, each from CALLER_ZERO up. It is 0 if it is unknown. */
enum caller_flag {
	CALLER_IS_KNOWN = 1 << 0,
	CALLER_BY_FRAME_POINTER = 1 << 1, /* the offsets count from that, not the stack pointer */
	CALLER_SAVED_RETURN = 1 << 2,	  /* otherwise it is in the link register */
	CALLER_SAVED_FRAME = 1 << 3,	  /* otherwise the frame pointer is still the caller's */
};
#define CALLER_RETURN_SHIFT 8
#define CALLER_FRAME_SHIFT 36
#define CALLER_OFFSET_MASK 0xfffffff
#define CALLER_ZERO 4096

/* What holds just before the instruction at an address runs. */
u64 caller_rule(const struct image *image, u64 address);

/* Whether the frame pointer there is known to be that of native code's own frame. */
bool caller_has_frame(const struct image *image, u64 address);

#endif
