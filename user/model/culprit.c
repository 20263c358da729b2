#include "model/culprit.h"

#include <string.h>

#include "base/array.h"
#include "model/span.h"

#define MOST_CALLERS 2

char *culprit_key(const struct origin *origin)
{
	const struct callstack *stack = origin->stack;
	const struct call *call;

	if (!stack || !stack->depth)
		return g_strdup_printf("%d%d%d\t%s", origin->kind, origin->is_explicit,
				       origin_is_other(origin), origin->thread);
	call = &stack->calls[callstack_culprit(stack)];
	return g_strdup_printf("%d%d\t%s\t%s", origin->kind, origin->is_explicit, call->function,
			       call->file);
}

static int culprit_compare(const void *left, const void *right)
{
	return origin_compare_sums(&(*(struct culprit *const *)left)->sums,
				   &(*(struct culprit *const *)right)->sums);
}

GPtrArray *culprit_group(const GPtrArray *ranked)
{
	g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GPtrArray *culprits = g_ptr_array_new_with_free_func(g_free);

	array_for_each(struct origin, origin, ranked) {
		g_autofree char *key = culprit_key(origin);
		struct culprit *culprit = g_hash_table_lookup(by_key, key);

		if (!culprit) {
			culprit = g_new(struct culprit, 1);
			*culprit = (struct culprit){origin, .has_one_cause = true};
			g_hash_table_insert(by_key, g_steal_pointer(&key), culprit);
			g_ptr_array_add(culprits, culprit);
		}
		origin_add_sums(&culprit->sums, &origin->sums);
		culprit->origins++;
		culprit->has_one_cause &= !strcmp(origin->name, culprit->origin->name) &&
					  !strcmp(origin->cause, culprit->origin->cause);
	}
	g_ptr_array_sort(culprits, culprit_compare);
	return culprits;
}

GPtrArray *culprit_rank(const struct origins *origins, enum origin_kind kind)
{
	g_autoptr(GPtrArray) ranked = origins_ranked(origins, kind);

	return culprit_group(ranked);
}

/* Without a Go import path, or the package before a class. */
static const char *culprit_short_name(const char *function)
{
	const char *start = function;

	if (!g_ascii_islower(*function))
		return function;
	for (const char *at = function; *at && !strchr("$([<: ", *at); at++) {
		if (*at == '/' && at[1])
			start = at + 1;
		else if (*at == '.' && g_ascii_isupper(at[1]) && strchr(at + 1, '.'))
			return at + 1;
	}
	return start;
}

static void culprit_append_place(GString *out, const struct call *call)
{
	const char *slash = strrchr(call->file, '/');

	if (!*call->file)
		return;
	g_string_append_printf(out, " (%s", slash ? slash + 1 : call->file);
	if (call->line)
		g_string_append_printf(out, ":%u", call->line);
	g_string_append_c(out, ')');
}

/* The calls from `first` to `last`, and before them the innermost if `has_innermost`. */
struct excerpt {
	u32 first, last;
	bool has_innermost;
};

static GString *culprit_join(const struct callstack *stack, u32 culprit, struct excerpt excerpt)
{
	GString *out = g_string_new(NULL);

	if (excerpt.has_innermost && excerpt.first)
		g_string_printf(out, "%s < %s", culprit_short_name(stack->calls[0].function),
				excerpt.first > 1 ? "… < " : "");
	for (u32 i = excerpt.first; i <= excerpt.last; i++) {
		g_string_append(out, culprit_short_name(stack->calls[i].function));
		if (i == culprit)
			culprit_append_place(out, &stack->calls[i]);
		g_string_append(out, i < excerpt.last ? " < " : "");
	}
	return out;
}

static bool culprit_widen(const struct callstack *stack, u32 culprit, struct excerpt *excerpt,
			  struct excerpt wider, int columns)
{
	g_autoptr(GString) line = culprit_join(stack, culprit, wider);

	if (text_width(line->str) > columns)
		return false;
	*excerpt = wider;
	return true;
}

/* Where a late thread was matters most. Otherwise it is what the application called. */
static GString *culprit_excerpt(const struct callstack *stack, bool is_late, int columns)
{
	const u32 culprit = callstack_culprit(stack);
	struct excerpt shown = {culprit, culprit}, wider;

	if (is_late)
		culprit_widen(stack, culprit, &shown, (struct excerpt){culprit, culprit, true},
			      columns);
	do {
		wider = shown;
	} while (wider.first-- && culprit_widen(stack, culprit, &shown, wider, columns));
	do {
		wider = shown;
	} while (++wider.last < MIN(stack->depth, culprit + 1 + MOST_CALLERS) &&
		 culprit_widen(stack, culprit, &shown, wider, columns));
	return culprit_join(stack, culprit, shown);
}

char *culprit_line(const struct origin *origin, int columns)
{
	g_autoptr(GString) line = NULL;
	GString *cut = g_string_new(NULL);

	if (origin->stack && origin->stack->depth)
		line = culprit_excerpt(origin->stack, origin->kind == ORIGIN_LATE, columns);
	else if (origin_is_other(origin))
		line = g_string_new("(stacks that were not kept)");
	else
		g_string_printf(line = g_string_new(NULL), "thread %s",
				*origin->thread ? origin->thread : UNKNOWN_NAME);
	text_append_column(cut, line->str, CLAMP(columns, 0, text_width(line->str)));
	return g_string_free(cut, false);
}
