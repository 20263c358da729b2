/* Text from a target or a file is cleaned once, as it comes in. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <glib.h>

#include "types.h"

/* Holds any name after cleaning. */
#define TEXT_SIZE 256

/*
 * Valid UTF-8 with nothing that steers a terminal: other bytes become \xNN. It reads up to `limit`
 * bytes or a NUL. Cleaning twice changes nothing.
 */
char *text_clean(const char *raw, size_t limit);

/* The same into a buffer, cut at a whole character. */
void text_clean_into(char *buffer, size_t size, const char *raw, size_t limit);

/* In terminal columns. */
int text_width(const char *text);
int text_character_width(const char *at);

/* Appends exactly `columns` columns: padded, or cut with an ellipsis. Negative aligns right. */
void text_append_column(GString *out, const char *text, int columns);

#endif
