/* The command after `--`. */
#ifndef SCOPE_LAUNCH_H
#define SCOPE_LAUNCH_H

#include <event2/event.h>

#include "attach/kernel.h"

struct launch {
	int pid;
	int gate; /* a socket: one byte lets it exec, and an errno comes back if that fails */
	char **command;
	struct kernel *kernel;
	int kept_signal;
	struct event *signalled, *relay;
};

/* Forks it, to wait at the gate. Call this before changing limits or signals, which it inherits. */
bool launch_prepare(struct launch *launch, char **command);

/*
 * Lets it exec, or says why it cannot. From then on each signal that gcbpf gets and the command
 * does not is passed on, apart from `kept_signal` and those of job control.
 */
bool launch_start(struct launch *launch, struct event_base *loop, struct kernel *kernel,
		  int kept_signal);

/* For a signal that launch.c does not watch, since it also asks gcbpf to end. */
void launch_relay_soon(struct launch *launch);
void launch_stop_relaying(struct launch *launch);

/*
 * With `terminate`, sends it SIGTERM and waits two seconds. Returns its exit status as a shell
 * gives it, or -1 if it still runs.
 */
int launch_finish(struct launch *launch, bool terminate);

#endif
