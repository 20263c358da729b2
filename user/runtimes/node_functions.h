/* The functions of V8 that are probed or read: by their symbols, or else by the strings that they
 * use. */
#ifndef RUNTIMES_NODE_FUNCTIONS_H
#define RUNTIMES_NODE_FUNCTIONS_H

#include "resolve/locate.h"

enum v8_function {
	V8_COLLECT,
	V8_PERFORM,
	V8_STOP_PAUSE,
	V8_MARK,
	V8_CLEAR,
	V8_SWEEP,
	V8_EVACUATE,
	V8_MARKING_START,
	V8_MARKING_STEP,
	V8_CONCURRENT_MARKING,
	V8_PRINT, /* these are only read, for the layout */
	V8_DISASSEMBLE,
	V8_TYPE_NAME,
	V8_EXPLORE_OBJECT,
	V8_EXPLORE_FUNCTION,
	V8_EXPLORE_SCRIPT,
	V8_EXPLORE_SCOPE,
	V8_EXPLORE_CODE,
	V8_EXPLORE_BYTECODES,
	V8_FIRST_JOB, /* the others that helper threads run */
	V8_FUNCTIONS = V8_FIRST_JOB + 4,
};

struct v8_place {
	const char *symbol; /* NULL if it was located */
	struct function function;
	const char *name;
};

/* The place of a struct hook. */
#define V8_PLACE(place)                                                \
	.symbol = (place).symbol, .address = (place).function.address, \
	.size = (place).function.size, .found_as = (place).name

void node_functions_find(const struct image *image, struct v8_place places[V8_FUNCTIONS]);

/* Empty if it was not found. */
GArray *node_functions_code(const struct image *image, struct v8_place place);

/* Such as 1306 for V8 13.6, or 0. */
u32 node_functions_version(const struct image *image);

#endif
