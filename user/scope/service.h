/* What a process runs: its jar or main class, its script or module, or else its program. */
#ifndef SCOPE_SERVICE_H
#define SCOPE_SERVICE_H

#include "types.h"

/*
 * `words` are its arguments, each with its NUL. No other argument ever comes out, since it may be a
 * secret. The caller frees and cleans the result.
 */
char *service_from_arguments(const char *words, size_t size);

/* A worker that was forked has its master's name, whatever title it has taken. It may block. */
char *service_of(u32 pid);

#endif
