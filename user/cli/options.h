/* The options that commands share, as argp children. The input of each is a struct tracer_config.
 */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "cli/command.h"
#include "trace/tracer.h"

/* The scope, which may be left out, and what to look for in it. */
extern const struct argp options_scope;

/* Those, with a scope required, and how to trace. Fields left zero get their defaults. */
extern const struct argp options_tracing;

/* Keys of a command's own long options start here. */
#define OPTION_OWN 0x200

#endif
