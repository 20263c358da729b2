/* `gcbpf serve`: metrics for Prometheus and OpenTelemetry. */
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/say.h"
#include "base/units.h"
#include "cli/options.h"
#include "cli/tracing.h"
#include "otlp/payload.h"
#include "otlp/pusher.h"
#include "serve/http.h"
#include "serve/listener.h"

#define DEFAULT_LISTEN "127.0.0.1:9847"
#define DEFAULT_SERVICES 500
#define MOST_SERVICES 10000
#define DEFAULT_RETAIN_MINUTES 15
/* A scrape reads the kernel's figures itself. This only frees what exited processes held. */
#define DEFAULT_INTERVAL_NS (20 * NS_PER_SECOND)

enum {
	OPTION_LISTEN = OPTION_OWN,
	OPTION_MAX_SERVICES,
	OPTION_RETAIN,
	OPTION_OTLP,
};

struct serve {
	struct tracer_config config;
	union address address;
	guint64 max_services;
	u64 retain_ns;
	bool chose_address;
	const char *otlp;
	int listener;
	struct services *services;
	struct http *http;
	struct tracer *tracer;
	struct exporter *exporter; /* the pusher's */
	struct pusher *pusher;
	struct event *push_timer;
	bool push_is_due;
};

static void serve_refresh(void *tracer, void (*refreshed)(void *http), void *http)
{
	tracer_tick(tracer, refreshed, http);
}

static void serve_on_push_timer(evutil_socket_t fd, short what, void *context)
{
	struct serve *serve = context;

	(void)fd, (void)what;
	serve->push_is_due = true;
	tracer_tick(serve->tracer, NULL, NULL);
}

static void serve_start_pushing(struct serve *serve)
{
	const struct timeval interval = clock_timeval(serve->exporter->interval_ns);

	serve->push_timer =
		event_new(tracer_loop(serve->tracer), -1, EV_PERSIST, serve_on_push_timer, serve);
	event_add(serve->push_timer, &interval);
}

static void serve_push_if_due(struct serve *serve, const struct snapshot *snapshot)
{
	serve->services->is_pushed = true;
	serve->services->pushes = pusher_counts(serve->pusher);
	if (serve->push_is_due || snapshot->final)
		pusher_offer(serve->pusher,
			     payload_render(serve->exporter, serve->services, snapshot),
			     snapshot->final);
	serve->push_is_due = false;
}

static bool serve_on_started(void *context, struct tracer *tracer)
{
	struct serve *serve = context;

	serve->tracer = tracer;
	if (serve->pusher)
		serve_start_pushing(serve);
	if (serve->listener >= 0)
		serve->http =
			http_new(&(struct http_config){tracer_loop(tracer), serve->listener,
						       serve->services, serve_refresh, tracer});
	serve->listener = -1;
	return true;
}

static void serve_on_tick(void *context, const struct snapshot *snapshot)
{
	struct serve *serve = context;

	services_take(serve->services, snapshot);
	if (serve->pusher)
		serve_push_if_due(serve, snapshot);
	if (!snapshot->final)
		return;
	g_clear_pointer(&serve->push_timer, event_free);
	g_clear_pointer(&serve->http, http_free);
	say("Saw %s, %s in all, in %s.",
	    units_counted(serve->services->pauses, "pause", "pauses").text,
	    units_duration((double)serve->services->pause_ns).text,
	    units_duration((double)snapshot->elapsed_ns).text);
}

