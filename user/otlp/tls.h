/* TLS by OpenSSL. It is loaded only when it is used, since it takes megabytes. */
#ifndef OTLP_TLS_H
#define OTLP_TLS_H

#include <event2/bufferevent.h>

#include "otlp/exporter.h"

/* Loads the library and tries the exporter's files. Says why if it returns false. */
bool tls_prepare(const struct exporter *exporter);

/*
 * A stream that is yet to connect, and will verify the receiver. It reads the files anew, so that
 * they can be renewed. Without one, `*trouble` is set.
 */
struct bufferevent *tls_stream(const struct exporter *exporter, struct event_base *loop,
			       char **trouble);

/* Why TLS failed on the stream, or NULL if the fault lay elsewhere. The caller frees it. */
char *tls_trouble(struct bufferevent *stream);

#endif
