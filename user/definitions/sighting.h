/*
 * Whether any file has had a name, and the nearest names until then. A file that lacks a name
 * cannot tell that it is misspelt, and each is inspected in a child of its own, so the children
 * pool what they see in shared memory.
 */
#ifndef DEFINITIONS_SIGHTING_H
#define DEFINITIONS_SIGHTING_H

#include "definitions/survey.h"

struct sighting;

/* It lasts until gcbpf exits. */
struct sighting *sighting_new(void);

void sighting_note_found(struct sighting *sighting);
bool sighting_was_found(const struct sighting *sighting);

/* For a file that lacks the name. */
void sighting_note_missing(struct sighting *sighting, const struct planner *planner,
			   const char *wanted);

/* As nearest_describe(). */
char *sighting_describe(struct sighting *sighting);

#endif
