/* `gcbpf log`: a line for each pause or long stall, or a block for each cycle. */
#include "base/say.h"
#include "base/units.h"
#include "cli/options.h"
#include "cli/tracing.h"
#include "findings/explain_text.h"
#include "output/cycle_log.h"
#include "output/headline.h"
#include "output/json.h"
#include "output/origin_json.h"
#include "output/origin_text.h"
#include "output/view.h"
#include "resolve/hook.h"

enum {
	OPTION_JSON = OPTION_OWN,
	OPTION_MIN,
	OPTION_CYCLES,
	OPTION_STOPS
};

struct log {
	struct tracer_config config;
	const char *path;
	bool json, by_cycle, other_stops;
	struct tracer *tracer;
	struct sink sink;
	struct style style;
};

static void log_append_pause(const struct log *log, const struct gc_event *event,
			     const struct pause *pause)
{
	GString *out = log->sink.pending;

	if (log->json) {
		json_object *object = json_of_pause(pause);

		json_add_identity(object, event->process);
		origin_json_add_of_span(object, event);
		json_append_line(out, object);
		return;
	}
	g_string_append_printf(out, "%s  ", snapshot_title(event->process).text);
	view_append_pause(out, pause);
	if (pause->type == SPAN_STALL)
		g_string_append_printf(out, "  thread %u %s", pause->tid, pause->thread);
	if (pause->stopping_ns)
		g_string_append_printf(out, "  safepoint %s",
				       units_duration((double)pause->stopping_ns).text);
	for (int kind = 0; kind < SPAN_ORIGINS; kind++)
		origin_text_append_brief(out, event->span.origins[kind]);
	g_string_append_c(out, '\n');
	view_append_why(out, &log->style, pause, 4);
}

static void log_append_stall(const struct log *log, const struct gc_event *event)
{
	struct pause stall = {event->start_ns,
			      event->duration_ns,
			      .heap_before = HEAP_UNKNOWN,
			      .heap_after = HEAP_UNKNOWN,
			      .tid = event->tid,
			      .type = SPAN_STALL};

	g_strlcpy(stall.name, event->name, sizeof(stall.name));
	g_strlcpy(stall.thread, event->thread, sizeof(stall.thread));
	log_append_pause(log, event, &stall);
}

static void log_on_event(void *context, const struct gc_event *event)
{
	struct log *log = context;
	size_t start = log->sink.pending->len;

	if (!log->tracer || event->kind == EVENT_ORIGIN)
		return;
	if (log->by_cycle)
		cycle_log_take(
			&(struct cycle_log){&log->style, log->json, log->config.min_pause_ns},
			log->sink.pending, event);
	else if (event_is_stall(event))
		log_append_stall(log, event);
	else if (event->span.pause->type == SPAN_PAUSE || log->other_stops)
		log_append_pause(log, event, event->span.pause);
	sink_offer(&log->sink, start);
}

static void log_flush(void *context)
{
	struct log *log = context;

	if (log->tracer && !sink_flush(&log->sink))
		tracer_stop(log->tracer, log->sink.failed);
}

/* On stderr, so that the output is only pauses. */
static void log_say_totals(const struct process *process)
{
	struct stats pauses = span_total(process->total.spans, SPAN_PAUSE);
	g_autofree char *sentence = explain_text_culprit(process->total.explanation);
	g_autofree char *unreliable = view_unreliable(process);

	if (pauses.count)
		say("%s: %s, total %s, p99 %s, max %s.%s%s", snapshot_title(process).text,
		    units_counted(pauses.count, "pause", "pauses").text,
		    units_duration((double)pauses.sum_ns).text,
		    units_duration(stats_quantile(&pauses, 0.99)).text,
		    units_duration((double)pauses.max_ns).text, sentence ? " " : "",
		    sentence ? sentence : "");
	else
		say("%s: no pauses.", snapshot_title(process).text);
	if (process->open_pause.ns)
		say("%s had been in one pause for %s, which did not end.",
		    snapshot_title(process).text,
		    units_duration((double)process->open_pause.ns).text);
	if (process->was_oom_killed)
		say("%s was killed for memory.", snapshot_title(process).text);
	if (unreliable)
		say("%s", unreliable);
	stats_clear(&pauses);
}

