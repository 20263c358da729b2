#include "decode/collect.h"

#include "decode/heaps.h"
#include "decode/stacks.h"
#include "resolve/runtime.h"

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
	if (row->type != SPAN_OTHER_STOP && runtime_at(decoder->instance->runtime)->works_in_spans)
		decoder->instance->process->recent.gc_cpu_ns += row->thread_cpu_ns;
}

void collect_row(const struct decoder *decoder, u64 what, const union row *row)
{
	struct figures *figures = &decoder->instance->process->recent;
	char thread[NAME_SIZE];
	struct reading reading;
	struct origin origin;

	switch (what & ROW_KIND_MASK) {
	case ROW_NAME:
		decode_learn_name(decoder, what, row->name);
		break;
	case ROW_COUNT:
		figures_entry(figures, TABLE_COUNTS, decode_name(decoder, row->count.name))
			->count += row->count.sum;
		break;
	case ROW_CYCLE:
		figures_add_cycles(figures, decode_name(decoder, row->cycle.name),
				   decode_cause(decoder, row->cycle.cause), row->cycle.count,
				   row->cycle.sum_ns);
		break;
	case ROW_HEAP:
		figures->heap_before = row->heap.before;
		figures->heap_after = row->heap.after;
		figures->reclaimed_bytes += row->heap.reclaimed;
		break;
	case ROW_LIVE:
		heaps_take_row(decoder->instance, &row->live);
		break;
	case ROW_VALUE:
		decode_value(&row->value.last, &reading);
		figures_add_values(figures, decode_name(decoder, row->value.last.name),
				   row->value.count, &reading);
		break;
	case ROW_ORIGIN:
		origin = stacks_origin(decoder, &row->origin, thread);
		origins_add(&figures->origins, &origin);
		break;
	case ROW_CPU:
		figures->gc_cpu_ns += row->cpu_ns;
		break;
	case ROW_GAPS:
		for (int gap = 0; gap < GAP_KINDS; gap++)
			figures->gaps[gap] += row->gaps[gap];
		break;
	default:
		collect_span(decoder, what, &row->span);
	}
}
