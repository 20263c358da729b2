/* A runtime as a user describes it, in a file or on the command line. See docs/hooks.md. */
#ifndef DEFINITIONS_DEFINITION_H
#define DEFINITIONS_DEFINITION_H

#include <glib.h>

#include "resolve/hook.h"

#define DEFINITION_SECTIONS 64
#define SECTION_COUNTS 4
#define SECTION_CYCLE (SPAN_PHASE + 1) /* a kind of section, beside each enum span_type */

/* A probe, or the entry or the returns of a function. */
struct where {
	const char *text; /* as the user wrote it; NULL if it was not given */
	const char *name; /* "provider:probe", or a pattern for image_symbols() */
	bool is_probe, is_return;
	u32 line;
};

struct term {
	struct value value;
	bool is_variable; /* it reads a global whole, and no type says how wide that is */
	u32 line;	  /* 0 if it was not given */
};

struct condition {
	struct term left;
	u8 comparison;
	s64 right;
};

struct section_count {
	const char *name;
	struct term amount;
};

/* One span or cycle. */
struct defined_section {
	u8 kind;
	const char *title; /* or NULL */
	u32 line;
	struct where begin, stopped, end;
	struct term name, cause, key, heap_before, heap_after, live;
	struct labels names, causes;
	struct condition when;
	struct section_count counts[SECTION_COUNTS];
	u32 count_count;
	bool is_optional, is_detail;
};

struct definition {
	const char *path; /* NULL for the command line */
	const char *name, *title;
	struct where recognise;
	struct where request; /* where the application asks for a collection */
	struct defined_section sections[DEFINITION_SECTIONS];
	u32 section_count;
	char *mistake; /* the first one, with its file and line */
	GPtrArray *owned;
};

struct definition *definition_new(const char *path);
void definition_free(struct definition *definition);

/* Frees `memory` along with the definition, and returns it. */
void *definition_own(struct definition *definition, void *memory);

/* Notes a mistake, unless there is one already. Line 0 is the whole file. Returns false. */
bool definition_fail(struct definition *definition, u32 line, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* "FILE:LINE: ", or "" for the command line. The caller frees it. */
char *definition_origin(const struct definition *definition, u32 line);

/* NULL, with a mistake, if there are too many. */
struct defined_section *definition_add_section(struct definition *definition, u8 kind, u32 line);

/* Whether it makes sense as a whole. */
bool definition_check(struct definition *definition);

#endif
