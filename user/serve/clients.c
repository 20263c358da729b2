#include "serve/clients.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <glib.h>

#include "base/clock.h"

#define REQUEST_BYTES 16384
#define UNSENT_BYTES (32 << 20)

struct client {
	struct bufferevent *stream; /* with a reference of ours, so it outlives its connection */
	u64 deadline_ns;
};

struct clients {
	GQueue queue; /* oldest first */
	struct event *timer;
};

/* libevent takes the callbacks away as it ends a connection. */
static bool clients_is_open(const struct client *client)
{
	bufferevent_event_cb on_event;

	bufferevent_getcb(client->stream, NULL, NULL, &on_event, NULL);
	return on_event;
}

static size_t clients_unsent(const struct client *client)
{
	return evbuffer_get_length(bufferevent_get_output(client->stream));
}

static void clients_drop(void *data)
{
	struct client *client = data;

	bufferevent_trigger_event(client->stream, BEV_EVENT_WRITING | BEV_EVENT_ERROR, 0);
	bufferevent_decref(client->stream);
	g_free(client);
}

void clients_prune(struct clients *clients)
{
	u64 now_ns = clock_now_ns();
	size_t unsent = 0;

	for (GList *link = clients->queue.tail, *older; link; link = older) {
		struct client *client = link->data;
		bool is_open = clients_is_open(client);

		older = link->prev;
		if (is_open && now_ns < client->deadline_ns &&
		    (unsent < UNSENT_BYTES || !clients_unsent(client))) {
			unsent += clients_unsent(client);
			continue;
		}
		g_queue_delete_link(&clients->queue, link);
		clients_drop(client);
	}
}

static void clients_on_timer(evutil_socket_t fd, short what, void *context)
{
	struct clients *clients = context;

	(void)fd, (void)what;
	clients_prune(clients);
	if (clients->queue.length)
		event_add(clients->timer, &(struct timeval){1, 0});
}

/* One that has yet to finish its request goes before one that is being answered. */
static void clients_make_room(struct clients *clients)
{
	struct client *victim = g_queue_peek_head(&clients->queue);

	for (GList *link = clients->queue.head; link; link = link->next) {
		struct client *client = link->data;

		if (!clients_unsent(client) &&
		    (bufferevent_get_enabled(client->stream) & EV_READ)) {
			victim = client;
			break;
		}
	}
	g_queue_remove(&clients->queue, victim);
	clients_drop(victim);
}

/* libevent would keep all of an endless chunk header, or of what follows a request. */
static void clients_on_input(struct evbuffer *input, const struct evbuffer_cb_info *change,
			     void *stream)
{
	if (!change->n_added || evbuffer_get_length(input) <= (size_t)2 * REQUEST_BYTES)
		return;
	bufferevent_disable(stream, EV_READ);
	bufferevent_trigger_event(stream, BEV_EVENT_READING | BEV_EVENT_ERROR,
				  BEV_TRIG_DEFER_CALLBACKS);
}

static struct bufferevent *clients_on_accept(struct event_base *loop, void *context)
{
	struct bufferevent *stream = bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE);
	const struct client client = {stream, clock_now_ns() + CLIENT_SECONDS * NS_PER_SECOND};
	struct clients *clients = context;

	clients_prune(clients);
	if (clients->queue.length >= CLIENTS_LIMIT)
		clients_make_room(clients);
	evbuffer_add_cb(bufferevent_get_input(stream), clients_on_input, stream);
	bufferevent_incref(stream);
	g_queue_push_tail(&clients->queue, g_memdup2(&client, sizeof(client)));
	if (!evtimer_pending(clients->timer, NULL))
		event_add(clients->timer, &(struct timeval){1, 0});
	return stream;
}

struct clients *clients_new(struct event_base *loop, struct evhttp *http)
{
	struct clients *clients = g_new0(struct clients, 1);

	clients->timer = evtimer_new(loop, clients_on_timer, clients);
	evhttp_set_max_headers_size(http, REQUEST_BYTES);
	evhttp_set_max_body_size(http, 0);
	evhttp_set_bevcb(http, clients_on_accept, clients);
	return clients;
}

void clients_free(struct clients *clients)
{
	g_queue_clear_full(&clients->queue, clients_drop);
	event_free(clients->timer);
	g_free(clients);
}
