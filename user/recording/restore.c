#include "recording/restore.h"

#include <string.h>

#include "recording/origin_columns.h"

#define LONGEST_STRING (2 * VALUE_BYTES)

struct origin_cursor {
	const Recording__Origins *origins;
	size_t row;
	u64 event, time_ns; /* of the row before */
};

/* Where one pass over a block's columns has got to. */
struct cursor {
	const struct restore *restore;
	u64 from_ns, to_ns;
	event_handler *handler;
	void *context;
	const u64 *next[COLUMNS];
	u64 last[COLUMNS];
	Recording__Explanation **explanations;
	Recording__Value **values;
	const Recording__Track *pause_track;
	struct pause pause;
	struct reading reading;
	struct origin_cursor of_spans, lone;
	struct origin origins[SPAN_ORIGINS];
};

void restore_open(struct restore *restore)
{
	const Recording__Block *block = restore->block;

	if (block->stacks)
		stack_reader_take(restore->stacks, block->stacks);
	restore->strings = g_new0(char *, block->n_strings + 1);
	for (size_t i = 0; i < block->n_strings; i++)
		restore->strings[i] = text_clean(block->strings[i], LONGEST_STRING);
	restore->paths = g_new(struct span *, block->n_paths);
	for (size_t i = 0; i < block->n_paths; i++) {
		const Recording__Path *path = block->paths[i];

		restore->paths[i] =
			span_child(path->parent ? restore->paths[path->parent - 1]
						: restore->processes[path->process]->total.spans,
				   path->type, restore->strings[path->name]);
	}
}

void restore_close(struct restore *restore)
{
	g_strfreev(restore->strings);
	g_free(restore->processes);
	g_free(restore->paths);
}

/* The text is clean, so only cutting it takes care. */
static void restore_copy(char *buffer, size_t size, const char *text)
{
	size_t length = strlen(text);

	if (length < size)
		memcpy(buffer, text, length + 1);
	else
		text_clean_into(buffer, size, text, length);
}

static void restore_value(const struct restore *restore, const Recording__Value *value,
			  struct reading *reading)
{
	size_t room = sizeof(reading->strings) / (value->is_array ? VALUE_STRINGS : 1);
	char *at = reading->strings;

	reading->kind = value->kind;
	reading->is_array = value->is_array;
	reading->is_unreadable = value->is_unreadable;
	reading->length = value->length;
	reading->kept = value->n_items;
	for (u32 i = 0; i < reading->kept; i++) {
		if (reading->kind == VALUE_STRING) {
			restore_copy(at, room, restore->strings[value->items[i]]);
			at += strlen(at) + 1;
		} else {
			reading->integers[i] = value->items[i];
		}
	}
}

static void restore_ranking(const struct restore *restore, const u64 *pairs, size_t length,
			    struct ranking *ranking)
{
	for (size_t i = 0; i < MIN(length / 2, RANKING_SIZE); i++) {
		restore_copy(ranking->items[i].name, NAME_SIZE, restore->strings[pairs[2 * i]]);
		ranking->items[i].ns = pairs[2 * i + 1];
	}
}

static void restore_tasks(const u64 *pairs, size_t length, struct ranking *ranking)
{
	for (size_t i = 0; i < MIN(length / 2, RANKING_SIZE); i++)
		ranking->items[i].task = (struct task_time){
			.ns = MIN(pairs[2 * i + 1], ranking->items[i].ns), .id = (u32)pairs[2 * i]};
}

static void restore_explanation(const struct restore *restore, const Recording__Explanation *item,
				struct pause *pause)
{
	struct explanation *into = &pause->explanation;

	*into = (struct explanation){
		.pauses = 1,
		.cpu_ns = item->cpu_ns,
		.switches = item->switches,
		.minor_faults = item->minor_faults,
		.major_faults = item->major_faults,
		.quota_ns = item->quota_ns,
		.period_ns = item->period_ns,
		.threads = item->threads,
	};
	memcpy(into->ns, item->activity_ns, sizeof(into->ns));
	restore_ranking(restore, item->syscalls, item->n_syscalls, &into->syscalls);
	restore_ranking(restore, item->rivals, item->n_rivals, &into->competitors);
	restore_ranking(restore, item->late_threads, item->n_late_threads, &into->late_threads);
	restore_tasks(item->competitor_tasks, item->n_competitor_tasks, &into->competitors);
	restore_tasks(item->late_tasks, item->n_late_tasks, &into->late_threads);
	into->fault_io_ns = MIN(item->fault_io_ns, into->ns[ACTIVITY_FAULT]);
	restore_copy(pause->stack, sizeof(pause->stack), restore->strings[item->stack]);
}

