#include "report/comparison.h"

#include <math.h>

#include "base/array.h"
#include "output/histogram.h"
#include "output/table.h"

#define DEFAULT_METRICS (1U << METRIC_P50 | 1U << METRIC_P90 | 1U << METRIC_P99)
#define MOST_MOVED 8
#define WINDOW_100_MS 6
#define BAR_COLUMNS 20

/* A span that either side has. */
struct mover {
	const struct span *spans[SIDES];
	double share_change;
};

static const char *const movement_names[] = {"too few to tell", "within noise", "better", "worse"};

static const struct figures *comparison_figures(const struct comparison *comparison, enum side side)
{
	return &comparison->analyses[side].merged->total;
}

static enum movement comparison_movement(const struct comparison *comparison, enum metric metric)
{
	return metric_compare(comparison->estimates[metric][BEFORE],
			      comparison->estimates[metric][AFTER]);
}

static const struct source *comparison_source(const struct comparison *comparison, enum side side)
{
	return (const void *)comparison->analyses[side].sources->data;
}

static bool comparison_has_gap(const struct comparison *comparison, enum side side)
{
	const struct source *source = comparison_source(comparison, side);

	return !source->is_complete || (source->lost && !source->covers_lost) ||
	       figures_are_unreliable(comparison_figures(comparison, side));
}

static bool comparison_has_gaps(const struct comparison *comparison)
{
	return comparison_has_gap(comparison, BEFORE) || comparison_has_gap(comparison, AFTER);
}

void comparison_judge(struct comparison *comparison)
{
	u32 gated = comparison->chosen ? comparison->chosen : DEFAULT_METRICS;
	double threshold = isnan(comparison->threshold) ? 0 : comparison->threshold;

	for (int side = 0; side < SIDES; side++) {
		const struct figures *figures = comparison_figures(comparison, side);

		comparison->pauses[side] = span_total(figures->spans, SPAN_PAUSE);
		for (int metric = 0; metric < METRICS; metric++)
			comparison->estimates[metric][side] = metric_estimate(
				metric, &comparison->pauses[side], figures->observed_ns);
	}
	for (int metric = 0; metric < METRICS; metric++) {
		const struct estimate *sides = comparison->estimates[metric];
		enum movement movement = comparison_movement(comparison, metric);

		if (movement == MOVED_UP &&
		    sides[AFTER].value > sides[BEFORE].value * (1 + threshold))
			comparison->worse |= gated & 1U << metric;
		if (movement == MOVED_UNKNOWN)
			comparison->unknown |= gated & 1U << metric;
	}
	if (comparison->worse)
		comparison->outcome = OUTCOME_WORSE;
	else if (comparison_has_gaps(comparison) ||
		 (comparison->chosen ? comparison->unknown : comparison->unknown == gated))
		comparison->outcome = OUTCOME_TOO_FEW;
}

void comparison_release(struct comparison *comparison)
{
	for (int side = 0; side < SIDES; side++) {
		stats_clear(&comparison->pauses[side]);
		analysis_release(&comparison->analyses[side]);
	}
}

static struct quantity comparison_change(double before, double after)
{
	struct quantity change = {""};

	if (before > 0 && after >= 10 * before)
		g_snprintf(change.text, sizeof(change.text), "x %s",
			   units_rough(after / before).text);
	else if (before > 0 && after >= 0)
		g_snprintf(change.text, sizeof(change.text), "%+.1f%%", 100 * (after / before - 1));
	return change;
}

static struct quantity comparison_duration(double ns)
{
	return isnan(ns) ? (struct quantity){"-"} : units_duration(ns);
}

static struct quantity comparison_percent(double fraction)
{
	return isnan(fraction) ? (struct quantity){"-"} : units_percent(fraction, 1);
}

static struct quantity comparison_count(double count)
{
	return units_count((u64)fmin(count, 0x1p63));
}

static void comparison_add_row(GPtrArray *table, const char *name, struct quantity (*show)(double),
			       double before, double after, const char *remark)
{
	if (!isnan(before) || !isnan(after))
		TABLE_ADD(table, name, show(before).text, show(after).text,
			  comparison_change(before, after).text, remark);
}

