/*
 * Learns from the kernel when any process maps a file as code, at exec or by dlopen. These are
 * perf's side-band records, which need no probe in any process.
 */
#ifndef SCOPE_SIDEBAND_H
#define SCOPE_SIDEBAND_H

#include <event2/event.h>

#include "types.h"

struct sideband_client {
	void *context;
	void (*mapped)(void *context, u32 pid, u64 inode, const char *path, u64 time_ns);
	/* After each batch. `lost` means that some records were dropped. */
	void (*batch_done)(void *context, bool lost);
};

bool sideband_is_permitted(void);

/* Says why if it fails. */
struct sideband *sideband_new(struct event_base *loop, const struct sideband_client *client);
void sideband_free(struct sideband *sideband);

/* Whether so many programs start that batches come at intervals. Another is then sure to come. */
bool sideband_is_busy(const struct sideband *sideband);

#endif
