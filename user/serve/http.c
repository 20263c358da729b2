#include "serve/http.h"

#include <event2/buffer.h>
#include <event2/listener.h>
#include <string.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/clock.h"
#include "io/gzip.h"
#include "serve/clients.h"

/* Scrapes get one part in TIME_SHARE of the loop's time, and can run this far ahead of that. */
#define TIME_SHARE 4
#define BURST_NS (8 * NS_PER_SECOND)

struct http {
	struct http_config config;
	struct evhttp *server;
	struct evconnlistener *listener;
	struct clients *clients;
	GPtrArray *waiting; /* of struct evhttp_request */
	guint covered;	    /* how many of those came before the refresh that is under way */
	struct event *answer, *resume;
	u64 refresh_ns, paid_until_ns;
};

/* The weight that an Accept or Accept-Encoding header gives to `item` with these parameters. */
static double http_weight(struct evhttp_request *request, const char *header, const char *item,
			  const char *const *needs)
{
	const char *value = evhttp_find_header(evhttp_request_get_input_headers(request), header);
	g_autofree char *lower = g_ascii_strdown(value ? value : "", -1);
	g_auto(GStrv) offers = g_strsplit(lower, ",", 0);
	double best = 0;

	for (char **offer = offers; *offer; offer++) {
		g_auto(GStrv) parts = g_strsplit(*offer, ";", 0);
		double weight = 1;

		for (char **part = parts; *part; part++)
			if (g_str_has_prefix(g_strstrip(*part), "q="))
				weight = g_ascii_strtod(*part + 2, NULL);
		for (const char *const *need = needs; need && *need; need++)
			if (!g_strv_contains((const char *const *)parts, *need))
				weight = 0;
		if (!g_strcmp0(*parts, item) && weight > best)
			best = weight;
	}
	return best;
}

static enum format http_format(struct evhttp_request *request)
{
	static const char *const needs[] = {"proto=io.prometheus.client.metricfamily",
					    "encoding=delimited", NULL};
	double protobuf = http_weight(request, "Accept", "application/vnd.google.protobuf", needs);

	return protobuf > 0 && protobuf >= http_weight(request, "Accept", "text/plain", NULL)
		       ? FORMAT_PROTOBUF
		       : FORMAT_TEXT;
}

static void http_unref_body(const void *data, size_t size, void *body)
{
	(void)data, (void)size;
	g_bytes_unref(body);
}

/* One request to a connection, so that a connection can have a deadline. */
static void http_reply(struct evhttp_request *request, int status, const char *type, GBytes *body)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	evhttp_add_header(headers, "Content-Type", type);
	evhttp_add_header(headers, "Connection", "close");
	if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
		evbuffer_add_reference(evhttp_request_get_output_buffer(request),
				       g_bytes_get_data(body, NULL), g_bytes_get_size(body),
				       http_unref_body, g_bytes_ref(body));
	evhttp_send_reply(request, status, NULL, NULL);
}

static void http_reply_text(struct evhttp_request *request, int status, const char *text)
{
	g_autoptr(GBytes) body = g_bytes_new_static(text, strlen(text));

	http_reply(request, status, "text/plain; charset=utf-8", body);
}

static void http_answer_waiting(struct http *http)
{
	GBytes *plain[FORMATS] = {0}, *packed[FORMATS] = {0};

	for (guint i = 0; i < http->covered; i++) {
		struct evhttp_request *request = http->waiting->pdata[i];
		struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
		bool gzip = http_weight(request, "Accept-Encoding", "gzip", NULL) > 0;
		enum format format = http_format(request);

		if (!plain[format])
			plain[format] = metrics_render(http->config.services, format);
		if (gzip && !packed[format])
			packed[format] = gzip_bytes(plain[format]);
		if (gzip)
			evhttp_add_header(headers, "Content-Encoding", "gzip");
		evhttp_add_header(headers, "Vary", "Accept, Accept-Encoding");
		http_reply(request, HTTP_OK, exposition_content_type(format),
			   gzip ? packed[format] : plain[format]);
	}
	g_ptr_array_remove_range(http->waiting, 0, http->covered);
	for (int format = 0; format < FORMATS; format++) {
		g_bytes_unref(plain[format]);
		g_bytes_unref(packed[format]);
	}
}

static void http_schedule_answer(struct http *http)
{
	u64 horizon_ns = clock_now_ns() + BURST_NS;
	struct timeval delay = clock_timeval(MAX(http->paid_until_ns, horizon_ns) - horizon_ns);

	event_add(http->answer, &delay);
}

static void http_on_refreshed(void *context)
{
	struct http *http = context;

	http_answer_waiting(http);
	/* Capped, so that one slow refresh cannot put off the next scrape for long. */
	http->paid_until_ns = MAX(http->paid_until_ns, http->refresh_ns) +
			      MIN((clock_now_ns() - http->refresh_ns) * TIME_SHARE, NS_PER_SECOND);
	if (http->waiting->len)
		http_schedule_answer(http);
}

static void http_on_answer(evutil_socket_t fd, short what, void *context)
{
	struct http *http = context;

	(void)fd, (void)what;
	http->refresh_ns = clock_now_ns();
	http->covered = http->waiting->len;
	clients_prune(http->clients);
	http->config.refresh(http->config.context, http_on_refreshed, http);
}

static void http_on_request(struct evhttp_request *request, void *context)
{
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
	struct http *http = context;

	if (!g_strcmp0(path, "/metrics")) {
		g_ptr_array_add(http->waiting, request);
		if (http->waiting->len == 1)
			http_schedule_answer(http);
	} else if (!g_strcmp0(path, "/healthz")) {
		http_reply_text(request, HTTP_OK, "ok\n");
	} else {
		http_reply_text(request, g_strcmp0(path, "/") ? HTTP_NOTFOUND : HTTP_OK,
				"gcbpf serves /metrics and /healthz\n");
	}
}

static void http_on_resume(evutil_socket_t fd, short what, void *listener)
{
	(void)fd, (void)what;
	evconnlistener_enable(listener);
}

/* With no descriptor to spare, accept() would fail again at once, and for ever. */
static void http_on_accept_error(struct evconnlistener *listener, void *server)
{
	(void)server;
	evconnlistener_disable(listener);
}

struct http *http_new(const struct http_config *config)
{
	struct http *http = g_new0(struct http, 1);

	http->config = *config;
	http->waiting = g_ptr_array_new();
	http->answer = evtimer_new(config->loop, http_on_answer, http);
	http->server = evhttp_new(config->loop);
	http->clients = clients_new(config->loop, http->server);
	evhttp_set_allowed_methods(http->server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_gencb(http->server, http_on_request, http);
	http->listener = evconnlistener_new(config->loop, NULL, NULL,
					    LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0,
					    config->listener);
	evconnlistener_set_error_cb(http->listener, http_on_accept_error);
	evhttp_bind_listener(http->server, http->listener);
	http->resume = event_new(config->loop, -1, EV_PERSIST, http_on_resume, http->listener);
	event_add(http->resume, &(struct timeval){2, 0});
	return http;
}

void http_free(struct http *http)
{
	/* Only a reply frees a request whose client has gone. */
	array_for_each(struct evhttp_request, request, http->waiting)
		http_reply_text(request, HTTP_SERVUNAVAIL, "gcbpf is stopping\n");
	g_ptr_array_unref(http->waiting);
	event_free(http->answer);
	event_free(http->resume);
	evhttp_free(http->server);
	clients_free(http->clients);
	g_free(http);
}
