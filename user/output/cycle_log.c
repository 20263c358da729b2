#include "output/cycle_log.h"

#include "base/array.h"
#include "base/units.h"
#include "output/json.h"
#include "output/table.h"
#include "output/view.h"

/* Of one process. Any more have lost their ends. */
#define OPEN_CYCLES_LIMIT 64

struct running_totals {
	struct figures total;
	GHashTable *open; /* cycle numbers to struct figures */
};

struct cycle_log {
	struct style style;
	bool json;
	u64 min_ns;
	GHashTable *totals; /* by process */
};

static void cycle_log_free_figures(void *figures)
{
	figures_release(figures);
	g_free(figures);
}

static void cycle_log_free_totals(void *data)
{
	struct running_totals *totals = data;

	figures_release(&totals->total);
	g_hash_table_unref(totals->open);
	g_free(totals);
}

struct cycle_log *cycle_log_new(const struct style *style, bool json, u64 min_ns)
{
	struct cycle_log log = {*style, json, min_ns,
				g_hash_table_new_full(NULL, NULL, NULL, cycle_log_free_totals)};

	return g_memdup2(&log, sizeof(log));
}

void cycle_log_free(struct cycle_log *log)
{
	g_hash_table_unref(log->totals);
	g_free(log);
}

void cycle_log_forget(struct cycle_log *log, const struct process *process)
{
	g_hash_table_remove(log->totals, process);
}

static struct running_totals *cycle_log_totals(struct cycle_log *log, struct process *process)
{
	struct running_totals *totals = g_hash_table_lookup(log->totals, process);

	if (totals)
		return totals;
	totals = g_new(struct running_totals, 1);
	figures_init(&totals->total);
	totals->open = g_hash_table_new_full(NULL, NULL, NULL, cycle_log_free_figures);
	g_hash_table_insert(log->totals, process, totals);
	return totals;
}

static struct figures *cycle_log_figures(struct running_totals *totals, u32 cycle)
{
	struct figures *figures =
		cycle ? g_hash_table_lookup(totals->open, GUINT_TO_POINTER(cycle)) : &totals->total;

	if (figures)
		return figures;
	if (g_hash_table_size(totals->open) >= OPEN_CYCLES_LIMIT)
		g_hash_table_remove_all(totals->open);
	figures = g_new(struct figures, 1);
	figures_init(figures);
	g_hash_table_insert(totals->open, GUINT_TO_POINTER(cycle), figures);
	return figures;
}

static void cycle_log_append_text(const struct cycle_log *log, GString *out,
				  const struct gc_event *cycle, const struct figures *figures,
				  struct figures *total)
{
	g_autoptr(GPtrArray) spans = span_flatten(figures->spans);
	g_autoptr(GPtrArray) counts = figures_entries(figures, TABLE_COUNTS);
	g_autoptr(GPtrArray) table = table_new();

	style_append(out, &log->style, TONE_STRONG, "%s  %s  cycle %u: %s",
		     units_clock(cycle->start_ns).text, snapshot_title(cycle->process).text,
		     cycle->cycle, cycle->name);
	if (*cycle->collection.cause)
		g_string_append_printf(out, " (%s)", cycle->collection.cause);
	g_string_append_printf(out, "  %s", units_duration((double)cycle->duration_ns).text);
	view_append_heap_change(out, cycle->collection.heap_before, cycle->collection.heap_after);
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
	table_append(out, &log->style, table);
	g_string_append_c(out, '\n');
	if (figures->longest[0])
		view_append_why(out, &log->style, figures->longest[0], 2);
}

static void cycle_log_append_json(GString *out, const struct gc_event *cycle,
				  const struct figures *figures, struct figures *total)
{
	g_autoptr(GPtrArray) spans = span_flatten(figures->spans);
	g_autoptr(GPtrArray) counts = figures_entries(figures, TABLE_COUNTS);
	json_object *object = json_object_new_object(), *items;
	g_autofree char *line = NULL;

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
	line = json_line(object);
	g_string_append(out, line);
}

void cycle_log_take(struct cycle_log *log, GString *out, const struct gc_event *event)
{
	struct running_totals *totals = cycle_log_totals(log, event->process);
	struct figures *figures = cycle_log_figures(totals, event->cycle);

	if (event->kind != EVENT_CYCLE) {
		event_accumulate(event, figures);
	} else if (event->cycle) {
		figures_merge(&totals->total, figures);
		if (event->duration_ns >= log->min_ns && log->json)
			cycle_log_append_json(out, event, figures, &totals->total);
		else if (event->duration_ns >= log->min_ns)
			cycle_log_append_text(log, out, event, figures, &totals->total);
		g_hash_table_remove(totals->open, GUINT_TO_POINTER(event->cycle));
	}
}
