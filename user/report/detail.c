#include "report/detail.h"

#include "findings/explain_text.h"
#include "output/origin_json.h"

const char *detail_kind(const struct gc_event *event)
{
	static const char *const origin_kinds[ORIGIN_KINDS] = {"trigger", "late", "allocation"};

	switch (event->kind) {
	case EVENT_SPAN:
		return event->span.node->depth > 1 ? "phase"
						   : span_type_name(event->span.node->type);
	case EVENT_CYCLE:
		return "cycle";
	case EVENT_COUNT:
		return "count";
	case EVENT_VALUE:
		return event->reading->kind == VALUE_MARK ? "mark" : "value";
	case EVENT_OBJECT:
		return "memory";
	case EVENT_ORIGIN:
		return origin_kinds[event->origin->kind];
	default:
		return "off_cpu";
	}
}

const char *detail_name(const struct gc_event *event)
{
	static const char *const operations[GCBPF_EVENTS] = {
		"Alloc",      "NewChunk",   "ReusedChunk", "MarkedChunk",
		"SweptChunk", "FreedChunk", "CreatedHeap", "DisposedHeap",
	};

	if (event->kind == EVENT_OBJECT)
		return operations[event->object.operation];
	if (event->kind == EVENT_ORIGIN && !*event->name)
		return "sample";
	return event->kind == EVENT_SWITCH ? explain_activity_name(event->activity) : event->name;
}

const char *detail_mark_state(enum gcbpf_event operation)
{
	if (operation < GCBPF_EVENT_CHUNK_NEW || operation > GCBPF_EVENT_CHUNK_FREED)
		return NULL;
	return operation == GCBPF_EVENT_CHUNK_MARKED ? "marked" : "unmarked";
}

static json_object *detail_of_pause(const struct pause *pause)
{
	static const char *const told_apart[] = {"type",	"name", "start_unix_ns",
						 "duration_ns", "tid",	"thread"};
	json_object *object = json_of_pause(pause);

	for (size_t i = 0; i < G_N_ELEMENTS(told_apart); i++)
		json_object_object_del(object, told_apart[i]);
	if (pause->explanation.pauses) {
		g_autofree char *split = explain_text_split(&pause->explanation);

		json_put_text(object, "why", split);
	}
	return object;
}

json_object *detail_json(const struct gc_event *event)
{
	json_object *object = event->kind == EVENT_SPAN && event->span.pause
				      ? detail_of_pause(event->span.pause)
				      : json_object_new_object();
	char address[32];

	if (event->cycle)
		json_put_number(object, "cycle", event->cycle);
	if (event->kind == EVENT_SPAN) {
		origin_json_add_of_span(object, event);
	} else if (event->kind == EVENT_ORIGIN) {
		json_object_object_add(object, detail_kind(event), origin_json_of(event->origin));
	} else if (event->kind == EVENT_CYCLE) {
		json_put_text(object, "cause", event->collection.cause);
		json_put_number(object, "count", event->collection.count);
		json_put_heap(object, "heap_before", event->collection.heap_before);
		json_put_heap(object, "heap_after", event->collection.heap_after);
	} else if (event->kind == EVENT_COUNT) {
		json_put_signed(object, "amount", (s64)event->amount);
	} else if (event->kind == EVENT_VALUE && event->reading->kind != VALUE_MARK) {
		json_object_object_add(object, "value", json_of_reading(event->reading));
	} else if (event->kind == EVENT_OBJECT) {
		g_snprintf(address, sizeof(address), "0x%" G_GINT64_MODIFIER "x",
			   event->object.address);
		json_put_text(object, "address",
			      event->object.operation == GCBPF_EVENT_ALLOC ? NULL : address);
		json_put_number(object, "bytes", event->object.bytes);
		json_put_text(object, "state", detail_mark_state(event->object.operation));
	}
	return object;
}
