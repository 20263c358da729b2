/* The flight recorder's memory: the latest pieces of a recording. */
#ifndef RECORDING_FLIGHT_H
#define RECORDING_FLIGHT_H

#include "recording/writer.h"

/* Set the two limits, and leave the rest zero. */
struct flight {
	u64 keep_ns, most_bytes;
	GQueue pieces;
	u64 bytes;
};

void flight_add(struct flight *flight, const struct piece *piece);

/* Oldest first. */
void flight_each(const struct flight *flight, piece_handler *handler, void *context);
void flight_empty(struct flight *flight);

#endif
