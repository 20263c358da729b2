/* Reading a file that gcbpf holds only by O_PATH, and whose file system may never answer. */
#ifndef TRACE_REOPEN_H
#define TRACE_REOPEN_H

#include "trace/files.h"

/*
 * Runs work(fd, job) under the guard. `fd` is open for reading, or is -1 with errno set. False if
 * the file is mute or turns out to be: discard(job) is then called, perhaps much later.
 */
bool reopen_run(struct file *file, void (*work)(int fd, void *job), void (*discard)(void *job),
		void *job);

#endif
