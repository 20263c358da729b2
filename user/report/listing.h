/* A line for each event, in the order in which they ended. */
#ifndef REPORT_LISTING_H
#define REPORT_LISTING_H

#include "model/event.h"

enum listing_form {
	LISTING_FOLDED, /* repeats share a line: "NewChunk x 4,096" */
	LISTING_FULL,
	LISTING_JSON,
};

struct listing *listing_new(GString *out, enum listing_form form);
void listing_take(struct listing *listing, const struct gc_event *event);

/* Appends what was still being folded. */
void listing_finish(struct listing *listing);

#endif
