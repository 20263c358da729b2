/* Where functions begin and end, from the unwinding tables, which survive stripping. */
#ifndef RESOLVE_UNWIND_H
#define RESOLVE_UNWIND_H

#include "resolve/image.h"

struct function {
	u64 address, size;
	bool is_fragment; /* it is entered with a frame in place, as a .cold part is */
};

/* The function that holds an address. */
bool unwind_function_at(const struct image *image, u64 address, struct function *function);

#endif
