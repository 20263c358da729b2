/*
 * A process in the scope, and its life.
 *
 * The kernel side tells of each fork, exec, dlopen and exit, and workers and the keeper answer in
 * their own time. Each such piece of news only notes a fact in the target and wakes it. Then
 * target_advance() looks at all the facts, starts what is missing, and sets the state:
 *
 *   SCANNING  It may have new code, so a worker reads its mappings. Each file is a "use".
 *   BLOCKED   That read is overdue. Nothing waits for the target until it is back.
 *   HOOKING   Some use waits for its file to be inspected, or for its probes; see use.h.
 *   TRACED    Its probes match its mappings. A command that was held goes on. A wide scope lets go
 *             of one with no runtime, and hears of it again if it maps more code.
 *   EXITED    Or it has left the scope. Its probes go, and its last rows are still to be read.
 *   DRAINED   The drain that reads them is under way. After that it is freed.
 *
 * The kernel knows a process's memory, and so a link's process, by one thread. If the main thread
 * exits, the next scan picks another to stand in for it, and the uses follow.
 *
 * The time from new code to its probes is stated as unobserved. A process that exits within that
 * time, and may have had a runtime, is counted as missed.
 */
#ifndef TARGETS_TARGET_H
#define TARGETS_TARGET_H

#include "targets/members.h"

/* It has had code since `since_ns`, or since before gcbpf if that is 0, that may need hooks. */
void target_note_new_code(struct target *target, u64 since_ns);
void target_note_exec(struct target *target, bool links_are_dead, u64 time_ns);

/* Whether every runtime of the program that it ran at that time has been announced. */
bool target_is_settled(const struct target *target, u64 by_ns);

/* Frees the instances that a drain has closed. */
void target_drop_replaced(struct target *target);

void target_note_thread_exit(struct target *target, u64 time_ns);

void target_advance(struct target *target);
void target_depart(struct target *target, u64 time_ns);

/* For a process that goes on running, but is of no more interest. */
void target_dismiss(struct target *target);
void target_free(struct target *target);

/* Brings one process of a wide scope up to date: takes it on, scans it, or drops it and gives NULL.
 */
struct target *target_consider(struct targets *targets, u32 pid, u64 new_code_ns);

#endif
