/*
 * Finding functions and globals that have no symbol, from the strings that code uses and from who
 * calls whom. Each answer is the only one that fits, or there is none. This needs x86-64.
 */
#ifndef RESOLVE_LOCATE_H
#define RESOLVE_LOCATE_H

#include "resolve/code.h"

/* The place of a struct hook: {"purpose", LOCATED(function, "name"), .steps = ...}. */
#define LOCATED(function, name) \
	.address = (function).address, .size = (function).size, .found_as = "located " name

/*
 * Where the calls of the functions that match begin, as a GArray of struct symbol. A function calls
 * its own ".part", so only one of the two is there: the one that all of the work passes through.
 */
GArray *locate_functions(const struct image *image, const char *pattern);

/* False unless there is exactly one. */
bool locate_symbol(const struct image *image, const char *pattern, struct function *function);

/* The functions that use the string which holds `text`. Returns 0 if there are more than `most`. */
u32 locate_users(const struct image *image, const char *text, struct function *users, u32 most);

/* The same on arm64 too. It may miss one there, so it cannot tell that one is the only one. */
u32 locate_some_users(const struct image *image, const char *text, struct function *users,
		      u32 most);

/*
 * For each of up to 32 strings, the functions that use any copy of it, in one pass over the code.
 * Each text is the end of its string. Returns a GArray of struct located.
 */
struct located {
	struct function function;
	u32 texts; /* a bit for each that it uses */
};
GArray *locate_all_users(const struct image *image, const char *const *texts, u32 count);

/* The one function that uses both strings. */
bool locate_by_strings(const struct image *image, const char *first, const char *second,
		       struct function *function);

/* False unless a function is called from exactly one other. */
bool locate_only_caller(const struct image *image, const struct function *callee,
			struct function *caller);

/*
 * The register of the one argument, among the first few, in which callers pass a constant; or NULL.
 * It tells where a parameter is in a function that may have lost others.
 */
const char *locate_argument(const struct image *image, u64 function, int among, s64 constant);

/* Whether a function calls an address or names it in an operand. */
bool locate_uses(const struct image *image, const struct function *function, u64 address);

/* The first instruction that uses the string which holds `text`, or NULL. */
const struct decoded *locate_use(const struct image *image, const GArray *code, const char *text);

/* The instructions that call a function by its name, directly or through the loader's tables. */
GArray *locate_calls(const struct image *image, const GArray *code, const char *name);

/* Where to probe the return from the caller's first call of `callee`, or 0. */
u64 locate_after_call(const struct image *image, const struct function *caller, u64 callee);

/* For an exported function that only returns a global, its address; otherwise 0. */
u64 locate_returned_global(const struct image *image, const char *symbol);

/*
 * The offsets at which a short function reads `size` bytes through a pointer, in the order of its
 * code. Returns 0 if there are more than `most`.
 */
u32 locate_fields(const struct image *image, const char *symbol, u8 size, s32 *fields, u32 most);
u32 locate_fields_in(const struct image *image, struct function function, u8 size, s32 *fields,
		     u32 most);

/* For a function that only returns a constant. */
bool locate_returned_constant(const struct image *image, const char *symbol, s64 *constant);

#endif
