#include "report/summary.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "output/origin_json.h"
#include "output/table.h"
#include "output/view.h"

#define SOURCES_SHOWN 2

static const int shown_windows[] = {0, 3, 6, 9, 12, 13};

struct quantity summary_rate(double bytes_per_second)
{
	struct quantity rate = {"-"};

	if (!isnan(bytes_per_second))
		g_snprintf(rate.text, sizeof(rate.text), "%s/s",
			   units_bytes(bytes_per_second).text);
	return rate;
}

/* Near 100%, the decimal is what matters. */
struct quantity summary_share(double fraction)
{
	struct quantity share = {"-"};

	if (!isnan(fraction))
		g_snprintf(share.text, sizeof(share.text), "%.1f%%",
			   floor(1000 * fraction + 1e-9) / 10);
	return share;
}

static char *summary_caveat(const struct source *source)
{
	g_autofree char *caveat = analysis_caveat(source);

	return caveat ? g_strdup_printf("%s %s.", source->name, caveat) : NULL;
}

void summary_append_source(GString *out, const struct style *style, const struct source *source)
{
	g_autofree char *sentence = summary_caveat(source);
	time_t start = (time_t)(source->start_ns / NS_PER_SECOND);
	GPtrArray *phrases = style_new_phrases();
	char date[64] = "nothing";
	struct tm local;

	if (start)
		strftime(date, sizeof(date), "%F %T %Z", localtime_r(&start, &local));
	style_add_phrase(phrases, "%s", source->name);
	style_add_phrase(phrases, "%s", source->host);
	style_add_phrase(phrases, "%s", date);
	style_add_phrase(phrases, "%s",
			 units_duration((double)(source->end_ns - source->start_ns)).text);
	if (source->lost)
		style_add_phrase(phrases, "%s events · %s lost", units_count(source->events).text,
				 units_count(source->lost).text);
	else
		style_add_phrase(phrases, "%s events", units_count(source->events).text);
	if (source->is_excerpt)
		style_add_phrase(phrases, "flight recorder");
	style_append_phrases(out, style, TONE_STRONG, phrases);
	if (sentence)
		style_append_wrapped(out, style, TONE_ALERT, 2, sentence);
}

static GPtrArray *summary_rows(const struct analysis *analysis)
{
	GPtrArray *rows = analysis_ranked(analysis);

	if (rows->len > 1)
		g_ptr_array_insert(rows, 0, analysis->merged);
	return rows;
}

static void summary_append_utilisation(GString *out, const struct style *style,
				       const struct analysis *analysis)
{
	g_autoptr(GPtrArray) processes = summary_rows(analysis), table = table_new();

	TABLE_ADD(table, "minimum mutator utilisation", "1 ms", "10 ms", "100 ms", "1 s", "10 s",
		  "1 min");
	array_for_each(struct process, process, processes) {
		g_autofree char *title = analysis_title(analysis, process);
		const char *cells[G_N_ELEMENTS(shown_windows) + 2] = {title};
		struct quantity shares[G_N_ELEMENTS(shown_windows)];

		for (size_t i = 0; i < G_N_ELEMENTS(shown_windows); i++) {
			shares[i] = summary_share(
				analysis_utilisation(analysis, process, shown_windows[i]));
			cells[i + 1] = shares[i].text;
		}
		if (!isnan(analysis_utilisation(analysis, process, 0)))
			table_add(table, cells);
	}
	table_append(out, style, table);
}

static void summary_append_rates(GString *out, const struct style *style,
				 const struct analysis *analysis)
{
	g_autoptr(GPtrArray) processes = analysis_ranked(analysis), table = table_new();

	TABLE_ADD(table, "rates", "allocated", "reclaimed");
	array_for_each(struct process, process, processes) {
		g_autofree char *title = analysis_title(analysis, process);
		struct rates rates = history_rates(process);

		if (!isnan(rates.allocated) || !isnan(rates.reclaimed))
			TABLE_ADD(table, title, summary_rate(rates.allocated).text,
				  summary_rate(rates.reclaimed).text);
	}
	table_append(out, style, table);
}

