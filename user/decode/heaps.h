/* Puts a drain's samples of the live heap in order, and adds up the heaps of a process's threads.
 */
#ifndef DECODE_HEAPS_H
#define DECODE_HEAPS_H

#include "decode/decode.h"

void heaps_take_row(struct instance *instance, const struct live_row *row);

/* Once a drain's rows are all in. `clock_offset_ns` turns CLOCK_MONOTONIC into the snapshot's. */
void heaps_flush(struct instance *instance, u64 clock_offset_ns, bool has_exited);

void heaps_free(struct heaps *heaps);

#endif
