#include "recording/draft.h"

#include <string.h>

#include "output/varint.h"
#include "recording/guess.h"

#define BLOCK_EVENTS 16384
#define BLOCK_BYTES (1 << 20) /* in memory, beside the columns */

struct track_key {
	u32 kind, process, tid, thread, what, cause;
};

/* A repeated field whose items are found by a key. */
struct index {
	GPtrArray *items;
	GHashTable *places; /* an item's index plus one */
};

struct draft {
	struct index strings, processes, paths, tracks;
	GPtrArray *explanations, *values, *tallies;
	GPtrArray *owned;
	size_t owned_bytes;
	u32 last_id;
	struct {
		size_t length;
		u64 last;
		u64 items[BLOCK_EVENTS];
	} columns[COLUMNS];
};

static guint draft_hash_track(const void *data)
{
	const struct track_key *key = data;

	return ((((key->tid * 31 + key->process) * 31 + key->thread) * 31 + key->cause) * 8191 +
		key->what) *
		       8 +
	       key->kind;
}

static gboolean draft_same_track(const void *left, const void *right)
{
	return !memcmp(left, right, sizeof(struct track_key));
}

struct draft *draft_new(void)
{
	struct draft *draft = g_new0(struct draft, 1);

	draft->strings.places = g_hash_table_new(g_str_hash, g_str_equal);
	draft->processes.places = g_hash_table_new(NULL, NULL);
	draft->paths.places = g_hash_table_new(NULL, NULL);
	draft->tracks.places = g_hash_table_new(draft_hash_track, draft_same_track);
	draft->strings.items = g_ptr_array_new();
	draft->processes.items = g_ptr_array_new();
	draft->paths.items = g_ptr_array_new();
	draft->tracks.items = g_ptr_array_new();
	draft->explanations = g_ptr_array_new();
	draft->values = g_ptr_array_new();
	draft->tallies = g_ptr_array_new();
	draft->owned = g_ptr_array_new_with_free_func(g_free);
	return draft;
}

static void draft_each_part(struct draft *draft, void (*on_table)(GHashTable *),
			    void (*on_array)(GPtrArray *))
{
	struct index *indexes[] = {&draft->strings, &draft->processes, &draft->paths,
				   &draft->tracks};

	for (size_t i = 0; i < G_N_ELEMENTS(indexes); i++) {
		on_table(indexes[i]->places);
		on_array(indexes[i]->items);
	}
	on_array(draft->explanations);
	on_array(draft->values);
	on_array(draft->tallies);
	on_array(draft->owned);
}

void draft_free(struct draft *draft)
{
	draft_each_part(draft, g_hash_table_unref, g_ptr_array_unref);
	g_free(draft);
}

static void *draft_own(struct draft *draft, void *memory, size_t bytes)
{
	g_ptr_array_add(draft->owned, memory);
	draft->owned_bytes += bytes;
	return memory;
}

void *draft_copy(struct draft *draft, const void *data, size_t bytes)
{
	return draft_own(draft, g_memdup2(data, bytes), bytes);
}

void *draft_message(struct draft *draft, const ProtobufCMessageDescriptor *type)
{
	void *message = draft_own(draft, g_malloc(type->sizeof_message), type->sizeof_message);

	protobuf_c_message_init(type, message);
	return message;
}

static char *draft_text(struct draft *draft, const char *text)
{
	return text ? draft_copy(draft, text, strlen(text) + 1) : draft_text(draft, "");
}

static bool draft_find(const struct index *index, const void *key, u32 *place)
{
	*place = GPOINTER_TO_UINT(g_hash_table_lookup(index->places, key)) - 1;
	return *place != G_MAXUINT32;
}

static u32 draft_enter(struct index *index, const void *key, void *item)
{
	g_ptr_array_add(index->items, item);
	g_hash_table_insert(index->places, (void *)key, GUINT_TO_POINTER(index->items->len));
	return index->items->len - 1;
}

u32 draft_string(struct draft *draft, const char *text)
{
	char *copy;
	u32 place;

	/* The empty string comes first, where a field that is left out points. */
	if (!draft->strings.items->len)
		draft_enter(&draft->strings, "", "");
	if (!text || !*text)
		return 0;
	if (draft_find(&draft->strings, text, &place))
		return place;
	copy = draft_text(draft, text);
	return draft_enter(&draft->strings, copy, copy);
}

u32 draft_process(struct draft *draft, struct process *process)
{
	Recording__Process *item;
	u32 place;

	if (draft_find(&draft->processes, process, &place))
		return place;
	if (!process->client_tag)
		process->client_tag = ++draft->last_id;
	item = draft_message(draft, &recording__process__descriptor);
	item->id = process->client_tag;
	item->pid = process->pid;
	item->comm = draft_text(draft, process->comm);
	item->runtime = draft_text(draft, process->runtime);
	item->description = draft_text(draft, process->description);
	item->cgroup = draft_text(draft, process->cgroup);
	item->tells_pauses = process->tells_pauses;
	item->tells_cycles = process->tells_cycles;
	item->tells_other_stops = process->tells_other_stops;
	item->live_is_absolute = process->live_is_absolute;
	item->unobserved_ns = process->unobserved_ns;
	return draft_enter(&draft->processes, process, item);
}

