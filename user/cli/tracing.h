/* Runs the tracer for a command, so that no reader of its output can hold it up. */
#ifndef CLI_TRACING_H
#define CLI_TRACING_H

#include "io/sink.h"
#include "trace/tracer.h"

/* As tracer_run(). `sink` is NULL or open, and is closed at the end. */
int tracing_run(struct tracer_config *config, const struct tracer_client *client,
		struct sink *sink);

/* For a command that fails after its options were parsed. Returns the exit status. */
int tracing_abandon(struct tracer_config *config);

#endif
