#include "attach/keeping.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "attach/gate.h"
#include "attach/keeper.h"
#include "base/clock.h"
#include "base/workers.h"

/* Removals that wait at the same time share one RCU grace period. */
#define CLOSING_THREADS 128
/* Each is a fanotify group, and by default all of a user's programs may have 128. */
#define MOST_GATES 48

/* A link or a gate. */
struct kept {
	struct keeper_request request;
	struct probe *probes;
	bool has_started, is_leaving;
	u32 jobs; /* that are opening or closing it */
	int error, why_closed;
	struct link *links;
	struct kept *gate; /* of a link */

	/* Of a gate. */
	int fd;
	struct event *written;
	GHashTable *protects;
};

struct removal {
	struct job job;
	struct link *link; /* or else: */
	int fd;
};

static struct {
	const struct kernel *kernel;
	pid_t parent;
	struct event_base *loop;
	struct bufferevent *channel; /* NULL once gcbpf has gone */
	struct workers *openers, *closers;
	GHashTable *by_id;
	GQueue waiting, leaving; /* links */
	u32 gates;
} keeping;

static void keeping_advance(struct kept *kept);

static void keeping_reply(const struct kept *kept, u64 opened_ns)
{
	const struct keeper_reply reply = {kept->request.id, kept->why_closed, opened_ns};

	if (keeping.channel)
		bufferevent_write(keeping.channel, &reply, sizeof(reply));
}

static void keeping_close(struct kept *kept, int error)
{
	g_autoptr(GList) links = kept->protects ? g_hash_table_get_keys(kept->protects) : NULL;

	if (kept->is_leaving)
		return;
	kept->is_leaving = true;
	kept->why_closed = error;
	g_clear_pointer(&kept->written, event_free);
	/* gcbpf needs to know when a link is gone, and of a gate when its links start to go. */
	if (kept->request.count)
		g_queue_push_tail(&keeping.leaving, kept);
	else
		keeping_reply(kept, 0);
	kept->jobs++;
	for (const GList *link = links; link; link = link->next)
		keeping_close(link->data, ESTALE);
	kept->jobs--;
	keeping_advance(kept);
}

static void keeping_on_written(evutil_socket_t fd, short what, void *gate)
{
	(void)fd, (void)what;
	keeping_close(gate, ESTALE);
}

static void keeping_open(struct job *job)
{
	struct kept *kept = job->context;
	const struct keeper_request *request = &kept->request;
	const u64 since = request->resumes ? clock_now_ns() & ~(u64)COOKIE_INDEX_MASK : 0;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", keeping.parent, request->fd);
	for (u32 i = 0; i < request->count; i++)
		kept->probes[i].cookie |= since;
	if (request->thread)
		kept->error = link_attach_thread(keeping.kernel, path, request->thread,
						 kept->probes, request->count, &kept->links);
	else if (request->count)
		kept->error = link_attach(keeping.kernel, path, request->pid, kept->probes,
					  request->count, &kept->links);
	else if ((kept->fd = gate_open(path)) < 0)
		kept->error = -kept->fd;
}

static void keeping_on_opened(struct job *job)
{
	struct kept *kept = job->context;

	kept->jobs--;
	g_clear_pointer(&kept->probes, g_free);
	if (kept->is_leaving) {
		keeping_advance(kept);
	} else if (kept->error) {
		keeping_close(kept, kept->error);
	} else {
		keeping_reply(kept, clock_now_ns());
		if (kept->request.count)
			return;
		kept->written =
			event_new(keeping.loop, kept->fd, EV_READ, keeping_on_written, kept);
		event_add(kept->written, NULL);
	}
}

static bool keeping_must_wait(const struct keeper_request *request)
{
	for (const GList *item = keeping.leaving.head; item && request->count; item = item->next) {
		const struct keeper_request *old = &((struct kept *)item->data)->request;

		/* A link does not fire once the thread that it is bound to has exited. */
		if (request->thread && old->pid && old->thread != request->thread)
			continue;
		if (old->inode == request->inode &&
		    (old->pid == request->pid || !old->pid || !request->pid))
			return true;
	}
	return false;
}

static void keeping_start_waiting(void)
{
	for (GList *item = keeping.waiting.head, *next; item; item = next) {
		struct kept *kept = item->data;
		const struct job job = {keeping_open, .done = keeping_on_opened,
					.owner = kept->request.owner, .context = kept};

		next = item->next;
		if (kept->is_leaving || keeping_must_wait(&kept->request))
			continue;
		g_queue_delete_link(&keeping.waiting, item);
		kept->has_started = true;
		kept->jobs++;
		workers_submit(keeping.openers, g_memdup2(&job, sizeof(job)));
	}
}

static void keeping_remove(struct job *job)
{
	struct removal *removal = (struct removal *)job;

	if (removal->link)
		link_free(removal->link);
	else
		close(removal->fd);
}

static void keeping_on_removed(struct job *job)
{
	struct kept *kept = job->context;

	kept->jobs--;
	keeping_advance(kept);
}

