/* `gcbpf record`: every event into a file, or the last stretch of them on demand. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/invoker.h"
#include "base/say.h"
#include "base/units.h"
#include "cli/options.h"
#include "output/screen.h"
#include "output/sink.h"
#include "recording/flight.h"
#include "resolve/hook.h"

/* Each interval is written as it ends, so a killed recorder loses less than a second. */
#define LONGEST_INTERVAL_NS (500 * NS_PER_MS)
#define DEFAULT_KEEP_NS (60 * NS_PER_SECOND)
#define DEFAULT_MEGABYTES 64
#define DEFAULT_DUMPS 10

enum {
	OPTION_FORCE = OPTION_OWN,
	OPTION_LAST,
	OPTION_TRIGGER,
	OPTION_MEMORY,
	OPTION_DUMPS,
};

struct record {
	struct tracer_config config;
	const char *path;
	bool force, is_flight;
	u64 trigger_ns, most_dumps;

	struct tracer *tracer;
	struct writer *writer;
	struct flight flight;
	struct sink sink;
	char *sink_path;
	struct screen screen;
	bool redraws, failed;
	u64 events, bytes, lost;
	u64 status_ns, status_due_ns;
	u64 triggering_ns; /* the longest pause that waits for a dump */
	u32 files, triggered_dumps;
};

static volatile sig_atomic_t dump_requested;

static void record_on_signal(int number)
{
	dump_requested |= number == SIGUSR1;
}

static void record_flush(struct record *record)
{
	record->bytes += record->sink.pending->len;
	if (sink_flush(&record->sink) || record->failed)
		return;
	record->failed = true;
	say_error("%s is incomplete, but `gcbpf report` reads what it holds", record->sink_path);
	/* A command that gcbpf started should not be ended for this. */
	if (!record->config.scope.command)
		tracer_stop(record->tracer, true);
}

static void record_write_piece(void *context, const struct piece *piece)
{
	struct record *record = context;

	if (record->failed)
		return;
	g_string_append_len(record->sink.pending, (const char *)piece->data, (gssize)piece->bytes);
	if (record->sink.fd >= 0)
		record_flush(record);
}

static void record_keep_piece(void *context, const struct piece *piece)
{
	flight_add(&((struct record *)context)->flight, piece);
}

/* "gc.rec", then "gc.2.rec" and so on, passing over those that exist. */
static char *record_next_path(struct record *record)
{
	g_autofree char *name = g_path_get_basename(record->path);
	const char *extension = strrchr(name + 1, '.') ? strrchr(name + 1, '.') : "";
	char *path = NULL;

	if (!record->files++)
		return g_strdup(record->path);
	for (;; record->files++, g_free(path)) {
		path = g_strdup_printf("%.*s.%u%s", (int)(strlen(record->path) - strlen(extension)),
				       record->path, record->files, extension);
		if (record->force || !g_file_test(path, G_FILE_TEST_EXISTS))
			return path;
	}
}

/* Events can come before tracing has been announced, and wait here until the file is open. */
static void record_prepare_file(struct record *record)
{
	if (!record->writer)
		record->writer = writer_new(
			clock_read_ns(CLOCK_REALTIME), record->is_flight,
			record->is_flight ? record_keep_piece : record_write_piece, record);
	if (record->sink.pending)
		return;
	record->sink = (struct sink){.fd = -1, .pending = g_string_new(NULL)};
	writer_append_header(record->writer, record->sink.pending);
}

static bool record_open_file(struct record *record)
{
	struct sink *sink = &record->sink;

	record_prepare_file(record);
	g_free(record->sink_path);
	record->sink_path = record_next_path(record);
	sink->fd = strcmp(record->path, "-") != 0
			   ? invoker_create_file(record->sink_path, record->force)
			   : STDOUT_FILENO;
	sink->path = sink->fd >= 0 ? record->sink_path : NULL;
	sink->is_closed = sink->fd < 0;
	record->bytes = sink->pending->len;
	return sink_flush(sink);
}

/* The first dump goes to the file that was opened at the start. */
static void record_dump(struct record *record, const char *reason)
{
	if (!record->sink.pending && !record_open_file(record)) {
		sink_close(&record->sink);
		say_error("the last stretch is still in memory; SIGUSR1 tries again");
		return;
	}
	flight_drain(&record->flight, record_write_piece, record);
	writer_append_trailer(record->writer, record->sink.pending);
	record_flush(record);
	record->failed |= !sink_close(&record->sink);
	if (!record->failed)
		say("Wrote %s (%s) %s.", record->sink_path, units_bytes((double)record->bytes).text,
		    reason);
}

