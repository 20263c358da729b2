/* The layout of a V8 that exports no constants for debuggers, as Deno's does not. */
#ifndef RUNTIMES_NODE_EXPLORER_H
#define RUNTIMES_NODE_EXPLORER_H

#include "runtimes/node_functions.h"
#include "runtimes/node_layout.h"

/* Fills in what those constants would tell. False unless the code confirms all of it. */
bool node_explorer_read(const struct image *image, const struct v8_place *places,
			struct node_layout *layout);

#endif
