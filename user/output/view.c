#include "output/view.h"

#include <string.h>

#include "base/array.h"
#include "base/units.h"
#include "output/explain_text.h"
#include "output/heap_view.h"
#include "output/histogram.h"
#include "output/table.h"

#define INDENT 9
#define STACK_FRAMES_SHOWN 8

static const struct figures *view_figures(const struct process *process, enum view_range range)
{
	return range != VIEW_INTERVAL ? &process->total : &process->recent;
}

static struct quantity view_quantile(const struct stats *stats, double fraction)
{
	return units_duration(stats_quantile(stats, fraction));
}

char *view_unreliable(const struct process *process)
{
	if (!figures_are_unreliable(&process->total))
		return NULL;
	return g_strdup_printf(
		"These figures cannot be trusted: %s begins or ends had no partner, so pauses are "
		"missing or wrong. The probes may not fit this program.",
		units_count(process->total.gaps[GAP_UNMATCHED]).text);
}

static void view_append_headline(GString *out, const struct style *style,
				 const struct process *process, enum view_range range,
				 const struct stats *pauses)
{
	const struct figures *figures = view_figures(process, range);
	g_autofree char *unreliable = view_unreliable(process);

	style_append(out, style, TONE_STRONG, "%s", snapshot_title(process).text);
	g_string_append_printf(out, " · %s · %s%s%s\n", process->description,
			       range == VIEW_INTERVAL ? "last " : "",
			       units_duration((double)figures->observed_ns).text,
			       process->exited ? " · exited" : "");
	if (unreliable)
		style_append_wrapped(out, style, TONE_ALERT, 0, unreliable);
	if (!pauses->count) {
		if (process->tells_pauses)
			g_string_append(out, range == VIEW_FINAL || process->exited ||
							     process->total.longest[0]
						     ? "no pauses\n"
						     : "no pauses yet; waiting for the first\n");
		return;
	}
	g_string_append(out, "pauses ");
	style_append(out, style, TONE_STRONG, "%s", units_count(pauses->count).text);
	g_string_append_printf(out, " · total %s · ", units_duration((double)pauses->sum_ns).text);
	style_append(out, style, TONE_STRONG, "%s",
		     units_percent((double)pauses->sum_ns, (double)figures->observed_ns).text);
	g_string_append_printf(out, " of wall time\np50 %s · p90 %s · p99 %s · p99.9 %s · max ",
			       view_quantile(pauses, 0.5).text, view_quantile(pauses, 0.9).text,
			       view_quantile(pauses, 0.99).text, view_quantile(pauses, 0.999).text);
	style_append(out, style, TONE_STRONG, "%s", units_duration((double)pauses->max_ns).text);
	g_string_append_c(out, '\n');
}

static void view_append_spans(GString *out, const struct style *style,
			      const struct figures *figures)
{
	static const char *const titles[SPAN_TYPES] = {"pauses", "concurrent", "stalls",
						       "other stops (not GC)"};
	g_autoptr(GPtrArray) spans = span_flatten(figures->spans);

	for (enum span_type type = 0; type < SPAN_TYPES; type++) {
		bool has_cpu = figures->explanation && type == SPAN_PAUSE;
		g_autoptr(GPtrArray) table = table_new();

		TABLE_ADD(table, titles[type], "count", "total", "self", "p50", "p99", "max",
			  has_cpu ? "CPU" : NULL);
		array_for_each(struct span, span, spans) {
			g_autofree char *name = g_strdup_printf("%*s%s", 2 * (int)(span->depth - 1),
								"", span->name);
			const struct stats *stats = &span->stats;

			if (span->type != type || (type == SPAN_OTHER_STOP && span->depth > 1))
				continue;
			if (!stats->count) {
				TABLE_ADD(table, name, "0");
				continue;
			}
			TABLE_ADD(table, name, units_count(stats->count).text,
				  units_duration((double)stats->sum_ns).text,
				  units_duration((double)span_self_ns(span)).text,
				  view_quantile(stats, 0.5).text, view_quantile(stats, 0.99).text,
				  units_duration((double)stats->max_ns).text,
				  has_cpu ? units_duration((double)span->cpu_ns).text : NULL);
		}
		table_append(out, style, table);
	}
}

struct quantity view_count(u64 count)
{
	struct quantity negative;

	if ((s64)count >= 0)
		return units_count(count);
	g_snprintf(negative.text, sizeof(negative.text), "-%s", units_count(-count).text);
	return negative;
}

static void view_append_cycles(GString *out, const struct style *style,
			       const struct figures *figures)
{
	g_autoptr(GPtrArray) cycles = figures_entries(figures, TABLE_CYCLES);
	g_autoptr(GPtrArray) counts = figures_entries(figures, TABLE_COUNTS);
	g_autoptr(GPtrArray) table = table_new();

	TABLE_ADD(table, "cycles and counts", "");
	array_for_each(struct entry, kind, cycles) {
		bool repeats_pause = false;

		array_for_each(struct span, span, figures->spans->children)
			repeats_pause |= !strcmp(span->name, kind->name);
		if (!repeats_pause)
			TABLE_ADD(table, kind->name, units_count(kind->cycles.count).text);
	}
	array_for_each(struct entry, count, counts)
		TABLE_ADD(table, count->name, view_count(count->count).text);
	table_append(out, style, table);
}

void view_append_heap_change(GString *out, u64 before, u64 after)
{
	if (after != HEAP_UNKNOWN)
		g_string_append_printf(out, "  %s -> %s",
				       before == HEAP_UNKNOWN ? "heap"
							      : units_bytes((double)before).text,
				       units_bytes((double)after).text);
}