/* Many files get one line, and stderr has had their caveats. */
static void summary_append_sources(GString *out, const struct style *style,
				   const struct analysis *analysis)
{
	const GArray *sources = analysis->sources;
	guint incomplete = 0;

	for (guint i = 0; i < sources->len; i++) {
		const struct source *source = &g_array_index(sources, struct source, i);

		incomplete += !source->is_complete;
		if (style->is_verbose || sources->len <= SOURCES_SHOWN)
			summary_append_source(out, style, source);
	}
	if (style->is_verbose || sources->len <= SOURCES_SHOWN)
		return;
	style_append(out, style, TONE_STRONG, "%s recordings", units_count(sources->len).text);
	if (incomplete)
		style_append(out, style, TONE_ALERT, " · %s incomplete",
			     units_count(incomplete).text);
	g_string_append_c(out, '\n');
}

void summary_append(GString *out, const struct style *style, const struct analysis *analysis)
{
	g_autoptr(GString) utilisation = g_string_new(NULL), rates = g_string_new(NULL);
	const size_t start = out->len;
	struct style rest = *style;

	summary_append_sources(out, style, analysis);
	rest.lines = style->is_verbose ? 0
				       : MAX(style->lines - style_count_lines(out->str + start),
					     STYLE_LINES / 2);
	summary_append_utilisation(utilisation, style, analysis);
	summary_append_rates(rates, style, analysis);
	view_append_snapshot(
		out, &rest, analysis->snapshot,
		&(struct view_options){true,
				       analysis->sources->len > 1,
				       {{"utilisation", utilisation}, {"rates", rates}}});
}

static void summary_add_history(json_object *object, const struct analysis *analysis,
				const struct process *process)
{
	json_object *windows = process->tells_pauses ? json_put_array(object, "mmu") : NULL;
	struct rates rates = analysis_rates(analysis, process);

	for (int i = 0; windows && i < MMU_WINDOWS; i++) {
		double utilisation = analysis_utilisation(analysis, process, i);
		json_object *item;

		if (isnan(utilisation))
			break;
		item = json_object_new_object();
		json_put_number(item, "window_ns", mmu_windows_ns[i]);
		json_put_real(item, "utilisation", utilisation);
		json_object_array_add(windows, item);
	}
	json_put_real(object, "allocated_bytes_per_second", rates.allocated);
	json_put_real(object, "reclaimed_bytes_per_second", rates.reclaimed);
}

json_object *summary_json_of_process(const struct analysis *analysis, const struct process *process)
{
	json_object *object = process == analysis->merged
				      ? json_of_merged(process, analysis->snapshot->processes, true)
				      : json_of_process(process, true);

	summary_add_history(object, analysis, process);
	return object;
}

json_object *summary_json_with_origins(const struct analysis *analysis,
				       const struct process *process)
{
	json_object *object = summary_json_of_process(analysis, process);

	origin_json_add_all(object, process->total.origins, true,
			    process == analysis->merged ? 1 : analysis->snapshot->processes->len);
	return object;
}

void summary_put_sources(json_object *object, const struct analysis *analysis)
{
	json_object *list = json_put_array(object, "recordings");
	bool is_complete = true;

	for (guint i = 0; i < analysis->sources->len; i++) {
		const struct source *source = &g_array_index(analysis->sources, struct source, i);
		g_autofree char *caveat = summary_caveat(source);
		json_object *item = json_object_new_object();

		json_put_text(item, "file", source->name);
		json_put_text(item, "host", source->host);
		json_put_text(item, "kernel", source->kernel);
		if (source->start_ns)
			json_put_number(item, "start_unix_ns", source->start_ns);
		json_put_number(item, "elapsed_ns", source->end_ns - source->start_ns);
		json_put_number(item, "events", source->events);
		json_put_number(item, "lost", source->lost);
		json_put_boolean(item, "incomplete", !source->is_complete);
		json_put_boolean(item, "excerpt", source->is_excerpt);
		json_put_boolean(item, "unchecked", source->is_unchecked);
		json_put_number(item, "skipped_bytes", source->skipped_bytes);
		json_put_number(item, "skipped_ns", source->gap_ns);
		json_put_text(item, "caveat", caveat);
		json_object_array_add(list, item);
		is_complete &= source->is_complete;
	}
	if (!is_complete)
		json_put_boolean(object, "incomplete", true);
}

json_object *summary_json(const struct analysis *analysis)
{
	json_object *object = json_of_snapshot(analysis->snapshot);
	json_object *items = json_put_array(object, "processes");
	const GPtrArray *processes = analysis->snapshot->processes;

	array_for_each(struct process, process, processes)
		json_object_array_add(items, summary_json_with_origins(analysis, process));
	if (processes->len > 1)
		json_object_object_add(object, "merged",
				       summary_json_with_origins(analysis, analysis->merged));
	summary_put_sources(object, analysis);
	return object;
}
