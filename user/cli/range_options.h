/* --from and --to, as an argp child. Its input is a struct range. */
#ifndef CLI_RANGE_OPTIONS_H
#define CLI_RANGE_OPTIONS_H

#include <argp.h>

extern const struct argp range_options;

#endif
