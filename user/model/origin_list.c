#include "model/origin_list.h"

#include "base/array.h"

enum origin_role origin_list_role(const struct origin *origin)
{
	if (origin->kind == ORIGIN_TRIGGER)
		return origin->is_explicit ? ORIGIN_ROLE_EXPLICIT : ORIGIN_ROLE_AUTOMATIC;
	return origin->kind == ORIGIN_LATE ? ORIGIN_ROLE_LATE : ORIGIN_ROLE_ALLOCATION;
}

const char *origin_list_role_name(enum origin_role role)
{
	static const char *const names[ORIGIN_ROLES] = {"explicit", "automatic", "allocation",
							"late"};

	return names[role];
}

u64 origin_list_weight(enum origin_role role, const struct origin_sums *sums)
{
	if (role == ORIGIN_ROLE_AUTOMATIC)
		return sums->count;
	return role == ORIGIN_ROLE_ALLOCATION ? sums->bytes : sums->sum_ns;
}

static int origin_list_compare_origins(const void *left, const void *right)
{
	const u64 a = (*(struct origin *const *)left)->sums.count,
		  b = (*(struct origin *const *)right)->sums.count;

	return (a < b) - (a > b);
}

static int origin_list_compare_culprits(const void *left, const void *right)
{
	const u64 a = (*(struct culprit *const *)left)->sums.count,
		  b = (*(struct culprit *const *)right)->sums.count;

	return (a < b) - (a > b);
}

bool origin_list_is_unplaced(const struct origin *origin)
{
	return origin_list_role(origin) == ORIGIN_ROLE_AUTOMATIC && !origin_is_other(origin) &&
	       !(origin->stack && origin->stack->depth);
}

struct origin_list origin_list_of(const struct origins *origins, enum origin_role role)
{
	static const enum origin_kind kinds[ORIGIN_ROLES] = {ORIGIN_TRIGGER, ORIGIN_TRIGGER,
							     ORIGIN_ALLOCATION, ORIGIN_LATE};
	g_autoptr(GPtrArray) ranked = origins_ranked(origins, kinds[role]);
	struct origin_list list = {role, g_ptr_array_new()};
	bool has_stacks = false;

	array_for_each(struct origin, origin, ranked)
		has_stacks |= origin->stack && origin->stack->depth;
	array_for_each(struct origin, origin, ranked) {
		if (origin_list_role(origin) != role ||
		    (has_stacks && origin_list_is_unplaced(origin)))
			continue;
		g_ptr_array_add(list.origins, origin);
		origin_add_sums(&list.total, &origin->sums);
	}
	if (role == ORIGIN_ROLE_AUTOMATIC)
		g_ptr_array_sort(list.origins, origin_list_compare_origins);
	list.culprits = culprit_group(list.origins);
	if (role == ORIGIN_ROLE_AUTOMATIC)
		g_ptr_array_sort(list.culprits, origin_list_compare_culprits);
	return list;
}

void origin_list_clear(struct origin_list *list)
{
	g_ptr_array_unref(list->origins);
	g_ptr_array_unref(list->culprits);
}
