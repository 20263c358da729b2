/* Lets a pipe be read twice. */
#ifndef RECORDING_SEEKABLE_H
#define RECORDING_SEEKABLE_H

#include <stdio.h>

/* A temporary file with the rest of `file`, at its start. NULL after saying why not. */
FILE *seekable_copy(FILE *file, const char *name);

#endif