static u64 restore_take(struct cursor *cursor, enum column column)
{
	return *cursor->next[column]++;
}

static u64 restore_take_change(struct cursor *cursor, enum column column)
{
	return cursor->last[column] += restore_take(cursor, column);
}

static u64 restore_take_size(struct cursor *cursor, enum column column)
{
	u64 stored = restore_take(cursor, column);

	return stored ? cursor->last[column] += stored - ((s64)stored > 0) : HEAP_UNKNOWN;
}

static void restore_take_duration(struct cursor *cursor, struct gc_event *event)
{
	event->duration_ns = restore_take(cursor, COLUMN_DURATION);
	event->start_ns -= event->duration_ns;
}

static void restore_take_pause(struct cursor *cursor, const Recording__Track *track,
			       struct gc_event *event)
{
	struct pause *pause = &cursor->pause;

	if (cursor->pause_track != track) {
		cursor->pause_track = track;
		pause->tid = track->tid;
		pause->type = event->span.node->type;
		restore_copy(pause->name, sizeof(pause->name), event->name);
		restore_copy(pause->cause, sizeof(pause->cause),
			     cursor->restore->strings[track->cause]);
		restore_copy(pause->thread, sizeof(pause->thread), event->thread);
	}
	pause->start_ns = event->start_ns;
	pause->duration_ns = event->duration_ns;
	pause->stopping_ns = restore_take(cursor, COLUMN_SAFEPOINT);
	pause->heap_before = restore_take_size(cursor, COLUMN_HEAP_BEFORE);
	pause->heap_after = restore_take_size(cursor, COLUMN_HEAP_AFTER);
	if (track->kind == TRACK(EXPLAINED_STOP)) {
		restore_explanation(cursor->restore, *cursor->explanations++, pause);
	} else if (pause->explanation.pauses) {
		pause->explanation = (struct explanation){0};
		*pause->stack = '\0';
	}
	event->span.pause = pause;
}

static void restore_take_event(struct cursor *cursor, const Recording__Track *track,
			       struct gc_event *event)
{
	const struct restore *restore = cursor->restore;

	switch (track->kind) {
	case TRACK(CYCLE):
		event->kind = EVENT_CYCLE;
		event->name = restore->strings[track->what];
		restore_take_duration(cursor, event);
		event->collection.cause = restore->strings[track->cause];
		event->collection.count = restore_take(cursor, COLUMN_AMOUNT);
		event->collection.heap_before = restore_take_size(cursor, COLUMN_HEAP_BEFORE);
		event->collection.heap_after = restore_take_size(cursor, COLUMN_HEAP_AFTER);
		break;
	case TRACK(COUNT):
		event->kind = EVENT_COUNT;
		event->name = restore->strings[track->what];
		event->amount = restore_take(cursor, COLUMN_AMOUNT);
		break;
	case TRACK(VALUE):
		event->kind = EVENT_VALUE;
		event->name = restore->strings[track->what];
		restore_value(restore, *cursor->values++, &cursor->reading);
		event->reading = &cursor->reading;
		break;
	case TRACK(OBJECT):
		event->kind = EVENT_OBJECT;
		event->object.operation = track->what;
		event->object.bytes = restore_take(cursor, COLUMN_AMOUNT);
		event->object.address = restore_take_change(cursor, COLUMN_ADDRESS);
		break;
	case TRACK(SWITCH):
		event->kind = EVENT_SWITCH;
		restore_take_duration(cursor, event);
		event->activity = track->what;
		break;
	default:
		event->kind = EVENT_SPAN;
		event->span.node = restore->paths[track->what];
		event->name = event->span.node->name;
		restore_take_duration(cursor, event);
		event->span.child_ns = restore_take(cursor, COLUMN_CHILD);
		event->span.cpu_ns = restore_take(cursor, COLUMN_CPU);
		if (track->kind != TRACK(SPAN))
			restore_take_pause(cursor, track, event);
	}
}

