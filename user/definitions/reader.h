/* Reads a definition from the text of an INI file. */
#ifndef DEFINITIONS_READER_H
#define DEFINITIONS_READER_H

#include "definitions/definition.h"

#define READER_FILE_BYTES (64UL * 1024)

/* Each returns a definition, which is of use only if it has no `mistake`. */
struct definition *reader_parse(const char *path, const char *text, size_t size);
struct definition *reader_read(const char *path);

#endif
