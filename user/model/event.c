#include "model/event.h"

void event_accumulate(const struct gc_event *event, struct figures *figures)
{
	switch (event->kind) {
	case EVENT_SPAN:
		span_add(span_like(figures->spans, event->span.node), event->duration_ns,
			 event->span.child_ns, event->span.cpu_ns);
		if (event->span.pause)
			figures_add_pause(figures, event->span.pause);
		for (int kind = 0; kind < SPAN_ORIGINS; kind++)
			if (event->span.origins[kind])
				origins_add(&figures->origins, event->span.origins[kind]);
		break;
	case EVENT_CYCLE:
		figures_add_cycles(figures, event->name, event->collection.cause,
				   event->collection.count, event->duration_ns);
		break;
	case EVENT_COUNT:
		figures_entry(figures, TABLE_COUNTS, event->name)->count += event->amount;
		break;
	case EVENT_VALUE:
		figures_add_values(figures, event->name, 1, event->reading);
		break;
	case EVENT_ORIGIN:
		origins_add(&figures->origins, event->origin);
		break;
	default: /* counters and explanations already hold objects and switches */
		break;
	}
}
