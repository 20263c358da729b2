/*
 * The runtimes that users define. A mistake that can be seen without a target exits with
 * EXIT_USAGE and one line.
 */
#ifndef DEFINITIONS_CUSTOM_H
#define DEFINITIONS_CUSTOM_H

#include <stdbool.h>

/* --hook, --begin, --end and --hooks. */
void custom_add_function(const char *text);
void custom_add_begin(const char *text);
void custom_add_end(const char *text);
void custom_add_path(const char *path);

/* After the last of those. In a wide scope, most files are expected to match no definition. */
void custom_register(bool is_wide);

/*
 * Says, once, what none of the files inspected so far has, with the nearest names in them. The
 * definitions in a folder need not apply, so they count only with `also_folders`. Returns whether
 * anything is missing.
 */
bool custom_say_missing(bool also_folders, const char *ending);

/* The same answer without the folders, and in silence. */
bool custom_is_missing(void);

#endif
