#include "cli/tracing.h"

#include <stdlib.h>

#include "io/messages.h"
#include "io/spool.h"

int tracing_run(struct tracer_config *config, const struct tracer_client *client, struct sink *sink)
{
	int status;

	messages_spool();
	if (sink)
		sink->spool = spool_for(sink->fd);
	status = tracer_run(config, client);
	return !sink || sink_close(sink) ? status : EXIT_FAILURE;
}

int tracing_abandon(struct tracer_config *config)
{
	scope_close(&config->scope);
	return EXIT_FAILURE;
}
