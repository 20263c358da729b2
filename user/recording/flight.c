#include "recording/flight.h"

#define OVERHEAD (sizeof(struct piece) + sizeof(GList))

static void flight_drop(struct flight *flight)
{
	struct piece *oldest = g_queue_pop_head(&flight->pieces);

	flight->bytes -= oldest->bytes + OVERHEAD;
	g_free((void *)oldest->data);
	g_free(oldest);
}

/* How many pieces the oldest interval has, if it ended before `horizon_ns`; or else 0. */
static guint flight_count_stale(const struct flight *flight, u64 horizon_ns)
{
	guint count = 1;

	for (const GList *link = flight->pieces.head; link->next; link = link->next, count++) {
		if (((struct piece *)link->data)->end_ns > horizon_ns)
			break;
		if (((struct piece *)link->next->data)->starts_interval)
			return count;
	}
	return 0;
}

void flight_add(struct flight *flight, const struct piece *piece)
{
	struct piece *copy = g_memdup2(piece, sizeof(*piece));
	u64 horizon_ns = piece->end_ns - MIN(flight->keep_ns, piece->end_ns);
	guint stale;

	copy->data = g_memdup2(piece->data, piece->bytes);
	g_queue_push_tail(&flight->pieces, copy);
	flight->bytes += piece->bytes + OVERHEAD;
	while ((stale = flight_count_stale(flight, horizon_ns)))
		while (stale--)
			flight_drop(flight);
	while (flight->bytes > flight->most_bytes && flight->pieces.length > 1)
		flight_drop(flight);
}

void flight_each(const struct flight *flight, piece_handler *handler, void *context)
{
	for (const GList *link = flight->pieces.head; link; link = link->next)
		handler(context, link->data);
}

void flight_empty(struct flight *flight)
{
	while (flight->pieces.length)
		flight_drop(flight);
}
