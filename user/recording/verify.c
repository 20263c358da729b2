#include "recording/verify.h"

#include "recording/origin_columns.h"

#define MOST_STRINGS (16UL * FORMAT_TABLE_LIMIT)
#define MOST_IN_BUCKET (1ULL << 40)

static bool verify_path(const Recording__Block *block, size_t index)
{
	const Recording__Path *path = block->paths[index];
	int depth = 1;

	if (path->process >= block->n_processes || path->name >= block->n_strings ||
	    path->type >= SPAN_TYPES || path->parent > index)
		return false;
	for (const Recording__Path *at = path; at->parent; depth++) {
		at = block->paths[at->parent - 1];
		if (at->process != path->process)
			return false;
	}
	return depth <= SPAN_DEPTH;
}

static bool verify_track(const Recording__Block *block, const Recording__Track *track)
{
	if (track->process >= block->n_processes || track->thread >= block->n_strings ||
	    track->cause >= block->n_strings)
		return false;
	switch (track->kind) {
	case TRACK(SPAN):
	case TRACK(STOP):
	case TRACK(EXPLAINED_STOP):
		return track->what < block->n_paths &&
		       block->paths[track->what]->process == track->process &&
		       (track->kind == TRACK(SPAN) || !block->paths[track->what]->parent);
	case TRACK(CYCLE):
	case TRACK(COUNT):
	case TRACK(VALUE):
		return track->what < block->n_strings;
	case TRACK(OBJECT):
		return track->what < GCBPF_EVENTS;
	case TRACK(SWITCH):
		return track->what < ACTIVITIES;
	default:
		return false;
	}
}

static bool verify_value(const Recording__Block *block, const Recording__Value *value)
{
	size_t most = value->kind == VALUE_STRING ? VALUE_STRINGS : VALUE_NUMBERS;

	if (value->kind > VALUE_STRING ||
	    value->n_items > (value->kind == VALUE_MARK ? 0 : (value->is_array ? most : 1)))
		return false;
	for (size_t i = 0; value->kind == VALUE_STRING && i < value->n_items; i++)
		if ((u64)value->items[i] >= block->n_strings)
			return false;
	return true;
}

/* Groups of `size` numbers, each led by an index below `limit`. */
static bool verify_groups(const u64 *numbers, size_t length, size_t size, u64 limit)
{
	for (size_t i = 0; i < length; i += size)
		if (numbers[i] >= limit)
			return false;
	return length % size == 0;
}

static bool verify_explanation(const Recording__Block *block, const Recording__Explanation *item)
{
	return item->n_activity_ns >= ACTIVITIES && item->stack < block->n_strings &&
	       verify_groups(item->activity_ns, item->n_activity_ns, 1, FORMAT_TIME_LIMIT) &&
	       verify_groups(item->syscalls, item->n_syscalls, 2, block->n_strings) &&
	       verify_groups(item->rivals, item->n_rivals, 2, block->n_strings) &&
	       verify_groups(item->late_threads, item->n_late_threads, 2, block->n_strings);
}

static bool verify_events(const Recording__Block *block, Recording__Events *events)
{
	size_t of_kind[TRACK_KINDS] = {0};

	for (size_t i = 0; i < events->n_track; i++) {
		if (events->track[i] >= block->n_tracks)
			return false;
		of_kind[block->tracks[events->track[i]]->kind]++;
	}
	for (int column = 0; column < COLUMNS; column++) {
		size_t needed = 0;

		for (int kind = 0; kind < TRACK_KINDS; kind++)
			needed += format_has_column(kind, column) ? of_kind[kind] : 0;
		if (needed != *format_column_length(events, column))
			return false;
	}
	for (size_t i = 0; i < events->n_values; i++)
		if (!verify_value(block, events->values[i]))
			return false;
	for (size_t i = 0; i < events->n_explanations; i++)
		if (!verify_explanation(block, events->explanations[i]))
			return false;
	return events->n_values == of_kind[TRACK(VALUE)] &&
	       events->n_explanations == of_kind[TRACK(EXPLAINED_STOP)];
}

