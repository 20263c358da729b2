#include "recording/builder.h"

#include <string.h>

#include "io/varint.h"
#include "recording/origin_columns.h"
#include "recording/predict.h"

#define BLOCK_EVENTS 16384
#define BLOCK_BYTES (1 << 20) /* in memory, beside the columns */

/* A repeated field whose items are found by a key. */
struct index {
	GPtrArray *items;
	GHashTable *places; /* an item's index plus one */
};

struct builder {
	struct index strings, processes, paths, tracks;
	GPtrArray *explanations, *values, *tallies;
	struct stack_writer *stacks;
	GArray *span_origins, *lone_origins; /* of struct origin_cells */
	GPtrArray *owned;
	size_t owned_bytes;
	struct {
		size_t length;
		u64 last;
		u64 items[BLOCK_EVENTS];
	} columns[COLUMNS];
};

static guint builder_hash_track(const void *data)
{
	const Recording__Track *track = data;
	guint hash = (track->tid * 31 + track->process) * 31 + track->thread;

	return ((hash * 31 + track->cause) * 8191 + track->what) * 8 + track->kind;
}

static gboolean builder_same_track(const void *left, const void *right)
{
	const Recording__Track *a = left, *b = right;

	return a->kind == b->kind && a->process == b->process && a->tid == b->tid &&
	       a->thread == b->thread && a->what == b->what && a->cause == b->cause;
}

struct builder *builder_new(u32 stack_blocks)
{
	struct builder *builder = g_new0(struct builder, 1);

	builder->strings.places = g_hash_table_new(g_str_hash, g_str_equal);
	builder->processes.places = g_hash_table_new(NULL, NULL);
	builder->paths.places = g_hash_table_new(NULL, NULL);
	builder->tracks.places = g_hash_table_new(builder_hash_track, builder_same_track);
	builder->strings.items = g_ptr_array_new();
	builder->processes.items = g_ptr_array_new();
	builder->paths.items = g_ptr_array_new();
	builder->tracks.items = g_ptr_array_new();
	builder->explanations = g_ptr_array_new();
	builder->values = g_ptr_array_new();
	builder->tallies = g_ptr_array_new();
	builder->stacks = stack_writer_new(stack_blocks);
	builder->span_origins = g_array_new(false, false, sizeof(struct origin_cells));
	builder->lone_origins = g_array_new(false, false, sizeof(struct origin_cells));
	builder->owned = g_ptr_array_new_with_free_func(g_free);
	return builder;
}

static void builder_each_part(struct builder *builder, void (*on_table)(GHashTable *),
			      void (*on_array)(GPtrArray *))
{
	struct index *indexes[] = {&builder->strings, &builder->processes, &builder->paths,
				   &builder->tracks};

	for (size_t i = 0; i < G_N_ELEMENTS(indexes); i++) {
		on_table(indexes[i]->places);
		on_array(indexes[i]->items);
	}
	on_array(builder->explanations);
	on_array(builder->values);
	on_array(builder->tallies);
	on_array(builder->owned);
}

void builder_free(struct builder *builder)
{
	builder_each_part(builder, g_hash_table_unref, g_ptr_array_unref);
	stack_writer_free(builder->stacks);
	g_array_unref(builder->span_origins);
	g_array_unref(builder->lone_origins);
	g_free(builder);
}

void *builder_copy(struct builder *builder, const void *data, size_t bytes)
{
	void *copy = g_memdup2(data, bytes);

	g_ptr_array_add(builder->owned, copy);
	builder->owned_bytes += bytes;
	return copy;
}

void *builder_message(struct builder *builder, const ProtobufCMessageDescriptor *type)
{
	void *message = g_malloc(type->sizeof_message);

	g_ptr_array_add(builder->owned, message);
	builder->owned_bytes += type->sizeof_message;
	protobuf_c_message_init(type, message);
	return message;
}

static char *builder_text(struct builder *builder, const char *text)
{
	return text ? builder_copy(builder, text, strlen(text) + 1) : builder_text(builder, "");
}

static bool builder_find(const struct index *index, const void *key, u32 *place)
{
	*place = GPOINTER_TO_UINT(g_hash_table_lookup(index->places, key)) - 1;
	return *place != G_MAXUINT32;
}

static u32 builder_enter(struct index *index, const void *key, void *item)
{
	g_ptr_array_add(index->items, item);
	g_hash_table_insert(index->places, (void *)key, GUINT_TO_POINTER(index->items->len));
	return index->items->len - 1;
}

