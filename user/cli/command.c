#include "cli/command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/say.h"
#include "base/units.h"

REGISTERED(command);

const struct command *command_find(const char *name)
{
	registry_for_each(command, command)
		if (!strcmp(command->name, name))
			return command;
	return NULL;
}

static int command_compare(const void *left, const void *right)
{
	return (*(const struct command *const *)left)->rank -
	       (*(const struct command *const *)right)->rank;
}

char *command_summaries(void)
{
	g_autoptr(GPtrArray) commands = g_ptr_array_new();
	GString *out = g_string_new(NULL);

	registry_for_each(command, command)
		if (*command->name)
			g_ptr_array_add(commands, (void *)command);
	g_ptr_array_sort(commands, command_compare);
	array_for_each(const struct command, command, commands)
		g_string_append_printf(out, "  gcbpf %-8s%s\n", command->name, command->summary);
	return g_string_free(out, false);
}

void command_parse(const struct argp *argp, int argc, char **argv, void *input)
{
	argp_err_exit_status = EXIT_USAGE;
	argp_parse(argp, argc, argv, ARGP_IN_ORDER, NULL, input);
}

u64 command_duration(const char *option, const char *text, u64 bare_unit_ns, u64 least_ns)
{
	u64 ns;

	if (!units_parse_duration(text, bare_unit_ns, &ns))
		say_usage_error("%s: \"%s\" is not a length of time; give %s", option, text,
				bare_unit_ns ? "seconds, or one such as 500ms or 2m"
					     : "one with its unit, such as 10ms or 500us");
	if (ns < least_ns)
		say_usage_error("%s: %s is too short; give at least %s", option, text,
				units_duration((double)least_ns).text);
	return ns;
}
