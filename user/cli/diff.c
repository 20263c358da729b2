/* `gcbpf diff`: two recordings side by side, and a gate for CI. */
#include <math.h>
#include <stdlib.h>

#include "base/say.h"
#include "cli/options.h"
#include "cli/range_options.h"
#include "io/sink.h"
#include "report/comparison.h"

enum {
	OPTION_JSON = OPTION_OWN,
	OPTION_THRESHOLD,
	OPTION_METRIC,
};

struct diff {
	struct comparison comparison;
	struct range range;
	char *paths[SIDES];
	bool json;
};

static u32 diff_parse_metrics(const char *list)
{
	g_auto(GStrv) words = g_strsplit(*list ? list : ",", ",", 0);
	u32 chosen = 0;

	for (char **word = words; *word; word++) {
		enum metric metric = metric_named(g_strstrip(*word));

		if (metric == METRICS)
			say_usage_error(
				"--metric: \"%s\" is not one; choose from paused, stalled, cpu, "
				"wait, p50, p90, p99, p99.9, max, mean, total and share",
				*word);
		chosen |= 1U << metric;
	}
	return chosen;
}

static error_t diff_parse(int key, char *text, struct argp_state *state)
{
	struct diff *diff = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &diff->range;
		break;
	case ARGP_KEY_ARG:
		if (state->arg_num < SIDES)
			diff->paths[state->arg_num] = text;
		break;
	case OPTION_JSON:
		diff->json = true;
		break;
	case OPTION_THRESHOLD:
		if (!metric_parse_percent(text, &diff->comparison.threshold))
			say_usage_error(
				"--threshold: \"%s\" is not a percentage; give one such as 10%%",
				text);
		break;
	case OPTION_METRIC:
		diff->comparison.chosen |= diff_parse_metrics(text);
		break;
	case ARGP_KEY_END:
		if (state->arg_num != SIDES)
			say_usage_error(
				"give two recordings, as in `gcbpf diff before.rec after.rec`");
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static int diff_show(struct diff *diff)
{
	struct comparison *comparison = &diff->comparison;
	struct style style;
	struct sink sink;

	for (int side = 0; side < SIDES; side++) {
		comparison->analyses[side].range = diff->range;
		comparison->analyses[side].client = (struct replay_client){
			&comparison->noises[side], noise_take_event, noise_take_tally};
		if (!analysis_read(&comparison->analyses[side], &diff->paths[side], 1))
			return EXIT_FAILURE;
	}
	comparison_judge(comparison);
	sink_open(&sink, NULL, SINK_SPARES_ALL);
	style = style_for(sink.fd);
	if (diff->json)
		json_append_line(sink.pending, comparison_json(comparison));
	else
		comparison_append(sink.pending, &style, comparison);
	sink_flush(&sink);
	if (!sink_close(&sink))
		return EXIT_FAILURE;
	return isnan(comparison->threshold) ? EXIT_SUCCESS
					    : metric_exit_status(comparison->outcome);
}

static int diff_run(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{"threshold", OPTION_THRESHOLD, "PERCENT",
		 .doc = "Fail if a metric rose by more than this, and by more than noise",
		 .group = 1},
		{"metric", OPTION_METRIC, "NAME,...",
		 .doc = "paused, stalled, cpu or wait (default: those four); or of the pauses: "
			"p50, "
			"p90, p99, p99.9, max, mean, total or share"},
		{"json", OPTION_JSON, .doc = "One line of JSON"},
		{0},
	};
	const struct argp argp = {
		options, diff_parse, "BEFORE AFTER",
		"Compares what collection costs in two recordings.\v"
		"With --threshold, the exit status is 3 if AFTER is worse, and 4 if "
		"there are too few pauses to tell, or some are missing.\n\n"
		"Example:\n"
		"  gcbpf diff main.rec branch.rec --from 10s --threshold 10%",
		.children = (struct argp_child[]){{.argp = &range_options}, {0}}};
	struct diff diff = {.comparison.threshold = NAN};
	int status;

	command_parse(&argp, argc, argv, &diff);
	status = diff_show(&diff);
	comparison_release(&diff.comparison);
	return status;
}

static const struct command diff_command = {"diff", 6, "two recordings side by side", diff_run};
COMMAND(diff_command);
