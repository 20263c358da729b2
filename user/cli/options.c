#include "cli/options.h"

#include <string.h>

#include "base/say.h"
#include "definitions/custom.h"
#include "resolve/hook.h"

#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)

enum {
	OPTION_EXE = 0x100,
	OPTION_CGROUP,
	OPTION_ALL,
	OPTION_EVENTS,
	OPTION_EXPLAIN,
	OPTION_WAIT,
	OPTION_HOOK,
	OPTION_BEGIN,
	OPTION_END,
	OPTION_HOOKS,
};

static void options_choose(struct scope *scope, enum scope_kind kind, const char *path)
{
	if (scope->kind && (scope->kind != kind || kind != SCOPE_PIDS))
		say_usage_error("give one scope: -p, -- COMMAND, --exe, --cgroup or --all");
	scope->kind = kind;
	scope->path = path;
}

/* Apart by commas, or by the white space that `pgrep` and `pidof` print. */
static void options_add_pids(struct scope *scope, const char *list)
{
	g_auto(GStrv) words = g_strsplit_set(list, ", \t\r\n", 0);

	options_choose(scope, SCOPE_PIDS, NULL);
	if (!scope->pids)
		scope->pids = g_array_new(false, false, sizeof(u32));
	for (char **word = words; *word; word++) {
		bool is_known = false;
		guint64 pid = 0;

		if (**word && !g_ascii_string_to_unsigned(*word, 10, 1, G_MAXINT32, &pid, NULL))
			say_usage_error(
				"-p: \"%s\" is not a process ID; give numbers, as in -p 4312,4313",
				*word);
		for (guint i = 0; i < scope->pids->len; i++)
			is_known |= g_array_index(scope->pids, u32, i) == pid;
		if (pid && !is_known)
			g_array_append_vals(scope->pids, &(u32){pid}, 1);
	}
	if (!scope->pids->len)
		say_usage_error("-p needs a process ID, as in -p 4312");
}

static unsigned int options_parse_classes(const char *list)
{
	static const struct {
		const char *name;
		unsigned int classes;
	} known[] = {
		{"spans", CLASS_SPANS},
		{"allocs", CLASS_CHUNKS | CLASS_ALLOCATORS},
		{"allocations", CLASS_CHUNKS | CLASS_ALLOCATORS},
		{"chunks", CLASS_CHUNKS},
		{"types", CLASS_TYPES},
		{"values", CLASS_VALUES},
		{"detail", CLASS_SPANS | CLASS_DETAIL},
		{"all", CLASS_DEFAULT | CLASS_DETAIL | CLASS_ALLOCATORS},
	};
	g_auto(GStrv) words = g_strsplit(*list ? list : ",", ",", 0);
	unsigned int classes = 0;

	for (char **word = words; *word; word++) {
		size_t i = 0;

		while (i < G_N_ELEMENTS(known) &&
		       g_ascii_strcasecmp(g_strstrip(*word), known[i].name) != 0)
			i++;
		if (i == G_N_ELEMENTS(known))
			say_usage_error(
				"--events: \"%s\" is not a class; choose from spans, detail, "
				"allocs, chunks, types, values and all",
				*word);
		classes |= known[i].classes;
	}
	return classes;
}

static void options_refuse_word(const char *word)
{
	if (g_ascii_isdigit(*word) && !word[strspn(word, "0123456789,")])
		say_usage_error(
			"\"%s\" is not a command or option; give processes as in -p 4312,4313",
			word);
	say_usage_error("\"%s\" is not a command or option; to run a program put -- before it, "
			"or see `gcbpf --help`",
			word);
}

