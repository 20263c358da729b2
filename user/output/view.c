/*
 * The headline comes first. The sections beneath it then grow a row at a time, the most telling
 * ones first, for as long as the view fits its lines.
 */
#include "output/view.h"

#include <string.h>

#include "base/array.h"
#include "findings/explain_text.h"
#include "findings/overview.h"
#include "output/finding_text.h"
#include "output/headline.h"
#include "output/heap_view.h"
#include "output/histogram.h"
#include "output/origin_text.h"
#include "output/span_table.h"
#include "output/table.h"

#define INDENT 9
#define STACK_FRAMES_SHOWN 8
#define FEWEST_HISTOGRAM_ROWS 3
#define HEAD_LINES 13 /* that findings after the first may bring it to */

/* In the order in which they are shown. */
enum section {
	SECTION_SERVICES,
	SECTION_HISTOGRAM,
	SECTION_SPANS,
	SECTION_CULPRITS,
	SECTION_LONGEST,
	SECTION_CYCLES,
	SECTION_EVENTS,
	SECTION_SIZES,
	SECTION_TYPES,
	SECTION_MEMORY,
	SECTION_VALUES,
	SECTION_EXPLANATION,
	SECTION_STACKS,
	SECTION_EXTRA,
	SECTIONS = SECTION_EXTRA + VIEW_EXTRAS,
};

static const struct {
	const char *name;
	int first_round; /* in which it may have a row */
} sections[SECTIONS] = {
	{"services", 0},
	{"histogram", 0},
	{"phases", 0},
	{"triggers", 0},
	{"longest pauses", 1},
	{"cycles and counts", 6},
	{"allocations", 5},
	{"sizes", 12},
	{"types", 7},
	{"memory", 8},
	{"values", 9},
	{"explanation", -1},
	{"stacks", 0},
	{NULL, 10},
	{NULL, 10},
};

struct view {
	const struct snapshot *snapshot;
	const struct view_options *options;
	const struct group *group;
	const GPtrArray *services; /* to list, or NULL */
};

char *view_unreliable(const struct process *process)
{
	if (!figures_are_unreliable(&process->total))
		return NULL;
	return g_strdup_printf(
		"These figures cannot be trusted: %s begins or ends had no partner, so pauses are "
		"missing or wrong. The probes may not fit this program.",
		units_count(process->total.gaps[GAP_UNMATCHED]).text);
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
		if (count->count || style->is_verbose)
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
			       pause->type == SPAN_PAUSE   ? ""
			       : pause->type == SPAN_STALL ? "stall: "
							   : "not GC: ",
			       pause->name);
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
	/* They give way to the other sections. */
	int most =
		style->most_rows ? MIN(style->most_rows / 4 + 1, LONGEST_PAUSES) : LONGEST_PAUSES;

	for (int i = 0; i < most && figures->longest[i]; i++) {
		g_autoptr(GString) line = g_string_new(NULL);

		g_string_append(out, i ? "" : "\n");
		g_string_printf(line, "%-*s", INDENT, i ? "" : "longest");
		view_append_pause(line, figures->longest[i]);
		style_append_line(out, style, TONE_PLAIN, INDENT + 2, line->str);
		view_append_why(out, style, figures->longest[i], INDENT + 2);
	}
}

static void view_append_explanation(GString *out, const struct style *style,
				    const struct explanation *explanation)
{
	g_autofree char *split = explain_text_split(explanation);
	g_autofree char *effort = explain_text_effort(explanation);

	g_string_append_c(out, '\n');
	style_append(out, style, TONE_FAINT, "all pauses");
	g_string_append_c(out, '\n');
	style_append_wrapped(out, style, TONE_PLAIN, 2, split);
	style_append_wrapped(out, style, TONE_PLAIN, 2, effort);
}

static struct quantity view_share(bool is_known, double share)
{
	return is_known ? units_percent(share, 1) : (struct quantity){"-"};
}

