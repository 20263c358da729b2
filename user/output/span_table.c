#include "output/span_table.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/units.h"
#include "output/headline.h"
#include "output/table.h"

#define FOLDED_BELOW 0.01   /* of the parent's time */
#define REST_SHOWN_FROM 0.1 /* the same */
#define TOP_LEVEL_WEIGHT 16
#define CONCURRENT_WEIGHT 0.01 /* of the time paused and stalled */

enum column {
	COLUMN_NAME,
	COLUMN_COUNT,
	COLUMN_TOTAL,
	COLUMN_SELF,
	COLUMN_P50,
	COLUMN_P99,
	COLUMN_MAX,
	COLUMN_CPU,
	COLUMNS,
};

struct span_line {
	const struct span *span;
	double weight; /* never above its parent's, so no phase is shown without it */
	guint place;
};

/* One that is still open has only the time of its phases. */
static double span_table_ns(const struct span *span)
{
	double ns = 0;

	if (span->stats.count)
		return (double)span->stats.sum_ns;
	array_for_each(struct span, child, span->children)
		ns += span_table_ns(child);
	return ns;
}

/* Negative if it is folded. */
static double span_table_weight(const struct span *span, const double scales[SPAN_TYPES],
				double concurrent_ns)
{
	const double ns = span_table_ns(span);

	if (span->depth == 1 && span->type == SPAN_CONCURRENT && ns < concurrent_ns * FOLDED_BELOW)
		return -1;
	if (span->depth == 1)
		return ns * scales[span->type] * TOP_LEVEL_WEIGHT;
	if (ns < span_table_ns(span->parent) * FOLDED_BELOW)
		return -1;
	return fmin(ldexp(ns * scales[span->type], 2 - (int)span->depth),
		    span_table_weight(span->parent, scales, concurrent_ns));
}

static int span_table_by_place(const void *left, const void *right)
{
	return (int)((const struct span_line *)left)->place -
	       (int)((const struct span_line *)right)->place;
}

static int span_table_by_weight(const void *left, const void *right)
{
	const struct span_line *a = left, *b = right;

	return a->weight != b->weight ? (a->weight < b->weight ? 1 : -1)
				      : span_table_by_place(left, right);
}

/* Returns how many it left out. */
static guint span_table_choose(GArray *lines, const struct style *style,
			       const struct figures *figures)
{
	g_autoptr(GPtrArray) spans = span_flatten(figures->spans);
	const struct cost cost = cost_of(figures);
	struct stats concurrent = span_total(figures->spans, SPAN_CONCURRENT);
	const double concurrent_ns = (double)MAX(concurrent.sum_ns, 1);
	const enum burden burden = headline_burden(&cost);
	double scales[SPAN_TYPES] = {1, 1, 1, 1};
	guint count = 0;

	/* Work beside the application lasts long, and matters only by its CPU. */
	if (burden != BURDEN_CPU)
		scales[SPAN_CONCURRENT] = fmin(1, (double)(cost.paused_ns + cost.stalled_ns) *
							  CONCURRENT_WEIGHT / concurrent_ns);
	stats_clear(&concurrent);
	array_for_each(struct span, span, spans) {
		struct span_line line = {span, span_table_weight(span, scales, concurrent_ns),
					 count};

		if (span->type == SPAN_OTHER_STOP && span->depth > 1)
			continue;
		count++;
		if (burden == BURDEN_STALLS && span->type != SPAN_STALL)
			line.place += spans->len;
		if (style->is_verbose || line.weight >= 0)
			g_array_append_val(lines, line);
	}
	if (style->most_rows && lines->len > (guint)style->most_rows) {
		g_array_sort(lines, span_table_by_weight);
		g_array_set_size(lines, style->most_rows);
	}
	g_array_sort(lines, span_table_by_place);
	return count - lines->len;
}

guint span_table_count(const struct figures *figures)
{
	g_autoptr(GArray) lines = g_array_new(false, false, sizeof(struct span_line));

	span_table_choose(lines, &(struct style){.is_verbose = true}, figures);
	return lines->len;
}