void view_append_pause(GString *out, const struct pause *pause)
{
	g_string_append_printf(out, "%s ", units_clock(pause->start_ns).text);
	text_append_column(out, units_duration((double)pause->duration_ns).text, -7);
	g_string_append_printf(out, "  %s%s",
			       pause->type == SPAN_PAUSE ? "" : "not GC: ", pause->name);
	if (*pause->cause)
		g_string_append_printf(out, " (%s)", pause->cause);
	view_append_heap_change(out, pause->heap_before, pause->heap_after);
}

static void view_append_explained(GString *out, const struct style *style,
				  const struct pause *pause, int indent)
{
	g_autofree char *split = explain_text_split(&pause->explanation);
	g_autofree char *effort = explain_text_effort(&pause->explanation);
	g_auto(GStrv) frames = g_strsplit(pause->stack, " ", 0);
	g_autoptr(GString) stack = g_string_new("kernel stack:");

	style_append_wrapped(out, style, TONE_PLAIN, indent, split);
	style_append_wrapped(out, style, TONE_FAINT, indent, effort);
	for (int i = 0; frames[i] && i < STACK_FRAMES_SHOWN; i++)
		g_string_append_printf(stack, "%s %s", i ? " <" : "", frames[i]);
	if (*frames)
		style_append_wrapped(out, style, TONE_FAINT, indent, stack->str);
}

void view_append_why(GString *out, const struct style *style, const struct pause *pause, int indent)
{
	if (pause->explanation.pauses)
		view_append_explained(out, style, pause, indent);
}

static void view_append_longest(GString *out, const struct style *style,
				const struct figures *figures)
{
	int most =
		style->most_rows ? CLAMP(style->most_rows / 3, 1, LONGEST_PAUSES) : LONGEST_PAUSES;

	for (int i = 0; i < most && figures->longest[i]; i++) {
		g_string_append(out, i ? "" : "\n");
		style_append(out, style, TONE_FAINT, "%-*s", INDENT, i ? "" : "longest");
		view_append_pause(out, figures->longest[i]);
		g_string_append_c(out, '\n');
		view_append_why(out, style, figures->longest[i], INDENT + 2);
	}
}

static void view_append_explanation(GString *out, const struct style *style,
				    const struct explanation *explanation)
{
	g_autofree char *split = explain_text_split(explanation);
	g_autofree char *effort = explain_text_effort(explanation);
	g_autofree char *sentence = explain_text_sentence(explanation);

	g_string_append_c(out, '\n');
	style_append(out, style, TONE_FAINT, "all pauses");
	g_string_append_c(out, '\n');
	style_append_wrapped(out, style, TONE_PLAIN, 2, split);
	style_append_wrapped(out, style, TONE_PLAIN, 2, effort);
	if (sentence)
		style_append_wrapped(out, style, TONE_STRONG, 0, sentence);
}

static void view_append_caveat(GString *out, const struct style *style, u64 amount,
			       struct quantity shown, const char *what)
{
	if (!amount)
		return;
	style_append(out, style, TONE_ALERT, "%s %s", shown.text, what);
	g_string_append_c(out, '\n');
}

void view_append_process(GString *out, const struct style *style, const struct process *process,
			 enum view_range range)
{
	const struct figures *figures = view_figures(process, range);
	struct stats pauses = span_total(figures->spans, SPAN_PAUSE);

	view_append_headline(out, style, process, range, &pauses);
	view_append_caveat(out, style, range != VIEW_INTERVAL ? process->unobserved_ns : 0,
			   units_duration((double)process->unobserved_ns),
			   "went unobserved before gcbpf could attach");
	view_append_caveat(out, style, figures->gaps[GAP_UNMATCHED],
			   units_count(figures->gaps[GAP_UNMATCHED]),
			   "unmatched begins or ends were left out");
	view_append_caveat(out, style, figures->gaps[GAP_TOO_DEEP],
			   units_count(figures->gaps[GAP_TOO_DEEP]),
			   "spans nested too deep to show");
	histogram_append(out, style, &pauses);
	stats_clear(&pauses);
	view_append_spans(out, style, figures);
	if (range != VIEW_INTERVAL)
		view_append_longest(out, style, figures);
	view_append_cycles(out, style, figures);
	heap_view_append(out, style, process, figures);
	if (figures->explanation)
		view_append_explanation(out, style, figures->explanation);
}

void view_append_snapshot(GString *out, const struct style *style, const struct snapshot *snapshot,
			  enum view_range range)
{
	g_autoptr(GPtrArray) shown = g_ptr_array_new();
	u64 lost = range != VIEW_INTERVAL ? snapshot->lost : snapshot->recent_lost;

	array_for_each(struct process, process, snapshot->processes)
		if (range != VIEW_INTERVAL || !process->is_past)
			g_ptr_array_add(shown, process);
	g_ptr_array_sort(shown, snapshot_compare_pause_time);
	if (!shown->len)
		g_string_append(out, snapshot->final ? "no runtime was traced\n"
						     : "waiting for a runtime\n");
	view_append_caveat(out, style, lost, units_count(lost), "events were lost");
	/* A screen has no room for more, and rendering them all would cost at scale. */
	if (style->most_rows && shown->len > (guint)style->most_rows)
		g_ptr_array_set_size(shown, style->most_rows);
	array_for_each(struct process, process, shown) {
		g_string_append(out, process == shown->pdata[0] ? "" : "\n");
		view_append_process(out, style, process,
				    snapshot->final && range == VIEW_TOTAL ? VIEW_FINAL : range);
	}
}
