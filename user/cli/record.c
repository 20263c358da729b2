/* `gcbpf record`: every event into a file, or the last stretch of them on demand. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/say.h"
#include "base/units.h"
#include "cli/options.h"
#include "cli/tracing.h"
#include "io/spool.h"
#include "output/screen.h"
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
	bool owes_dump;
	bool is_torn; /* `sink_path` holds a dump that failed */
	u64 events, bytes, lost;
	u64 status_ns, status_due_ns;
	u64 triggering_ns; /* the longest pause that waits for a dump */
	u32 files, triggered_dumps;
};

static volatile sig_atomic_t dump_requested;

static void record_on_signal(int number)
{
	(void)number;
	dump_requested = true;
}

static bool record_flush(struct record *record)
{
	record->bytes += record->sink.pending->len;
	return sink_flush(&record->sink);
}

static void record_dump_piece(void *context, const struct piece *piece)
{
	struct record *record = context;

	g_string_append_len(record->sink.pending, (const char *)piece->data, (gssize)piece->bytes);
	record_flush(record);
}

static void record_write_piece(void *context, const struct piece *piece)
{
	struct record *record = context;
	struct sink *sink = &record->sink;

	if (record->failed)
		return;
	g_string_append_len(sink->pending, (const char *)piece->data, (gssize)piece->bytes);
	/* Events can come before tracing has been announced, and wait until then. */
	if (!record->tracer)
		return;
	if (sink->spool && spool_backlog(sink->spool) >= SPOOL_MOST_BYTES)
		say_error("the reader of %s has stalled for too long", record->sink_path);
	else if (record_flush(record))
		return;
	record->failed = true;
	say_error("%s is incomplete, but `gcbpf report` reads what it holds", record->sink_path);
	tracer_stop(record->tracer, true);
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

static bool record_open_file(struct record *record)
{
	if (!record->is_torn) {
		g_free(record->sink_path);
		record->sink_path = record_next_path(record);
	}
	record->bytes = 0;
	if (sink_open(&record->sink, record->sink_path,
		      record->force || record->is_torn ? SINK_SPARES_NONE : SINK_SPARES_ALL))
		return true;
	record->files -= !record->is_torn;
	return false;
}

static void record_start_writer(struct record *record)
{
	if (record->writer)
		return;
	record->writer =
		writer_new(clock_read_ns(CLOCK_REALTIME), record->is_flight,
			   record->is_flight ? record_keep_piece : record_write_piece, record);
	writer_append_header(record->writer, record->sink.pending);
}

/* The first dump goes to the file that was opened at the start. */
static bool record_write_dump(struct record *record)
{
	if (!record->sink.pending) {
		if (!record_open_file(record))
			return false;
		writer_append_header(record->writer, record->sink.pending);
	}
	flight_each(&record->flight, record_dump_piece, record);
	writer_append_trailer(record->writer, record->sink.pending);
	record->is_torn = !record_flush(record);
	record->is_torn |= !sink_close(&record->sink);
	return !record->is_torn;
}

static bool record_dump(struct record *record, const char *reason, bool is_final)
{
	record->owes_dump = !record_write_dump(record);
	record->failed |= record->owes_dump;
	if (record->owes_dump)
		return is_final
			       ? say_error("the last stretch could not be written in full")
			       : say_error("the last stretch is still in memory; SIGUSR1, the next "
					   "long pause or the end tries again");
	flight_empty(&record->flight);
	say("Wrote %s (%s) %s.", record->sink_path, units_bytes((double)record->bytes).text,
	    reason);
	return true;
}

static void record_dump_if_due(struct record *record, bool is_final)
{
	g_autofree char *after_pause = g_strdup_printf(
		"after a pause of %s", units_duration((double)record->triggering_ns).text);
	bool is_requested = dump_requested;

	/* Not afterwards, or a signal that comes during the dump would be missed. */
	if (is_requested)
		dump_requested = false;
	if (record->triggering_ns && record->triggered_dumps < record->most_dumps) {
		if (record_dump(record, after_pause, is_final) &&
		    ++record->triggered_dumps == record->most_dumps)
			say("That was the last of --dumps %u; only SIGUSR1 writes more.",
			    record->triggered_dumps);
	} else if (is_requested) {
		record_dump(record, "on SIGUSR1", is_final);
	} else if (is_final && (record->sink.pending || record->owes_dump)) {
		record_dump(record, "at the end", is_final);
	}
	record->triggering_ns = 0;
}

static void record_on_event(void *context, const struct gc_event *event)
{
	struct record *record = context;

	record_start_writer(record);
	if (sink_is_full(&record->sink)) {
		writer_lose_event(record->writer);
		return;
	}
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
		record->is_flight ? "in memory" : "written", units_count(record->lost).text);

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
	record->lost = writer_lost(record->writer);
	record_show_status(record, snapshot);
	if (record->is_flight)
		record_dump_if_due(record, snapshot->final);
}

static bool record_on_started(void *context, struct tracer *tracer)
{
	struct record *record = context;

	record_start_writer(record);
	record->failed = !record_flush(record);
	if (record->failed)
		return false;
	record->tracer = tracer;
	record->redraws = style_can_redraw(STDERR_FILENO);
	record->screen =
		(struct screen){.fd = STDERR_FILENO, .is_shared = record->config.scope.command};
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
	if (!record_open_file(&record)) {
		g_free(record.sink_path);
		return tracing_abandon(&record.config);
	}
	signal(SIGUSR1, record_on_signal);
	/* The flight recorder closes and opens files as it goes. */
	status = tracing_run(&record.config,
			     &(struct tracer_client){&record, record_on_started, record_on_event,
						     .tick = record_on_tick},
			     record.is_flight ? NULL : &record.sink);
	record.failed |= !sink_close(&record.sink) || record.sink.failed;
	if (record.tracer && !record.failed && !record.is_flight)
		say("Recorded %s events in %s, and lost %s. Read it with `gcbpf report %s`.",
		    units_count(record.events).text, units_bytes((double)record.bytes).text,
		    units_count(record.lost).text, record.path);
	flight_empty(&record.flight);
	g_clear_pointer(&record.writer, writer_free);
	g_free(record.sink_path);
	return record.failed ? EXIT_FAILURE : status;
}

static const struct command record_command = {"record", 4, "every event into a file", record_run};
COMMAND(record_command);
