/* `gcbpf SCOPE`: the live view. */
#include <string.h>

#include "cli/options.h"
#include "cli/tracing.h"
#include "output/json.h"
#include "output/screen.h"
#include "output/view.h"

#define MOST_ROWS 24

enum {
	OPTION_JSON = OPTION_OWN
};

struct live {
	struct tracer_config config;
	const char *path;
	bool json;
	struct tracer *tracer;
	struct sink sink;
	struct screen screen;
	bool redraws;
};

/* Shortens the lists until the view fits, so that its last lines are not the ones to go. */
static void live_redraw(struct live *live, const struct snapshot *snapshot)
{
	g_autoptr(GString) view = g_string_new(NULL);
	struct style style = style_for(live->sink.fd);
	int lines = G_MAXINT;

	for (style.most_rows = MOST_ROWS; lines > screen_room(&live->screen) && style.most_rows > 2;
	     style.most_rows /= 2) {
		view_append_snapshot(g_string_truncate(view, 0), &style, snapshot, VIEW_TOTAL);
		lines = 0;
		for (const char *at = view->str; (at = strchr(at, '\n')); at++)
			lines++;
	}
	screen_draw(&live->screen, live->sink.pending, view->str);
}

static void live_on_tick(void *context, const struct snapshot *snapshot)
{
	struct live *live = context;
	struct style style = style_for(live->sink.fd);
	GString *out = live->sink.pending;

	if (live->json) {
		json_append_snapshot(out, snapshot);
	} else if (snapshot->final) {
		if (live->redraws)
			screen_erase(&live->screen, out);
		else
			g_string_append(out, "Totals\n");
		view_append_snapshot(out, &style, snapshot, VIEW_TOTAL);
	} else if (live->redraws) {
		if (!sink_is_behind(&live->sink))
			live_redraw(live, snapshot);
	} else {
		view_append_snapshot(out, &style, snapshot, VIEW_INTERVAL);
		g_string_append_c(out, '\n');
	}
	if (!snapshot->final)
		sink_offer(&live->sink, 0);
	if (!sink_flush(&live->sink))
		tracer_stop(live->tracer, live->sink.failed);
}

static bool live_on_started(void *context, struct tracer *tracer)
{
	struct live *live = context;

	live->tracer = tracer;
	live->redraws = style_can_redraw(live->sink.fd);
	live->screen =
		(struct screen){.fd = live->sink.fd, .is_shared = live->config.scope.command};
	return sink_flush(&live->sink);
}

static error_t live_parse(int key, char *text, struct argp_state *state)
{
	struct live *live = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &live->config;
	else if (key == OPTION_JSON)
		live->json = true;
	else if (key == 'o')
		live->path = text;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static int live_run(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{.doc = "Output:", .group = 3},
		{"json", OPTION_JSON,
		 .doc = "A JSON line for each interval, then one with the totals"},
		{"output", 'o', "FILE", .doc = "Write to FILE"},
		{0},
	};
	g_autofree char *commands = command_summaries();
	g_autofree char *help = g_strconcat(
		"Shows the garbage-collection pauses of running programs, and why they were long.\v"
		"Other commands, each with its own --help:\n",
		commands,
		"\nExamples:\n"
		"  sudo gcbpf -p 4312                  live histograms of a running process\n"
		"  sudo gcbpf -p 4312 --explain        and why its pauses are long\n"
		"  sudo gcbpf -- java -jar app.jar     from the first collection\n"
		"  sudo gcbpf -p 4312 -d 60 --json     a minute of figures for a script\n"
		"  sudo gcbpf log -p 4312 --min 10ms   a line for each long pause",
		NULL);
	const struct argp argp = {options, live_parse, "SCOPE", help,
				  .children =
					  (struct argp_child[]){{.argp = &options_tracing}, {0}}};
	struct live live = {0};

	command_parse(&argp, argc, argv, &live);
	live.config.keep_exited = live.json ? SNAPSHOT_EXITED_KEPT : SNAPSHOT_EXITED_SHOWN;
	if (!sink_open(&live.sink, live.path, SINK_SPARES_RECORDINGS))
		return tracing_abandon(&live.config);
	return tracing_run(&live.config,
			   &(struct tracer_client){&live, live_on_started, .tick = live_on_tick},
			   &live.sink);
}

static const struct command live = {"", .run = live_run};
COMMAND(live);
