/* One thing that happened, for the outputs that list or record. It is valid during one call. */
#ifndef MODEL_EVENT_H
#define MODEL_EVENT_H

#include "model/snapshot.h"

enum gc_event_kind {
	EVENT_SPAN,
	EVENT_CYCLE,
	EVENT_COUNT,
	EVENT_VALUE,
	EVENT_OBJECT,
	EVENT_SWITCH, /* a thread was off its CPU during a pause */
	EVENT_ORIGIN, /* what is added to an origin with no span, such as a sample of allocation */
};

#define SPAN_ORIGINS (ORIGIN_LATE + 1)

/* Events come in the order in which they ended, so a span comes after its phases. */
struct gc_event {
	enum gc_event_kind kind;
	struct process *process;
	u32 tid;
	u32 cycle;    /* the number, in its process, of the cycle that it is in; or 0 */
	u64 start_ns; /* since 1970 */
	u64 duration_ns;
	s64 clock_step_ns;  /* the snapshot's, when `start_ns` was taken */
	const char *name;   /* of a span, cycle, count or value */
	const char *thread; /* its name; empty if unknown */
	union {
		struct {
			struct span *node; /* in process->recent */
			u64 child_ns, cpu_ns;
			const struct pause *pause; /* NULL unless it is a top-level stop */
			/* By kind: what a top-level span adds to each, or NULL. */
			const struct origin *origins[SPAN_ORIGINS];
		} span;
		struct {
			const char *cause; /* empty if unknown */
			u64 heap_before, heap_after;
			u64 count; /* above 1 if several shared one pause */
		} collection;
		u64 amount;
		const struct reading *reading;
		struct {
			enum gcbpf_event operation;
			u64 address, bytes;
		} object;
		enum activity activity;
		const struct origin *origin;
	};
};

static inline bool event_is_stall(const struct gc_event *event)
{
	return event->kind == EVENT_SPAN && event->span.node->type == SPAN_STALL &&
	       event->span.node->depth == 1;
}

/* The times of a span's origin of this kind are multiples of it. */
static inline u64 event_charged_ns(const struct gc_event *span, enum origin_kind kind)
{
	if (kind == ORIGIN_LATE)
		return span->span.pause ? span->span.pause->stopping_ns : 0;
	return span->duration_ns;
}

typedef void event_handler(void *context, const struct gc_event *event);

/* Adds it to `figures`, which need not be its process's. */
void event_accumulate(const struct gc_event *event, struct figures *figures);

#endif
