/* `gcbpf report`: recordings as text, JSON, a page, a trace or a list of events. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/say.h"
#include "cli/options.h"
#include "cli/range_options.h"
#include "io/sink.h"
#include "output/view.h"
#include "report/budget.h"
#include "report/chrome.h"
#include "report/folded.h"
#include "report/listing.h"
#include "report/page.h"
#include "report/pprof.h"
#include "report/summary.h"

#define FLUSH_BYTES 65536

enum {
	OPTION_JSON = OPTION_OWN,
	OPTION_HTML,
	OPTION_TRACE,
	OPTION_EVENTS,
	OPTION_UNFOLDED,
	OPTION_FOLDED,
	OPTION_PPROF,
	OPTION_STACKS,
	OPTION_BUDGET,
};

struct report {
	GPtrArray *paths;
	const char *output;
	bool json, html, trace, events, unfolded, folded, pprof;
	bool chose_stacks;
	enum origin_kind stacks;
	bool is_verbose;
	struct analysis analysis;
	struct budget budget;
	struct sink sink;
	struct listing *listing;
	struct chrome *chrome;
};

static void report_on_event(void *context, const struct gc_event *event)
{
	struct report *report = context;

	if (report->listing)
		listing_take(report->listing, event);
	else
		chrome_take(report->chrome, event);
	if (report->sink.pending->len >= FLUSH_BYTES)
		sink_flush(&report->sink);
}

static void report_on_tally(void *context, struct process *process, u64 start_ns)
{
	struct report *report = context;

	if (report->chrome)
		chrome_take_tally(report->chrome, process, start_ns);
}

static bool report_on_advanced(void *context, u64 offset)
{
	(void)offset;
	return sink_flush(&((struct report *)context)->sink);
}

static bool report_stream(struct report *report)
{
	char **paths = (char **)report->paths->pdata;
	enum listing_form form = report->unfolded ? LISTING_FULL : LISTING_FOLDED;
	u64 origin_ns = 0;
	bool is_read;

	if (!analysis_peek(&report->analysis, paths, report->paths->len,
			   report->trace ? &origin_ns : NULL))
		return false;
	if (report->trace)
		report->chrome = chrome_new(report->sink.pending, origin_ns);
	else
		report->listing =
			listing_new(report->sink.pending, report->json ? LISTING_JSON : form);
	report->analysis.client = (struct replay_client){report, report_on_event, report_on_tally,
							 report_on_advanced};
	report->analysis.client_uses_terminal = !report->sink.path && !report->trace;
	is_read = analysis_read(&report->analysis, paths, report->paths->len);
	g_clear_pointer(&report->chrome, chrome_finish);
	g_clear_pointer(&report->listing, listing_finish);
	if (is_read && report->analysis.snapshot->lost)
		say_error("%s events were lost while recording, and are missing here",
			  units_count(report->analysis.snapshot->lost).text);
	array_for_each(struct process, process, report->analysis.snapshot->processes) {
		g_autofree char *unreliable = is_read ? view_unreliable(process) : NULL;

		if (unreliable)
			say("%s: %s", snapshot_title(process).text, unreliable);
	}
	return is_read || report->sink.is_closed;
}

static json_object *report_json(const struct report *report)
{
	json_object *object = summary_json(&report->analysis);

	if (report->budget.json)
		json_object_object_add(object, "budget", json_object_get(report->budget.json));
	return object;
}

/* At the end of the text, and on stderr if the output is not for a reader of this run's log. */
static void report_tell_verdict(struct report *report, const struct style *style)
{
	const struct budget *budget = &report->budget;
	const bool is_text = !report->html && !report->json;
	g_auto(GStrv) lines = g_strsplit(budget->verdict->str, "\n", 0);

	g_string_append(report->sink.pending, is_text ? "\n" : "");
	for (char **line = lines; *line; line++) {
		if (is_text)
			style_append_wrapped(report->sink.pending, style,
					     budget->outcome ? TONE_ALERT : TONE_STRONG, 0, *line);
		if (budget->outcome && (report->html || report->sink.path))
			say_error("%s", *line);
	}
}

static bool report_export_stacks(struct report *report)
{
	static const char *const lacks[ORIGIN_KINDS] = {
		"triggers: nothing collected, or gcbpf took no stacks from this runtime",
		"late threads: no HotSpot or Go pause took over 1 ms to reach its safepoint",
		"allocations: on HotSpot and Go, record with --events spans,allocs",
	};
	g_autoptr(GPtrArray) ranked = NULL;

	if (!analysis_read(&report->analysis, (char **)report->paths->pdata, report->paths->len))
		return false;
	ranked = origins_ranked(report->analysis.merged->total.origins, report->stacks);
	if (!ranked->len)
		say_error("there are no stacks of %s", lacks[report->stacks]);
	if (report->folded)
		folded_append(report->sink.pending, &report->analysis, report->stacks);
	else
		pprof_append(report->sink.pending, &report->analysis, report->stacks);
	return true;
}

static bool report_summarise(struct report *report)
{
	struct style style;

	report->analysis.wants_timelines = report->html;
	if (!analysis_read(&report->analysis, (char **)report->paths->pdata, report->paths->len))
		return false;
	style = style_for(report->sink.fd);
	if (report->budget.chosen)
		budget_judge(&report->budget, &report->analysis);
	style.is_verbose = report->is_verbose;
	if (report->html)
		page_append(report->sink.pending, &report->analysis);
	else if (report->json)
		json_append_line(report->sink.pending, report_json(report));
	else
		summary_append(report->sink.pending, &style, &report->analysis);
	if (report->budget.chosen)
		report_tell_verdict(report, &style);
	return true;
}

