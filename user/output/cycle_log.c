#include "output/cycle_log.h"

#include "base/array.h"
#include "base/units.h"
#include "output/json.h"
#include "output/table.h"
#include "output/view.h"

/* Of one process. Any more have lost their ends. */
#define OPEN_CYCLES_LIMIT 64

struct history {
	struct figures total;
	GHashTable *open; /* cycle numbers to struct figures */
};

struct cycle_log {
	struct style style;
	bool json;
	u64 min_ns;
	GHashTable *histories; /* by process */
};

static void cycle_log_free_figures(void *figures)
{
	figures_release(figures);
	g_free(figures);
}

static void cycle_log_free_history(void *data)
{
	struct history *history = data;

	figures_release(&history->total);
	g_hash_table_unref(history->open);
	g_free(history);
}

struct cycle_log *cycle_log_new(const struct style *style, bool json, u64 min_ns)
{
	struct cycle_log log = {*style, json, min_ns,
				g_hash_table_new_full(NULL, NULL, NULL, cycle_log_free_history)};

	return g_memdup2(&log, sizeof(log));
}

void cycle_log_free(struct cycle_log *log)
{
	g_hash_table_unref(log->histories);
	g_free(log);
}

void cycle_log_forget(struct cycle_log *log, const struct process *process)
{
	g_hash_table_remove(log->histories, process);
}

static struct history *cycle_log_history(struct cycle_log *log, struct process *process)
{
	struct history *history = g_hash_table_lookup(log->histories, process);

	if (history)
		return history;
	history = g_new(struct history, 1);
	figures_init(&history->total);
	history->open = g_hash_table_new_full(NULL, NULL, NULL, cycle_log_free_figures);
	g_hash_table_insert(log->histories, process, history);
	return history;
}

static struct figures *cycle_log_figures(struct history *history, u32 cycle)
{
	struct figures *figures =
		cycle ? g_hash_table_lookup(history->open, GUINT_TO_POINTER(cycle))
		      : &history->total;

	if (figures)
		return figures;
	if (g_hash_table_size(history->open) >= OPEN_CYCLES_LIMIT)
		g_hash_table_remove_all(history->open);
	figures = g_new(struct figures, 1);
	figures_init(figures);
	g_hash_table_insert(history->open, GUINT_TO_POINTER(cycle), figures);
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
	struct history *history = cycle_log_history(log, event->process);
	struct figures *figures = cycle_log_figures(history, event->cycle);

	if (event->kind == EVENT_SPAN) {
		span_add(span_like(figures->spans, event->span.node), event->duration_ns, 0, 0);
		if (event->span.pause)
			figures_add_pause(figures, event->span.pause);
	} else if (event->kind == EVENT_COUNT) {
		figures_entry(figures, TABLE_COUNTS, event->name)->count += event->amount;
	} else if (event->kind == EVENT_CYCLE && event->cycle) {
		figures_merge(&history->total, figures);
		if (event->duration_ns >= log->min_ns && log->json)
			cycle_log_append_json(out, event, figures, &history->total);
		else if (event->duration_ns >= log->min_ns)
			cycle_log_append_text(log, out, event, figures, &history->total);
		g_hash_table_remove(history->open, GUINT_TO_POINTER(event->cycle));
	}
}
