/* Where a command's output goes: stdout, or the file of -o. */
#ifndef OUTPUT_SINK_H
#define OUTPUT_SINK_H

#include <glib.h>

#include "types.h"

struct sink {
	const char *path; /* NULL or "-" for stdout */
	int fd;
	GString *pending;
	bool is_closed; /* nobody reads it any more, or it failed */
	bool failed;
};

/* Says why if it fails. */
bool sink_open(struct sink *sink, const char *path);

/* Writes what is pending. False once it is closed; a reader that went away is not a failure. */
bool sink_flush(struct sink *sink);

/* False if anything failed. */
bool sink_close(struct sink *sink);

#endif