static bool verify_rows(const Recording__Block *block, Recording__Row **rows, size_t length,
			bool tallied)
{
	for (size_t i = 0; i < length; i++) {
		const Recording__Row *row = rows[i];

		if (row->table >= TABLES || format_is_tallied(row->table) != tallied ||
		    row->name >= block->n_strings || row->n_numbers < format_row_length(row->table))
			return false;
		if (row->table == TABLE_VALUES && !(row->last && verify_value(block, row->last)))
			return false;
	}
	return true;
}

static bool verify_span_total(const Recording__Block *block, const Recording__SpanTotal *total,
			      u32 process)
{
	bool has_any = false;

	if (total->path >= block->n_paths || block->paths[total->path]->process != process ||
	    total->min_ns > total->max_ns || total->max_ns >= FORMAT_TIME_LIMIT ||
	    (u64)total->first_bucket + total->n_counts > BUCKET_OCTAVES * BUCKETS_PER_OCTAVE)
		return false;
	for (size_t i = 0; i < total->n_counts; i++)
		has_any |= total->counts[i] != 0;
	return has_any && verify_groups(total->counts, total->n_counts, 1, MOST_IN_BUCKET);
}

static bool verify_vitals(const Recording__Block *block, const Recording__Vitals *vitals)
{
	for (size_t i = 0; i < vitals->n_settings; i++)
		if (vitals->settings[i]->name >= block->n_strings)
			return false;
	return MAX(vitals->collector, vitals->limit_setting) < block->n_strings;
}

static bool verify_tally(const Recording__Block *block, const Recording__Tally *tally)
{
	const Recording__Totals *totals = tally->totals;

	for (size_t i = 0; totals && i < totals->n_spans; i++)
		if (!verify_span_total(block, totals->spans[i], tally->process))
			return false;
	return tally->process < block->n_processes &&
	       (tally->observed_ns | tally->process_cpu_ns | tally->gc_cpu_ns |
		tally->open_pause_ns) < FORMAT_TIME_LIMIT &&
	       (!tally->open_pause_ns || tally->open_pause_name < block->n_strings) &&
	       (!tally->vitals || verify_vitals(block, tally->vitals)) &&
	       verify_groups(tally->sizes, tally->n_sizes, 3, GCBPF_EVENTS * GCBPF_SIZE_CLASSES) &&
	       verify_rows(block, tally->rows, tally->n_rows, true) &&
	       (!totals ||
		(totals->n_spans <= block->n_paths &&
		 origin_columns_verify(block, totals->origins, ORIGIN_COLUMNS_OF_TOTALS) &&
		 verify_rows(block, totals->rows, totals->n_rows, false)));
}

const char *verify_block(Recording__Block *block)
{
	if (MAX(MAX(block->n_processes, block->n_tallies), MAX(block->n_paths, block->n_tracks)) >
		    FORMAT_TABLE_LIMIT ||
	    block->n_strings > MOST_STRINGS)
		return "an oversized table";
	if ((block->start_ns | block->end_ns | block->interval_start_ns | block->interval_ns) >=
	    FORMAT_TIME_LIMIT)
		return "an impossible time";
	if (block->stacks && !stack_table_verify(block->stacks))
		return "a bad stack";
	if (!origin_columns_verify(block, block->span_origins, ORIGIN_COLUMNS_OF_SPANS) ||
	    !origin_columns_verify(block, block->lone_origins, ORIGIN_COLUMNS))
		return "a bad origin";
	for (size_t i = 0; i < block->n_paths; i++)
		if (!verify_path(block, i))
			return "a bad path";
	for (size_t i = 0; i < block->n_tracks; i++)
		if (!verify_track(block, block->tracks[i]))
			return "a bad track";
	for (size_t i = 0; i < block->n_tallies; i++)
		if (!verify_tally(block, block->tallies[i]))
			return "a bad tally";
	return block->events && !verify_events(block, block->events) ? "bad events" : NULL;
}
