#include "report/folded.h"

#include <string.h>

#include "report/outline.h"

static void folded_append_name(GString *line, const char *name)
{
	const size_t start = line->len + !!line->len;

	g_string_append_printf(line, "%s%s", line->len ? ";" : "", name);
	g_strdelimit(line->str + start, ";", ':');
}

/* Stacks that differ only in their lines or their cause become one. */
static void folded_add(void *sums, const char *service, const struct origin *origin,
		       const struct outline *outline)
{
	const u64 amount =
		origin->kind == ORIGIN_ALLOCATION ? origin->sums.bytes : origin->sums.sum_ns;
	GString *line = g_string_new(NULL);
	u64 sum;

	if (service)
		folded_append_name(line, service);
	for (u32 i = outline->depth; i-- > 0;)
		folded_append_name(line, outline->calls[i].function);
	sum = GPOINTER_TO_SIZE(g_tree_lookup(sums, line->str)) + amount;
	g_tree_insert(sums, g_string_free(line, false), GSIZE_TO_POINTER(sum));
}

static int folded_compare(const void *left, const void *right, void *context)
{
	(void)context;
	return strcmp(left, right);
}

static gboolean folded_append_line(void *line, void *sum, void *out)
{
	if (sum)
		g_string_append_printf(out, "%s %zu\n", (char *)line, GPOINTER_TO_SIZE(sum));
	return false;
}

void folded_append(GString *out, const struct analysis *analysis, enum origin_kind kind)
{
	g_autoptr(GTree) sums = g_tree_new_full(folded_compare, NULL, g_free, NULL);

	outline_each(analysis, kind, folded_add, sums);
	g_tree_foreach(sums, folded_append_line, out);
}
