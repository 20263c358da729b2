/* The calls at an address of Go code, as runtime.CallersFrames gives them. */
#ifndef RESOLVE_GONAMES_H
#define RESOLVE_GONAMES_H

#include "resolve/naming.h"

/* NULL if it is not Go's. Give it to g_free(). */
struct gonames *gonames_new(const struct image *image);

/* False if the address is not of Go code. `has_frame` is as in struct named_address. */
bool gonames_name(const struct gonames *names, u64 address, struct naming *naming, bool *has_frame);

#endif
