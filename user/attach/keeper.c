#include "attach/keeper.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "attach/keeping.h"
#include "base/say.h"

struct keeper {
	struct keeper_client client;
	pid_t pid;
	struct bufferevent *channel; /* NULL once it is stopping */
	GHashTable *handles;	     /* by ID, until they have closed */
	u32 last_id;
};

static void keeper_on_replies(struct bufferevent *channel, void *context)
{
	struct evbuffer *input = bufferevent_get_input(channel);
	struct keeper *keeper = context;
	struct keeper_reply reply;

	while (keeper->channel && evbuffer_get_length(input) >= sizeof(reply)) {
		struct handle *handle;

		evbuffer_remove(input, &reply, sizeof(reply));
		handle = g_hash_table_lookup(keeper->handles, GUINT_TO_POINTER(reply.id));
		if (!reply.opened_ns) {
			handle->state = HANDLE_CLOSED;
			handle->error = reply.error;
		} else if (handle->state == HANDLE_OPENING) {
			handle->state = HANDLE_OPEN;
			handle->opened_ns = reply.opened_ns;
		}
		keeper->client.changed(keeper->client.context, handle);
		if (!reply.opened_ns)
			g_hash_table_remove(keeper->handles, GUINT_TO_POINTER(reply.id));
	}
}

static void keeper_on_hangup(struct bufferevent *channel, short what, void *context)
{
	struct keeper *keeper = context;

	(void)channel, (void)what;
	keeper_stop(keeper);
	say_error("the process that holds the probes, " KEEPING_NAME ", was killed");
	keeper->client.died(keeper->client.context);
}

struct keeper *keeper_new(struct event_base *loop, const struct kernel *kernel,
			  const struct keeper_client *client)
{
	struct keeper *keeper;
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) ||
	    (pid = fork()) < 0) {
		say_error("cannot start a process: %s", g_strerror(errno));
		return NULL;
	}
	if (!pid)
		keeping_run(kernel, ends[1]);
	close(ends[1]);
	keeper = g_new(struct keeper, 1);
	*keeper = (struct keeper){*client, pid,
				  bufferevent_socket_new(loop, ends[0], BEV_OPT_CLOSE_ON_FREE),
				  g_hash_table_new_full(NULL, NULL, NULL, g_rc_box_release)};
	bufferevent_setcb(keeper->channel, keeper_on_replies, NULL, keeper_on_hangup, keeper);
	bufferevent_enable(keeper->channel, EV_READ);
	return keeper;
}

void keeper_stop(struct keeper *keeper)
{
	if (keeper->channel)
		shutdown(bufferevent_getfd(keeper->channel), SHUT_RDWR);
	g_clear_pointer(&keeper->channel, bufferevent_free);
}

void keeper_free(struct keeper *keeper)
{
	keeper_stop(keeper);
	while (waitpid(keeper->pid, NULL, 0) < 0 && errno == EINTR)
		;
	g_hash_table_unref(keeper->handles);
	g_free(keeper);
}

static void keeper_send(struct keeper *keeper, const struct keeper_request *request,
			const struct probe *probes)
{
	if (!keeper->channel)
		return;
	bufferevent_write(keeper->channel, request, sizeof(*request));
	if (request->count)
		bufferevent_write(keeper->channel, probes, request->count * sizeof(*probes));
}

struct handle *keeper_open(struct keeper *keeper, struct keeper_request request,
			   const struct probe *probes)
{
	struct handle *handle = g_rc_box_new0(struct handle);

	do
		request.id = ++keeper->last_id;
	while (!request.id || g_hash_table_contains(keeper->handles, GUINT_TO_POINTER(request.id)));
	handle->id = request.id;
	handle->pid = request.pid;
	g_hash_table_insert(keeper->handles, GUINT_TO_POINTER(handle->id),
			    g_rc_box_acquire(handle));
	keeper_send(keeper, &request, probes);
	return handle;
}

void keeper_close(struct keeper *keeper, struct handle *handle)
{
	if (!handle || handle->state >= HANDLE_CLOSING)
		return;
	handle->state = HANDLE_CLOSING;
	keeper_send(keeper, &(struct keeper_request){handle->id, .closes = true}, NULL);
}
