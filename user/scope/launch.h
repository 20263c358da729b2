/* The command after `--`. */
#ifndef SCOPE_LAUNCH_H
#define SCOPE_LAUNCH_H

#include "types.h"

struct launch {
	int pid;
	int gate; /* a socket: one byte lets it exec, and an errno comes back if that fails */
	char **command;
};

/* Forks it, to wait at the gate. Call this before changing limits or signals, which it inherits. */
bool launch_prepare(struct launch *launch, char **command);

/* Lets it exec. Says why if it cannot. */
bool launch_start(struct launch *launch);

/* Waits until it exits or gcbpf is asked to end. False if the deadline, unless 0, comes first. */
bool launch_outlast(const struct launch *launch, u64 deadline_ns);

/*
 * Sends `signal` unless that is 0, and waits for the command: for ever, or two seconds unless
 * `patient`. Returns its exit status as a shell gives it, or -1 if it still runs.
 */
int launch_finish(struct launch *launch, int signal, bool patient);

#endif