static error_t options_parse_scope(int key, char *text, struct argp_state *state)
{
	struct tracer_config *config = state->input;

	switch (key) {
	case 'p':
		options_add_pids(&config->scope, text);
		break;
	case OPTION_EXE:
		options_choose(&config->scope, SCOPE_EXE, text);
		break;
	case OPTION_CGROUP:
		options_choose(&config->scope, SCOPE_CGROUP, text);
		break;
	case OPTION_ALL:
		options_choose(&config->scope, SCOPE_ALL, NULL);
		break;
	case OPTION_EVENTS:
		config->classes |= options_parse_classes(text);
		config->chose_classes = true;
		break;
	case OPTION_HOOK:
		custom_add_function(text);
		break;
	case OPTION_BEGIN:
		custom_add_begin(text);
		break;
	case OPTION_END:
		custom_add_end(text);
		break;
	case OPTION_HOOKS:
		custom_add_path(text);
		break;
	case ARGP_KEY_ARG:
		if (state->quoted != state->next - 1)
			options_refuse_word(text);
		options_choose(&config->scope, SCOPE_COMMAND, NULL);
		config->scope.command = state->argv + state->quoted;
		state->next = state->argc;
		break;
	case ARGP_KEY_END:
		if (!config->classes)
			config->classes = CLASS_DEFAULT;
		custom_register(!config->scope.kind || config->scope.kind == SCOPE_ALL ||
				config->scope.kind == SCOPE_CGROUP);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp options_scope = {
	.parser = options_parse_scope,
	.options =
		(const struct argp_option[]){
			{.doc = "Scope (one of these, or -- COMMAND [ARG...] at the end):",
			 .group = 1},
			{"pid", 'p', "PID[,PID...]",
			 .doc = "These processes, and all their descendants"},
			{"exe", OPTION_EXE, "FILE", .doc = "Every process that maps FILE"},
			{"cgroup", OPTION_CGROUP, "DIR",
			 .doc = "Every process in or beneath a cgroup"},
			{"all", OPTION_ALL, .doc = "Every process"},
			{.doc = "Tracing:", .group = 2},
			{"events", OPTION_EVENTS, "CLASS,...",
			 .doc = "spans, detail, allocs, chunks, types, values or all (default: all "
				"but detail)"},
			{.doc = "A collector that gcbpf does not know:", .group = 8},
			{"hook", OPTION_HOOK, "FUNCTION", .doc = "Each call of it is a pause"},
			{"begin", OPTION_BEGIN, "WHERE",
			 .doc = "A pause begins at FUNCTION, FUNCTION%return or PROVIDER:PROBE"},
			{"end", OPTION_END, "WHERE", .doc = "Where that pause ends"},
			{"hooks", OPTION_HOOKS, "FILE|DIR",
			 .doc = "Read a definition, or each *.ini in a folder"},
			{0},
		},
};

static error_t options_parse_tracing(int key, char *text, struct argp_state *state)
{
	struct tracer_config *config = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = config;
		break;
	case 'i':
		config->interval_ns =
			command_duration("-i", text, NS_PER_SECOND, SHORTEST_INTERVAL_NS);
		break;
	case 'd':
		config->duration_ns = command_duration("-d", text, NS_PER_SECOND, NS_PER_MS);
		break;
	case OPTION_EXPLAIN:
		config->explain = true;
		break;
	case OPTION_WAIT:
		config->wait = true;
		break;
	case ARGP_KEY_END:
		if (!config->scope.kind)
			say_usage_error(
				"nothing to trace; give -p PID, -- COMMAND, --exe FILE, --cgroup "
				"DIR or --all, or see `gcbpf --help`");
		if (!config->interval_ns)
			config->interval_ns = NS_PER_SECOND;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp options_tracing = {
	.parser = options_parse_tracing,
	.options =
		(const struct argp_option[]){
			{"interval", 'i', "SECONDS", .doc = "Time between updates", .group = 2},
			{"duration", 'd', "SECONDS", .doc = "End after this long"},
			{"explain", OPTION_EXPLAIN, .doc = "Say why each pause was long"},
			{"wait", OPTION_WAIT,
			 .doc = "With -p, wait for a runtime even where none seems able to arrive"},
			{0},
		},
	.children = (const struct argp_child[]){{.argp = &options_scope}, {0}},
};