u32 builder_string(struct builder *builder, const char *text)
{
	char *copy;
	u32 place;

	/* The empty string comes first, where a field that is left out points. */
	if (!builder->strings.items->len)
		builder_enter(&builder->strings, "", "");
	if (!text || !*text)
		return 0;
	if (builder_find(&builder->strings, text, &place))
		return place;
	copy = builder_text(builder, text);
	return builder_enter(&builder->strings, copy, copy);
}

u32 builder_process(struct builder *builder, struct process *process)
{
	Recording__Process *item;
	u32 place;

	if (builder_find(&builder->processes, process, &place))
		return place;
	item = builder_message(builder, &recording__process__descriptor);
	item->id = process->id;
	item->pid = process->pid;
	item->comm = builder_text(builder, process->comm);
	item->runtime = builder_text(builder, process->runtime);
	item->description = builder_text(builder, process->description);
	item->cgroup = builder_text(builder, process->cgroup);
	item->service = builder_text(builder, process->service);
	item->service_is_given = process->service_is_given;
	item->pod_namespace = builder_text(builder, process->kubernetes.namespace);
	item->pod = builder_text(builder, process->kubernetes.pod);
	item->container = builder_text(builder, process->kubernetes.container);
	item->tells_pauses = process->tells_pauses;
	item->tells_cycles = process->tells_cycles;
	item->tells_other_stops = process->tells_other_stops;
	item->live_is_absolute = process->live_is_absolute;
	item->unobserved_ns = process->unobserved_ns;
	return builder_enter(&builder->processes, process, item);
}

u32 builder_path(struct builder *builder, struct process *process, const struct span *span)
{
	Recording__Path *item;
	u32 place;

	if (builder_find(&builder->paths, span, &place))
		return place;
	item = builder_message(builder, &recording__path__descriptor);
	item->process = builder_process(builder, process);
	item->parent = span->depth > 1 ? builder_path(builder, process, span->parent) + 1 : 0;
	item->type = span->type;
	item->name = builder_string(builder, span->name);
	return builder_enter(&builder->paths, span, item);
}

u32 builder_stack(struct builder *builder, struct callstack *stack)
{
	return stack_writer_add(builder->stacks, stack);
}

static u32 builder_track(struct builder *builder, const Recording__Track *key)
{
	Recording__Track *item;
	u32 place;

	if (builder_find(&builder->tracks, key, &place))
		return place;
	item = builder_copy(builder, key, sizeof(*key));
	return builder_enter(&builder->tracks, item, item);
}

Recording__Value *builder_value(struct builder *builder, const struct reading *reading)
{
	Recording__Value *value = builder_message(builder, &recording__value__descriptor);
	const char *string = reading->strings;

	value->kind = reading->kind;
	value->is_array = reading->is_array;
	value->is_unreadable = reading->is_unreadable;
	value->length = reading->length;
	value->n_items = reading->kept;
	value->items = builder_copy(builder, reading->integers, reading->kept * sizeof(s64));
	for (u32 i = 0; reading->kind == VALUE_STRING && i < reading->kept; i++) {
		value->items[i] = builder_string(builder, string);
		string += strlen(string) + 1;
	}
	return value;
}

static u64 *builder_ranking(struct builder *builder, const struct ranking *ranking, size_t *length)
{
	u64 pairs[2 * RANKING_SIZE];

	for (int i = 0; i < RANKING_SIZE && ranking->items[i].ns; i++) {
		pairs[(*length)++] = builder_string(builder, ranking->items[i].name);
		pairs[(*length)++] = ranking->items[i].ns;
	}
	return builder_copy(builder, pairs, *length * sizeof(u64));
}

static u64 *builder_tasks(struct builder *builder, const struct ranking *ranking, size_t *length)
{
	u64 pairs[2 * RANKING_SIZE];

	for (int i = 0; i < RANKING_SIZE && ranking->items[i].ns; i++) {
		pairs[(*length)++] = ranking->items[i].task.id;
		pairs[(*length)++] = ranking->items[i].task.ns;
	}
	return builder_copy(builder, pairs, *length * sizeof(u64));
}

