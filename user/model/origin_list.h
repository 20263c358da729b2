/*
 * Origins as every output lists them. An automatic trigger is a sample of who allocates, and the
 * pause that follows is everyone's doing, so those are weighed by how often they were met.
 */
#ifndef MODEL_ORIGIN_LIST_H
#define MODEL_ORIGIN_LIST_H

#include "model/culprit.h"

enum origin_role {
	ORIGIN_ROLE_EXPLICIT,
	ORIGIN_ROLE_AUTOMATIC,
	ORIGIN_ROLE_ALLOCATION,
	ORIGIN_ROLE_LATE,
	ORIGIN_ROLES,
};

struct origin_list {
	enum origin_role role;
	GPtrArray *origins, *culprits; /* heaviest first; they point into the set */
	struct origin_sums total;
};

/* `origins` may be NULL. Unplaced ones are listed only if no trigger has a stack. */
struct origin_list origin_list_of(const struct origins *origins, enum origin_role role);
void origin_list_clear(struct origin_list *list);

typedef struct origin_list origin_list;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(origin_list, origin_list_clear)

enum origin_role origin_list_role(const struct origin *origin);

/* An automatic trigger with no calls, such as a timer's. It does not tell who allocates. */
bool origin_list_is_unplaced(const struct origin *origin);

/* "explicit", "automatic", "allocation" or "late". */
const char *origin_list_role_name(enum origin_role role);

/* Nanoseconds, collections or bytes. */
u64 origin_list_weight(enum origin_role role, const struct origin_sums *sums);

static inline bool origin_list_is_sample(enum origin_role role)
{
	return role == ORIGIN_ROLE_AUTOMATIC || role == ORIGIN_ROLE_ALLOCATION;
}

#endif
