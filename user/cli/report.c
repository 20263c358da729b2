/* `gcbpf report`: recordings as text, JSON, a page, a trace or a list of events. */
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/say.h"
#include "cli/options.h"
#include "cli/range_options.h"
#include "io/sink.h"
#include "output/view.h"
#include "report/chrome.h"
#include "report/listing.h"
#include "report/page.h"
#include "report/summary.h"

#define FLUSH_BYTES 65536

enum {
	OPTION_JSON = OPTION_OWN,
	OPTION_HTML,
	OPTION_TRACE,
	OPTION_EVENTS,
	OPTION_UNFOLDED,
};

struct report {
	GPtrArray *paths;
	const char *output;
	bool json, html, trace, events, unfolded;
	struct analysis analysis;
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

static bool report_summarise(struct report *report)
{
	struct style style;

	report->analysis.wants_timelines = report->html;
	if (!analysis_read(&report->analysis, (char **)report->paths->pdata, report->paths->len))
		return false;
	style = style_for(report->sink.fd);
	if (report->html)
		page_append(report->sink.pending, &report->analysis);
	else if (report->json)
		json_append_line(report->sink.pending, summary_json(&report->analysis));
	else
		summary_append(report->sink.pending, &style, &report->analysis);
	return true;
}

static void report_check_options(const struct report *report)
{
	if (!report->paths->len)
		say_usage_error("give a recording to read, as in `gcbpf report gc.rec`");
	if (report->html + report->trace + (report->json || report->events) > 1)
		say_usage_error("give one of --json, --html, --trace and --events");
	if ((report->html || report->trace) && !report->output && isatty(STDOUT_FILENO))
		say_usage_error("that is not for a terminal; add -o %s",
				report->html ? "report.html" : "trace.json");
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
	case 'o':
		report->output = text;
		break;
	case OPTION_JSON ... OPTION_UNFOLDED:
		report->json |= key == OPTION_JSON;
		report->html |= key == OPTION_HTML;
		report->trace |= key == OPTION_TRACE;
		report->events |= key == OPTION_EVENTS || key == OPTION_UNFOLDED;
		report->unfolded |= key == OPTION_UNFOLDED;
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
		{"json", OPTION_JSON,
		 .doc = "One line of JSON, or with --events one for each event"},
		{"html", OPTION_HTML, .doc = "A page with charts, which works offline"},
		{"trace", OPTION_TRACE, .doc = "Chrome trace JSON, for Perfetto and speedscope"},
		{"events", OPTION_EVENTS, .doc = "A line for each event, with repeats folded"},
		{"unfolded", OPTION_UNFOLDED, .doc = "A line for each event, repeats included"},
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
		"  gcbpf report web-*.rec --json",
		.children = (struct argp_child[]){{.argp = &range_options}, {0}}};
	struct report report = {g_ptr_array_new()};
	bool is_done;

	command_parse(&argp, argc, argv, &report);
	is_done = sink_open(&report.sink, report.output, SINK_SPARES_RECORDINGS) &&
		  (report.trace || report.events ? report_stream(&report)
						 : report_summarise(&report));
	if (is_done)
		sink_flush(&report.sink);
	is_done &= sink_close(&report.sink);
	analysis_release(&report.analysis);
	g_ptr_array_unref(report.paths);
	return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct command report_command = {
	"report", 5, "recordings as text, JSON, a page or a trace", report_run};
COMMAND(report_command);
