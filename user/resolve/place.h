/* Finding the instructions that a hook is to be attached to. */
#ifndef RESOLVE_PLACE_H
#define RESOLVE_PLACE_H

#include "resolve/hook.h"
#include "resolve/image.h"

struct place {
	u64 address;
	u64 semaphore;
	const char *usdt_arguments; /* NULL in a function */
	bool is_tail_call;	    /* so the function's result is not yet known */
	const char *clone; /* the function's name, if the compiler may have moved its arguments */
};

/*
 * A GArray of struct place. `probes` is from usdt_probes(). With `exact_stack`, a return is probed
 * where the stack pointer is as it was on entry.
 */
GArray *place_find(const struct image *image, const GArray *probes, const struct hook *hook,
		   bool exact_stack);

/* Such as "USDT python:gc__start". */
char *place_describe(const struct hook *hook);

#endif