/* Empty where it has nothing to add. */
static struct quantity span_table_cell(const struct style *style, const struct span *span,
				       enum column column)
{
	const struct stats *stats = &span->stats;
	const struct quantity none = {""};

	if (column == COLUMN_COUNT || !stats->count)
		return column == COLUMN_COUNT && (stats->count || style->is_verbose)
			       ? units_count(stats->count)
			       : none;
	switch (column) {
	case COLUMN_TOTAL:
		return units_duration((double)stats->sum_ns);
	case COLUMN_SELF:
		return style->is_verbose ? units_duration((double)span_self_ns(span)) : none;
	case COLUMN_MAX:
		return units_duration((double)stats->max_ns);
	case COLUMN_CPU:
		return span->cpu_ns ? units_duration((double)span->cpu_ns) : none;
	default:
		return span_table_quantile(style, stats, column == COLUMN_P50 ? 0.5 : 0.99);
	}
}

struct quantity span_table_quantile(const struct style *style, const struct stats *stats,
				    double fraction)
{
	const struct quantity quantile = units_duration(stats_quantile(stats, fraction));
	const bool repeats = ceil(fraction * (double)stats->count) >= (double)stats->count ||
			     !strcmp(quantile.text, units_duration((double)stats->max_ns).text);

	return repeats && !style->is_verbose ? (struct quantity){""} : quantile;
}

/* After the last phase of a span comes the time that the phases shown do not account for. */
static void span_table_add_rest(GPtrArray *table, const GArray *lines, const struct span *span)
{
	double rest_ns = span_table_ns(span);
	g_autofree char *name = g_strdup_printf("%*s(the rest)", 2 * (int)span->depth, "");

	for (guint i = 0; i < lines->len; i++)
		if (g_array_index(lines, struct span_line, i).span->parent == span)
			rest_ns -= span_table_ns(g_array_index(lines, struct span_line, i).span);
	if (rest_ns > span_table_ns(span) * REST_SHOWN_FROM)
		TABLE_ADD(table, name, "", units_duration(rest_ns).text);
}

guint span_table_append(GString *out, const struct style *style, const struct figures *figures)
{
	static const char *const titles[SPAN_TYPES] = {"pauses", "concurrent", "stalls",
						       "other stops (not GC)"};
	g_autoptr(GArray) lines = g_array_new(false, false, sizeof(struct span_line));
	const guint left_out = span_table_choose(lines, style, figures);
	const struct span_line *first = (struct span_line *)lines->data;
	g_autoptr(GPtrArray) table = table_new();
	struct style whole = *style;
	bool is_used[COLUMNS] = {0};

	for (guint i = 0; i < lines->len; i++)
		for (enum column column = COLUMN_COUNT; column < COLUMNS; column++)
			is_used[column] = is_used[column] || column <= COLUMN_TOTAL ||
					  *span_table_cell(style, first[i].span, column).text;
	for (guint i = 0; i < lines->len; i++) {
		const struct span *span = first[i].span;
		const u32 next_depth = i + 1 < lines->len ? first[i + 1].span->depth : 1;
		static const char *const names[COLUMNS] = {"",	  "count", "total", "self",
							   "p50", "p99",   "max",   "CPU"};
		g_autofree char *name =
			g_strdup_printf("%*s%s", 2 * (int)(span->depth - 1), "", span->name);
		const char *heading[COLUMNS + 1] = {titles[span->type]},
					      *cells[COLUMNS + 1] = {name};
		struct quantity texts[COLUMNS];

		for (int column = COLUMN_COUNT, used = 1; column < COLUMNS; column++) {
			if (!is_used[column])
				continue;
			texts[column] = span_table_cell(style, span, column);
			heading[used] = names[column];
			cells[used++] = texts[column].text;
		}
		if (!i || span->type != first[i - 1].span->type)
			table_add(table, heading);
		table_add(table, cells);
		for (span = span->parent; !style->is_verbose && span->depth >= next_depth;
		     span = span->parent)
			span_table_add_rest(table, lines, span);
	}
	whole.most_rows = 0;
	table_append(out, &whole, table);
	return left_out;
}