static struct quantity view_time(double ns)
{
	return ns >= 1 ? units_duration(ns) : (struct quantity){"-"};
}

static void view_append_services(GString *out, const struct style *style, const struct view *view)
{
	g_autoptr(GPtrArray) table = table_new();

	TABLE_ADD(table, view->options->leads_with_all ? "services" : "other services", "paused",
		  "stalled", "GC CPU", "wait p99", "worst PID");
	array_for_each(struct group, group, view->services) {
		const struct cost *cost = &group->cost;
		g_autofree char *pid = g_strdup_printf("%u", group->worst->pid);

		if (group != view->group)
			TABLE_ADD(table, headline_title(group).text,
				  view_share(group->worst->tells_pauses, cost->stopped_share).text,
				  view_time((double)cost->stalled_ns).text,
				  view_share(cost->has_gc_cpu && cost->process_cpu_ns,
					     cost->gc_cpu_share)
					  .text,
				  view_time(cost->wait_ns[WAIT_P99]).text, pid);
	}
	table_append(out, style, table);
}

static void view_append_histograms(GString *out, const struct style *style,
				   const struct group *group)
{
	const bool of_stalls = headline_burden(&group->cost) == BURDEN_STALLS;
	struct stats pauses = span_total(group->figures.spans, SPAN_PAUSE);
	struct stats stalls = span_total(group->figures.spans, SPAN_STALL);
	struct style rows = *style;

	rows.most_rows += style->most_rows ? FEWEST_HISTOGRAM_ROWS - 1 : 0;
	if (style->is_verbose || !of_stalls)
		histogram_append(out, &rows, "pauses", &pauses);
	if (style->is_verbose || of_stalls)
		histogram_append(out, &rows, "stalls", &stalls);
	stats_clear(&pauses);
	stats_clear(&stalls);
}

static GPtrArray *view_types(const struct view *view)
{
	bool is_absolute = true;

	array_for_each(struct process, process, view->group->processes)
		is_absolute &= process->live_is_absolute;
	return heap_view_types(&view->group->figures, view->options->of_totals, is_absolute);
}

/* Returns how many spans it left out. */
static guint view_append_section(GString *out, const struct style *style, const struct view *view,
				 enum section section)
{
	const struct figures *figures = &view->group->figures;
	/* The last level of one process says nothing of the others. */
	const bool is_one = view->group->processes->len == 1;
	g_autoptr(GPtrArray) table = NULL;

	if (section == SECTION_SPANS)
		return span_table_append(out, style, figures);
	if (section == SECTION_SERVICES && view->services)
		view_append_services(out, style, view);
	else if (section == SECTION_HISTOGRAM)
		view_append_histograms(out, style, view->group);
	else if (section == SECTION_LONGEST && view->options->of_totals)
		view_append_longest(out, style, figures);
	else if (section == SECTION_CULPRITS)
		origin_text_append_culprits(out, style, figures->origins);
	else if (section == SECTION_STACKS && style->is_verbose)
		origin_text_append_stacks(out, style, figures->origins);
	else if (section == SECTION_CYCLES)
		view_append_cycles(out, style, figures);
	else if (section == SECTION_EVENTS)
		table = heap_view_events(figures);
	else if (section == SECTION_SIZES)
		heap_view_append_sizes(out, style, figures);
	else if (section == SECTION_TYPES)
		table = view_types(view);
	else if (section == SECTION_MEMORY && is_one)
		heap_view_append_memory(out, style, figures);
	else if (section == SECTION_VALUES && is_one)
		heap_view_append_values(out, style, figures);
	else if (section == SECTION_EXPLANATION && figures->explanation)
		view_append_explanation(out, style, figures->explanation);
	else if (section >= SECTION_EXTRA && view->options->extras[section - SECTION_EXTRA].text)
		g_string_append(out, view->options->extras[section - SECTION_EXTRA].text->str);
	if (table)
		table_append(out, style, table);
	return 0;
}

