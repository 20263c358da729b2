/* A process that has exited, packed into a few hundred bytes. */
#ifndef MODEL_ARCHIVE_H
#define MODEL_ARCHIVE_H

#include "model/snapshot.h"

/* It keeps the process's identity and both sets of figures. */
GBytes *archive_pack(const struct process *process);

/* The result is in no snapshot. */
struct process *archive_unpack(GBytes *packed);

#endif