static void builder_add_explanation(struct builder *builder, const struct pause *pause)
{
	Recording__Explanation *item =
		builder_message(builder, &recording__explanation__descriptor);
	const struct explanation *from = &pause->explanation;

	item->n_activity_ns = ACTIVITIES;
	item->activity_ns = builder_copy(builder, from->ns, sizeof(from->ns));
	item->cpu_ns = from->cpu_ns;
	item->switches = from->switches;
	item->minor_faults = from->minor_faults;
	item->major_faults = from->major_faults;
	item->quota_ns = from->quota_ns;
	item->period_ns = from->period_ns;
	item->threads = from->threads;
	item->syscalls = builder_ranking(builder, &from->syscalls, &item->n_syscalls);
	item->rivals = builder_ranking(builder, &from->competitors, &item->n_rivals);
	item->late_threads = builder_ranking(builder, &from->late_threads, &item->n_late_threads);
	item->competitor_tasks =
		builder_tasks(builder, &from->competitors, &item->n_competitor_tasks);
	item->late_tasks = builder_tasks(builder, &from->late_threads, &item->n_late_tasks);
	item->fault_io_ns = from->fault_io_ns;
	item->stack = builder_string(builder, pause->stack);
	g_ptr_array_add(builder->explanations, item);
}

static void builder_put(struct builder *builder, enum column column, u64 number)
{
	builder->columns[column].items[builder->columns[column].length++] = number;
}

static void builder_put_change(struct builder *builder, enum column column, u64 number)
{
	builder_put(builder, column, number - builder->columns[column].last);
	builder->columns[column].last = number;
}

static void builder_put_duration(struct builder *builder, const struct gc_event *event)
{
	builder_put(builder, COLUMN_ANCHOR, 0);
	builder_put(builder, COLUMN_DURATION, event->duration_ns);
}

static void builder_put_size(struct builder *builder, enum column column, u64 bytes)
{
	u64 change = bytes - builder->columns[column].last;

	builder_put(builder, column, bytes == HEAP_UNKNOWN ? 0 : change + ((s64)change >= 0));
	if (bytes != HEAP_UNKNOWN)
		builder->columns[column].last = bytes;
}

static struct origin_cells *builder_add_origin(struct builder *builder, GArray *rows,
					       const struct origin *origin, u64 unit_ns)
{
	struct origin_cells row = origin_columns_row(builder, origin, unit_ns);

	row.at[ORIGIN_COLUMN_EVENT] = builder->columns[COLUMN_TRACK].length;
	g_array_append_val(rows, row);
	return &g_array_index(rows, struct origin_cells, rows->len - 1);
}

/* It has no track, whose new kind an older reader would refuse. */
static void builder_add_lone_origin(struct builder *builder, const struct gc_event *event,
				    const Recording__Track *key)
{
	struct origin_cells *row =
		builder_add_origin(builder, builder->lone_origins, event->origin, 1);

	row->at[ORIGIN_COLUMN_PROCESS] = key->process;
	row->at[ORIGIN_COLUMN_TID] = key->tid;
	row->at[ORIGIN_COLUMN_OWN_THREAD] = key->thread;
	row->at[ORIGIN_COLUMN_TIME] = event->start_ns;
}

static void builder_add_span(struct builder *builder, const struct gc_event *event,
			     Recording__Track *key)
{
	const struct pause *pause = event->span.pause;

	key->kind = TRACK(SPAN);
	key->what = builder_path(builder, event->process, event->span.node);
	builder_put_duration(builder, event);
	builder_put(builder, COLUMN_CHILD, event->span.child_ns);
	builder_put(builder, COLUMN_CPU, event->span.cpu_ns);
	for (int kind = 0; kind < SPAN_ORIGINS; kind++)
		if (event->span.origins[kind])
			builder_add_origin(builder, builder->span_origins,
					   event->span.origins[kind],
					   event_charged_ns(event, kind));
	if (!pause)
		return;
	key->kind = pause->explanation.pauses ? TRACK(EXPLAINED_STOP) : TRACK(STOP);
	key->cause = builder_string(builder, pause->cause);
	builder_put(builder, COLUMN_SAFEPOINT, pause->stopping_ns);
	builder_put_size(builder, COLUMN_HEAP_BEFORE, pause->heap_before);
	builder_put_size(builder, COLUMN_HEAP_AFTER, pause->heap_after);
	if (pause->explanation.pauses)
		builder_add_explanation(builder, pause);
}