u32 draft_path(struct draft *draft, struct process *process, const struct span *span)
{
	Recording__Path *item;
	u32 place;

	if (draft_find(&draft->paths, span, &place))
		return place;
	item = draft_message(draft, &recording__path__descriptor);
	item->process = draft_process(draft, process);
	item->parent = span->depth > 1 ? draft_path(draft, process, span->parent) + 1 : 0;
	item->type = span->type;
	item->name = draft_string(draft, span->name);
	return draft_enter(&draft->paths, span, item);
}

static u32 draft_track(struct draft *draft, const struct track_key *key)
{
	Recording__Track *item;
	u32 place;

	if (draft_find(&draft->tracks, key, &place))
		return place;
	item = draft_message(draft, &recording__track__descriptor);
	item->kind = key->kind;
	item->process = key->process;
	item->tid = key->tid;
	item->thread = key->thread;
	item->what = key->what;
	item->cause = key->cause;
	return draft_enter(&draft->tracks, draft_copy(draft, key, sizeof(*key)), item);
}

Recording__Value *draft_value(struct draft *draft, const struct reading *reading)
{
	Recording__Value *value = draft_message(draft, &recording__value__descriptor);
	const char *string = reading->strings;

	value->kind = reading->kind;
	value->is_array = reading->is_array;
	value->is_unreadable = reading->is_unreadable;
	value->length = reading->length;
	value->n_items = reading->kept;
	value->items = draft_copy(draft, reading->integers, reading->kept * sizeof(s64));
	for (u32 i = 0; reading->kind == VALUE_STRING && i < reading->kept; i++) {
		value->items[i] = draft_string(draft, string);
		string += strlen(string) + 1;
	}
	return value;
}

static u64 *draft_ranking(struct draft *draft, const struct ranking *ranking, size_t *length)
{
	u64 pairs[2 * RANKING_SIZE];

	for (int i = 0; i < RANKING_SIZE && ranking->items[i].ns; i++) {
		pairs[(*length)++] = draft_string(draft, ranking->items[i].name);
		pairs[(*length)++] = ranking->items[i].ns;
	}
	return draft_copy(draft, pairs, *length * sizeof(u64));
}

static void draft_add_explanation(struct draft *draft, const struct pause *pause)
{
	Recording__Explanation *item = draft_message(draft, &recording__explanation__descriptor);
	const struct explanation *from = &pause->explanation;

	item->n_activity_ns = ACTIVITIES;
	item->activity_ns = draft_copy(draft, from->ns, sizeof(from->ns));
	item->cpu_ns = from->cpu_ns;
	item->switches = from->switches;
	item->minor_faults = from->minor_faults;
	item->major_faults = from->major_faults;
	item->quota_ns = from->quota_ns;
	item->period_ns = from->period_ns;
	item->threads = from->threads;
	item->syscalls = draft_ranking(draft, &from->syscalls, &item->n_syscalls);
	item->rivals = draft_ranking(draft, &from->rivals, &item->n_rivals);
	item->late_threads = draft_ranking(draft, &from->late_threads, &item->n_late_threads);
	item->stack = draft_string(draft, pause->stack);
	g_ptr_array_add(draft->explanations, item);
}

static void draft_put(struct draft *draft, enum column column, u64 number)
{
	draft->columns[column].items[draft->columns[column].length++] = number;
}

static void draft_put_change(struct draft *draft, enum column column, u64 number)
{
	draft_put(draft, column, number - draft->columns[column].last);
	draft->columns[column].last = number;
}

static void draft_put_duration(struct draft *draft, const struct gc_event *event)
{
	draft_put(draft, COLUMN_ANCHOR, 0);
	draft_put(draft, COLUMN_DURATION, event->duration_ns);
}

static void draft_put_size(struct draft *draft, enum column column, u64 bytes)
{
	u64 change = bytes - draft->columns[column].last;

	draft_put(draft, column, bytes == HEAP_UNKNOWN ? 0 : change + ((s64)change >= 0));
	if (bytes != HEAP_UNKNOWN)
		draft->columns[column].last = bytes;
}

