/* Files, lines and inlined calls of native code, from DWARF that is cheap to read. */
#ifndef RESOLVE_LINES_H
#define RESOLVE_LINES_H

#include "resolve/image.h"

/* NULL if it has none, or if that is compressed or shared with other files. */
struct lines *lines_new(const struct image *image);
void lines_free(struct lines *lines);

/*
 * Visits the calls that are inlined at an address, innermost first, and last the function, whose
 * name is `symbol`. Names are mangled. With no `lines` there is that last one alone.
 */
typedef void lines_visitor(void *context, const char *name, const char *file, u32 line);
void lines_visit(struct lines *lines, u64 address, const char *symbol, lines_visitor *visit,
		 void *context);

#endif
