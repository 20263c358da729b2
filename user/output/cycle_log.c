#include "output/cycle_log.h"

#include "base/array.h"
#include "base/units.h"
#include "output/json.h"
#include "output/origin_json.h"
#include "output/origin_text.h"
#include "output/table.h"
#include "output/view.h"

static void cycle_log_append_text(const struct cycle_log *log, GString *out,
				  const struct gc_event *cycle, const struct figures *figures,
				  struct figures *total)
{
	g_autoptr(GPtrArray) spans = span_flatten(figures->spans);
	g_autoptr(GPtrArray) counts = figures_entries(figures, TABLE_COUNTS);
	g_autoptr(GPtrArray) table = table_new();

	style_append(out, log->style, TONE_STRONG, "%s  %s  cycle %u: %s",
		     units_clock(cycle->start_ns).text, snapshot_title(cycle->process).text,
		     cycle->cycle, cycle->name);
	if (*cycle->collection.cause)
		g_string_append_printf(out, " (%s)", cycle->collection.cause);
	g_string_append_printf(out, "  %s", units_duration((double)cycle->duration_ns).text);
	view_append_heap_change(out, cycle->collection.heap_before, cycle->collection.heap_after);
	for (int kind = 0; kind < SPAN_ORIGINS; kind++) {
		g_autoptr(GPtrArray) ranked = origins_ranked(figures->origins, kind);

		if (ranked->len)
			origin_text_append_brief(g_string_append_c(out, '\n'), ranked->pdata[0]);
	}
	TABLE_ADD(table, "", "this cycle", "so far");
	array_for_each(struct span, span, spans) {
		g_autofree char *name =
			g_strdup_printf("%*s%s%s%s", 2 * (int)span->depth, "",
					span->depth > 1 ? "" : span_type_name(span->type),
					span->depth > 1 ? "" : " ", span->name);

		TABLE_ADD(table, name, units_duration((double)span->stats.sum_ns).text,
			  units_duration((double)span_like(total->spans, span)->stats.sum_ns).text);
	}
	array_for_each(struct entry, count, counts) {
		g_autofree char *name = g_strconcat("  ", count->name, NULL);

		TABLE_ADD(table, name, view_count(count->count).text,
			  view_count(figures_entry(total, TABLE_COUNTS, count->name)->count).text);
	}
	table_append(out, log->style, table);
	g_string_append_c(out, '\n');
	if (figures->longest[0])
		view_append_why(out, log->style, figures->longest[0], 2);
}

static void cycle_log_append_json(GString *out, const struct gc_event *cycle,
				  const struct figures *figures, struct figures *total)
{
	g_autoptr(GPtrArray) spans = span_flatten(figures->spans);
	g_autoptr(GPtrArray) counts = figures_entries(figures, TABLE_COUNTS);
	json_object *object = json_object_new_object(), *items;

	json_add_identity(object, cycle->process);
	json_put_number(object, "cycle", cycle->cycle);
	json_put_text(object, "name", cycle->name);
	json_put_text(object, "cause", cycle->collection.cause);
	json_put_number(object, "start_unix_ns", cycle->start_ns);
	json_put_number(object, "duration_ns", cycle->duration_ns);
	json_put_heap(object, "heap_before", cycle->collection.heap_before);
	json_put_heap(object, "heap_after", cycle->collection.heap_after);
	items = json_put_array(object, "spans");
	array_for_each(struct span, span, spans) {
		json_object *item = json_append_span(items, span);

		json_put_number(item, "sum_ns", span->stats.sum_ns);
		json_put_number(item, "total_ns", span_like(total->spans, span)->stats.sum_ns);
	}
	items = json_put_object(object, "counts");
	array_for_each(struct entry, count, counts) {
		json_object *item = json_put_object(items, count->name);

		json_put_signed(item, "count", (s64)count->count);
		json_put_signed(item, "total",
				(s64)figures_entry(total, TABLE_COUNTS, count->name)->count);
	}
	origin_json_add_all(object, figures->origins, true, 1);
	json_append_line(out, object);
}

void cycle_log_take(const struct cycle_log *log, GString *out, const struct gc_event *event)
{
	struct figures *total = snapshot_cycle(event->process, 0);
	struct figures *figures = snapshot_cycle(event->process, event->cycle);

	if (event->kind != EVENT_CYCLE) {
		event_accumulate(event, figures);
	} else if (event->cycle) {
		figures_merge(total, figures);
		if (event->duration_ns >= log->min_ns && log->json)
			cycle_log_append_json(out, event, figures, total);
		else if (event->duration_ns >= log->min_ns)
			cycle_log_append_text(log, out, event, figures, total);
		snapshot_forget_cycle(event->process, event->cycle);
	}
}
