#include "model/figures.h"

#include <string.h>

#include "base/array.h"

#define FEW_UNMATCHED 16
#define SPANS_PER_UNMATCHED 10

#define PAYLOAD_SIZE(member) sizeof(((struct entry *)0)->member)

size_t figures_payload_size(enum table table)
{
	static const size_t sizes[TABLES] = {
		PAYLOAD_SIZE(cycles), PAYLOAD_SIZE(count), PAYLOAD_SIZE(type),
		PAYLOAD_SIZE(memory), PAYLOAD_SIZE(value),
	};

	return sizes[table];
}

void figures_init(struct figures *figures)
{
	*figures = (struct figures){.spans = span_new_root()};
	figures_empty(figures);
}

void figures_empty(struct figures *figures)
{
	span_empty(figures->spans);
	for (int table = 0; table < TABLES; table++)
		g_clear_pointer(&figures->tables[table], g_hash_table_unref);
	for (int i = 0; i < LONGEST_PAUSES; i++)
		g_free(figures->longest[i]);
	g_clear_pointer(&figures->live, g_array_unref);
	origins_free(figures->origins);
	g_free(figures->sizes);
	g_free(figures->explanation);
	*figures = (struct figures){
		.spans = figures->spans,
		.heap_before = HEAP_UNKNOWN,
		.heap_after = HEAP_UNKNOWN,
	};
}

void figures_release(struct figures *figures)
{
	figures_empty(figures);
	span_free(figures->spans);
}

struct entry *figures_entry(struct figures *figures, enum table table, const char *name)
{
	struct entry *entry;

	if (!figures->tables[table])
		figures->tables[table] =
			g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	entry = g_hash_table_lookup(figures->tables[table], name);
	if (entry)
		return entry;
	if (g_hash_table_size(figures->tables[table]) >= TABLE_LIMIT &&
	    strcmp(name, OTHER_NAME) != 0)
		return figures_entry(figures, table, OTHER_NAME);
	entry = g_malloc0(offsetof(struct entry, count) + figures_payload_size(table));
	entry->name = g_strdup(name);
	g_hash_table_insert(figures->tables[table], entry->name, entry);
	return entry;
}

struct sizes *figures_sizes(struct figures *figures)
{
	if (!figures->sizes)
		figures->sizes = g_new0(struct sizes, 1);
	return figures->sizes;
}

struct explanation *figures_explanation(struct figures *figures)
{
	if (!figures->explanation)
		figures->explanation = g_new0(struct explanation, 1);
	return figures->explanation;
}

void figures_add_cycles(struct figures *figures, const char *name, const char *cause, u64 count,
			u64 sum_ns)
{
	g_autofree char *with_cause = *cause ? g_strconcat(name, " (", cause, ")", NULL) : NULL;
	struct entry *entry = figures_entry(figures, TABLE_CYCLES, with_cause ? with_cause : name);

	entry->cycles.count += count;
	entry->cycles.sum_ns += sum_ns;
}

void figures_add_values(struct figures *figures, const char *name, u64 count,
			const struct reading *last)
{
	struct entry *entry = figures_entry(figures, TABLE_VALUES, name);

	entry->value.count += count;
	entry->value.last = *last;
}

static void figures_rank_pause(struct figures *figures, const struct pause *pause)
{
	struct pause **longest = figures->longest;
	int at = LONGEST_PAUSES - 1;

	if (longest[at] && longest[at]->duration_ns >= pause->duration_ns)
		return;
	g_free(longest[at]);
	for (; at > 0 && (!longest[at - 1] || longest[at - 1]->duration_ns < pause->duration_ns);
	     at--)
		longest[at] = longest[at - 1];
	longest[at] = g_memdup2(pause, figures_pause_size(pause));
}

void figures_add_pause(struct figures *figures, const struct pause *pause)
{
	if (pause->type != SPAN_PAUSE)
		return;
	figures->pauses_tell_heap |=
		pause->heap_before != HEAP_UNKNOWN && pause->heap_after != HEAP_UNKNOWN;
	if (pause->explanation.pauses)
		explain_merge(figures_explanation(figures), &pause->explanation);
	figures_rank_pause(figures, pause);
}

static void figures_add_words(void *into, const void *from, size_t bytes)
{
	for (size_t i = 0; i < bytes / sizeof(u64); i++)
		((u64 *)into)[i] += ((const u64 *)from)[i];
}

static void figures_merge_table(struct figures *into, GHashTable *from, enum table table)
{
	GHashTableIter iterator;
	struct entry *entry;

	g_hash_table_iter_init(&iterator, from);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&entry)) {
		struct entry *sum = figures_entry(into, table, entry->name);

		if (table == TABLE_MEMORY)
			memcpy(sum->memory, entry->memory, sizeof(sum->memory));
		else if (table == TABLE_VALUES)
			figures_add_values(into, sum->name, entry->value.count, &entry->value.last);
		else
			figures_add_words(&sum->count, &entry->count, figures_payload_size(table));
	}
}

