#include "decode/events.h"

#include <string.h>

#include "base/clock.h"
#include "decode/blame.h"
#include "decode/charges.h"
#include "decode/stacks.h"
#include "scope/procfs.h"

/* For one thread, and the threads of one process. */
#define TENTATIVE_SPANS_LIMIT 4096
#define TENTATIVE_THREADS_LIMIT 256

#define THREAD_NAMES_LIMIT 16384 /* of one process */

struct events {
	struct events_config config;
	struct blame *blame;
	struct charges *charges;
	u64 clock_offset_ns;
	struct pause pause; /* too large to clear for each message */
};

/* A span inside a pause that may have been abandoned; see bpf/spans.h. */
struct tentative_span {
	struct gc_event event;
	bool is_pause;
};

/* A reading that was interrupted halfway would pass for a step of the clock. */
static u64 events_clock_offset(void)
{
	for (;;) {
		u64 before_ns = clock_now_ns(), wall_ns = clock_read_ns(CLOCK_REALTIME);

		if (clock_now_ns() - before_ns < NS_PER_MS)
			return wall_ns - before_ns;
	}
}

struct events *events_new(const struct events_config *config)
{
	struct events *events = g_new0(struct events, 1);

	events->config = *config;
	events->blame = blame_new(config->kernel);
	events->charges = charges_new(config->handler, config->context);
	events->clock_offset_ns = events_clock_offset();
	return events;
}

void events_free(struct events *events)
{
	blame_free(events->blame);
	charges_free(events->charges);
	g_free(events);
}

void events_read_clock(struct events *events)
{
	u64 offset_ns = events_clock_offset();

	/* Each reading jitters, which would shift a span against its own phases. */
	if (offset_ns - events->clock_offset_ns + 10 * NS_PER_MS <= 20 * NS_PER_MS)
		return;
	events->config.snapshot->clock_step_ns += (s64)(offset_ns - events->clock_offset_ns);
	events->clock_offset_ns = offset_ns;
}

static const char *events_name_thread(struct instance *instance, u32 tid, const char *raw)
{
	char *name = g_hash_table_lookup(instance->threads, GUINT_TO_POINTER(tid));

	if (name && !strncmp(name, raw, COMM_SIZE))
		return name;
	if (g_hash_table_size(instance->threads) >= THREAD_NAMES_LIMIT)
		g_hash_table_remove_all(instance->threads);
	name = text_clean(raw, COMM_SIZE);
	g_hash_table_insert(instance->threads, GUINT_TO_POINTER(tid), name);
	return name;
}

/* A thread that has hit no probe, and is only seen switching, has sent no name. */
static const char *events_thread_name(struct instance *instance, u32 tid)
{
	const char *name = g_hash_table_lookup(instance->threads, GUINT_TO_POINTER(tid));
	g_autofree char *comm = name ? NULL : procfs_read_comm(tid);

	return name ? name : events_name_thread(instance, tid, comm ? comm : "");
}

static void events_emit(struct events *events, struct instance *instance, struct gc_event *event)
{
	const struct events_config *config = &events->config;
	const struct pause *pause = event->kind == EVENT_SPAN ? event->span.pause : NULL;

	if (event->kind == EVENT_SPAN && !(config->streams & STREAM_SPANS) &&
	    !((config->streams & STREAM_PAUSES) && (pause || event_is_stall(event)) &&
	      event->duration_ns >= config->min_pause_ns))
		return;
	event->thread = pause ? pause->thread : events_thread_name(instance, event->tid);
	if (event->kind == EVENT_SPAN)
		charges_attach(events->charges, event);
	if (event->kind != EVENT_ORIGIN || !charges_hold(events->charges, event))
		config->handler(config->context, event);
}

static struct pause *events_start_pause(struct events *events, struct gc_event *event)
{
	struct pause *pause = &events->pause;

