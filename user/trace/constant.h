/* Names that the kernel side knows by their place in a hooked file; see types.h. */
#ifndef TRACE_CONSTANT_H
#define TRACE_CONSTANT_H

#include "trace/files.h"

/* The cleaned text of a label or static name. NULL if there is none. */
const char *constant_name(struct files *files, u64 name);

#endif
