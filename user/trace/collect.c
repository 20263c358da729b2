#include "trace/collect.h"

#include "trace/decode.h"

struct collection {
	struct kernel *kernel;
	struct roster *roster;
	u64 orphans;
};

static void collect_span(const struct decoder *decoder, u64 what, const struct span_row *row)
{
	struct span *span = decode_path(decoder, what, row);
	u32 first = (what & ROW_KIND_MASK) * BUCKETS_PER_OCTAVE;

	/* A row with nothing in it only gives the path of a tentative span. */
	if (!span || !row->inverted_min_ns)
		return;
	stats_add_totals(&span->stats, row->sum_ns, ~row->inverted_min_ns, row->max_ns);
	for (u32 i = 0; i < BUCKETS_PER_OCTAVE; i++)
		stats_add_bucket(&span->stats, first + i, row->counts[i]);
	span->child_ns += row->child_ns;
	span->cpu_ns += row->cpu_ns;
}

static void collect_row(void *context, const struct row_key *key, const union row *row)
{
	struct collection *collection = context;
	struct figures *figures;
	struct decoder decoder;
	struct reading reading;

	if (!decode_for(&decoder, collection->kernel, collection->roster, key->process)) {
		collection->orphans++;
		return;
	}
	figures = &decoder.presence->process->recent;
	switch (key->what & ROW_KIND_MASK) {
	case ROW_NAME:
		decode_learn_name(&decoder, key->what, row->name);
		break;
	case ROW_COUNT:
		figures_entry(figures, TABLE_COUNTS, decode_name(&decoder, row->count.name))
			->count += row->count.sum;
		break;
	case ROW_CYCLE:
		figures_add_cycles(figures, decode_name(&decoder, row->cycle.name),
				   decode_cause(&decoder, row->cycle.cause), row->cycle.count,
				   row->cycle.sum_ns);
		break;
	case ROW_HEAP:
		figures->heap_before = row->heap.before;
		figures->heap_after = row->heap.after;
		figures->reclaimed_bytes += row->heap.reclaimed;
		break;
	case ROW_VALUE:
		decode_value(&row->value.last, &reading);
		figures_add_values(figures, decode_name(&decoder, row->value.last.name),
				   row->value.count, &reading);
		break;
	case ROW_GAPS:
		for (int gap = 0; gap < GAP_KINDS; gap++)
			figures->gaps[gap] += row->gaps[gap];
		break;
	default:
		collect_span(&decoder, key->what, &row->span);
	}
}

u64 collect_rows(struct kernel *kernel, struct roster *roster)
{
	struct collection collection = {kernel, roster, 0};

	kernel_drain_rows(kernel, collect_row, &collection);
	return collection.orphans;
}