	pause->start_ns = event->start_ns;
	pause->duration_ns = event->duration_ns;
	pause->stopping_ns = 0;
	pause->heap_before = pause->heap_after = HEAP_UNKNOWN;
	pause->tid = event->tid;
	pause->type = event->span.node->type;
	g_strlcpy(pause->name, event->name, sizeof(pause->name));
	*pause->cause = *pause->thread = *pause->stack = '\0';
	if (pause->explanation.pauses)
		pause->explanation = (struct explanation){0};
	event->span.pause = pause;
	return pause;
}

/* The same span, with all of its path above `depth` taken away. */
static struct span *events_reroot(struct span *span, u32 depth)
{
	struct span *root = span;

	if (span->depth > depth)
		return span_child(events_reroot(span->parent, depth), span->type, span->name);
	while (root->parent)
		root = root->parent;
	return span_child(root, span->type, span->name);
}

static void events_commit_tentative(struct events *events, struct instance *instance,
				    GArray *tentative, bool abandoned)
{
	u64 top_start_ns = G_MAXUINT64;
	u32 top_depth = 0;

	/* Backwards, a span comes before its phases. */
	for (guint i = tentative->len; abandoned && i-- > 0;) {
		struct tentative_span *span = &g_array_index(tentative, struct tentative_span, i);

		if (span->is_pause && span->event.start_ns < top_start_ns) {
			top_start_ns = span->event.start_ns;
			top_depth = span->event.span.node->depth;
		}
		if (span->event.start_ns >= top_start_ns)
			span->event.span.node = events_reroot(span->event.span.node, top_depth);
	}
	for (guint i = 0; i < tentative->len; i++) {
		struct gc_event *event = &g_array_index(tentative, struct tentative_span, i).event;

		if (event->span.node->depth == 1)
			events_start_pause(events, event);
		event_accumulate(event, &event->process->recent);
		events_emit(events, instance, event);
	}
}

void events_close_instance(struct events *events, struct instance *instance)
{
	GHashTableIter iterator;
	void *tentative;

	g_hash_table_iter_init(&iterator, instance->tentative);
	while (g_hash_table_iter_next(&iterator, NULL, &tentative)) {
		events_commit_tentative(events, instance, tentative, true);
		instance->process->recent.gaps[GAP_UNMATCHED]++;
	}
	g_hash_table_remove_all(instance->tentative);
}

static void events_keep_tentative(struct events *events, struct instance *instance,
				  const struct gc_event *event, bool is_pause)
{
	GArray *tentative = g_hash_table_lookup(instance->tentative, GUINT_TO_POINTER(event->tid));
	const struct tentative_span span = {*event, is_pause};

	if (!tentative) {
		if (g_hash_table_size(instance->tentative) >= TENTATIVE_THREADS_LIMIT)
			events_close_instance(events, instance);
		tentative = g_array_new(false, false, sizeof(span));
		g_hash_table_insert(instance->tentative, GUINT_TO_POINTER(event->tid), tentative);
	}
	if (tentative->len < TENTATIVE_SPANS_LIMIT || is_pause)
		g_array_append_val(tentative, span);
	else
		events->config.snapshot->recent_lost++;
}

static void events_take_pause(struct events *events, const struct decoder *decoder,
			      const struct pause_message *message, struct gc_event *event)
{
	struct pause *pause = events_start_pause(events, event);

	pause->stopping_ns = message->stopping_ns;
	pause->heap_before = message->heap_before;
	pause->heap_after = message->heap_after;
	g_strlcpy(pause->cause, decode_cause(decoder, message->cause), sizeof(pause->cause));
	g_strlcpy(pause->thread, events_name_thread(decoder->instance, event->tid, message->comm),
		  sizeof(pause->thread));
	if (message->span.head.flags & MESSAGE_EXPLAINED)
		blame_pause(events->blame, message, pause);
	/* Its duration comes in a row, like that of every span that was not tentative. */
	figures_add_pause(&event->process->recent, pause);
}

