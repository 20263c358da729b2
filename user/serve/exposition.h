/* Writes series in Prometheus's two formats. Only protobuf can carry native histograms. */
#ifndef SERVE_EXPOSITION_H
#define SERVE_EXPOSITION_H

#include <glib.h>

#include "model/stats.h"

#define EXPOSITION_LABELS 12

enum format {
	FORMAT_TEXT,
	FORMAT_PROTOBUF,
	FORMATS,
};

enum metric_type {
	METRIC_COUNTER,
	METRIC_GAUGE,
	METRIC_HISTOGRAM,
};

struct family {
	const char *name;
	enum metric_type type;
	const char *help;
};

/* For a writer of another format, which gets each call as it is made. */
struct relay {
	void *context;
	void (*begin)(void *context, const struct family *family);
	void (*add)(void *context, char *const *labels, const char *const *more, double value);
	void (*add_histogram)(void *context, char *const *labels, const struct stats *stats);
};

struct exposition;

const char *exposition_content_type(enum format format);

struct exposition *exposition_new(enum format format);
struct exposition *exposition_new_relay(const struct relay *relay);

/* The series that follow are of this family. One that gets none is left out. */
void exposition_begin(struct exposition *exposition, const struct family *family);

/* Each list of labels is name, value, ..., NULL. Either list may be NULL. */
void exposition_add(struct exposition *exposition, char *const *labels, const char *const *more,
		    double value);
void exposition_add_histogram(struct exposition *exposition, char *const *labels,
			      const struct stats *stats);

/* Frees it. */
GBytes *exposition_finish(struct exposition *exposition);

#endif
