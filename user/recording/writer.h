/* Turns events and snapshots into the compressed pieces of a recording. */
#ifndef RECORDING_WRITER_H
#define RECORDING_WRITER_H

#include "model/event.h"

/* One block. It is valid during one call. */
struct piece {
	const u8 *data;
	size_t bytes;
	u64 end_ns;
	bool starts_interval;
};

typedef void piece_handler(void *context, const struct piece *piece);

/*
 * A recording is the header and then every piece, and can be read after any of them. With
 * `for_excerpts`, each piece is a gzip member, and an excerpt is the header, any run of pieces that
 * ends with an interval, and the trailer.
 */
struct writer *writer_new(u64 start_ns, bool for_excerpts, piece_handler *handler, void *context);
void writer_free(struct writer *writer);

void writer_append_header(const struct writer *writer, GString *out);
void writer_append_trailer(const struct writer *writer, GString *out);

void writer_take_event(struct writer *writer, const struct gc_event *event);

/* Counts an event that there is no room for. */
void writer_lose_event(struct writer *writer);

/* Those and the kernel's, up to the last interval. */
u64 writer_lost(const struct writer *writer);

/* After each interval is closed. The final one completes the recording. */
void writer_take_interval(struct writer *writer, const struct snapshot *snapshot);

#endif