static void log_say_service(const struct group *service)
{
	GPtrArray *phrases = headline_cost(service);
	g_autofree char *text = NULL;

	g_ptr_array_extend_and_steal(phrases, headline_wait(&service->cost));
	g_ptr_array_extend_and_steal(phrases, headline_worst(service, true));
	g_ptr_array_add(phrases, NULL);
	text = g_strjoinv(" · ", (char **)phrases->pdata);
	if (*text)
		say("%s: %s.", headline_title(service).text, text);
	g_ptr_array_unref(phrases);
	array_for_each(struct process, process, service->processes)
		log_say_totals(process);
}

static void log_on_tick(void *context, const struct snapshot *snapshot)
{
	struct log *log = context;

	log_flush(log);
	if (snapshot->final) {
		g_autoptr(GPtrArray) services = group_by_service(snapshot->processes, true);

		array_for_each(struct group, service, services)
			log_say_service(service);
	}
	if (snapshot->recent_lost && !snapshot->final)
		say_error("%s events were lost here; --min keeps the volume down",
			  units_count(snapshot->recent_lost).text);
}

static bool log_on_started(void *context, struct tracer *tracer)
{
	struct log *log = context;

	log->tracer = tracer;
	log->style = style_for(log->sink.fd);
	return sink_flush(&log->sink);
}

static error_t log_parse(int key, char *text, struct argp_state *state)
{
	struct log *log = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &log->config;
		break;
	case OPTION_MIN:
		log->config.min_pause_ns = command_duration("--min", text, 0, 0);
		break;
	case OPTION_CYCLES:
		log->by_cycle = true;
		break;
	case OPTION_STOPS:
		log->other_stops = true;
		break;
	case OPTION_JSON:
		log->json = true;
		break;
	case 'o':
		log->path = text;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static int log_run(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{.doc = "Output:", .group = 3},
		{"min", OPTION_MIN, "TIME",
		 .doc = "Only pauses and stalls at least this long, such as 10ms"},
		{"cycles", OPTION_CYCLES,
		 .doc = "A block for each cycle, with its phases and counts"},
		{"other-stops", OPTION_STOPS, .doc = "Also the stops of the world that are not GC"},
		{"json", OPTION_JSON, .doc = "A JSON object on each line"},
		{"output", 'o', "FILE", .doc = "Write to FILE"},
		{0},
	};
	const struct argp argp = {options, log_parse, "SCOPE",
				  "Prints a line for each pause, and each stall of 10 ms or more.\v"
				  "Examples:\n"
				  "  sudo gcbpf log -p 4312 --min 10ms --explain\n"
				  "  sudo gcbpf log --cycles -- ./my-runtime script",
				  .children =
					  (struct argp_child[]){{.argp = &options_tracing}, {0}}};
	struct log log = {.config.keep_exited = SNAPSHOT_EXITED_SHOWN};

	command_parse(&argp, argc, argv, &log);
	log.config.streams = log.by_cycle ? STREAM_SPANS : STREAM_PAUSES;
	/* It shows nothing else, so the target need not pay for anything else. */
	log.config.classes = CLASS_SPANS | (log.config.classes & CLASS_DETAIL);
	if (!sink_open(&log.sink, log.path, SINK_SPARES_RECORDINGS))
		return tracing_abandon(&log.config);
	return tracing_run(
		&log.config,
		&(struct tracer_client){&log, log_on_started, log_on_event, log_flush, log_on_tick},
		&log.sink);
}

static const struct command log_command = {"log", 1, "a line for each pause or long stall",
					   log_run};
COMMAND(log_command);
