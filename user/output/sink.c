#include "output/sink.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/invoker.h"
#include "base/say.h"

bool sink_open(struct sink *sink, const char *path)
{
	*sink = (struct sink){.path = g_strcmp0(path, "-") ? path : NULL};
	sink->fd = sink->path ? invoker_create_file(path, true) : STDOUT_FILENO;
	if (sink->fd >= 0)
		sink->pending = g_string_new(NULL);
	return sink->fd >= 0;
}

static void sink_fail(struct sink *sink)
{
	sink->is_closed = true;
	sink->failed = errno != EPIPE;
	if (sink->failed)
		say_error("cannot write %s: %s", sink->path ? sink->path : "the output",
			  g_strerror(errno));
}

bool sink_flush(struct sink *sink)
{
	for (size_t done = 0; done < sink->pending->len && !sink->is_closed;) {
		ssize_t written =
			write(sink->fd, sink->pending->str + done, sink->pending->len - done);

		if (written >= 0)
			done += written;
		else if (errno == EAGAIN) /* a command that shares it has made it non-blocking */
			poll(&(struct pollfd){.fd = sink->fd, .events = POLLOUT}, 1, -1);
		else if (errno != EINTR)
			sink_fail(sink);
	}
	g_string_truncate(sink->pending, 0);
	return !sink->is_closed;
}

bool sink_close(struct sink *sink)
{
	if (!sink->pending)
		return true;
	sink_flush(sink);
	if (sink->path && close(sink->fd) && !sink->is_closed)
		sink_fail(sink);
	g_string_free(g_steal_pointer(&sink->pending), true);
	return !sink->failed;
}
