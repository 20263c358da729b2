#include "report/comparison.h"

#include <math.h>

#include "base/array.h"
#include "output/histogram.h"
#include "output/table.h"
#include "report/changes.h"
#include "report/growth.h"
#include "report/recovery.h"

#define CPU_SHARE_MOVED 1.25
#define MOST_MOVED 8
#define WINDOW_100_MS 6
#define BAR_COLUMNS 20

/* A span that either side has. */
struct mover {
	const struct span *spans[SIDES];
	double share_change;
};

static const char *const movement_names[] = {"too few to tell", "within noise", "better", "worse",
					     "too small to matter"};

static const struct figures *comparison_figures(const struct comparison *comparison, enum side side)
{
	return &comparison->analyses[side].merged->total;
}

static const struct source *comparison_source(const struct comparison *comparison, enum side side)
{
	return (const void *)comparison->analyses[side].sources->data;
}

/* What either recording lacks, as sentences to be freed. Empty if nothing. */
static char *comparison_gaps(const struct comparison *comparison)
{
	GString *out = g_string_new(NULL);

	for (int side = 0; side < SIDES; side++)
		analysis_append_gaps(out, &comparison->analyses[side]);
	return g_string_free(out, false);
}

/*
 * How many collections the shorter recording would hold at the higher of the two rates. One that
 * has few because the change cured them is still long enough.
 */
static double comparison_evidence(const struct comparison *comparison)
{
	double rate = 0, shortest_ns = INFINITY;

	for (int side = 0; side < SIDES; side++) {
		const struct figures *figures = comparison_figures(comparison, side);
		const double ns = (double)comparison->analyses[side].snapshot->elapsed_ns;
		u64 count = 0;

		array_for_each(struct span, span, figures->spans->children)
			count += span->type == SPAN_OTHER_STOP ? 0 : span->stats.count;
		rate = fmax(rate, (double)MAX(count, figures_cycles(figures)) / ns);
		shortest_ns = fmin(shortest_ns, ns);
	}
	return round(rate * shortest_ns);
}

static struct estimate comparison_estimate(const struct comparison *comparison, enum metric metric,
					   enum side side)
{
	const struct analysis *analysis = &comparison->analyses[side];
	struct estimate estimate;

	if (metric < METRIC_PAUSED)
		return metric_estimate(metric, &comparison->pauses[side],
				       comparison->costs[side].observed_ns);
	estimate = metric_estimate_cost(metric, analysis->merged, &comparison->noises[side],
					analysis->snapshot->elapsed_ns);
	estimate.has_enough = !isnan(estimate.value) && comparison_evidence(comparison) >=
								(double)metric_least_pauses(metric);
	return estimate;
}

static enum movement comparison_movement(const struct comparison *comparison, enum metric metric)
{
	const struct estimate *sides = comparison->estimates[metric];
	const enum movement movement = metric_compare(metric, sides[BEFORE], sides[AFTER]);
	const double before = comparison->costs[BEFORE].gc_cpu_share,
		     after = comparison->costs[AFTER].gc_cpu_share;

	/* A program that gets more done in each second may collect more in each, and vice versa. */
	if (metric == METRIC_CPU && ((movement == MOVED_UP && after * CPU_SHARE_MOVED < before) ||
				     (movement == MOVED_DOWN && before * CPU_SHARE_MOVED < after)))
		return MOVED_NOT;
	return movement;
}

void comparison_judge(struct comparison *comparison)
{
	const u32 gated = comparison->gated =
		comparison->chosen ? comparison->chosen : COST_METRICS;
	double threshold = isnan(comparison->threshold) ? 0 : comparison->threshold;
	g_autofree char *gaps = comparison_gaps(comparison);

	for (int side = 0; side < SIDES; side++) {
		const struct figures *figures = comparison_figures(comparison, side);

		comparison->pauses[side] = span_total(figures->spans, SPAN_PAUSE);
		comparison->costs[side] = cost_of(figures);
		for (int metric = 0; metric < METRICS; metric++)
			comparison->estimates[metric][side] =
				comparison_estimate(comparison, metric, side);
	}
	for (int metric = 0; metric < METRICS; metric++) {
		const struct estimate *sides = comparison->estimates[metric];
		const enum movement movement = comparison_movement(comparison, metric);
		const u32 bit = gated & 1U << metric;

		comparison->movements[metric] = movement;
		comparison->risen |= movement == MOVED_UP ? bit : 0;
		comparison->better |= movement == MOVED_DOWN ? bit : 0;
		comparison->unknown |= movement == MOVED_UNKNOWN ? bit : 0;
		if (metric_level(metric, sides[AFTER].value) >
		    metric_level(metric, sides[BEFORE].value) * (1 + threshold))
			comparison->worse |= comparison->risen & bit;
	}
	if (comparison->worse)
		comparison->outcome = OUTCOME_WORSE;
	else if (*gaps || (comparison->chosen ? comparison->unknown : comparison->unknown == gated))
		comparison->outcome = OUTCOME_TOO_FEW;
	if (comparison->risen || comparison->outcome)
		comparison->better = 0;
}