static void restore_hand_over(const struct cursor *cursor, const struct gc_event *event)
{
	if (event->start_ns < cursor->from_ns || event->start_ns >= cursor->to_ns)
		return;
	event_accumulate(event, &event->process->total);
	cursor->handler(cursor->context, event);
}

static bool restore_has_origin(struct origin_cursor *at, size_t event)
{
	if (!at->origins || at->row == at->origins->n_kind ||
	    at->event + at->origins->event[at->row] != event)
		return false;
	at->event = event;
	return true;
}

static void restore_span_origins(struct cursor *cursor, size_t index, struct gc_event *event)
{
	for (struct origin_cursor *at = &cursor->of_spans; restore_has_origin(at, index);
	     at->row++) {
		const enum origin_kind kind = at->origins->kind[at->row] / 2;

		if (event->kind != EVENT_SPAN || kind >= SPAN_ORIGINS)
			continue;
		cursor->origins[kind] = origin_columns_at(cursor->restore, at->origins, at->row,
							  event_charged_ns(event, kind));
		event->span.origins[kind] = &cursor->origins[kind];
	}
}

static void restore_lone_origins(struct cursor *cursor, size_t before)
{
	const struct restore *restore = cursor->restore;

	for (struct origin_cursor *at = &cursor->lone; restore_has_origin(at, before); at->row++) {
		const struct origin origin = origin_columns_at(restore, at->origins, at->row, 1);
		const struct gc_event event = {
			EVENT_ORIGIN,
			restore->processes[at->origins->process[at->row]],
			at->origins->tid[at->row],
			.start_ns = at->time_ns += at->origins->time_ns[at->row],
			.name = origin.name,
			.thread = restore->strings[at->origins->own_thread[at->row]],
			.origin = &origin,
		};

		restore_hand_over(cursor, &event);
	}
}

void restore_events(const struct restore *restore, u64 from_ns, u64 to_ns, event_handler *handler,
		    void *context)
{
	Recording__Events *events = restore->block->events;
	struct cursor cursor = {restore,
				from_ns,
				to_ns,
				handler,
				context,
				.of_spans = {restore->block->span_origins},
				.lone = {restore->block->lone_origins}};

	restore_lone_origins(&cursor, 0);
	if (!events)
		return;
	for (int column = 0; column < COLUMNS; column++)
		cursor.next[column] = *format_column_items(events, column);
	cursor.explanations = events->explanations;
	cursor.values = events->values;
	for (size_t i = 0; i < events->n_track; i++) {
		const Recording__Track *track = restore->block->tracks[events->track[i]];
		struct gc_event event = {
			.process = restore->processes[track->process],
			.tid = track->tid,
			.thread = restore->strings[track->thread],
			.cycle = restore_take_change(&cursor, COLUMN_CYCLE),
			.start_ns = restore_take_change(&cursor, COLUMN_END),
		};

		event.process->seen_until_ns = MAX(event.process->seen_until_ns, event.start_ns);
		restore_take_event(&cursor, track, &event);
		restore_span_origins(&cursor, i, &event);
		restore_hand_over(&cursor, &event);
		restore_lone_origins(&cursor, i + 1);
	}
}

static u64 restore_share(u64 number, double share)
{
	double part = (double)number * share + 0.5;

	return share < 1 && part < 0x1p63 ? (u64)part : number;
}

static void restore_rows(const struct restore *restore, Recording__Row **rows, size_t length,
			 double share, struct figures *figures)
{
	for (size_t i = 0; i < length; i++) {
		const Recording__Row *row = rows[i];
		struct entry *entry =
			figures_entry(figures, row->table, restore->strings[row->name]);
		u64 *numbers = format_row_numbers(entry);

		for (size_t at = 0; at < format_row_length(row->table); at++)
			numbers[at] =
				row->table == TABLE_MEMORY
					? row->numbers[at]
					: numbers[at] + restore_share(row->numbers[at], share);
		if (row->table == TABLE_VALUES)
			restore_value(restore, row->last, &entry->value.last);
	}
}