static void view_append_pauses(GString *out, const struct style *style, const struct view *view)
{
	static const double percentiles[] = {50, 90, 99, 99.9};
	const struct process *worst = view->group->worst;
	struct stats pauses = span_total(view->group->figures.spans, SPAN_PAUSE);
	GPtrArray *phrases = style_new_phrases();

	if (pauses.count) {
		style_add_phrase(phrases, "pauses %s", units_count(pauses.count).text);
		style_add_phrase(phrases, "total %s", units_duration((double)pauses.sum_ns).text);
		for (size_t i = 0; i < G_N_ELEMENTS(percentiles); i += style->is_verbose ? 1 : 2) {
			struct quantity ns =
				span_table_quantile(style, &pauses, percentiles[i] / 100);

			if (*ns.text)
				style_add_phrase(phrases, "p%g %s", percentiles[i], ns.text);
		}
		style_add_phrase(phrases, "max %s", units_duration((double)pauses.max_ns).text);
	} else if (worst->tells_pauses && !worst->open_pause.ns) {
		style_add_phrase(phrases,
				 view->snapshot->final || worst->exited || worst->total.longest[0]
					 ? "no pauses"
					 : "no pauses yet; waiting for the first");
	}
	style_append_phrases(out, style, TONE_PLAIN, phrases);
	stats_clear(&pauses);
}

/* What is wrong with any of the processes, though it be in no service that is shown. */
static void view_append_alerts(GString *out, const struct style *style, const GPtrArray *processes)
{
	const struct process *killed = NULL;
	g_autofree char *unreliable = NULL, *text = NULL;
	guint kills = 0;

	array_for_each(struct process, process, processes) {
		killed = process->was_oom_killed ? process : killed;
		kills += process->was_oom_killed;
		if (!unreliable && (unreliable = view_unreliable(process))) {
			g_autofree char *named =
				g_strdup_printf("%s: %s", snapshot_title(process).text, unreliable);

			style_append_line(out, style, TONE_ALERT, 0,
					  processes->len > 1 ? named : unreliable);
		}
	}
	if (!killed || processes->len == 1)
		return;
	text = kills == 1
		       ? g_strdup_printf("%s was killed for memory", snapshot_title(killed).text)
		       : g_strdup_printf("%s and %s more were killed for memory",
					 snapshot_title(killed).text, units_count(kills - 1).text);
	style_append_line(out, style, TONE_ALERT, 0, text);
}

static void view_append_caveats(GString *out, const struct style *style, const struct view *view)
{
	const u64 *gaps = view->group->figures.gaps;
	GPtrArray *phrases = style_new_phrases();
	u64 unobserved_ns = 0;

	array_for_each(struct process, process, view->group->processes)
		unobserved_ns += view->options->of_totals ? process->unobserved_ns : 0;
	if (unobserved_ns)
		style_add_phrase(phrases, "%s went unobserved before gcbpf could attach",
				 units_duration((double)unobserved_ns).text);
	if (gaps[GAP_UNMATCHED])
		style_add_phrase(
			phrases, "%s unmatched %s left out", units_count(gaps[GAP_UNMATCHED]).text,
			gaps[GAP_UNMATCHED] == 1 ? "begin or end was" : "begins or ends were");
	if (gaps[GAP_TOO_DEEP])
		style_add_phrase(phrases, "%s spans nested too deep to show",
				 units_count(gaps[GAP_TOO_DEEP]).text);
	style_append_phrases(out, style, TONE_ALERT, phrases);
}

/* They are of all the time so far, since one interval seldom holds the evidence. */
static void view_append_findings(GString *out, const struct style *style, const struct view *view,
				 const GPtrArray *processes)
{
	struct findings *findings = overview_of(processes);

	if (findings->count)
		g_string_append_c(out, '\n');
	if (findings->count || view->options->of_totals)
		finding_text_append(out, style, findings, HEAD_LINES - style_count_lines(out->str));
	findings_free(findings);
}