static void draft_add_span(struct draft *draft, const struct gc_event *event, struct track_key *key)
{
	const struct pause *pause = event->span.pause;

	key->kind = TRACK(SPAN);
	key->what = draft_path(draft, event->process, event->span.node);
	draft_put_duration(draft, event);
	draft_put(draft, COLUMN_CHILD, event->span.child_ns);
	draft_put(draft, COLUMN_CPU, event->span.cpu_ns);
	if (!pause)
		return;
	key->kind = pause->explanation.pauses ? TRACK(EXPLAINED_STOP) : TRACK(STOP);
	key->cause = draft_string(draft, pause->cause);
	draft_put(draft, COLUMN_SAFEPOINT, pause->stopping_ns);
	draft_put_size(draft, COLUMN_HEAP_BEFORE, pause->heap_before);
	draft_put_size(draft, COLUMN_HEAP_AFTER, pause->heap_after);
	if (pause->explanation.pauses)
		draft_add_explanation(draft, pause);
}

void draft_add_event(struct draft *draft, const struct gc_event *event)
{
	struct track_key key = {
		.process = draft_process(draft, event->process),
		.tid = event->tid,
		.thread = draft_string(draft, event->thread),
	};

	switch (event->kind) {
	case EVENT_SPAN:
		draft_add_span(draft, event, &key);
		break;
	case EVENT_CYCLE:
		key.kind = TRACK(CYCLE);
		key.what = draft_string(draft, event->name);
		key.cause = draft_string(draft, event->collection.cause);
		draft_put_duration(draft, event);
		draft_put(draft, COLUMN_AMOUNT, event->collection.count);
		draft_put_size(draft, COLUMN_HEAP_BEFORE, event->collection.heap_before);
		draft_put_size(draft, COLUMN_HEAP_AFTER, event->collection.heap_after);
		break;
	case EVENT_COUNT:
		key.kind = TRACK(COUNT);
		key.what = draft_string(draft, event->name);
		draft_put(draft, COLUMN_AMOUNT, event->amount);
		break;
	case EVENT_VALUE:
		key.kind = TRACK(VALUE);
		key.what = draft_string(draft, event->name);
		g_ptr_array_add(draft->values, draft_value(draft, event->reading));
		break;
	case EVENT_OBJECT:
		key.kind = TRACK(OBJECT);
		key.what = event->object.operation;
		draft_put(draft, COLUMN_AMOUNT, event->object.bytes);
		draft_put_change(draft, COLUMN_ADDRESS, event->object.address);
		break;
	case EVENT_SWITCH:
		key.kind = TRACK(SWITCH);
		key.what = event->activity;
		draft_put_duration(draft, event);
		break;
	}
	draft_put(draft, COLUMN_TRACK, draft_track(draft, &key));
	draft_put_change(draft, COLUMN_END, event->start_ns + event->duration_ns);
	draft_put_change(draft, COLUMN_CYCLE, event->cycle);
}

void draft_add_tally(struct draft *draft, Recording__Tally *tally)
{
	g_ptr_array_add(draft->tallies, tally);
}

/* One more tally may add a whole tree of paths, so the tables stop well short of their limit. */
bool draft_is_full(const struct draft *draft)
{
	return draft->columns[COLUMN_TRACK].length == BLOCK_EVENTS ||
	       draft->owned_bytes >= BLOCK_BYTES ||
	       draft->paths.items->len >= FORMAT_TABLE_LIMIT / 4 ||
	       draft->processes.items->len >= FORMAT_TABLE_LIMIT / 4;
}

void draft_append_message(GByteArray *out, const ProtobufCMessage *message)
{
	size_t bytes = protobuf_c_message_get_packed_size(message);
	const struct varint prefix = varint_of(bytes);

	g_byte_array_append(out, prefix.bytes, prefix.length);
	g_byte_array_set_size(out, out->len + bytes);
	protobuf_c_message_pack(message, out->data + out->len - bytes);
}

static void draft_empty_array(GPtrArray *array)
{
	g_ptr_array_set_size(array, 0);
}

#define LEND(message, field, array) \
	((message).n_##field = (array)->len, (message).field = (void *)(array)->pdata)

void draft_pack(struct draft *draft, Recording__Block block, GByteArray *out)
{
	Recording__Events events = RECORDING__EVENTS__INIT;

	for (int column = 0; column < COLUMNS; column++) {
		*format_column_length(&events, column) = draft->columns[column].length;
		*format_column_items(&events, column) = draft->columns[column].items;
		draft->columns[column].length = draft->columns[column].last = 0;
	}
	LEND(events, explanations, draft->explanations);
	LEND(events, values, draft->values);
	LEND(block, strings, draft->strings.items);
	LEND(block, processes, draft->processes.items);
	LEND(block, paths, draft->paths.items);
	LEND(block, tracks, draft->tracks.items);
	LEND(block, tallies, draft->tallies);
	block.events = events.n_track ? &events : NULL;
	guess_subtract(&block);
	draft_append_message(out, &block.base);
	draft_each_part(draft, g_hash_table_remove_all, draft_empty_array);
	draft->owned_bytes = 0;
}
