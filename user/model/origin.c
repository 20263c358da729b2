#include "model/origin.h"

#include <string.h>

#include "model/span.h"

struct origins {
	GHashTable *set;
	u32 counts[ORIGIN_KINDS][2]; /* by whether they are explicit */
};

static guint origin_hash(const void *data)
{
	const struct origin *origin = data;

	return (origin->stack ? origin->stack->hash : g_str_hash(origin->thread)) * 31 +
	       g_str_hash(origin->cause);
}

static int origin_compare_keys(const struct origin *left, const struct origin *right)
{
	int order = (int)left->kind - (int)right->kind;

	order = order ? order : right->is_explicit - left->is_explicit;
	order = order ? order : strcmp(left->name, right->name);
	order = order ? order : strcmp(left->cause, right->cause);
	order = order ? order : callstack_compare(left->stack, right->stack);
	return order || left->stack ? order : strcmp(left->thread, right->thread);
}

static gboolean origin_is_equal(const void *left, const void *right)
{
	return !origin_compare_keys(left, right);
}

struct origin *origin_copy(const struct origin *origin)
{
	struct origin *copy = g_memdup2(origin, sizeof(*origin));

	copy->name = g_ref_string_new_intern(origin->name);
	copy->cause = g_ref_string_new_intern(origin->cause);
	copy->thread = g_ref_string_new_intern(origin->thread);
	callstack_hold(copy->stack);
	return copy;
}

void origin_free(struct origin *origin)
{
	if (!origin)
		return;
	g_ref_string_release((char *)origin->name);
	g_ref_string_release((char *)origin->cause);
	g_ref_string_release((char *)origin->thread);
	callstack_release(origin->stack);
	g_free(origin);
}

struct origin origin_as_other(const struct origin *origin)
{
	return (struct origin){origin->kind, origin->is_explicit, OTHER_NAME, "", "",
			       NULL,	     origin->sums};
}

void origin_add_sums(struct origin_sums *into, const struct origin_sums *from)
{
	into->samples += from->samples;
	into->count += from->count;
	into->sum_ns += from->sum_ns;
	into->paused_ns += from->paused_ns;
	into->bytes += from->bytes;
}

/* NULL if it is new, and there are `limit` of its sort. */
static struct origin *origins_find(struct origins *origins, const struct origin *key, u32 limit)
{
	struct origin *origin = g_hash_table_lookup(origins->set, key);
	u32 *count = &origins->counts[key->kind][key->is_explicit];

	if (origin || (*count >= limit && !origin_is_other(key)))
		return origin;
	*count += !origin_is_other(key);
	origin = origin_copy(key);
	origin->sums = (struct origin_sums){0};
	g_hash_table_add(origins->set, origin);
	return origin;
}

static void origins_enter(struct origins **origins, const struct origin *origin, u32 most_whole)
{
	struct origin key = *origin, *found;

	if (!*origins) {
		*origins = g_new0(struct origins, 1);
		(*origins)->set = g_hash_table_new_full(origin_hash, origin_is_equal,
							(GDestroyNotify)origin_free, NULL);
	}
	found = origins_find(*origins, &key, most_whole);
	if (!found && key.stack && key.stack->depth) {
		key.stack = callstack_head(key.stack);
		found = origins_find(*origins, &key, 2 * ORIGIN_LIMIT);
	}
	if (!found) {
		key = origin_as_other(origin);
		found = origins_find(*origins, &key, 0);
	}
	origin_add_sums(&found->sums, &origin->sums);
}

void origins_add(struct origins **origins, const struct origin *origin)
{
	origins_enter(origins, origin, ORIGIN_LIMIT);
}

void origins_restore(struct origins **origins, const struct origin *origin)
{
	origins_enter(origins, origin, 2 * ORIGIN_LIMIT);
}

bool origin_is_other(const struct origin *origin)
{
	return !origin->stack && !*origin->thread && !strcmp(origin->name, OTHER_NAME);
}

int origin_compare_sums(const struct origin_sums *left, const struct origin_sums *right)
{
	if (left->sum_ns != right->sum_ns)
		return left->sum_ns < right->sum_ns ? 1 : -1;
	return (left->bytes < right->bytes) - (left->bytes > right->bytes);
}

static int origin_compare_costs(const void *a, const void *b)
{
	const struct origin *left = *(struct origin *const *)a, *right = *(struct origin *const *)b;
	const int order = origin_compare_sums(&left->sums, &right->sums);

	return order ? order : origin_compare_keys(left, right);
}

GPtrArray *origins_ranked(const struct origins *origins, enum origin_kind kind)
{
	GPtrArray *ranked = g_ptr_array_new();
	GHashTableIter iterator;
	struct origin *origin;

	if (!origins)
		return ranked;
	g_hash_table_iter_init(&iterator, origins->set);
	while (g_hash_table_iter_next(&iterator, (void **)&origin, NULL))
		if (origin->kind == kind)
			g_ptr_array_add(ranked, origin);
	g_ptr_array_sort(ranked, origin_compare_costs);
	return ranked;
}

/* Past the limit it matters which come first, and a table's order differs from run to run. */
static void origins_merge_costliest_first(struct origins **into, const struct origins *from)
{
	for (int kind = 0; kind < ORIGIN_KINDS; kind++) {
		g_autoptr(GPtrArray) ranked = origins_ranked(from, kind);

		for (guint i = 0; i < ranked->len; i++)
			origins_add(into, ranked->pdata[i]);
	}
}

void origins_merge(struct origins **into, const struct origins *from)
{
	GHashTableIter iterator;
	void *origin;

	if (!from)
		return;
	if (*into &&
	    g_hash_table_size((*into)->set) + g_hash_table_size(from->set) > ORIGIN_LIMIT) {
		origins_merge_costliest_first(into, from);
		return;
	}
	g_hash_table_iter_init(&iterator, from->set);
	while (g_hash_table_iter_next(&iterator, &origin, NULL))
		origins_restore(into, origin);
}

void origins_free(struct origins *origins)
{
	if (origins)
		g_hash_table_unref(origins->set);
	g_free(origins);
}
