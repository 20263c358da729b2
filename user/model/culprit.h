/* Origins that share the application's function, whatever called it and whatever it called. */
#ifndef MODEL_CULPRIT_H
#define MODEL_CULPRIT_H

#include "model/origin.h"

struct culprit {
	const struct origin *origin; /* the first, which stands for them all */
	struct origin_sums sums;
	u32 origins;
	bool has_one_cause; /* they all have the name and cause of the first */
};

/*
 * An array of struct culprit, costliest first, from origins_ranked() or a part of it. Explicit
 * triggers stay apart from automatic ones, and origins with no stack go by their thread.
 */
GPtrArray *culprit_group(const GPtrArray *ranked);

/* The same for all origins of a kind. `origins` may be NULL. */
GPtrArray *culprit_rank(const struct origins *origins, enum origin_kind kind);

/* Equal for origins that are grouped. It has no line, so it outlasts an edit. To be freed. */
char *culprit_key(const struct origin *origin);

/*
 * "sha512.blockAVX2 < … < main.upload (main.go:41)" in at most `columns` columns, to be freed. The
 * culprit is always there. Without a stack, it names the thread or says that there was no room.
 */
char *culprit_line(const struct origin *origin, int columns);

#endif