static void events_take_span(struct events *events, const struct decoder *decoder,
			     const struct span_message *message, struct gc_event *event)
{
	event->span.node = decode_path(decoder, message->what, NULL);
	if (!event->span.node) {
		events->config.snapshot->recent_lost++;
		return;
	}
	event->kind = EVENT_SPAN;
	event->name = event->span.node->name;
	event->cycle = message->cycle;
	event->duration_ns = message->duration_ns;
	event->start_ns -= message->duration_ns;
	event->span.child_ns = message->child_ns;
	event->span.cpu_ns = message->cpu_ns;
	if (message->head.flags & MESSAGE_TENTATIVE) {
		events_keep_tentative(events, decoder->instance, event,
				      message->head.flags & MESSAGE_NESTED_PAUSE);
		return;
	}
	if (message->head.kind == MESSAGE_PAUSE)
		events_take_pause(events, decoder, (const void *)message, event);
	events_emit(events, decoder->instance, event);
}

static void events_take_outer_closed(struct events *events, struct instance *instance,
				     const struct message *closed)
{
	GArray *tentative = g_hash_table_lookup(instance->tentative, GUINT_TO_POINTER(closed->tid));

	if (tentative)
		events_commit_tentative(events, instance, tentative,
					closed->flags & MESSAGE_ABANDONED);
	g_hash_table_remove(instance->tentative, GUINT_TO_POINTER(closed->tid));
}

void events_take(struct events *events, const struct decoder *decoder,
		 const struct message *message)
{
	const union {
		struct message head;
		struct span_message span;
		struct cycle_message cycle;
		struct count_message count;
		struct value_message value;
		struct object_message object;
		struct switch_message off_cpu;
		struct notice thread;
		struct origin_message origin;
	} *as = (const void *)message;
	struct gc_event event = {.tid = message->tid,
				 .start_ns = message->time_ns + events->clock_offset_ns,
				 .clock_step_ns = events->config.snapshot->clock_step_ns};
	char thread[NAME_SIZE];
	struct reading reading;
	struct origin origin;

	event.process = decoder->instance->process;
	switch (message->kind) {
	case MESSAGE_SPAN:
	case MESSAGE_PAUSE:
		events_take_span(events, decoder, &as->span, &event);
		return;
	case MESSAGE_OUTER_CLOSED:
		events_take_outer_closed(events, decoder->instance, message);
		return;
	case MESSAGE_CYCLE:
		event.kind = EVENT_CYCLE;
		event.name = decode_name(decoder, as->cycle.name);
		event.cycle = as->cycle.cycle;
		event.duration_ns = as->cycle.duration_ns;
		event.collection.cause = decode_cause(decoder, as->cycle.cause);
		event.collection.count = MAX(as->cycle.count, 1);
		event.collection.heap_before = as->cycle.heap_before;
		event.collection.heap_after = as->cycle.heap_after;
		break;
	case MESSAGE_COUNT:
		event.kind = EVENT_COUNT;
		event.name = decode_name(decoder, as->count.name);
		event.cycle = as->count.cycle;
		event.amount = as->count.amount;
		break;
	case MESSAGE_VALUE:
		event.kind = EVENT_VALUE;
		event.name = decode_name(decoder, as->value.value.name);
		decode_value(&as->value.value, &reading);
		event.reading = &reading;
		break;
	case MESSAGE_OBJECT:
		event.kind = EVENT_OBJECT;
		event.object.operation = as->object.operation;
		event.object.address = as->object.address;
		event.object.bytes = as->object.bytes;
		break;
	case MESSAGE_SWITCH:
		event.kind = EVENT_SWITCH;
		event.duration_ns = as->off_cpu.duration_ns;
		event.activity = as->off_cpu.activity;
		break;
	case MESSAGE_ORIGIN:
		event.kind = EVENT_ORIGIN;
		origin = stacks_origin(decoder, &as->origin.row, thread);
		event.name = origin.name;
		event.origin = &origin;
		break;
	default:
		events_name_thread(decoder->instance, message->tid, as->thread.comm);
		return;
	}
	event.start_ns -= event.duration_ns;
	events_emit(events, decoder->instance, &event);
}
