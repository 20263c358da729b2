/* Where a command's output goes: stdout, or the file of -o. */
#ifndef IO_SINK_H
#define IO_SINK_H

#include <glib.h>

#include "types.h"

/* Which existing files it may replace. */
/* In the header of gzip output that is no recording, so that it may be replaced. */
#define SINK_GZIP_COMMENT "gcbpf report"

enum sink_rule {
	SINK_SPARES_RECORDINGS,
	SINK_SPARES_ALL,
	SINK_SPARES_NONE,
};

struct sink {
	const char *path; /* NULL for stdout */
	int fd;
	GString *pending;
	struct spool *spool; /* NULL if a flush waits for the reader */
	u64 left_out;	     /* entries, since it last said so */
	bool is_new, is_begun;
	bool is_closed; /* nobody reads it any more, or it failed */
	bool failed;
};

/*
 * Says why if it fails. NULL and "-" are stdout. Until the first flush an existing file stays as it
 * was, and closing removes a new one.
 */
bool sink_open(struct sink *sink, const char *path, enum sink_rule rule);

/* Writes what is pending. False once it is closed; a reader that went away is not a failure. */
bool sink_flush(struct sink *sink);

/* With a spool: whether the reader has yet to take something, and whether that is too much. */
bool sink_is_behind(const struct sink *sink);
bool sink_is_full(const struct sink *sink);

/* What is pending from `start` on is one entry. While the sink is full it is counted and dropped.
 */
void sink_offer(struct sink *sink, size_t start);

/* False if anything failed. */
bool sink_close(struct sink *sink);

#endif
