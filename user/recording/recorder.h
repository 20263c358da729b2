/* Gets a recording into its file: as it comes, or from the flight recorder's memory on demand. */
#ifndef RECORDING_RECORDER_H
#define RECORDING_RECORDER_H

#include "io/sink.h"
#include "recording/flight.h"

/* What the flight recorder's last file, `sink_path`, has come to. */
enum dump_state {
	DUMP_RESERVED, /* the first is open, and holds only the header */
	DUMP_WRITTEN,
	DUMP_OWED, /* the next could not be opened */
	DUMP_TORN, /* it failed halfway, and is to be written again */
};

struct recorder {
	/* Set these and the limits of `flight`, and leave the rest zero. */
	const char *path;
	bool force, is_flight;
	u64 trigger_ns, most_dumps;
	struct flight flight;

	struct writer *writer;
	struct sink sink;
	char *sink_path;
	enum dump_state dump;
	bool is_started;
	bool failed; /* only a flight recorder goes on after that */
	u64 events, bytes;
	u64 triggering_ns; /* the longest pause or stall that waits for a dump */
	bool is_stall;
	u32 files, triggered_dumps;
};

/* These say why they fail. Close it either way. */
bool recorder_open(struct recorder *recorder);
bool recorder_start(struct recorder *recorder);
bool recorder_close(struct recorder *recorder);

/* Events may come before the start. Intervals go straight to `writer`. */
void recorder_take_event(struct recorder *recorder, const struct gc_event *event);

/* For a flight recorder, after each interval. */
void recorder_dump_if_due(struct recorder *recorder, bool is_requested, bool is_final);

#endif