static error_t serve_parse(int key, char *text, struct argp_state *state)
{
	struct serve *serve = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &serve->config;
		listener_parse(DEFAULT_LISTEN, &serve->address);
		break;
	case OPTION_LISTEN:
		serve->chose_address = true;
		if (!listener_parse(text, &serve->address))
			say_usage_error(
				"--listen: \"%s\" is not an IP address and a port; give one "
				"such as " DEFAULT_LISTEN " or [::1]:9847",
				text);
		break;
	case OPTION_MAX_SERVICES:
		if (!g_ascii_string_to_unsigned(text, 10, 1, MOST_SERVICES, &serve->max_services,
						NULL))
			say_usage_error("--max-services: \"%s\" is not a number from 1 to %d", text,
					MOST_SERVICES);
		break;
	case OPTION_RETAIN:
		serve->retain_ns = command_duration("--retain", text, NS_PER_SECOND, NS_PER_SECOND);
		break;
	case OPTION_OTLP:
		serve->otlp = text;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static bool serve_open(struct serve *serve)
{
	serve->exporter = exporter_new(serve->otlp);
	serve->listener = listener_open(serve->address);
	if (!serve->exporter)
		return serve->listener >= 0;
	/* A service must outlast the wait for the push that has its last pauses. */
	serve->retain_ns = MAX(serve->retain_ns, 2 * serve->exporter->interval_ns);
	serve->pusher = pusher_new(serve->exporter);
	/* Batch jobs that run side by side cannot all have the default port. */
	return serve->pusher && (serve->listener >= 0 || !serve->chose_address);
}

static int serve_trace(struct serve *serve)
{
	int status;

	serve->services = services_new(serve->max_services, serve->retain_ns);
	status = tracing_run(
		&serve->config,
		&(struct tracer_client){serve, serve_on_started, .tick = serve_on_tick}, NULL);
	if (serve->listener >= 0)
		close(serve->listener);
	services_free(serve->services);
	return status;
}

static int serve_run(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{.doc = "Serving:", .group = 3},
		{"listen", OPTION_LISTEN, "ADDRESS:PORT",
		 .doc = "Where to listen; port 0 picks a free one (default: " DEFAULT_LISTEN ")"},
		{"max-services", OPTION_MAX_SERVICES, "N",
		 .doc = "Sum services past N as overflow (default: " G_STRINGIFY(
			 DEFAULT_SERVICES) ")"},
		{"retain", OPTION_RETAIN, "SECONDS",
		 .doc = "Keep a service this long after its last process (default: " G_STRINGIFY(
			 DEFAULT_RETAIN_MINUTES) "m)"},
		{"otlp", OPTION_OTLP, "URL",
		 .doc = "Also push OTLP/HTTP to URL/v1/metrics, every minute and at the end "
			"(default: $OTEL_EXPORTER_OTLP_ENDPOINT, or none)"},
		{0},
	};
	const struct argp argp = {
		options, serve_parse, "SCOPE",
		"Serves metrics for Prometheus at /metrics, and a health check at /healthz.\v"
		"Examples:\n"
		"  sudo gcbpf serve --all                         for a local scraper\n"
		"  sudo gcbpf serve --all --listen 0.0.0.0:9847   for one anywhere\n"
		"  sudo gcbpf serve --all --explain               and why pauses last\n"
		"  sudo gcbpf serve --otlp http://localhost:4318 -- ./job   a batch job",
		.children = (struct argp_child[]){{.argp = &options_tracing}, {0}}};
	struct serve serve = {
		.config = {.quiet = true, .omits_stacks = true, .interval_ns = DEFAULT_INTERVAL_NS},
		.max_services = DEFAULT_SERVICES,
		.retain_ns = NS_PER_SECOND * 60 * DEFAULT_RETAIN_MINUTES,
	};
	bool has_command;
	int status;

	command_parse(&argp, argc, argv, &serve);
	has_command = serve.config.scope.command;
	status = serve_open(&serve) ? serve_trace(&serve) : tracing_abandon(&serve.config);
	/* A command keeps its own status. */
	if (serve.pusher && !pusher_finish(serve.pusher) && !has_command)
		return EXIT_FAILURE;
	return status;
}

static const struct command serve = {"serve", 7, "metrics for Prometheus and OpenTelemetry",
				     serve_run};
COMMAND(serve);
