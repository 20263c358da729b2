#include "otlp/post.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netdb.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "io/gzip.h"
#include "otlp/tls.h"

#define PROTOBUF_TYPE "application/x-protobuf"
#define MOST_ANSWER_BYTES (4 << 20)
#define LONGEST_WAIT_SECONDS 3600

/* With one of the receiver's addresses. */
struct exchange {
	const struct exporter *exporter;
	struct event_base *loop;
	struct bufferevent *stream;
	size_t received;
	bool has_sent, is_over, is_interrupted, is_malformed;
	struct answer answer;
};

u64 post_retry_after_ns(const char *header, time_t now)
{
	static const char *const dates[] = {"%a, %d %b %Y %T GMT", "%A, %d-%b-%y %T GMT",
					    "%a %b %d %T %Y"};
	s64 seconds = 0;

	if (!header)
		return 0;
	if (!header[strspn(header, G_CSET_DIGITS)])
		seconds = g_ascii_strtoll(header, NULL, 10);
	for (size_t i = 0; i < G_N_ELEMENTS(dates); i++) {
		struct tm date = {0};
		const char *end = strptime(header, dates[i], &date);

		if (end && !*end)
			seconds = timegm(&date) - now;
	}
	return CLAMP(seconds, 0, LONGEST_WAIT_SECONDS) * NS_PER_SECOND;
}

void post_clear(struct answer *answer)
{
	g_free(answer->trouble);
	g_free(answer->retry_after);
	g_bytes_unref(answer->body);
	*answer = (struct answer){0};
}

static void post_on_done(struct evhttp_request *request, void *context)
{
	struct exchange *exchange = context;
	struct evkeyvalq *headers;
	struct evbuffer *body;
	const char *type;

	exchange->is_over = true;
	event_base_loopbreak(exchange->loop);
	if (!request || !evhttp_request_get_response_code(request))
		return;
	headers = evhttp_request_get_input_headers(request);
	body = evhttp_request_get_input_buffer(request);
	type = evhttp_find_header(headers, "Content-Type");
	exchange->answer.status = evhttp_request_get_response_code(request);
	exchange->answer.retry_after = g_strdup(evhttp_find_header(headers, "Retry-After"));
	if (type && g_str_has_prefix(type, PROTOBUF_TYPE))
		exchange->answer.body =
			g_bytes_new(evbuffer_pullup(body, -1), evbuffer_get_length(body));
}

static void post_on_error(enum evhttp_request_error error, void *context)
{
	((struct exchange *)context)->is_malformed = error == EVREQ_HTTP_INVALID_HEADER;
}

/* libevent's own limits would let it keep all of an endless chunk header. */
static void post_on_input(struct evbuffer *input, const struct evbuffer_cb_info *change,
			  void *context)
{
	struct exchange *exchange = context;

	(void)input;
	exchange->received += change->n_added;
	if (exchange->received > MOST_ANSWER_BYTES)
		event_base_loopbreak(exchange->loop);
}

static void post_on_output(struct evbuffer *output, const struct evbuffer_cb_info *change,
			   void *context)
{
	(void)output;
	((struct exchange *)context)->has_sent |= change->n_deleted != 0;
}

static void post_on_stop(evutil_socket_t fd, short what, void *context)
{
	struct exchange *exchange = context;

	(void)fd;
	exchange->is_interrupted = what & EV_READ;
	event_base_loopbreak(exchange->loop);
}

static void post_set_header(struct evkeyvalq *headers, const char *name, const char *value)
{
	evhttp_remove_header(headers, name);
	evhttp_add_header(headers, name, value);
}

static struct evhttp_request *post_request(struct exchange *exchange, GBytes *body)
{
	struct evhttp_request *request = evhttp_request_new(post_on_done, exchange);
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	const struct exporter *exporter = exchange->exporter;

	evhttp_request_set_error_cb(request, post_on_error);
	post_set_header(headers, "Host", exporter->authority);
	post_set_header(headers, "User-Agent", "gcbpf/" GCBPF_VERSION);
	for (char **header = exporter->headers; *header; header += 2)
		post_set_header(headers, header[0], header[1]);
	post_set_header(headers, "Content-Type", PROTOBUF_TYPE);
	post_set_header(headers, "Connection", "close");
	if (exporter->compresses)
		post_set_header(headers, "Content-Encoding", "gzip");
	evbuffer_add(evhttp_request_get_output_buffer(request), g_bytes_get_data(body, NULL),
		     g_bytes_get_size(body));
	return request;
}

