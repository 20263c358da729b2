/*
 * Whether any file has had a name, and the nearest names until then. A file that lacks a name
 * cannot tell that it is misspelt, and each is inspected in a child of its own, so the children
 * pool what they see in shared memory.
 */
#ifndef DEFINITIONS_SEARCH_H
#define DEFINITIONS_SEARCH_H

#include "definitions/lookup.h"

struct search;

/* It lasts until gcbpf exits. */
struct search *search_new(void);

void search_note_found(struct search *search);
bool search_was_found(const struct search *search);

/* For a file that lacks the name. */
void search_note_missing(struct search *search, const struct planner *planner, const char *wanted);

/* As nearest_describe(). */
char *search_describe(struct search *search);

#endif
