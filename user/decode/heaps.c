#include "decode/heaps.h"

#include "base/array.h"
#include "scope/procfs.h"

struct heap {
	u32 tid;  /* 0 for the one that threads share */
	u64 size; /* after its last collection */
	u64 live; /* after its last whole one, or lower if it has been since */
	u64 last_ns;
	bool is_known, is_gone;
};

struct heap_sample {
	struct live_sample sample;
	struct heap *heap;
};

struct heaps {
	GPtrArray *all;
	GArray *samples;
};

static struct heap *heaps_find(struct heaps *heaps, u32 tid)
{
	struct heap *added;

	array_for_each(struct heap, heap, heaps->all)
		if (heap->tid == tid)
			return heap;
	added = g_new0(struct heap, 1);
	added->tid = tid;
	g_ptr_array_add(heaps->all, added);
	return added;
}

void heaps_take_row(struct instance *instance, const struct live_row *row)
{
	struct heap *heap;

	if (!instance->heaps) {
		instance->heaps = g_new(struct heaps, 1);
		instance->heaps->all = g_ptr_array_new_with_free_func(g_free);
		instance->heaps->samples = g_array_new(false, false, sizeof(struct heap_sample));
	}
	heap = heaps_find(instance->heaps, row->tid);
	for (int kind = 0; kind < LIVE_KINDS; kind++) {
		const struct heap_sample item = {
			{row->kinds[kind].at_ns, row->kinds[kind].amount, kind}, heap};

		heap->last_ns = MAX(heap->last_ns, item.sample.at_ns);
		if (item.sample.at_ns)
			g_array_append_val(instance->heaps->samples, item);
	}
}

/* The sort is stable, so the samples of one hit stay in the order of their kinds. */
static int heaps_compare_times(const void *left, const void *right)
{
	const struct live_sample *a = left, *b = right;

	return (a->at_ns > b->at_ns) - (a->at_ns < b->at_ns);
}

static u64 heaps_sum(const struct heaps *heaps, const struct heap_sample *item)
{
	const struct live_sample *sample = &item->sample;
	struct heap *own = item->heap;
	u64 sum = 0;

	if (sample->kind == LIVE_MARKED)
		return 0;
	own->size = sample->amount;
	if (sample->kind == LIVE_WHOLE || !own->is_known || own->size < own->live)
		own->live = own->size;
	own->is_known = true;
	array_for_each(struct heap, heap, heaps->all)
		if (!heap->is_gone || heap->last_ns >= sample->at_ns)
			sum += sample->kind == LIVE_WHOLE ? heap->live : heap->size;
	return sum;
}

void heaps_flush(struct instance *instance, u64 clock_offset_ns, bool has_exited)
{
	struct heaps *heaps = instance->heaps;

	if (!heaps || !heaps->samples->len)
		return;
	array_for_each(struct heap, heap, heaps->all) {
		g_autofree char *comm = heap->tid ? procfs_read_comm(heap->tid) : NULL;

		heap->is_gone = heap->tid && !comm && !has_exited;
	}
	g_array_sort(heaps->samples, heaps_compare_times);
	for (guint i = 0; i < heaps->samples->len; i++) {
		const struct heap_sample *item =
			&g_array_index(heaps->samples, struct heap_sample, i);

		live_take(instance->process,
			  &(struct live_sample){MIN(item->sample.at_ns + clock_offset_ns,
						    instance->process->seen_until_ns),
						heaps_sum(heaps, item), item->sample.kind});
	}
	g_array_set_size(heaps->samples, 0);
	for (guint i = heaps->all->len; i-- > 0;)
		if (((struct heap *)heaps->all->pdata[i])->is_gone)
			g_ptr_array_remove_index_fast(heaps->all, i);
}

void heaps_free(struct heaps *heaps)
{
	g_ptr_array_unref(heaps->all);
	g_array_unref(heaps->samples);
	g_free(heaps);
}
