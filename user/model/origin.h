/* The code behind GC work: a trigger, a late thread or an allocator, and what it has cost. */
#ifndef MODEL_ORIGIN_H
#define MODEL_ORIGIN_H

#include "model/callstack.h"
#include "walk.h"

/* Of each kind, with explicit triggers apart. Past twice this, new ones are named OTHER_NAME. */
#define ORIGIN_LIMIT 512

struct origin {
	enum origin_kind kind;
	bool is_explicit;
	const char *name, *cause; /* of a trigger's collection; empty if unknown */
	const char *thread;	  /* one that had this stack; with no stack, it tells them apart */
	struct callstack *stack;  /* NULL if the runtime gives none, and for OTHER_NAME */
	struct origin_sums sums;
};

struct origins;

/* Copies what it keeps. Past ORIGIN_LIMIT a new stack is cut after its culprit. */
void origins_add(struct origins **origins, const struct origin *origin);

/* The same for those of one set, which has been cut already, and so comes back as it was. */
void origins_restore(struct origins **origins, const struct origin *origin);

void origins_merge(struct origins **into, const struct origins *from);
void origins_free(struct origins *origins);

/* Costliest first: by GC time, and then by bytes. `origins` may be NULL. */
GPtrArray *origins_ranked(const struct origins *origins, enum origin_kind kind);

void origin_add_sums(struct origin_sums *into, const struct origin_sums *from);
int origin_compare_sums(const struct origin_sums *left, const struct origin_sums *right);

/* One that holds its own text and stack. Freeing allows NULL. */
struct origin *origin_copy(const struct origin *origin);
void origin_free(struct origin *origin);

/* Those that were not kept apart are summed under OTHER_NAME. */
struct origin origin_as_other(const struct origin *origin);
bool origin_is_other(const struct origin *origin);

#endif
