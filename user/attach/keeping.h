/* The inside of the keeper's process; see keeper.h. */
#ifndef ATTACH_KEEPING_H
#define ATTACH_KEEPING_H

#include "attach/kernel.h"

/* Not gcbpf's name, so that whatever stops or kills gcbpf by name leaves it to clear up. */
#define KEEPING_NAME "gc-probes"

/* Serves the requests that come on a socket, and exits when that and all else has closed. */
G_GNUC_NORETURN void keeping_run(const struct kernel *kernel, int channel);

#endif
