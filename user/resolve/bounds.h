/* Where functions begin and end in a file that has lost its unwinding tables, as Deno's has. */
#ifndef RESOLVE_BOUNDS_H
#define RESOLVE_BOUNDS_H

#include "resolve/unwind.h"

/* For unwind_function_at(). It needs x86-64, frame pointers, and LLD as the linker. */
bool bounds_function_at(const struct image *image, u64 address, struct function *function);

/* The same within some code, whoever linked it. */
bool bounds_search(const struct section *text, u64 address, struct function *function);

#endif