static bool report_write(struct report *report)
{
	if (report->trace || report->events)
		return report_stream(report);
	return report->folded || report->pprof ? report_export_stacks(report)
					       : report_summarise(report);
}

static enum origin_kind report_parse_stacks(const char *text)
{
	static const char *const names[ORIGIN_KINDS] = {"triggers", "late", "allocs"};

	for (enum origin_kind kind = 0; kind < ORIGIN_KINDS; kind++)
		if (!strcmp(text, names[kind]))
			return kind;
	say_usage_error("--stacks: \"%s\" is not one; choose from triggers, late and allocs", text);
}

static void report_check_options(const struct report *report)
{
	const int of_stacks = report->folded + report->pprof;

	if (!report->paths->len)
		say_usage_error("give a recording to read, as in `gcbpf report gc.rec`");
	if (report->html + report->trace + of_stacks + (report->json || report->events) > 1)
		say_usage_error(
			"give one of --json, --html, --trace, --events, --folded and --pprof");
	if (report->budget.chosen && (report->trace || report->events || of_stacks))
		say_usage_error("--budget goes with the text, --json or --html");
	if (report->chose_stacks && !of_stacks)
		say_usage_error("--stacks goes with --folded or --pprof; -v shows stacks as text");
	if ((report->html || report->trace || report->pprof) && !report->output &&
	    isatty(STDOUT_FILENO))
		say_usage_error("that is not for a terminal; add -o %s",
				report->html	? "report.html"
				: report->pprof ? "gc.pb.gz"
						: "trace.json");
}

static error_t report_parse(int key, char *text, struct argp_state *state)
{
	struct report *report = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &report->analysis.range;
		break;
	case ARGP_KEY_ARG:
		g_ptr_array_add(report->paths, text);
		break;
	case 'v':
		report->is_verbose = true;
		break;
	case 'o':
		report->output = text;
		break;
	case OPTION_JSON ... OPTION_PPROF:
		report->json |= key == OPTION_JSON;
		report->html |= key == OPTION_HTML;
		report->trace |= key == OPTION_TRACE;
		report->events |= key == OPTION_EVENTS || key == OPTION_UNFOLDED;
		report->unfolded |= key == OPTION_UNFOLDED;
		report->folded |= key == OPTION_FOLDED;
		report->pprof |= key == OPTION_PPROF;
		break;
	case OPTION_STACKS:
		report->stacks = report_parse_stacks(text);
		report->chose_stacks = true;
		break;
	case OPTION_BUDGET:
		budget_parse(&report->budget, text);
		break;
	case ARGP_KEY_END:
		report_check_options(report);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static int report_run(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{.doc = "Output:", .group = 1},
		{"verbose", 'v', .doc = "Every process, phase, table and top stack"},
		{"json", OPTION_JSON,
		 .doc = "One line of JSON, or with --events one for each event"},
		{"html", OPTION_HTML, .doc = "A page with charts, which works offline"},
		{"trace", OPTION_TRACE, .doc = "Chrome trace JSON, for Perfetto and speedscope"},
		{"events", OPTION_EVENTS, .doc = "A line for each event, with repeats folded"},
		{"unfolded", OPTION_UNFOLDED, .doc = "A line for each event, repeats included"},
		{"folded", OPTION_FOLDED, .doc = "A line for each stack, for flame graphs"},
		{"pprof", OPTION_PPROF, .doc = "A profile of the stacks, for `go tool pprof`"},
		{"stacks", OPTION_STACKS, "KIND",
		 .doc = "triggers, late or allocs (for those two; default: triggers)"},
		{"budget", OPTION_BUDGET, "LIMITS",
		 .doc = "Exit with 3 if a service is past any of these, or with 4 if that cannot "
			"be told"},
		{"output", 'o', "FILE", .doc = "Write to FILE"},
		{0},
	};
	const struct argp argp = {
		options, report_parse, "FILE...",
		"Shows what `gcbpf record` kept. Several files are merged. It needs no "
		"root.\v"
		"Examples:\n"
		"  gcbpf report gc.rec --html -o gc.html\n"
		"  gcbpf report gc.rec --events --from 14:02:11 --to 14:02:12\n"
		"  gcbpf report gc.rec --budget paused=5%,wait=50ms,cpu=20%,stalled=1%\n"
		"  gcbpf report gc.rec --pprof -o gc.pb.gz\n"
		"  gcbpf report web-*.rec --json",
		.children = (struct argp_child[]){{.argp = &range_options}, {0}}};
	struct report report = {g_ptr_array_new()};
	bool is_done;

	command_parse(&argp, argc, argv, &report);
	is_done = sink_open(&report.sink, report.output, SINK_SPARES_RECORDINGS) &&
		  report_write(&report);
	if (is_done)
		sink_flush(&report.sink);
	is_done &= sink_close(&report.sink);
	budget_release(&report.budget);
	analysis_release(&report.analysis);
	g_ptr_array_unref(report.paths);
	return is_done ? metric_exit_status(report.budget.outcome) : EXIT_FAILURE;
}

static const struct command report_command = {
	"report", 5, "recordings as text, JSON, a page, a trace or stacks", report_run};
COMMAND(report_command);
