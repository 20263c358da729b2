/* One HTTP request to the receiver. It blocks, so it is not for the tracer's thread. */
#ifndef OTLP_POST_H
#define OTLP_POST_H

#include "otlp/exporter.h"

struct answer {
	int status;	 /* or 0 if none came */
	char *trouble;	 /* why none came; NULL if it was interrupted */
	bool is_lasting; /* so the same request would fare no better */
	char *retry_after;
	GBytes *body; /* only if it is protobuf */
};

/* Gives up after the exporter's timeout, or once `interrupt` can be read. */
struct answer post_send(const struct exporter *exporter, GBytes *request, int interrupt);
void post_clear(struct answer *answer);

/* The wait that a Retry-After header asks for, in seconds or by a date. 0 if it is neither. */
u64 post_retry_after_ns(const char *header, time_t now);

#endif
