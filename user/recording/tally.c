#include "recording/tally.h"

#include "base/array.h"
#include "recording/origin_columns.h"

static void *tally_keep(struct builder *builder, const GPtrArray *array, size_t *length)
{
	*length = array->len;
	return builder_copy(builder, array->pdata, array->len * sizeof(void *));
}

static Recording__Row **tally_rows(struct builder *builder, const struct figures *figures,
				   bool tallied, size_t *length)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new();

	for (int table = 0; table < TABLES; table++) {
		g_autoptr(GPtrArray) entries = NULL;

		if (format_is_tallied(table) != tallied)
			continue;
		entries = figures_entries(figures, table);
		array_for_each(struct entry, entry, entries) {
			Recording__Row *row = builder_message(builder, &recording__row__descriptor);

			row->table = table;
			row->name = builder_string(builder, entry->name);
			row->n_numbers = format_row_length(table);
			row->numbers = builder_copy(builder, format_row_numbers(entry),
						    row->n_numbers * sizeof(u64));
			if (table == TABLE_VALUES)
				row->last = builder_value(builder, &entry->value.last);
			g_ptr_array_add(rows, row);
		}
	}
	return tally_keep(builder, rows, length);
}

static Recording__Origins *tally_origins(struct builder *builder, const struct origins *origins)
{
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct origin_cells));

	for (int kind = 0; kind < ORIGIN_KINDS; kind++) {
		g_autoptr(GPtrArray) ranked = origins_ranked(origins, kind);

		array_for_each(struct origin, origin, ranked)
			g_array_append_vals(rows, origin_columns_row(builder, origin, 1).at, 1);
	}
	return origin_columns_pack(builder, rows, ORIGIN_COLUMNS_OF_TOTALS);
}

static Recording__Totals *tally_totals(struct builder *builder, struct process *process,
				       bool with_spans)
{
	Recording__Totals *totals = builder_message(builder, &recording__totals__descriptor);
	g_autoptr(GPtrArray) spans = span_flatten(process->total.spans);
	g_autoptr(GPtrArray) items = g_ptr_array_new();

	array_for_each(struct span, span, spans) {
		const struct stats *stats = &span->stats;
		Recording__SpanTotal *item;

		if (!stats->count || !with_spans)
			continue;
		item = builder_message(builder, &recording__span_total__descriptor);
		item->path = builder_path(builder, process, span);
		item->sum_ns = stats->sum_ns;
		item->min_ns = stats->min_ns;
		item->max_ns = stats->max_ns;
		item->child_ns = span->child_ns;
		item->cpu_ns = span->cpu_ns;
		item->first_bucket = stats->first;
		item->n_counts = stats->length;
		item->counts = builder_copy(builder, stats->counts, stats->length * sizeof(u64));
		g_ptr_array_add(items, item);
	}
	totals->spans = tally_keep(builder, items, &totals->n_spans);
	totals->rows = tally_rows(builder, &process->total, false, &totals->n_rows);
	totals->origins = tally_origins(builder, process->total.origins);
	return totals;
}

static u64 *tally_sizes(struct builder *builder, const struct sizes *sizes, size_t *length)
{
	u64 triples[3 * GCBPF_EVENTS * GCBPF_SIZE_CLASSES];

	for (int i = 0; sizes && i < GCBPF_EVENTS * GCBPF_SIZE_CLASSES; i++) {
		struct gcbpf_tally size =
			sizes->classes[i / GCBPF_SIZE_CLASSES][i % GCBPF_SIZE_CLASSES];

		if (!size.count && !size.bytes)
			continue;
		triples[(*length)++] = i;
		triples[(*length)++] = size.count;
		triples[(*length)++] = size.bytes;
	}
	return builder_copy(builder, triples, *length * sizeof(u64));
}

static Recording__Vitals *tally_vitals(struct builder *builder, const struct vitals *vitals)
{
	Recording__Vitals *item = builder_message(builder, &recording__vitals__descriptor);
	Recording__Setting *settings[VITALS_SETTINGS];

	for (u32 i = 0; i < vitals->setting_count; i++) {
		settings[i] = builder_message(builder, &recording__setting__descriptor);
		settings[i]->name = builder_string(builder, vitals->settings[i].name);
		settings[i]->value = vitals->settings[i].value;
		settings[i]->unit = vitals->settings[i].unit;
	}
	item->n_settings = vitals->setting_count;
	item->settings = builder_copy(builder, settings, item->n_settings * sizeof(void *));
	item->collector = builder_string(builder, vitals->collector);
	item->heap_limit = vitals->heap_limit;
	item->limit_setting = builder_string(builder, vitals->limit_setting);
	item->rss = vitals->rss;
	item->memory_limit = vitals->memory_limit;
	item->host_available = vitals->host_available;
	item->cgroup_used = vitals->cgroup_used;
	item->cpus = vitals->cpus;
	item->millicpu_limit = vitals->millicpu_limit;
	return item;
}

static u64 *tally_live(struct builder *builder, const struct process *process, size_t *length)
{
	const GArray *samples = process->recent.live;
	u64 triples[3 * LIVE_RECENT_LIMIT];

	for (guint i = 0; samples && i < samples->len; i++) {
		const struct live_sample *sample = &g_array_index(samples, struct live_sample, i);

		triples[(*length)++] = sample->kind;
		triples[(*length)++] = process->seen_until_ns - sample->at_ns;
		triples[(*length)++] = sample->amount;
	}
	return builder_copy(builder, triples, *length * sizeof(u64));
}

void tally_add(struct builder *builder, struct process *process, u64 end_ns,
	       enum tally_totals totals)
{
	Recording__Tally *tally = builder_message(builder, &recording__tally__descriptor);
	const struct figures *recent = &process->recent;

	tally->process = builder_process(builder, process);
	tally->observed_ns = recent->observed_ns;
	tally->exited = process->exited;
	if (process->seen_until_ns)
		tally->unseen_end_ns =
			MAX(end_ns - MIN(end_ns, process->seen_until_ns), (u64)process->exited);
	tally->unmatched = recent->gaps[GAP_UNMATCHED];
	tally->too_deep = recent->gaps[GAP_TOO_DEEP];
	tally->heap_before = recent->heap_before + 1;
	tally->heap_after = recent->heap_after + 1;
	tally->reclaimed_bytes = recent->reclaimed_bytes;
	tally->process_cpu_ns = recent->process_cpu_ns;
	tally->gc_cpu_ns = recent->gc_cpu_ns;
	tally->gc_queued_ns = recent->gc_queued_ns;
	tally->throttled_ns = recent->throttled_ns;
	tally->tells_gc_cpu = recent->tells_gc_cpu;
	tally->was_oom_killed = process->was_oom_killed;
	tally->open_pause_ns = process->open_pause.ns;
	if (process->open_pause.ns)
		tally->open_pause_name = builder_string(builder, process->open_pause.name);
	tally->vitals = tally_vitals(builder, &process->vitals);
	tally->live = tally_live(builder, process, &tally->n_live);
	tally->counts_sizes = recent->sizes != NULL;
	tally->sizes = tally_sizes(builder, recent->sizes, &tally->n_sizes);
	tally->rows = tally_rows(builder, recent, true, &tally->n_rows);
	tally->totals =
		totals ? tally_totals(builder, process, totals == TOTALS_OF_SPANS_TOO) : NULL;
	builder_add_tally(builder, tally);
}
