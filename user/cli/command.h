/* A command is one file in user/cli/ that fills in this struct and registers it. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <argp.h>

#include "base/array.h"
#include "types.h"

struct command {
	const char *name; /* "" for the live view */
	int rank;	  /* its place in --help */
	const char *summary;
	/* argv[0] is "gcbpf NAME". Returns the exit status. */
	int (*run)(int argc, char **argv);
};

#define COMMAND(object) REGISTER(command, object)

/* NULL if there is none. */
const struct command *command_find(const char *name);

/* A line for each, for --help. The caller frees it. */
char *command_summaries(void);

/* Parses the arguments, or exits with EXIT_USAGE and one line. */
void command_parse(const struct argp *argp, int argc, char **argv, void *input);

/* Exits with EXIT_USAGE and one line on a bad value. */
u64 command_duration(const char *option, const char *text, u64 bare_unit_ns, u64 least_ns);

#endif
