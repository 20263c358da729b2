#include "cli/command.h"

const char *argp_program_version = "gcbpf " GCBPF_VERSION;

int main(int argc, char **argv)
{
	const struct command *command = argc > 1 && *argv[1] ? command_find(argv[1]) : NULL;
	static char name[32];

	if (!command)
		return command_find("")->run(argc, argv);
	g_snprintf(name, sizeof(name), "gcbpf %s", command->name);
	argv[1] = name;
	return command->run(argc - 1, argv + 1);
}
