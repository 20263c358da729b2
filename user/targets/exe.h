/* The file of --exe. It is whatever its path leads to, now or at any time since gcbpf started. */
#ifndef TARGETS_EXE_H
#define TARGETS_EXE_H

#include "targets/members.h"

/* Looks the path up again. If it leads to a new file, every process is considered afresh. */
void exe_check(struct targets *targets);

/* A process that is not yet a target has mapped a file as code. */
void exe_note_mapping(struct targets *targets, u32 pid, u64 inode, const char *path, u64 time_ns);

#endif
