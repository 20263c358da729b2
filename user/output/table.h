/* Rows of a name and some numbers, in columns as wide as they need to be. */
#ifndef OUTPUT_TABLE_H
#define OUTPUT_TABLE_H

#include "output/style.h"

/* The first row is the heading, and so is any with the same second cell. Each cell is copied. */
GPtrArray *table_new(void);
void table_add(GPtrArray *table, const char *const *cells);
#define TABLE_ADD(table, ...) table_add(table, (const char *const[]){__VA_ARGS__, NULL})

/* Appends a blank line and the table, unless it has only a heading. Columns that do not fit go. */
void table_append(GString *out, const struct style *style, const GPtrArray *table);

#endif
