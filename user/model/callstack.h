/* A stack, by name. Equal stacks are one object, so pointers compare. For the main thread alone. */
#ifndef MODEL_CALLSTACK_H
#define MODEL_CALLSTACK_H

#include "base/text.h"

/* After inlined calls have been told apart. */
#define CALLSTACK_DEPTH 128

/* Its text is clean, and shorter than TEXT_SIZE. */
struct call {
	const char *function; /* UNKNOWN_NAME if it could not be read */
	const char *file;     /* empty if unknown */
	u32 line;	      /* or 0 */
	bool is_library;      /* of the runtime or of its standard library */
};

struct callstack {
	u32 references, hash;
	const char *object_class; /* of what was being allocated; empty if unknown */
	bool is_cut;		  /* it has more calls than these */
	u32 depth;
	struct callstack *head; /* for callstack_head(), or NULL */
	struct call calls[];	/* innermost first */
};

/* Copies the text. Calls past CALLSTACK_DEPTH are cut. */
struct callstack *callstack_new(const struct call *calls, u32 depth, bool is_cut,
				const char *object_class);

/* The same, and much faster, for text from g_ref_string_new_intern(). */
struct callstack *callstack_of_interned(const struct call *calls, u32 depth, bool is_cut,
					const char *object_class);

/* Both allow NULL. */
struct callstack *callstack_hold(struct callstack *stack);
void callstack_release(struct callstack *stack);

/* The index of the innermost call that is the application's own, or else 0. */
u32 callstack_culprit(const struct callstack *stack);

/* The same, cut after its culprit. It lasts as long as the stack, which must have a call. */
struct callstack *callstack_head(struct callstack *stack);

/* For a stable order. NULL comes last. */
int callstack_compare(const struct callstack *left, const struct callstack *right);

#endif