void restore_tally(const struct restore *restore, const Recording__Tally *tally, double share,
		   struct figures *figures)
{
	figures->observed_ns += restore_share(tally->observed_ns, share);
	figures->gaps[GAP_UNMATCHED] += restore_share(tally->unmatched, share);
	figures->gaps[GAP_TOO_DEEP] += restore_share(tally->too_deep, share);
	figures->heap_before = tally->heap_before - 1;
	figures->heap_after = tally->heap_after - 1;
	figures->reclaimed_bytes += restore_share(tally->reclaimed_bytes, share);
	figures->process_cpu_ns += restore_share(tally->process_cpu_ns, share);
	figures->gc_cpu_ns += restore_share(tally->gc_cpu_ns, share);
	figures->gc_queued_ns += restore_share(tally->gc_queued_ns, share);
	figures->throttled_ns += restore_share(tally->throttled_ns, share);
	figures->tells_gc_cpu |= tally->tells_gc_cpu;
	if (tally->counts_sizes)
		figures_sizes(figures);
	for (const u64 *triple = tally->sizes; triple && triple < tally->sizes + tally->n_sizes;
	     triple += 3) {
		struct gcbpf_tally *size =
			&figures_sizes(figures)->classes[*triple / GCBPF_SIZE_CLASSES]
							[*triple % GCBPF_SIZE_CLASSES];

		size->count += restore_share(triple[1], share);
		size->bytes += restore_share(triple[2], share);
	}
	restore_rows(restore, tally->rows, tally->n_rows, share, figures);
}

void restore_open_pause(const struct restore *restore, const Recording__Tally *tally,
			struct open_pause *open)
{
	open->ns = tally->open_pause_ns;
	if (open->ns)
		restore_copy(open->name, NAME_SIZE, restore->strings[tally->open_pause_name]);
}

void restore_vitals(const struct restore *restore, const Recording__Vitals *item,
		    struct vitals *vitals)
{
	*vitals = (struct vitals){
		.heap_limit = item->heap_limit,
		.rss = item->rss,
		.memory_limit = item->memory_limit,
		.host_available = item->host_available,
		.cgroup_used = item->cgroup_used,
		.cpus = item->cpus,
		.millicpu_limit = item->millicpu_limit,
	};
	restore_copy(vitals->collector, VITALS_NAME, restore->strings[item->collector]);
	restore_copy(vitals->limit_setting, VITALS_NAME, restore->strings[item->limit_setting]);
	for (size_t i = 0; i < MIN(item->n_settings, VITALS_SETTINGS); i++) {
		const Recording__Setting *setting = item->settings[i];
		char name[VITALS_NAME];

		restore_copy(name, sizeof(name), restore->strings[setting->name]);
		vitals_set(vitals, name, setting->value, MIN(setting->unit, SETTING_THOUSANDTHS));
	}
}

void restore_totals(const struct restore *restore, const Recording__Totals *totals,
		    struct figures *figures)
{
	if (totals->n_spans)
		span_empty(figures->spans);
	for (size_t i = 0; i < totals->n_spans; i++) {
		const Recording__SpanTotal *total = totals->spans[i];
		struct span *span = restore->paths[total->path];

		stats_add_totals(&span->stats, total->sum_ns, total->min_ns, total->max_ns);
		for (size_t at = 0; at < total->n_counts; at++)
			stats_add_bucket(&span->stats, total->first_bucket + at, total->counts[at]);
		span->child_ns += total->child_ns;
		span->cpu_ns += total->cpu_ns;
	}
	for (int table = 0; table < TABLES; table++)
		if (!format_is_tallied(table))
			g_clear_pointer(&figures->tables[table], g_hash_table_unref);
	restore_rows(restore, totals->rows, totals->n_rows, 1, figures);
	g_clear_pointer(&figures->origins, origins_free);
	for (size_t i = 0; totals->origins && i < totals->origins->n_kind; i++) {
		const struct origin origin = origin_columns_at(restore, totals->origins, i, 1);

		origins_restore(&figures->origins, &origin);
	}
}
