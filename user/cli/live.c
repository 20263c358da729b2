/* `gcbpf SCOPE`: the live view. */
#include "cli/options.h"
#include "cli/tracing.h"
#include "output/json.h"
#include "output/screen.h"
#include "output/view.h"

enum {
	OPTION_JSON = OPTION_OWN
};

struct live {
	struct tracer_config config;
	const char *path;
	bool json, is_verbose;
	struct tracer *tracer;
	struct sink sink;
	struct screen screen;
	bool redraws;
};

static void live_append(const struct live *live, GString *out, const struct snapshot *snapshot)
{
	struct style style = style_for(live->sink.fd);

	style.is_verbose = live->is_verbose;
	if (live->redraws && !snapshot->final)
		style.lines = screen_room(&live->screen) - live->screen.is_shared;
	else if (live->is_verbose)
		style.lines = 0;
	view_append_snapshot(out, &style, snapshot,
			     &(struct view_options){.of_totals = live->redraws || snapshot->final});
}

static void live_redraw(struct live *live, const struct snapshot *snapshot)
{
	g_autoptr(GString) view = g_string_new(NULL);

	live_append(live, view, snapshot);
	screen_draw(&live->screen, live->sink.pending, view->str);
}

static void live_on_tick(void *context, const struct snapshot *snapshot)
{
	struct live *live = context;
	GString *out = live->sink.pending;

	if (live->json) {
		json_append_snapshot(out, snapshot);
	} else if (snapshot->final) {
		if (live->redraws)
			screen_erase(&live->screen, out);
		else
			g_string_append(out, "Totals\n");
		live_append(live, out, snapshot);
	} else if (live->redraws) {
		if (!sink_is_behind(&live->sink))
			live_redraw(live, snapshot);
	} else {
		live_append(live, out, snapshot);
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
	else if (key == 'v')
		live->is_verbose = true;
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
		{"verbose", 'v', .doc = "Every process, phase and table"},
		{"json", OPTION_JSON,
		 .doc = "A JSON line for each interval, then one with the totals"},
		{"output", 'o', "FILE", .doc = "Write to FILE"},
		{0},
	};
	g_autofree char *commands = command_summaries();
	g_autofree char *help = g_strconcat(
		"Shows what garbage collection costs a running program, and why.\n\n"
		"  sudo gcbpf -p 4312                  a process and its workers\n"
		"  sudo gcbpf -p 4312 --explain        and why its pauses are long\n"
		"  sudo gcbpf -- java -jar app.jar     from the first collection\n"
		"  sudo gcbpf top --all                which service pays most\n"
		"  sudo gcbpf log -p 4312 --min 10ms   a line for each long pause or stall\n\n"
		"Other commands, each with its own --help:\n",
		g_strchomp(commands), NULL);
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
