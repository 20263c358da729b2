/* Where and how to push: --otlp, and the variables that OpenTelemetry's exporters share. */
#ifndef OTLP_EXPORTER_H
#define OTLP_EXPORTER_H

#include <glib.h>

#include "types.h"

struct exporter {
	char *name; /* the URL without its query, which may be a secret */
	char *host, *authority, *path_and_query;
	int port;
	bool is_https, compresses;
	GStrv headers, attributes; /* name, value, ..., NULL */
	const char *service_name;  /* or NULL, as are the files */
	const char *trusted_file, *certificate_file, *key_file;
	u64 interval_ns, timeout_ns;
};

/* `option` is --otlp's value, or NULL. Returns NULL if no push is asked for; exits on bad input. */
struct exporter *exporter_new(const char *option);
void exporter_free(struct exporter *exporter);

#endif
