/* The user who ran sudo: commands run as them, and output files are theirs. */
#ifndef BASE_INVOKER_H
#define BASE_INVOKER_H

#include "types.h"

/* Gives up root for good. True without sudo too. */
bool invoker_become(void);

/*
 * Opens a file for writing, and says why if it cannot. A new file belongs to the invoking user. An
 * existing one is emptied if `overwrite`, and is otherwise an error. Returns a descriptor or -1.
 */
int invoker_create_file(const char *path, bool overwrite);

#endif