static void record_dump_if_due(struct record *record, bool is_final)
{
	g_autofree char *after_pause = g_strdup_printf(
		"after a pause of %s", units_duration((double)record->triggering_ns).text);

	if (record->triggering_ns && record->triggered_dumps < record->most_dumps) {
		record_dump(record, after_pause);
		if (++record->triggered_dumps == record->most_dumps)
			say("That was the last of --dumps %u; only SIGUSR1 writes more.",
			    record->triggered_dumps);
	} else if (dump_requested) {
		record_dump(record, "on SIGUSR1");
	} else if (is_final && record->sink.pending) {
		record_dump(record, "at the end");
	}
	record->triggering_ns = 0;
	dump_requested = false;
}

static void record_on_event(void *context, const struct gc_event *event)
{
	struct record *record = context;

	if (!record->writer)
		record_prepare_file(record);
	record->events++;
	writer_take_event(record->writer, event);
	if (record->trigger_ns && event->kind == EVENT_SPAN && event->span.pause &&
	    event->span.pause->type == SPAN_PAUSE && event->duration_ns >= record->trigger_ns)
		record->triggering_ns = MAX(record->triggering_ns, event->duration_ns);
}

static void record_show_status(struct record *record, const struct snapshot *snapshot)
{
	g_autoptr(GString) out = g_string_new(NULL);
	g_autofree char *status = g_strdup_printf(
		"%s · %s events · %s %s · %s lost\n",
		units_duration((double)snapshot->elapsed_ns).text, units_count(record->events).text,
		units_bytes((double)(record->is_flight ? record->flight.bytes : record->bytes))
			.text,
		record->is_flight ? "in memory" : "written", units_count(snapshot->lost).text);

	if (record->redraws && !snapshot->final) {
		screen_draw(&record->screen, out, status);
	} else if (record->redraws) {
		screen_erase(&record->screen, out);
	} else if (!snapshot->final && snapshot->elapsed_ns >= record->status_due_ns) {
		g_string_append(out, status);
		record->status_due_ns += record->status_ns;
	}
	fputs(out->str, stderr);
}

static void record_on_tick(void *context, const struct snapshot *snapshot)
{
	struct record *record = context;

	if (!record->tracer)
		return;
	writer_take_interval(record->writer, snapshot);
	record->lost = snapshot->lost;
	record_show_status(record, snapshot);
	if (record->is_flight)
		record_dump_if_due(record, snapshot->final);
}

static bool record_on_started(void *context, struct tracer *tracer)
{
	struct record *record = context;

	record->failed = !record_open_file(record);
	if (record->failed)
		return false;
	record->tracer = tracer;
	record->redraws = isatty(STDERR_FILENO) && g_strcmp0(getenv("TERM"), "dumb");
	record->screen =
		(struct screen){.fd = STDERR_FILENO, .is_shared = record->config.scope.command};
	/* A handler, unlike an ignored signal, is not passed on to a command. */
	signal(SIGXFSZ, record_on_signal);
	if (record->config.classes & CLASS_OBJECTS)
		say("Each allocation and chunk operation of gcbpf.h now traps, for about 1 µs: a "
		    "program that allocates often will run many times slower.");
	if (record->is_flight)
		say("Keeping the last %s in at most %s; `kill -USR1 %d` writes it to %s.",
		    units_duration((double)record->flight.keep_ns).text,
		    units_bytes((double)record->flight.most_bytes).text, getpid(), record->path);
	return true;
}

static u64 record_number(const char *option, const char *text, const char *suffixes)
{
	g_autofree char *digits = g_strndup(text, strspn(text, "0123456789"));
	const char *rest = text + strlen(digits);
	guint64 number;

	if (rest[strspn(rest, suffixes)] ||
	    !g_ascii_string_to_unsigned(digits, 10, 1, G_MAXINT32, &number, NULL))
		say_usage_error("%s: \"%s\" is not a whole number%s above 0", option, text,
				*suffixes ? " of megabytes" : "");
	return number;
}