static void view_append_head(GString *out, const struct style *style, const struct view *view,
			     const GPtrArray *processes)
{
	headline_append(out, style, view->group, view->options->of_totals);
	view_append_pauses(out, style, view);
	view_append_alerts(out, style, processes);
	view_append_caveats(out, style, view);
	view_append_findings(out, style, view, processes);
}

struct layout {
	GString *shown[SECTIONS], *whole[SECTIONS];
	guint spans_left_out;
};

static void view_append_layout(GString *out, const struct style *style, const struct view *view,
			       const struct layout *layout)
{
	g_autoptr(GString) note = g_string_new(NULL);

	if (view->group->processes->len > 1)
		g_string_append(note, ", each process");
	if (layout->spans_left_out)
		g_string_append_printf(note, ", %s",
				       units_counted(layout->spans_left_out, "span", "spans").text);
	for (enum section i = 0; i < SECTIONS; i++) {
		const bool is_partial = layout->shown[i]->len;

		/* These two look alike, and share their blank line. */
		g_string_append(out,
				layout->shown[i]->str + (i == SECTION_LONGEST && is_partial &&
							 layout->shown[SECTION_CULPRITS]->len));
		/* A table says for itself that it has more rows, and a histogram only gets coarser.
		 */
		if (i == SECTION_SPANS || g_string_equal(layout->shown[i], layout->whole[i]) ||
		    (is_partial && i != SECTION_LONGEST))
			continue;
		g_string_append_printf(note, ", %s%s", is_partial ? "more " : "",
				       is_partial ? "long pauses"
				       : i < SECTION_EXTRA
					       ? sections[i].name
					       : view->options->extras[i - SECTION_EXTRA].name);
	}
	if (note->len)
		style_append_line(
			out, style, TONE_FAINT, 2,
			g_string_prepend(g_string_erase(note, 0, 1), "left out (see -v):")->str);
}

static bool view_fits(const struct style *style, const struct view *view,
		      const struct layout *layout, int room)
{
	g_autoptr(GString) text = g_string_new(NULL);

	view_append_layout(text, style, view, layout);
	return style_count_lines(text->str) <= room;
}

/*
 * Whether a section cannot fit, going by its length with fewer rows. That saves drawing it in every
 * round. Only a histogram can get shorter as it gains rows.
 */
static bool view_is_full(const struct layout *layout, enum section section, int least, int room)
{
	const bool shares_blank =
		(section == SECTION_LONGEST || layout->shown[SECTION_LONGEST]->len) &&
		(section == SECTION_CULPRITS || layout->shown[SECTION_CULPRITS]->len);

	for (enum section i = 0; i < SECTIONS; i++)
		room -= i == section ? least : style_count_lines(layout->shown[i]->str);
	return section != SECTION_HISTOGRAM && room + shares_blank < 0;
}

static void view_append_sections(GString *out, const struct style *style, const struct view *view,
				 int room)
{
	struct style rows = *style;
	struct layout layout = {0};
	int least_lines[SECTIONS] = {0};
	bool is_done[SECTIONS];

	for (enum section i = 0; i < SECTIONS; i++) {
		layout.shown[i] = g_string_new(NULL);
		layout.whole[i] = g_string_new(NULL);
		view_append_section(layout.whole[i], style, view, i);
		is_done[i] = !layout.whole[i]->len;
	}
	layout.spans_left_out = span_table_count(&view->group->figures);
	for (int round = -1; round < room + SECTIONS; round++) {
		for (int turn = 0; turn < SECTIONS; turn++) {
			/* Whoever asked for an explanation wants it above all. */
			const enum section i = (turn + SECTION_EXPLANATION) % SECTIONS;
			const bool is_explained =
				i == SECTION_LONGEST && view->group->figures.explanation;
			struct layout wider = layout;
			guint left_out;

			rows.most_rows = round + 1 - (is_explained ? -1 : sections[i].first_round);
			if (is_done[i] || rows.most_rows < 1 ||
			    view_is_full(&layout, i, least_lines[i], room))
				continue;
			wider.shown[i] = g_string_new(NULL);
			left_out = view_append_section(wider.shown[i], &rows, view, i);
			wider.spans_left_out =
				i == SECTION_SPANS ? left_out : layout.spans_left_out;
			least_lines[i] = style_count_lines(wider.shown[i]->str);
			if (!view_fits(style, view, &wider, room)) {
				g_string_free(wider.shown[i], true);
				continue;
			}
			g_string_free(layout.shown[i], true);
			layout = wider;
			is_done[i] = g_string_equal(layout.shown[i], layout.whole[i]);
		}
	}
	view_append_layout(out, style, view, &layout);
	for (enum section i = 0; i < SECTIONS; i++) {
		g_string_free(layout.shown[i], true);
		g_string_free(layout.whole[i], true);
	}
}