void figures_merge(struct figures *into, const struct figures *from)
{
	into->observed_ns += from->observed_ns;
	into->idle_ns += from->idle_ns;
	into->process_cpu_ns += from->process_cpu_ns;
	into->gc_cpu_ns += from->gc_cpu_ns;
	into->gc_queued_ns += from->gc_queued_ns;
	into->throttled_ns += from->throttled_ns;
	into->tells_gc_cpu |= from->tells_gc_cpu;
	span_merge(into->spans, from->spans);
	for (int table = 0; table < TABLES; table++)
		if (from->tables[table])
			figures_merge_table(into, from->tables[table], table);
	origins_merge(&into->origins, from->origins);
	if (from->sizes)
		figures_add_words(figures_sizes(into), from->sizes, sizeof(*from->sizes));
	if (from->explanation)
		explain_merge(figures_explanation(into), from->explanation);
	if (from->heap_after != HEAP_UNKNOWN) {
		into->heap_before = from->heap_before;
		into->heap_after = from->heap_after;
	}
	into->reclaimed_bytes += from->reclaimed_bytes;
	into->pauses_tell_heap |= from->pauses_tell_heap;
	figures_add_words(into->gaps, from->gaps, sizeof(from->gaps));
	for (int i = 0; i < LONGEST_PAUSES && from->longest[i]; i++)
		figures_rank_pause(into, from->longest[i]);
}

static int figures_compare_names(const void *left, const void *right)
{
	return strcmp((*(struct entry *const *)left)->name, (*(struct entry *const *)right)->name);
}

GPtrArray *figures_entries(const struct figures *figures, enum table table)
{
	GPtrArray *entries = g_ptr_array_new();
	GHashTableIter iterator;
	void *entry;

	if (!figures->tables[table])
		return entries;
	g_hash_table_iter_init(&iterator, figures->tables[table]);
	while (g_hash_table_iter_next(&iterator, NULL, &entry))
		g_ptr_array_add(entries, entry);
	g_ptr_array_sort(entries, figures_compare_names);
	return entries;
}

u64 figures_cycles(const struct figures *figures)
{
	g_autoptr(GPtrArray) kinds = figures_entries(figures, TABLE_CYCLES);
	u64 cycles = 0;

	array_for_each(struct entry, kind, kinds)
		cycles += kind->cycles.count;
	return cycles;
}

struct gcbpf_tally figures_event_total(const struct figures *figures, enum gcbpf_event event)
{
	struct gcbpf_tally total = {0};

	for (int i = 0; figures->sizes && i < GCBPF_SIZE_CLASSES; i++)
		figures_add_words(&total, &figures->sizes->classes[event][i], sizeof(total));
	return total;
}

bool figures_are_unreliable(const struct figures *figures)
{
	u64 unmatched = figures->gaps[GAP_UNMATCHED], matched = 0;

	if (unmatched <= FEW_UNMATCHED)
		return false;
	array_for_each(struct span, span, figures->spans->children)
		matched += span->stats.count;
	return unmatched > MAX(matched, figures_cycles(figures)) / SPANS_PER_UNMATCHED;
}

bool figures_has_concurrent_work(const struct figures *figures)
{
	array_for_each(struct span, span, figures->spans->children)
		if (span->stats.count &&
		    (span->type == SPAN_CONCURRENT || span->type == SPAN_STALL))
			return true;
	return false;
}

bool figures_sizes_span_work(const struct figures *figures)
{
	return !figures->pauses_tell_heap && figures_has_concurrent_work(figures);
}

struct live_tally figures_live(const struct entry *type, enum gcbpf_type_event made)
{
	const struct gcbpf_tally *tally = &type->type[made], *freed = tally + 1;

	return (struct live_tally){(s64)(tally->count - freed->count),
				   (s64)(tally->bytes - freed->bytes)};
}

const char *figures_event_name(enum gcbpf_event event)
{
	static const char *const names[GCBPF_EVENTS] = {
		"alloc", "new", "reused", "marked", "swept", "freed", "created", "disposed",
	};

	return names[event];
}

bool figures_memory_total(const struct figures *figures, u64 bytes[MEMORY_KINDS])
{
	g_autoptr(GPtrArray) allocators = figures_entries(figures, TABLE_MEMORY);

	memset(bytes, 0, MEMORY_KINDS * sizeof(u64));
	array_for_each(struct entry, allocator, allocators)
		figures_add_words(bytes, allocator->memory, sizeof(allocator->memory));
	return allocators->len;
}
