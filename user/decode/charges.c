#include "decode/charges.h"

/* They wait for one message, so more than a few have lost their spans. */
#define MOST_WAITING 1024

struct charges {
	event_handler *handler;
	void *context;
	GHashTable *waiting;
	struct origin *attached[SPAN_ORIGINS];
};

struct charges *charges_new(event_handler *handler, void *context)
{
	struct charges *charges = g_new(struct charges, 1);

	*charges = (struct charges){
		handler, context,
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)origin_free)};
	return charges;
}

void charges_free(struct charges *charges)
{
	for (int kind = 0; kind < SPAN_ORIGINS; kind++)
		origin_free(charges->attached[kind]);
	g_hash_table_unref(charges->waiting);
	g_free(charges);
}

static void *charges_key(const struct gc_event *event, enum origin_kind kind)
{
	return GSIZE_TO_POINTER((event->process->id << 32 | event->tid) * SPAN_ORIGINS + kind);
}

static struct origin *charges_take(struct charges *charges, const struct gc_event *event,
				   enum origin_kind kind)
{
	void *origin = NULL;

	g_hash_table_steal_extended(charges->waiting, charges_key(event, kind), NULL, &origin);
	return origin;
}

static void charges_orphan(struct charges *charges, const struct gc_event *next,
			   struct origin *origin)
{
	if (origin)
		charges->handler(charges->context,
				 &(struct gc_event){EVENT_ORIGIN, next->process, next->tid,
						    .start_ns = next->start_ns,
						    .clock_step_ns = next->clock_step_ns,
						    .name = origin->name, .thread = next->thread,
						    .origin = origin});
	origin_free(origin);
}

bool charges_hold(struct charges *charges, const struct gc_event *event)
{
	const enum origin_kind kind = event->origin->kind;

	if (kind >= SPAN_ORIGINS || !event->origin->sums.sum_ns)
		return false;
	charges_orphan(charges, event, charges_take(charges, event, kind));
	if (g_hash_table_size(charges->waiting) >= MOST_WAITING)
		g_hash_table_remove_all(charges->waiting);
	g_hash_table_insert(charges->waiting, charges_key(event, kind), origin_copy(event->origin));
	return true;
}

void charges_attach(struct charges *charges, struct gc_event *span)
{
	if (span->span.node->depth > 1 || !g_hash_table_size(charges->waiting))
		return;
	for (int kind = 0; kind < SPAN_ORIGINS; kind++) {
		struct origin *origin = charges_take(charges, span, kind);
		const u64 ns = event_charged_ns(span, kind);

		if (origin && (!ns || origin->sums.sum_ns % ns || origin->sums.paused_ns % ns))
			charges_orphan(charges, span, g_steal_pointer(&origin));
		origin_free(charges->attached[kind]);
		span->span.origins[kind] = charges->attached[kind] = origin;
	}
}
