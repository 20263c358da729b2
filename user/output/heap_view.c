#include "output/heap_view.h"

#include <string.h>

#include "base/array.h"
#include "base/units.h"
#include "output/table.h"

GPtrArray *heap_view_events(const struct figures *figures)
{
	static const char *const titles[GCBPF_EVENTS] = {
		"allocations",	"chunks new",	"chunks reused", "chunks marked",
		"chunks swept", "chunks freed", "heaps created", "heaps disposed",
	};
	double seconds = (double)MAX(figures->observed_ns, 1) / NS_PER_SECOND;
	double fresh = (double)figures_event_total(figures, GCBPF_EVENT_CHUNK_NEW).count;
	double reused = (double)figures_event_total(figures, GCBPF_EVENT_CHUNK_REUSED).count;
	GPtrArray *table = table_new();

	TABLE_ADD(table, "", "count", "bytes", "count/s", "bytes/s", "reuse");
	for (int event = 0; event < GCBPF_EVENTS; event++) {
		struct gcbpf_tally total = figures_event_total(figures, event);

		if (total.count)
			TABLE_ADD(table, titles[event], units_count(total.count).text,
				  units_bytes((double)total.bytes).text,
				  units_rough((double)total.count / seconds).text,
				  units_bytes((double)total.bytes / seconds).text,
				  event == GCBPF_EVENT_CHUNK_REUSED
					  ? units_percent(reused, fresh + reused).text
					  : "");
	}
	return table;
}

void heap_view_append_sizes(GString *out, const struct style *style, const struct figures *figures)
{
	g_autoptr(GPtrArray) table = table_new();
	const char *cells[GCBPF_EVENTS + 2] = {"size"};
	struct quantity counts[GCBPF_EVENTS];
	int events[GCBPF_EVENTS], shown = 0;

	if (!figures->sizes)
		return;
	for (int event = 0; event < GCBPF_EVENT_HEAP_CREATED; event++) {
		if (figures_event_total(figures, event).count) {
			events[shown++] = event;
			cells[shown] = figures_event_name(event);
		}
	}
	table_add(table, cells);
	for (int size = 0; size < GCBPF_SIZE_CLASSES; size++) {
		g_autofree char *label =
			g_strdup_printf("from %s", units_bytes(size ? 1U << size : 0).text);
		u64 any = 0;

		cells[0] = label;
		for (int i = 0; i < shown; i++) {
			u64 count = figures->sizes->classes[events[i]][size].count;

			counts[i] = units_rough((double)count);
			cells[i + 1] = counts[i].text;
			any |= count;
		}
		if (any)
			table_add(table, cells);
	}
	table_append(out, style, table);
}

static int heap_view_compare_types(const void *left, const void *right)
{
	const struct entry *types[] = {*(struct entry *const *)left, *(struct entry *const *)right};
	double live[2], total[2];

	for (int i = 0; i < 2; i++) {
		live[i] = (double)figures_live(types[i], GCBPF_EVENT_OBJECT_NEW).bytes +
			  (double)figures_live(types[i], GCBPF_EVENT_ARRAY_NEW).bytes;
		total[i] = (double)types[i]->type[GCBPF_EVENT_OBJECT_NEW].bytes +
			   (double)types[i]->type[GCBPF_EVENT_ARRAY_NEW].bytes;
	}
	if (live[0] != live[1])
		return live[0] < live[1] ? 1 : -1;
	return (total[0] < total[1]) - (total[0] > total[1]);
}

GPtrArray *heap_view_types(const struct figures *figures, bool of_totals, bool is_absolute)
{
	static const char *const suffixes[] = {"", "[]", " (weak)"};
	g_autoptr(GPtrArray) types = figures_entries(figures, TABLE_TYPES);
	const char *meaning = is_absolute ? "absolute" : "since attach";
	g_autofree char *title =
		g_strdup_printf("top types (live is %s)", of_totals ? meaning : "the change");
	GPtrArray *table = table_new();

	g_ptr_array_sort(types, heap_view_compare_types);
	TABLE_ADD(table, title, "live", "live bytes", "total", "total bytes");
	array_for_each(struct entry, type, types) {
		for (int made = 0; made < GCBPF_TYPE_EVENTS; made += 2) {
			g_autofree char *name = g_strconcat(type->name, suffixes[made / 2], NULL);
			struct live_tally live = figures_live(type, made);
			bool has_bytes = made != GCBPF_EVENT_WEAK_NEW;

			if (type->type[made].count || type->type[made + 1].count)
				TABLE_ADD(table, name, units_rough((double)live.count).text,
					  has_bytes ? units_bytes((double)live.bytes).text : "",
					  units_rough((double)type->type[made].count).text,
					  has_bytes
						  ? units_bytes((double)type->type[made].bytes).text
						  : "");
		}
	}
	return table;
}

static void heap_view_add_memory(GPtrArray *table, const char *name, const u64 *bytes)
{
	TABLE_ADD(table, name, units_bytes((double)bytes[MEMORY_RESERVED]).text,
		  units_bytes((double)bytes[MEMORY_COMMITTED]).text,
		  units_bytes((double)bytes[MEMORY_USED]).text);
}

void heap_view_append_memory(GString *out, const struct style *style, const struct figures *figures)
{
	g_autoptr(GPtrArray) allocators = figures_entries(figures, TABLE_MEMORY);
	g_autoptr(GPtrArray) table = table_new();
	u64 total[MEMORY_KINDS];

	TABLE_ADD(table, "memory", "reserved", "committed", "used");
	array_for_each(struct entry, allocator, allocators)
		heap_view_add_memory(table, allocator->name, allocator->memory);
	if (allocators->len > 1 && figures_memory_total(figures, total))
		heap_view_add_memory(table, "total", total);
	table_append(out, style, table);
}

char *heap_view_reading(const struct reading *reading)
{
	GString *out = g_string_new(reading->is_array ? "[" : "");
	const char *string = reading->strings;

	for (u32 i = 0; i < reading->kept; i++) {
		g_string_append(out, i ? ", " : "");
		if (reading->kind == VALUE_INT) {
			g_string_append_printf(out, "%" G_GINT64_FORMAT, reading->integers[i]);
		} else if (reading->kind == VALUE_FLOAT) {
			g_string_append_printf(out, "%g", reading->floats[i]);
		} else if (reading->kind == VALUE_BOOL) {
			g_string_append(out, reading->integers[i] ? "true" : "false");
		} else {
			g_string_append_printf(out, "\"%s\"", string);
			string += strlen(string) + 1;
		}
	}
	if (reading->is_array)
		g_string_append(out, reading->kept < reading->length ? ", …]" : "]");
	if (reading->is_unreadable)
		g_string_assign(out, UNKNOWN_NAME);
	return g_string_free(out, false);
}

void heap_view_append_values(GString *out, const struct style *style, const struct figures *figures)
{
	g_autoptr(GPtrArray) values = figures_entries(figures, TABLE_VALUES);
	g_autoptr(GPtrArray) table = table_new();

	TABLE_ADD(table, "marks and last values", "times");
	array_for_each(struct entry, value, values) {
		g_autofree char *reading = heap_view_reading(&value->value.last);
		g_autofree char *name =
			g_strconcat(value->name, *reading ? " = " : "", reading, NULL);

		TABLE_ADD(table, name, units_count(value->value.count).text);
	}
	table_append(out, style, table);
}