void comparison_release(struct comparison *comparison)
{
	for (int side = 0; side < SIDES; side++) {
		stats_clear(&comparison->pauses[side]);
		noise_release(&comparison->noises[side]);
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

/* Only what is judged is better or worse: longer pauses can be the price of far fewer. */
static void comparison_add_metric(GPtrArray *table, const struct comparison *comparison,
				  enum metric metric, const char *name,
				  struct quantity (*show)(double))
{
	const struct estimate *sides = comparison->estimates[metric];
	const enum movement movement = comparison->movements[metric];
	const char *remark = movement_names[movement];

	if (isnan(sides[BEFORE].value) && isnan(sides[AFTER].value))
		return;
	if (metric == METRIC_MAX)
		remark = "one pause";
	else if (metric >= METRIC_PAUSED && isnan(sides[BEFORE].value + sides[AFTER].value))
		remark = "not known";
	else if (!(comparison->gated >> metric & 1) && movement == MOVED_UP)
		remark = "rose";
	else if (!(comparison->gated >> metric & 1) && movement == MOVED_DOWN)
		remark = "fell";
	TABLE_ADD(table, name, show(sides[BEFORE].value).text, show(sides[AFTER].value).text,
		  comparison_change(metric_level(metric, sides[BEFORE].value),
				    metric_level(metric, sides[AFTER].value))
			  .text,
		  remark);
}

static struct quantity comparison_cpu(double share)
{
	return comparison_duration(NS_PER_SECOND * share);
}

static double comparison_cpu_share(const struct cost *cost)
{
	return cost->has_gc_cpu && cost->process_cpu_ns ? cost->gc_cpu_share : NAN;
}

static void comparison_append_costs(GString *out, const struct style *style,
				    const struct comparison *comparison)
{
	const struct cost *costs = comparison->costs;
	g_autoptr(GPtrArray) table = table_new();

	TABLE_ADD(table, "cost", "before", "after", "change", "");
	comparison_add_metric(table, comparison, METRIC_PAUSED, "paused, share of wall time",
			      comparison_percent);
	if (costs[BEFORE].stalled_ns || costs[AFTER].stalled_ns)
		comparison_add_metric(table, comparison, METRIC_STALLED,
				      "stalled, summed over threads", comparison_percent);
	comparison_add_metric(table, comparison, METRIC_CPU, "GC CPU in each second",
			      comparison_cpu);
	comparison_add_row(table, "  of the process's CPU", comparison_percent,
			   comparison_cpu_share(&costs[BEFORE]),
			   comparison_cpu_share(&costs[AFTER]), "");
	comparison_add_metric(table, comparison, METRIC_WAIT, "wait of a request, p99",
			      comparison_duration);
	table_append(out, style, table);
	if (fmax(costs[BEFORE].paused_share, costs[AFTER].paused_share) > 0.1)
		style_append_wrapped(
			out, style, TONE_FAINT, 0,
			"The change in paused is of time paused for each second not paused.");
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
	for (int metric = 0; metric < METRIC_SHARE; metric++)
		comparison_add_metric(table, comparison, metric, metric_name(metric),
				      comparison_duration);
	if (comparison->chosen >> METRIC_SHARE & 1)
		comparison_add_metric(table, comparison, METRIC_SHARE, "share of wall time",
				      comparison_percent);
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
	       (double)MAX(comparison->costs[side].observed_ns, 1);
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

static void comparison_append_unknown(GString *out, const struct comparison *comparison)
{
	u32 lacking = 0, few;

	for (int metric = METRIC_PAUSED; metric < METRICS; metric++)
		if (isnan(comparison->estimates[metric][BEFORE].value +
			  comparison->estimates[metric][AFTER].value))
			lacking |= comparison->unknown & 1U << metric;
	if ((few = comparison->unknown & ~lacking)) {
		g_string_append(out, " Too few pauses to tell ");
		comparison_append_names(out, few);
		g_string_append_printf(
			out,
			": there are %s and %s, and %s needs %s on each side. Record for longer.",
			units_count(comparison->pauses[BEFORE].count).text,
			units_count(comparison->pauses[AFTER].count).text,
			metric_name(g_bit_nth_lsf(few, -1)),
			units_count(metric_least_pauses(g_bit_nth_lsf(few, -1))).text);
	}
	if (lacking) {
		g_string_append(out, " Not judged, since a recording lacks it: ");
		comparison_append_names(out, lacking);
		g_string_append_c(out, '.');
	}
}

static char *comparison_conclusion(const struct comparison *comparison)
{
	const u32 judged = comparison->gated & ~comparison->unknown;
	g_autofree char *gaps = comparison_gaps(comparison);
	GString *out = g_string_new(NULL);

	if (comparison->better) {
		comparison_append_names(g_string_append(out, "Better: "), comparison->better);
		g_string_append(out, " fell by more than noise.");
	} else if (comparison->worse || (judged && !*gaps)) {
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
	if (*gaps)
		g_string_append_printf(out, "%s %s", out->len ? "" : "Cannot tell:", gaps);
	comparison_append_unknown(out, comparison);
	return g_strchug(g_string_free(out, false));
}

static GPtrArray *comparison_changes(const struct comparison *comparison)
{
	return changes_between(comparison->analyses[BEFORE].snapshot,
			       comparison->analyses[AFTER].snapshot);
}

void comparison_append(GString *out, const struct style *style, const struct comparison *comparison)
{
	g_autofree char *conclusion = comparison_conclusion(comparison);
	g_autoptr(GPtrArray) changes = comparison_changes(comparison);

	for (int side = 0; side < SIDES; side++) {
		style_append(out, style, TONE_FAINT, side == BEFORE ? "before  " : "after   ");
		summary_append_source(out, style, comparison_source(comparison, side));
	}
	for (guint i = 0; i < changes->len; i++) {
		style_append(out, style, TONE_FAINT, i ? "        " : "changed ");
		g_string_append_printf(out, "%s\n", (char *)changes->pdata[i]);
	}
	recovery_append(out, style, comparison->analyses[BEFORE].snapshot,
			comparison->analyses[AFTER].snapshot);
	comparison_append_costs(out, style, comparison);
	comparison_append_metrics(out, style, comparison);
	comparison_append_histograms(out, style, comparison);
	comparison_append_movers(out, style, comparison);
	growth_append(out, style, comparison_figures(comparison, BEFORE),
		      comparison_figures(comparison, AFTER));
	g_string_append_c(out, '\n');
	style_append_wrapped(out, style, comparison->outcome ? TONE_ALERT : TONE_STRONG, 0,
			     conclusion);
}

json_object *comparison_json(const struct comparison *comparison)
{
	static const char *const outcomes[] = {"passed", "worse", "too_few"};
	static const char *const sides[SIDES] = {"before", "after"};
	g_autofree char *conclusion = comparison_conclusion(comparison);
	g_autoptr(GPtrArray) changes = comparison_changes(comparison);
	json_object *object = json_object_new_object(), *metrics, *changed;

	json_put_text(object, "outcome", outcomes[comparison->outcome]);
	json_put_text(object, "verdict", conclusion);
	json_put_boolean(object, "better", comparison->better);
	changed = json_put_array(object, "changed");
	array_for_each(char, change, changes)
		json_object_array_add(changed, json_object_new_string(change));
	recovery_put_json(object, comparison->analyses[BEFORE].snapshot,
			  comparison->analyses[AFTER].snapshot);
	json_object_object_add(object, "grew",
			       growth_json(comparison_figures(comparison, BEFORE),
					   comparison_figures(comparison, AFTER)));
	metrics = json_put_object(object, "metrics");
	for (int metric = 0; metric < METRICS; metric++) {
		json_object *item = json_put_object(metrics, metric_name(metric));

		for (int side = 0; side < SIDES; side++)
			json_put_real(item, sides[side], comparison->estimates[metric][side].value);
		json_put_text(item, "movement", movement_names[comparison->movements[metric]]);
	}
	for (int side = 0; side < SIDES; side++) {
		const struct analysis *analysis = &comparison->analyses[side];
		json_object *item = summary_json_with_origins(analysis, analysis->merged);

		summary_put_sources(item, analysis);
		json_object_object_add(object, sides[side], item);
	}
	return object;
}
