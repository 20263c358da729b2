/* Reads a recording into the same snapshot that tracing gives. */
#ifndef RECORDING_REPLAY_H
#define RECORDING_REPLAY_H

#include <stdio.h>

#include "model/event.h"
#include "recording/range.h"

/* What one file turned out to be. Its text is clean. */
struct source {
	char name[TEXT_SIZE]; /* without its folder */
	char host[TEXT_SIZE], kernel[TEXT_SIZE];
	u64 start_ns, end_ns; /* of the part that is in the range; equal if there is none */
	u64 events, lost;
	u64 skipped_bytes; /* of the file, which are damaged or cut short */
	u64 gaps, gap_ns,
		gap_start_ns; /* runs of skipped blocks before whole ones; the first's start */
	bool has_end, is_complete, is_excerpt;
	bool is_unchecked; /* some figures are from blocks that no checksum covers */
	bool covers_lost;  /* the figures are the kernel's totals, which include lost events */
};

/* Each call may be NULL. */
struct replay_client {
	void *context;
	event_handler *event;
	/* The process's `recent` holds what was counted from `start_ns` on, and no event. */
	void (*tally)(void *context, struct process *process, u64 start_ns);
	/* After each block. False ends the replay as a failure. */
	bool (*advanced)(void *context, u64 offset);
};

/*
 * Adds the file's processes, with their totals and their host, to `snapshot`. If it fails it has
 * said why. A file that is damaged or cut short is no failure. If range_needs_end(), it must be
 * seekable.
 */
bool replay_file(FILE *file, const char *path, const struct range *range,
		 const struct replay_client *client, struct snapshot *snapshot,
		 struct source *source);

/* When its recorder started, or G_MAXUINT64 after saying why it cannot be read. */
u64 replay_peek_start(FILE *file, const char *path);

#endif