void builder_add_event(struct builder *builder, const struct gc_event *event)
{
	Recording__Track key = {
		PROTOBUF_C_MESSAGE_INIT(&recording__track__descriptor),
		.process = builder_process(builder, event->process),
		.tid = event->tid,
		.thread = builder_string(builder, event->thread),
	};

	switch (event->kind) {
	case EVENT_SPAN:
		builder_add_span(builder, event, &key);
		break;
	case EVENT_CYCLE:
		key.kind = TRACK(CYCLE);
		key.what = builder_string(builder, event->name);
		key.cause = builder_string(builder, event->collection.cause);
		builder_put_duration(builder, event);
		builder_put(builder, COLUMN_AMOUNT, event->collection.count);
		builder_put_size(builder, COLUMN_HEAP_BEFORE, event->collection.heap_before);
		builder_put_size(builder, COLUMN_HEAP_AFTER, event->collection.heap_after);
		break;
	case EVENT_COUNT:
		key.kind = TRACK(COUNT);
		key.what = builder_string(builder, event->name);
		builder_put(builder, COLUMN_AMOUNT, event->amount);
		break;
	case EVENT_VALUE:
		key.kind = TRACK(VALUE);
		key.what = builder_string(builder, event->name);
		g_ptr_array_add(builder->values, builder_value(builder, event->reading));
		break;
	case EVENT_OBJECT:
		key.kind = TRACK(OBJECT);
		key.what = event->object.operation;
		builder_put(builder, COLUMN_AMOUNT, event->object.bytes);
		builder_put_change(builder, COLUMN_ADDRESS, event->object.address);
		break;
	case EVENT_SWITCH:
		key.kind = TRACK(SWITCH);
		key.what = event->activity;
		builder_put_duration(builder, event);
		break;
	case EVENT_ORIGIN:
		builder_add_lone_origin(builder, event, &key);
		return;
	}
	builder_put(builder, COLUMN_TRACK, builder_track(builder, &key));
	builder_put_change(builder, COLUMN_END, event->start_ns + event->duration_ns);
	builder_put_change(builder, COLUMN_CYCLE, event->cycle);
}

void builder_add_tally(struct builder *builder, Recording__Tally *tally)
{
	g_ptr_array_add(builder->tallies, tally);
}

/* One more tally may add a whole tree of paths, so the tables stop well short of their limit. */
bool builder_is_full(const struct builder *builder)
{
	return builder->columns[COLUMN_TRACK].length == BLOCK_EVENTS ||
	       builder->lone_origins->len == BLOCK_EVENTS ||
	       stack_writer_is_full(builder->stacks) || builder->owned_bytes >= BLOCK_BYTES ||
	       builder->paths.items->len >= FORMAT_TABLE_LIMIT / 4 ||
	       builder->processes.items->len >= FORMAT_TABLE_LIMIT / 4;
}

void builder_append_message(GByteArray *out, const ProtobufCMessage *message)
{
	size_t bytes = protobuf_c_message_get_packed_size(message);
	size_t extra = message->descriptor == &recording__block__descriptor
			       ? sizeof(struct format_checksum)
			       : 0;
	const struct varint prefix = varint_of(bytes + extra);
	u8 *packed;

	g_byte_array_append(out, prefix.bytes, prefix.length);
	g_byte_array_set_size(out, out->len + bytes);
	packed = out->data + out->len - bytes;
	protobuf_c_message_pack(message, packed);
	g_byte_array_append(out, format_checksum(packed, bytes).bytes, extra);
}

static void builder_empty_array(GPtrArray *array)
{
	g_ptr_array_set_size(array, 0);
}

void builder_pack(struct builder *builder, Recording__Block block, GByteArray *out)
{
	Recording__Events events = RECORDING__EVENTS__INIT;

	for (int column = 0; column < COLUMNS; column++) {
		*format_column_length(&events, column) = builder->columns[column].length;
		*format_column_items(&events, column) = builder->columns[column].items;
		builder->columns[column].length = builder->columns[column].last = 0;
	}
	block.stacks = stack_writer_part(builder->stacks);
	block.span_origins =
		origin_columns_pack(builder, builder->span_origins, ORIGIN_COLUMNS_OF_SPANS);
	block.lone_origins = origin_columns_pack(builder, builder->lone_origins, ORIGIN_COLUMNS);
	FORMAT_LEND(events, explanations, builder->explanations);
	FORMAT_LEND(events, values, builder->values);
	FORMAT_LEND(block, strings, builder->strings.items);
	FORMAT_LEND(block, processes, builder->processes.items);
	FORMAT_LEND(block, paths, builder->paths.items);
	FORMAT_LEND(block, tracks, builder->tracks.items);
	FORMAT_LEND(block, tallies, builder->tallies);
	block.events = events.n_track ? &events : NULL;
	predict_subtract(&block);
	builder_append_message(out, &block.base);
	builder_each_part(builder, g_hash_table_remove_all, builder_empty_array);
	stack_writer_end_block(builder->stacks);
	builder->owned_bytes = 0;
}