static void comparison_append_metrics(GString *out, const struct style *style,
				      const struct comparison *comparison)
{
	const struct analysis *before = &comparison->analyses[BEFORE], *after = before + 1;
	g_autoptr(GPtrArray) table = table_new();

	TABLE_ADD(table, "", "before", "after", "change", "");
	comparison_add_row(table, "pauses", comparison_count,
			   (double)comparison->pauses[BEFORE].count,
			   (double)comparison->pauses[AFTER].count, "");
	for (int metric = 0; metric < METRICS; metric++)
		comparison_add_row(
			table, metric == METRIC_SHARE ? "share of wall time" : metric_name(metric),
			metric == METRIC_SHARE ? comparison_percent : comparison_duration,
			comparison->estimates[metric][BEFORE].value,
			comparison->estimates[metric][AFTER].value,
			metric == METRIC_MAX
				? "one pause"
				: movement_names[comparison_movement(comparison, metric)]);
	comparison_add_row(table, "utilisation, worst 100 ms", summary_share,
			   analysis_utilisation(before, before->merged, WINDOW_100_MS),
			   analysis_utilisation(after, after->merged, WINDOW_100_MS), "");
	comparison_add_row(table, "allocated", summary_rate,
			   analysis_rates(before, before->merged).allocated,
			   analysis_rates(after, after->merged).allocated, "");
	table_append(out, style, table);
}

static void comparison_append_histograms(GString *out, const struct style *style,
					 const struct comparison *comparison)
{
	u64 counts[SIDES][HISTOGRAM_ROWS];
	u32 first = HISTOGRAM_ROWS, end = 0;
	double shares[SIDES][HISTOGRAM_ROWS], most = 0;

	for (int side = 0; side < SIDES; side++) {
		const struct stats *pauses = &comparison->pauses[side];

		histogram_sum_rows(pauses, counts[side]);
		for (u32 row = 0; row < HISTOGRAM_ROWS; row++) {
			shares[side][row] =
				(double)counts[side][row] / (double)MAX(pauses->count, 1);
			most = fmax(most, shares[side][row]);
			first = counts[side][row] ? MIN(first, row) : first;
			end = counts[side][row] ? MAX(end, row + 1) : end;
		}
	}
	if (end)
		style_append(out, style, TONE_FAINT, "\n%26s%*s\n", "before", BAR_COLUMNS + 11,
			     "after");
	for (u32 row = first; row < end; row++) {
		histogram_append_label(out, row);
		for (int side = 0; side < SIDES; side++) {
			g_autoptr(GString) plain = g_string_new(NULL);
			double length = shares[side][row] / most;

			g_string_append_printf(out, "%9s |",
					       units_rough((double)counts[side][row]).text);
			style_append_bar(out, style, length, BAR_COLUMNS);
			style_append_bar(plain, &(struct style){0}, length, BAR_COLUMNS);
			text_append_column(
				out, "", side == BEFORE ? BAR_COLUMNS - text_width(plain->str) : 0);
		}
		g_string_append_c(out, '\n');
	}
}

static double comparison_self_share(const struct comparison *comparison, const struct mover *mover,
				    enum side side)
{
	return (double)span_self_ns(mover->spans[side]) /
	       (double)MAX(comparison_figures(comparison, side)->observed_ns, 1);
}

static int comparison_compare_movers(const void *left, const void *right)
{
	double a = fabs(((const struct mover *)left)->share_change),
	       b = fabs(((const struct mover *)right)->share_change);

	return (a < b) - (a > b);
}

/* By the change in their own time, so that a phase is named and not all that encloses it. */
static GArray *comparison_movers(const struct comparison *comparison)
{
	GArray *movers = g_array_new(false, false, sizeof(struct mover));

	for (int side = 0; side < SIDES; side++) {
		g_autoptr(GPtrArray) spans =
			span_flatten(comparison_figures(comparison, side)->spans);

		array_for_each(struct span, span, spans) {
			struct mover mover;

			mover.spans[side] = span;
			mover.spans[!side] =
				span_like(comparison_figures(comparison, !side)->spans, span);
			mover.share_change = comparison_self_share(comparison, &mover, AFTER) -
					     comparison_self_share(comparison, &mover, BEFORE);
			if (span->stats.count && span->type != SPAN_OTHER_STOP &&
			    mover.share_change != 0 &&
			    (side == BEFORE || !mover.spans[BEFORE]->stats.count))
				g_array_append_val(movers, mover);
		}
	}
	g_array_sort(movers, comparison_compare_movers);
	return g_array_set_size(movers, MIN(movers->len, MOST_MOVED));
}

static const struct span *comparison_either(const struct mover *mover)
{
	return mover->spans[mover->spans[BEFORE]->stats.count ? BEFORE : AFTER];
}

static void comparison_append_movers(GString *out, const struct style *style,
				     const struct comparison *comparison)
{
	g_autoptr(GArray) movers = comparison_movers(comparison);
	g_autoptr(GPtrArray) table = table_new();

	TABLE_ADD(table, "what moved most (own time in each second)", "before", "after", "change");
	for (guint i = 0; i < movers->len; i++) {
		const struct mover *mover = &g_array_index(movers, struct mover, i);
		const struct span *span = comparison_either(mover);
		g_autoptr(GString) name = g_string_new(NULL);

		if (span->type != SPAN_PAUSE)
			g_string_printf(name, "%s: ", span_type_name(span->type));
		span_append_path(name, span);
		comparison_add_row(table, name->str, comparison_duration,
				   NS_PER_SECOND * comparison_self_share(comparison, mover, BEFORE),
				   NS_PER_SECOND * comparison_self_share(comparison, mover, AFTER),
				   NULL);
	}
	table_append(out, style, table);
}