static void view_append_whole(GString *out, const struct style *style, struct view view,
			      const struct group *group)
{
	view.group = group;
	view.services = NULL;
	/* A screen has no room for more, and rendering them all would cost at scale. */
	if (style->lines && style_count_lines(out->str) > style->lines)
		return;
	g_string_append(out, out->len ? "\n" : "");
	view_append_head(out, style, &view, group->processes);
	for (enum section i = 0; i < SECTION_EXTRA; i++)
		view_append_section(out, style, &view, i);
}

static void view_append_verbose(GString *out, const struct style *style, const struct view *view)
{
	if (view->group != view->services->pdata[0])
		view_append_whole(out, style, *view, view->group);
	array_for_each(struct group, service, view->services) {
		g_autoptr(GPtrArray) members =
			group_each(service->processes, view->options->of_totals);

		if (members->len > 1)
			view_append_whole(out, style, *view, service);
		array_for_each(struct group, member, members)
			view_append_whole(out, style, *view, member);
	}
	for (enum section i = SECTION_EXTRA; i < SECTIONS; i++)
		view_append_section(out, style, view, i);
}

/* For a verbose view on a screen, and for a screen too small for the headline. */
static void view_cut(GString *text, const struct style *style)
{
	const char *end = text->str;

	if (!style->lines || style_count_lines(text->str) <= style->lines)
		return;
	for (int line = 1; line < style->lines; line++)
		end = strchr(end, '\n') + 1;
	style_append_line(g_string_truncate(text, end - text->str), style, TONE_FAINT, 0,
			  "left out: the rest, for lack of room");
}

void view_append_snapshot(GString *out, const struct style *style, const struct snapshot *snapshot,
			  const struct view_options *options)
{
	const u64 lost = options->of_totals ? snapshot->lost : snapshot->recent_lost;
	g_autoptr(GPtrArray) shown = g_ptr_array_new(), services = NULL;
	g_autoptr(GString) text = g_string_new(NULL);
	struct view view = {snapshot, options};
	struct group *all = NULL;

	array_for_each(struct process, process, snapshot->processes)
		if (options->of_totals || !process->is_past)
			g_ptr_array_add(shown, process);
	if (lost) {
		style_append(text, style, TONE_ALERT, "%s events were lost",
			     units_count(lost).text);
		g_string_append_c(text, '\n');
	}
	if (!shown->len) {
		g_string_append_printf(out, "%s\n%s",
				       snapshot->final ? "no runtime was traced"
						       : "waiting for a runtime",
				       text->str);
		return;
	}
	view.services = services = group_by_service(shown, options->of_totals);
	if (options->leads_with_all && services->len > 1)
		all = group_new(shown, options->of_totals);
	view.group = all ? all : services->pdata[0];
	if (style->is_verbose) {
		view_append_verbose(text, style, &view);
	} else {
		view_append_head(text, style, &view, shown);
		view_append_sections(text, style, &view,
				     (style->lines ? style->lines : STYLE_LINES) -
					     style_count_lines(text->str));
	}
	view_cut(text, style);
	g_string_append(out, text->str);
	g_clear_pointer(&all, group_free);
}
