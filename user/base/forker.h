/*
 * Starts children from a copy of gcbpf that was made before it had threads. A plain fork() could
 * inherit a lock that another thread holds, such as an allocator's, and wait on it for ever.
 */
#ifndef BASE_FORKER_H
#define BASE_FORKER_H

#include <sys/types.h>

#define FORKER_REQUEST_BYTES 64

/* Call it before the first thread starts. It does nothing if it is open. */
void forker_open(void);
void forker_close(void);

/*
 * Has a child of gcbpf run `main` on a copy of `request`. Its memory is gcbpf's as it was at
 * forker_open(), and it has no descriptor but stderr. Returns its PID, or -1 with errno set.
 */
pid_t forker_start(void (*main)(const void *request), const void *request, size_t bytes);

#endif
