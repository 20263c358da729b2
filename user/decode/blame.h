/* Puts names to what the kernel side found out about a pause. */
#ifndef DECODE_BLAME_H
#define DECODE_BLAME_H

#include "attach/kernel.h"
#include "model/figures.h"

struct blame *blame_new(struct kernel *kernel);
void blame_free(struct blame *blame);

/* Fills in the explanation and stack of a pause whose other fields are set. */
void blame_pause(struct blame *blame, const struct pause_message *message, struct pause *pause);

#endif
