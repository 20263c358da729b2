#include "cli/range_options.h"

#include "base/say.h"
#include "recording/range.h"

enum {
	OPTION_FROM = 0x100,
	OPTION_TO,
};

static error_t range_options_parse(int key, char *text, struct argp_state *state)
{
	struct range *range = state->input;

	if (key == ARGP_KEY_END && range->from.kind == range->to.kind && range->from.kind &&
	    range->from.kind != MOMENT_OF_DAY && range->from.ns >= range->to.ns)
		say_usage_error("--to must be later than --from");
	if (key != OPTION_FROM && key != OPTION_TO)
		return ARGP_ERR_UNKNOWN;
	if (!range_parse_moment(text, key == OPTION_FROM ? &range->from : &range->to))
		say_usage_error("%s: \"%s\" is not a time; give one such as 90s, 14:02:11 or "
				"2027-01-31T14:02:11",
				key == OPTION_FROM ? "--from" : "--to", text);
	return 0;
}

const struct argp range_options = {
	.parser = range_options_parse,
	.options =
		(const struct argp_option[]){
			{.doc = "Range (a time after the start such as 90s, a time of day, or a "
				"date "
				"and time):",
			 .group = 2},
			{"from", OPTION_FROM, "TIME", .doc = "Only what starts at TIME or later"},
			{"to", OPTION_TO, "TIME", .doc = "Only what starts before TIME"},
			{0},
		},
};