/* "p50, p90" */
static void comparison_append_names(GString *out, u32 metrics)
{
	for (int metric = 0; metric < METRICS; metric++)
		if (metrics >> metric & 1)
			g_string_append_printf(out, "%s%s", metric_name(metric),
					       metrics >> (metric + 1) ? ", " : "");
}

static void comparison_append_gaps(GString *out, const struct comparison *comparison)
{
	for (int side = 0; side < SIDES; side++) {
		const struct source *source = comparison_source(comparison, side);

		if (!comparison_has_gap(comparison, side))
			continue;
		g_string_append_printf(out, "%s%s ",
				       out->len ? " " : "Cannot tell: ", source->name);
		if (figures_are_unreliable(comparison_figures(comparison, side)))
			g_string_append(
				out,
				"has so many unmatched events that its figures cannot be trusted.");
		else if (source->is_complete)
			g_string_append_printf(out, "lost %s events, which these figures lack.",
					       units_count(source->lost).text);
		else
			g_string_append(out, "is incomplete.");
	}
}

static char *comparison_conclusion(const struct comparison *comparison)
{
	u32 judged =
		(comparison->chosen ? comparison->chosen : DEFAULT_METRICS) & ~comparison->unknown;
	GString *out = g_string_new(NULL);

	if (comparison->worse || (judged && !comparison_has_gaps(comparison))) {
		bool is_one_unmoved = !comparison->worse && __builtin_popcount(judged) == 1;

		g_string_append(out, comparison->worse ? "Worse: " : "No worse: ");
		if (!comparison->worse && !is_one_unmoved)
			g_string_append(out, "none of ");
		comparison_append_names(out, comparison->worse ? comparison->worse : judged);
		g_string_append(out, is_one_unmoved ? " did not rise" : " rose");
		if (isnan(comparison->threshold))
			g_string_append(out, " by more than noise.");
		else
			g_string_append_printf(out, " by more than %g%% and more than noise.",
					       100 * comparison->threshold);
	}
	comparison_append_gaps(out, comparison);
	if (comparison->unknown) {
		g_string_append(out,
				out->len ? " Too few pauses to tell " : "Too few pauses to tell ");
		comparison_append_names(out, comparison->unknown);
		g_string_append_printf(
			out,
			": there are %s and %s, and %s needs %s on each side. Record for longer.",
			units_count(comparison->pauses[BEFORE].count).text,
			units_count(comparison->pauses[AFTER].count).text,
			metric_name(g_bit_nth_lsf(comparison->unknown, -1)),
			units_count(metric_least_pauses(g_bit_nth_lsf(comparison->unknown, -1)))
				.text);
	}
	return g_string_free(out, false);
}

void comparison_append(GString *out, const struct style *style, const struct comparison *comparison)
{
	g_autofree char *conclusion = comparison_conclusion(comparison);

	for (int side = 0; side < SIDES; side++) {
		style_append(out, style, TONE_FAINT, side == BEFORE ? "before  " : "after   ");
		summary_append_source(out, style, comparison_source(comparison, side));
	}
	comparison_append_metrics(out, style, comparison);
	comparison_append_histograms(out, style, comparison);
	comparison_append_movers(out, style, comparison);
	g_string_append_c(out, '\n');
	style_append_wrapped(out, style, comparison->outcome ? TONE_ALERT : TONE_STRONG, 0,
			     conclusion);
}

json_object *comparison_json(const struct comparison *comparison)
{
	static const char *const outcomes[] = {"passed", "worse", "too_few"};
	static const char *const sides[SIDES] = {"before", "after"};
	g_autofree char *conclusion = comparison_conclusion(comparison);
	json_object *object = json_object_new_object(), *metrics;

	json_put_text(object, "outcome", outcomes[comparison->outcome]);
	json_put_text(object, "verdict", conclusion);
	metrics = json_put_object(object, "metrics");
	for (int metric = 0; metric < METRICS; metric++) {
		json_object *item = json_put_object(metrics, metric_name(metric));

		for (int side = 0; side < SIDES; side++)
			summary_put_real(item, sides[side],
					 comparison->estimates[metric][side].value);
		json_put_text(item, "movement",
			      movement_names[comparison_movement(comparison, metric)]);
	}
	for (int side = 0; side < SIDES; side++) {
		const struct analysis *analysis = &comparison->analyses[side];
		json_object *item = summary_json_of_process(analysis, analysis->merged);

		summary_put_sources(item, analysis);
		json_object_object_add(object, sides[side], item);
	}
	return object;
}
