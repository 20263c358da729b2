/* What compilers and binary optimisers append to the name of a function that they copy or split. */
#ifndef RESOLVE_SUFFIX_H
#define RESOLVE_SUFFIX_H

#include <stdbool.h>
#include <stddef.h>

/* From the nearest to the function in the source, to the furthest. */
enum suffix_kind {
	SUFFIX_NONE,
	SUFFIX_RENAMED,	 /* .lto_priv.0: the same function */
	SUFFIX_CLONE,	 /* .constprop.0: an entry, but arguments may be dropped or moved */
	SUFFIX_PART,	 /* .part.0: likewise, and the function itself calls it */
	SUFFIX_FRAGMENT, /* .cold: code that the function jumps to, and no entry */
};

struct suffix {
	enum suffix_kind kind; /* the furthest, if there are several */
	size_t stem;	       /* the length of the name before them */
};

struct suffix suffix_parse(const char *name);

/* Whether it is live code of that very function, and not of one of its copies. */
bool suffix_is_fragment_of(const char *name, const char *function);

#endif
