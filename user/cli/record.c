/* `gcbpf record`: every event into a file, or the last stretch of them on demand. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/say.h"
#include "base/units.h"
#include "cli/options.h"
#include "cli/tracing.h"
#include "output/screen.h"
#include "recording/recorder.h"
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
	struct recorder recorder;
	struct tracer *tracer;
	struct screen screen;
	bool redraws;
	u64 lost;
};

static volatile sig_atomic_t dump_requested;

static void record_on_signal(int number)
{
	(void)number;
	dump_requested = true;
}

static void record_stop_if_failed(struct record *record)
{
	if (record->recorder.failed && !record->recorder.is_flight)
		tracer_stop(record->tracer, true);
}

static void record_on_event(void *context, const struct gc_event *event)
{
	recorder_take_event(&((struct record *)context)->recorder, event);
	record_stop_if_failed(context);
}

static void record_show_status(struct record *record, const struct snapshot *snapshot)
{
	const struct recorder *recorder = &record->recorder;
	g_autoptr(GString) out = g_string_new(NULL);
	g_autofree char *status = g_strdup_printf(
		"%s · %s events · %s %s · %s lost\n",
		units_duration((double)snapshot->elapsed_ns).text,
		units_count(recorder->events).text,
		units_bytes(
			(double)(recorder->is_flight ? recorder->flight.bytes : recorder->bytes))
			.text,
		recorder->is_flight ? "in memory" : "written", units_count(record->lost).text);

	if (snapshot->final)
		screen_erase(&record->screen, out);
	else
		screen_draw(&record->screen, out, status);
	fputs(out->str, stderr);
}

static void record_on_tick(void *context, const struct snapshot *snapshot)
{
	struct record *record = context;
	bool is_requested = dump_requested;

	if (!record->tracer)
		return;
	/* Not afterwards, or a signal that comes during the dump would be missed. */
	if (is_requested)
		dump_requested = false;
	writer_take_interval(record->recorder.writer, snapshot);
	record->lost = writer_lost(record->recorder.writer);
	if (record->redraws)
		record_show_status(record, snapshot);
	if (record->recorder.is_flight)
		recorder_dump_if_due(&record->recorder, is_requested, snapshot->final);
	record_stop_if_failed(record);
}

static bool record_on_started(void *context, struct tracer *tracer)
{
	struct record *record = context;

	if (!recorder_start(&record->recorder))
		return false;
	record->tracer = tracer;
	record->redraws = style_can_redraw(STDERR_FILENO);
	record->screen =
		(struct screen){.fd = STDERR_FILENO, .is_shared = record->config.scope.command};
	if (record->config.classes & CLASS_OBJECTS)
		say("Each allocation and chunk operation of gcbpf.h now traps, for about 1 µs: a "
		    "program that has those probes and allocates often will run many times "
		    "slower.");
	if (record->recorder.is_flight)
		say("Keeping the last %s in at most %s; `kill -USR1 %d` writes it to %s.",
		    units_duration((double)record->recorder.flight.keep_ns).text,
		    units_bytes((double)record->recorder.flight.most_bytes).text, getpid(),
		    record->recorder.path);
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
		record->recorder.path = text;
		return 0;
	case OPTION_FORCE:
		record->recorder.force = true;
		return 0;
	case OPTION_LAST:
		record->recorder.flight.keep_ns =
			command_duration("--last", text, NS_PER_SECOND, NS_PER_MS);
		break;
	case OPTION_TRIGGER:
		record->recorder.trigger_ns = command_duration("--trigger", text, 0, 1);
		break;
	case OPTION_MEMORY:
		record->recorder.flight.most_bytes = record_number("--memory", text, " MmBb") << 20;
		break;
	case OPTION_DUMPS:
		record->recorder.most_dumps = record_number("--dumps", text, "");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	record->recorder.is_flight = true;
	return 0;
}

static void record_configure(struct record *record)
{
	struct tracer_config *config = &record->config;

	if (!record->recorder.path || !*record->recorder.path)
		say_usage_error("give the file to record into, as in -o gc.rec");
	if (!strcmp(record->recorder.path, "-") &&
	    (record->recorder.is_flight || config->scope.command || isatty(STDOUT_FILENO)))
		say_usage_error("-o - needs a pipe, and goes with neither a command nor the flight "
				"recorder; give a file");
	config->streams = STREAM_SPANS | STREAM_VALUES | (config->explain ? STREAM_SWITCHES : 0);
	if (config->chose_classes && config->classes & CLASS_CHUNKS)
		config->classes |= CLASS_OBJECTS;
	config->interval_ns = MIN(config->interval_ns, LONGEST_INTERVAL_NS);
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
		{"trigger", OPTION_TRIGGER, "TIME",
		 .doc = "Write a file after a pause or stall this long"},
		{"memory", OPTION_MEMORY, "MB", .doc = "Keep at most this much (default: 64)"},
		{"dumps", OPTION_DUMPS, "N",
		 .doc = "Let pauses write at most N files (default: 10)"},
		{0},
	};
	const struct argp argp = {
		options, record_parse, "SCOPE -o FILE",
		"Records every cycle, pause, phase and value, for `gcbpf report`.\v"
		"With --events allocs, chunks or all, each allocation and chunk operation of "
		"gcbpf.h is recorded too, and traps for about 1 us. With --events spans,allocs, "
		"HotSpot and Go give samples of who allocates.\n\n"
		"Examples:\n"
		"  sudo gcbpf record -p 4312 -d 60 --explain -o gc.rec\n"
		"  sudo gcbpf record -p 4312 --last 30s --trigger 100ms -o spike.rec",
		.children = (struct argp_child[]){{.argp = &options_tracing}, {0}}};
	struct record record = {.recorder = {.most_dumps = DEFAULT_DUMPS,
					     .flight = {DEFAULT_KEEP_NS, DEFAULT_MEGABYTES << 20}}};
	struct recorder *recorder = &record.recorder;
	int status;

	command_parse(&argp, argc, argv, &record);
	record_configure(&record);
	if (!recorder_open(recorder)) {
		recorder_close(recorder);
		return tracing_abandon(&record.config);
	}
	signal(SIGUSR1, record_on_signal);
	record.config.kept_signal = record.recorder.is_flight ? SIGUSR1 : 0;
	/* The flight recorder closes and opens files as it goes. */
	status = tracing_run(&record.config,
			     &(struct tracer_client){&record, record_on_started, record_on_event,
						     .tick = record_on_tick},
			     recorder->is_flight ? NULL : &recorder->sink);
	if (!recorder_close(recorder))
		return EXIT_FAILURE;
	if (record.tracer && !recorder->is_flight)
		say("Recorded %s events in %s, and lost %s. Read it with `gcbpf report %s`.",
		    units_count(recorder->events).text, units_bytes((double)recorder->bytes).text,
		    units_count(record.lost).text, recorder->path);
	return status;
}

static const struct command record_command = {"record", 4, "every event into a file", record_run};
COMMAND(record_command);
