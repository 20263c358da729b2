/* `gcbpf top`: services ranked by what collection costs. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/say.h"
#include "base/units.h"
#include "cli/options.h"
#include "cli/tracing.h"
#include "output/style.h"
#include "top/browser.h"

#define PIPE_COLUMNS 120 /* room for every column */
#define RETRY_US 20000
#define ORDER_NAMES "share, rate, p99, max, heap, stalled, cpu, wait, cost, pid or command"

enum {
	OPTION_SORT = OPTION_OWN,
	OPTION_FILTER,
};

struct top {
	struct tracer_config config;
	struct tracer *tracer;
	struct board board;
	struct browser browser;
	struct sink sink;
};

static void top_print(struct top *top, const struct snapshot *snapshot)
{
	g_autoptr(GPtrArray) services = board_services(&top->board);
	g_autoptr(GArray) rows = board_rank(&top->board, services);
	int columns = isatty(top->sink.fd) ? style_for(top->sink.fd).columns : PIPE_COLUMNS;
	GString *out = top->sink.pending;

	g_string_append_printf(out, "%s %s\n", snapshot->final ? "Totals of" : "After",
			       units_duration((double)snapshot->elapsed_ns).text);
	for (guint i = 0; i <= rows->len; i++) {
		g_autofree char *line = board_line(
			&top->board, i ? &g_array_index(rows, struct board_row, i - 1) : NULL,
			columns);

		g_string_append_printf(out, "%s\n", line);
	}
	if (board_footnote(rows))
		g_string_append_printf(out, "%s\n", board_footnote(rows));
	board_append_all_findings(out, services, columns);
	g_string_append(out, snapshot->final ? "" : "\n");
	if (!snapshot->final)
		sink_offer(&top->sink, 0);
}

static void top_on_tick(void *context, const struct snapshot *snapshot)
{
	struct top *top = context;

	board_take(&top->board, snapshot);
	if (snapshot->final)
		browser_stop(&top->browser);
	if (!top->browser.terminal)
		top_print(top, snapshot);
	else if (!sink_is_behind(&top->sink))
		browser_draw(&top->browser);
	if (!sink_flush(&top->sink))
		tracer_stop(top->tracer, top->sink.failed);
}

/* As a signal, so that a command is told to end too. */
static void top_quit(void)
{
	kill(getpid(), SIGTERM);
}

static void top_on_begun(evutil_socket_t fd, short what, void *context)
{
	struct top *top = context;

	(void)fd, (void)what;
	/* curses takes the terminal over directly, so it must have caught up. */
	if (sink_is_behind(&top->sink)) {
		event_base_once(tracer_loop(top->tracer), -1, EV_TIMEOUT, top_on_begun, top,
				&(struct timeval){.tv_usec = RETRY_US});
		return;
	}
	top->browser = (struct browser){&top->board, top->config.scope.command, top_quit};
	if (browser_start(&top->browser, tracer_loop(top->tracer), &top->sink))
		tracer_tick(top->tracer, NULL, NULL);
	else
		tracer_stop(top->tracer, true);
}

static bool top_on_started(void *context, struct tracer *tracer)
{
	struct top *top = context;

	top->tracer = tracer;
	/* curses needs the terminal's name. */
	if (!style_can_redraw(top->sink.fd) || !getenv("TERM"))
		return true;
	/* After the line that says that tracing has begun. */
	return !event_base_once(tracer_loop(tracer), -1, EV_TIMEOUT, top_on_begun, top, NULL);
}

static enum order top_parse_order(const char *name)
{
	for (enum order order = 0; order < ORDERS; order++)
		if (!g_ascii_strcasecmp(name, board_order_name(order)))
			return order;
	say_usage_error("--sort: \"%s\" is not a column; choose " ORDER_NAMES, name);
}

static error_t top_parse(int key, char *text, struct argp_state *state)
{
	struct top *top = state->input;
	g_autofree char *clean = key == OPTION_FILTER ? text_clean(text, TEXT_SIZE) : NULL;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &top->config;
	else if (key == OPTION_SORT)
		top->board.order = top_parse_order(text);
	else if (key == OPTION_FILTER)
		g_string_assign(top->board.filter, clean);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static int top_run(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{.doc = "Table:", .group = 3},
		{"sort", OPTION_SORT, "COLUMN", .doc = ORDER_NAMES " (default: cost)"},
		{"filter", OPTION_FILTER, "TEXT",
		 .doc = "Only processes with TEXT in their PID, command, service, namespace, pod, "
			"container, runtime or cgroup"},
		{0},
	};
	const struct argp argp = {
		options, top_parse, "SCOPE",
		"Ranks services and their processes by what collection costs them: the largest of "
		"the shares paused, stalled and of GC CPU.\v"
		"The shares and PAUSES/S cover the last ten intervals; P99, MAX and WAIT-P99, the "
		"whole trace. "
		"Without a terminal, it prints a table at each interval.\n\n"
		"Keys:\n"
		"  Enter   a service or process in full; Esc goes back\n"
		"  s, S    sort by the next or the previous column; r reverses\n"
		"  /       filter; Esc clears it\n"
		"  q       quit, and print the totals\n\n"
		"Examples:\n"
		"  sudo gcbpf top --all\n"
		"  sudo gcbpf top --cgroup /sys/fs/cgroup/system.slice --sort p99",
		.children = (struct argp_child[]){{.argp = &options_tracing}, {0}}};
	struct top top = {.config = {.quiet = true,
				     .kept_signal = SIGWINCH,
				     .keep_exited = SNAPSHOT_EXITED_SHOWN}};
	int status;

	board_init(&top.board);
	command_parse(&argp, argc, argv, &top);
	sink_open(&top.sink, NULL, SINK_SPARES_ALL);
	status = tracing_run(&top.config,
			     &(struct tracer_client){&top, top_on_started, .tick = top_on_tick},
			     &top.sink);
	board_release(&top.board);
	return status;
}

static const struct command top = {"top", 2, "services ranked by GC cost", top_run};
COMMAND(top);
