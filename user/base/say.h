/* Lines for the user, on stderr. */
#ifndef BASE_SAY_H
#define BASE_SAY_H

#include <glib.h>

#include "types.h"

#define EXIT_USAGE 2

void say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Starts the line with "gcbpf: ". Returns false, for `return say_error(...)`. */
bool say_error(const char *format, ...) G_GNUC_PRINTF(1, 2);

G_GNUC_NORETURN void say_usage_error(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* While a view is drawn below the cursor, each line first erases it. */
void say_over_view(bool erase);

#endif