static void keeping_start_removal(struct kept *kept)
{
	struct removal removal = {{keeping_remove, .done = keeping_on_removed, .context = kept},
				  kept->links,
				  kept->fd};

	kept->links = kept->links ? kept->links->next : NULL;
	kept->fd = -1;
	kept->jobs++;
	workers_submit(keeping.closers, g_memdup2(&removal, sizeof(removal)));
}

/* Takes one that is leaving as far as it can go. A gate outlasts its links. */
static void keeping_advance(struct kept *kept)
{
	struct kept *gate = kept->gate;

	if (!kept->is_leaving || kept->jobs ||
	    (kept->protects && g_hash_table_size(kept->protects)))
		return;
	while (kept->links || kept->fd >= 0)
		keeping_start_removal(kept);
	if (kept->jobs)
		return;
	if (kept->request.count)
		keeping_reply(kept, 0);
	g_hash_table_remove(keeping.by_id, GUINT_TO_POINTER(kept->request.id));
	g_queue_remove(&keeping.leaving, kept);
	if (!kept->has_started)
		g_queue_remove(&keeping.waiting, kept);
	keeping.gates -= !kept->request.count;
	g_clear_pointer(&kept->protects, g_hash_table_unref);
	if (gate) {
		g_hash_table_remove(gate->protects, kept);
		keeping_advance(gate);
	}
	g_free(kept->probes);
	g_free(kept);
	keeping_start_waiting();
	if (!keeping.channel && !g_hash_table_size(keeping.by_id))
		_exit(0);
}

static struct kept *keeping_find(u32 id)
{
	return g_hash_table_lookup(keeping.by_id, GUINT_TO_POINTER(id));
}

static void keeping_add(const struct keeper_request *request, struct evbuffer *input)
{
	struct kept *kept = g_new(struct kept, 1), *gate = keeping_find(request->gate);

	*kept = (struct kept){*request, g_new(struct probe, request->count), .fd = -1};
	evbuffer_remove(input, kept->probes, request->count * sizeof(struct probe));
	g_hash_table_insert(keeping.by_id, GUINT_TO_POINTER(request->id), kept);
	g_queue_push_tail(&keeping.waiting, kept);
	if (!request->count) {
		kept->protects = g_hash_table_new(NULL, NULL);
		if (++keeping.gates > MOST_GATES)
			keeping_close(kept, EMFILE);
	} else if (gate && !gate->is_leaving) {
		kept->gate = gate;
		g_hash_table_add(gate->protects, kept);
	} else if (request->gate) {
		keeping_close(kept, ESTALE);
	}
	keeping_start_waiting();
}

static void keeping_on_requests(struct bufferevent *channel, void *unused)
{
	struct evbuffer *input = bufferevent_get_input(channel);
	struct keeper_request request;

	(void)unused;
	while (evbuffer_copyout(input, &request, sizeof(request)) == sizeof(request) &&
	       evbuffer_get_length(input) >=
		       sizeof(request) + request.count * sizeof(struct probe)) {
		evbuffer_drain(input, sizeof(request));
		if (!request.closes)
			keeping_add(&request, input);
		else if (keeping_find(request.id))
			keeping_close(keeping_find(request.id), 0);
	}
}

static void keeping_on_hangup(struct bufferevent *channel, short what, void *unused)
{
	g_autoptr(GList) ids = g_hash_table_get_keys(keeping.by_id);

	(void)what, (void)unused;
	bufferevent_free(channel);
	keeping.channel = NULL;
	if (!ids)
		_exit(0);
	for (const GList *id = ids; id; id = id->next)
		if (keeping_find(GPOINTER_TO_UINT(id->data)))
			keeping_close(keeping_find(GPOINTER_TO_UINT(id->data)), 0);
}

void keeping_run(const struct kernel *kernel, int channel)
{
	const int handler = bpf_program__fd(kernel_hook_handler(kernel));
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, KEEPING_NAME);
	/* It must keep nobody's pipe or terminal open. */
	dup2(channel, STDIN_FILENO);
	close_range(STDIN_FILENO + 1, handler - 1, 0);
	close_range(handler + 1, ~0U, 0);
	dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);

	keeping.kernel = kernel;
	keeping.parent = getppid();
	keeping.loop = event_base_new();
	keeping.by_id = g_hash_table_new(NULL, NULL);
	keeping.openers = workers_new(keeping.loop, (struct workers_limits){8, 16, 64});
	keeping.closers =
		workers_new(keeping.loop, (struct workers_limits){CLOSING_THREADS, CLOSING_THREADS,
								  CLOSING_THREADS});
	keeping.channel = bufferevent_socket_new(keeping.loop, STDIN_FILENO, 0);
	bufferevent_setcb(keeping.channel, keeping_on_requests, NULL, keeping_on_hangup, NULL);
	bufferevent_enable(keeping.channel, EV_READ);
	event_base_dispatch(keeping.loop);
	_exit(EXIT_FAILURE);
}