static char *post_find_trouble(struct exchange *exchange, const char *address, u64 waited_ns)
{
	char *of_tls = exchange->exporter->is_https ? tls_trouble(exchange->stream) : NULL;

	exchange->answer.is_lasting =
		of_tls || exchange->is_malformed || exchange->received > MOST_ANSWER_BYTES;
	if (of_tls)
		return of_tls;
	if (exchange->received > MOST_ANSWER_BYTES)
		return g_strdup_printf("its answer is over %s",
				       units_bytes(MOST_ANSWER_BYTES).text);
	if (exchange->is_malformed)
		return g_strdup("its answer is not HTTP/1; is that its port for gRPC?");
	if (!exchange->is_over)
		return g_strdup_printf("no answer in %s", units_duration((double)waited_ns).text);
	return exchange->has_sent ? g_strdup("it hung up without an answer")
				  : g_strdup_printf("cannot connect to %s", address);
}

static void post_exchange(struct exchange *exchange, const char *address, GBytes *body,
			  u64 connect_ns, int interrupt)
{
	const struct exporter *exporter = exchange->exporter;
	const struct timeval patience = clock_timeval(exporter->timeout_ns * 2),
			     first = clock_timeval(connect_ns),
			     rest = clock_timeval(exporter->timeout_ns - connect_ns);
	struct evhttp_connection *connection = evhttp_connection_base_bufferevent_new(
		exchange->loop, NULL, exchange->stream, address, exporter->port);
	struct event *stop = event_new(exchange->loop, interrupt, EV_READ, post_on_stop, exchange);

	/* libevent's timeout starts again at every byte, so `stop` keeps the time instead. */
	evhttp_connection_set_timeout_tv(connection, &patience);
	evbuffer_add_cb(bufferevent_get_input(exchange->stream), post_on_input, exchange);
	evbuffer_add_cb(bufferevent_get_output(exchange->stream), post_on_output, exchange);
	exchange->is_over |= evhttp_make_request(connection, post_request(exchange, body),
						 EVHTTP_REQ_POST, exporter->path_and_query) != 0;
	if (!exchange->is_over && !event_add(stop, &first))
		event_base_dispatch(exchange->loop);
	if (exchange->has_sent && !exchange->is_over && !exchange->is_interrupted &&
	    exchange->received <= MOST_ANSWER_BYTES && !event_add(stop, &rest))
		event_base_dispatch(exchange->loop);
	if (!exchange->answer.status && !exchange->is_interrupted)
		exchange->answer.trouble = post_find_trouble(
			exchange, address, exchange->has_sent ? exporter->timeout_ns : connect_ns);
	event_free(stop);
	evhttp_connection_free(connection);
}

static struct exchange post_to_address(const struct exporter *exporter, const struct addrinfo *to,
				       GBytes *body, u64 connect_ns, int interrupt)
{
	struct exchange exchange = {exporter, event_base_new()};
	char address[NI_MAXHOST] = "";

	if (!exchange.loop)
		return (struct exchange){.answer.trouble =
						 g_strdup("gcbpf has no descriptor left")};
	getnameinfo(to->ai_addr, to->ai_addrlen, address, sizeof(address), NULL, 0, NI_NUMERICHOST);
	exchange.stream =
		exporter->is_https
			? tls_stream(exporter, exchange.loop, &exchange.answer.trouble)
			: bufferevent_socket_new(exchange.loop, -1, BEV_OPT_CLOSE_ON_FREE);
	if (exchange.stream)
		post_exchange(&exchange, address, body, connect_ns, interrupt);
	event_base_free(exchange.loop);
	return exchange;
}

/* libevent would try only a name's first address, and `localhost` often has two. */
struct answer post_send(const struct exporter *exporter, GBytes *request, int interrupt)
{
	g_autoptr(GBytes) body = exporter->compresses ? gzip_bytes(request) : g_bytes_ref(request);
	struct exchange exchange = {0};
	struct addrinfo *found, *to;
	int count = 0, error = getaddrinfo(exporter->host, NULL,
					   &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);

	if (error)
		return (struct answer){.trouble = g_strdup_printf("cannot look up its name: %s",
								  gai_strerror(error))};
	for (to = found; to; to = to->ai_next)
		count++;
	for (to = found; to; to = to->ai_next) {
		post_clear(&exchange.answer);
		exchange = post_to_address(exporter, to, body, exporter->timeout_ns / count,
					   interrupt);
		if (exchange.has_sent || exchange.is_interrupted || exchange.answer.is_lasting)
			break;
	}
	freeaddrinfo(found);
	return exchange.answer;
}