static error_t record_parse(int key, char *text, struct argp_state *state)
{
	struct record *record = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &record->config;
		return 0;
	case 'o':
		record->path = text;
		return 0;
	case OPTION_FORCE:
		record->force = true;
		return 0;
	case OPTION_LAST:
		record->flight.keep_ns = command_duration("--last", text, NS_PER_SECOND, NS_PER_MS);
		break;
	case OPTION_TRIGGER:
		record->trigger_ns = command_duration("--trigger", text, 0, 1);
		break;
	case OPTION_MEMORY:
		record->flight.most_bytes = record_number("--memory", text, " MmBb") << 20;
		break;
	case OPTION_DUMPS:
		record->most_dumps = record_number("--dumps", text, "");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	record->is_flight = true;
	return 0;
}

static void record_configure(struct record *record)
{
	struct tracer_config *config = &record->config;

	if (!record->path || !*record->path)
		say_usage_error("give the file to record into, as in -o gc.rec");
	if (!strcmp(record->path, "-") &&
	    (record->is_flight || config->scope.command || isatty(STDOUT_FILENO)))
		say_usage_error("-o - needs a pipe, and goes with neither a command nor the flight "
				"recorder; give a file");
	config->streams = STREAM_SPANS | STREAM_VALUES | (config->explain ? STREAM_SWITCHES : 0);
	if (config->chose_classes && config->classes & CLASS_CHUNKS)
		config->classes |= CLASS_OBJECTS;
	record->status_ns = config->interval_ns;
	config->interval_ns = MIN(config->interval_ns, LONGEST_INTERVAL_NS);
	record->status_due_ns = record->status_ns - config->interval_ns / 2;
}

static int record_run(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{.doc = "Output:", .group = 3},
		{"output", 'o', "FILE", .doc = "Record into FILE"},
		{"force", OPTION_FORCE, .doc = "Replace FILE if it exists"},
		{.doc = "Flight recorder (any of these turns it on; SIGUSR1 writes a file):",
		 .group = 4},
		{"last", OPTION_LAST, "TIME",
		 .doc = "Keep only this much, in memory (default: 60s)"},
		{"trigger", OPTION_TRIGGER, "TIME", .doc = "Write a file after a pause this long"},
		{"memory", OPTION_MEMORY, "MB", .doc = "Keep at most this much (default: 64)"},
		{"dumps", OPTION_DUMPS, "N",
		 .doc = "Let pauses write at most N files (default: 10)"},
		{0},
	};
	const struct argp argp = {
		options, record_parse, "SCOPE -o FILE",
		"Records every cycle, pause, phase and value, for `gcbpf report`.\v"
		"With --events allocs, chunks or all, each allocation and chunk operation of "
		"gcbpf.h is recorded too, and traps for about 1 us.\n\n"
		"Examples:\n"
		"  sudo gcbpf record -p 4312 -d 60 --explain -o gc.rec\n"
		"  sudo gcbpf record -p 4312 --last 30s --trigger 100ms -o spike.rec",
		.children = (struct argp_child[]){{.argp = &options_tracing}, {0}}};
	struct record record = {.flight = {DEFAULT_KEEP_NS, DEFAULT_MEGABYTES << 20},
				.most_dumps = DEFAULT_DUMPS};
	int status;

	command_parse(&argp, argc, argv, &record);
	record_configure(&record);
	/* The file is opened only once tracing works, but a refusal need not wait for that. */
	if (!record.force && g_file_test(record.path, G_FILE_TEST_IS_REGULAR)) {
		say_error("%s exists; choose another name, or add --force to replace it",
			  record.path);
		scope_close(&record.config.scope);
		return EXIT_FAILURE;
	}
	signal(SIGUSR1, record_on_signal);
	status = tracer_run(&record.config,
			    &(struct tracer_client){&record, record_on_started, record_on_event,
						    .tick = record_on_tick});
	record.sink.is_closed |= !record.tracer;
	record.failed |= !sink_close(&record.sink);
	if (record.tracer && !record.failed && !record.is_flight)
		say("Recorded %s events in %s, and lost %s. Read it with `gcbpf report %s`.",
		    units_count(record.events).text, units_bytes((double)record.bytes).text,
		    units_count(record.lost).text, record.path);
	flight_drain(&record.flight, NULL, NULL);
	g_clear_pointer(&record.writer, writer_free);
	g_free(record.sink_path);
	return record.failed ? EXIT_FAILURE : status;
}

static const struct command record_command = {"record", 4, "every event into a file", record_run};
COMMAND(record_command);
