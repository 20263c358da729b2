/*
 * The counters of gcbpf.h in one process. They are cumulative, so what is new is the difference
 * from the last reading, whether that came from the process's memory or from the kernel side.
 */
#ifndef DECODE_COUNTERS_H
#define DECODE_COUNTERS_H

#include "base/workers.h"
#include "model/snapshot.h"

struct counters;

struct counters_bytes {
	u8 *data;
	size_t size;
};

/* A registry and the sum of its slots, each cut to the part in use. Empty if unread. */
struct counters_sample {
	struct counters_bytes registry, sums;
};

/* For a worker. */
struct counters_sample counters_read_sample(u32 pid, u64 address);
void counters_clear_sample(struct counters_sample *sample);

/* `classes` is from --events. Another tracer may have switched on more, and those are ignored. */
struct counters *counters_new(u32 pid, unsigned int classes);
void counters_free(struct counters *counters);

/* A child has its parent's registries, with the counts wiped. */
struct counters *counters_fork(const struct counters *parent, u32 pid);

/* A registry that was there before gcbpf: what it has counted so far is not ours. */
void counters_adopt(struct counters *counters, u64 address, struct counters_sample *so_far);

/* A registry that has just started from zero. */
void counters_open(struct counters *counters, u64 address);

/* Whether every registry has been counted from its start. */
bool counters_are_absolute(const struct counters *counters);
struct registry_list counters_list(const struct counters *counters);

/* A fold from the kernel side: its pieces, and then its end. */
void counters_take_piece(struct counters *counters, const struct registry_piece *piece);
void counters_take_fold(struct counters *counters, u64 address, struct figures *figures);

/*
 * Starts to read the process's memory; false if it is still at that. `done` is told when it began.
 * A registry can be replaced meanwhile, so the notices must be handled before counters_apply().
 */
typedef void counters_done(void *context, u64 started_ns);
bool counters_read(struct counters *counters, struct workers *workers, u32 owner,
		   u64 watched_since_ns, counters_done *done, void *context);
void counters_apply(struct counters *counters, struct figures *figures);

/* As last read. Its name is not cleaned. */
const struct open_pause *counters_open_pause(const struct counters *counters);
void counters_forget_open_pause(struct counters *counters);

#endif
