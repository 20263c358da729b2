#include "io/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/invoker.h"
#include "base/say.h"
#include "base/units.h"
#include "io/spool.h"

#define FLUSH_BYTES 65536
#define GZIP_HEADER_BYTES 10

/* Other output can be made again, but a recording cannot. */
static bool sink_looks_like_recording(const char *path)
{
	FILE *file = fopen(path, "re");
	char head[GZIP_HEADER_BYTES + sizeof(SINK_GZIP_COMMENT)] = "";
	bool is_gzip = file && fread(head, 1, sizeof(head), file) && !memcmp(head, "\x1f\x8b", 2);

	if (file)
		fclose(file);
	return is_gzip &&
	       memcmp(head + GZIP_HEADER_BYTES, SINK_GZIP_COMMENT, sizeof(SINK_GZIP_COMMENT)) != 0;
}

static int sink_open_file(struct sink *sink, enum sink_rule rule)
{
	const char *path = sink->path;
	struct stat existing;
	int fd;

	sink->is_new = lstat(path, &existing);
	if (rule == SINK_SPARES_ALL || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return invoker_create_file(path, rule != SINK_SPARES_ALL);
	if (rule == SINK_SPARES_RECORDINGS && sink_looks_like_recording(path)) {
		say_error(
			"-o would overwrite %s, which looks like a recording; choose another name",
			path);
		return -1;
	}
	/* O_CREAT keeps the kernel's protection of sticky folders in force. */
	fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	if (fd < 0)
		say_error("cannot write %s: %s", path, g_strerror(errno));
	return fd;
}

/* With stderr closed, the file would get its number, and so the messages. */
static int sink_avoid_standard(int fd)
{
	int moved =
		fd >= 0 && fd <= STDERR_FILENO ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;

	if (moved < 0)
		return fd;
	close(fd);
	return moved;
}

/* The write then fails. A handler, unlike an ignored signal, is not passed on to a command. */
static void sink_on_size_limit(int number)
{
	(void)number;
}

bool sink_open(struct sink *sink, const char *path, enum sink_rule rule)
{
	*sink = (struct sink){.path = g_strcmp0(path, "-") ? path : NULL};
	sink->fd = sink->path ? sink_avoid_standard(sink_open_file(sink, rule)) : STDOUT_FILENO;
	if (sink->fd < 0)
		return false;
	sink->pending = g_string_new(NULL);
	signal(SIGXFSZ, sink_on_size_limit);
	return true;
}

static void sink_check(struct sink *sink, int error)
{
	if (!error || sink->is_closed)
		return;
	sink->is_closed = true;
	sink->failed = error != EPIPE;
	if (sink->failed)
		say_error("cannot write %s: %s", sink->path ? sink->path : "the output",
			  error == EINTR ? "its reader has stalled, so the rest is left out"
					 : g_strerror(error));
}

static size_t sink_backlog(const struct sink *sink)
{
	return sink->spool ? spool_backlog(sink->spool) : 0;
}

bool sink_is_behind(const struct sink *sink)
{
	return sink_backlog(sink);
}

bool sink_is_full(const struct sink *sink)
{
	return sink_backlog(sink) >= SPOOL_FULL_BYTES;
}

static void sink_say_left_out(struct sink *sink)
{
	if (sink->left_out)
		say_error("%s entries were left out of the output while its reader was behind; the "
			  "totals include them",
			  units_count(sink->left_out).text);
	sink->left_out = 0;
}

bool sink_flush(struct sink *sink)
{
	const GString *pending = sink->pending;
	struct stat file;

	if (!sink->is_begun && sink->path && !fstat(sink->fd, &file) && S_ISREG(file.st_mode) &&
	    ftruncate(sink->fd, 0))
		sink_check(sink, errno);
	sink->is_begun = true;
	if (!sink->is_closed)
		sink_check(sink, sink->spool
					 ? spool_add(sink->spool, pending->str, pending->len)
					 : spool_write_now(sink->fd, pending->str, pending->len));
	g_string_truncate(sink->pending, 0);
	if (sink->left_out && !sink_is_behind(sink))
		sink_say_left_out(sink);
	return !sink->is_closed;
}

void sink_offer(struct sink *sink, size_t start)
{
	if (sink->pending->len > start && sink_is_full(sink)) {
		g_string_truncate(sink->pending, start);
		sink->left_out++;
	} else if (sink->is_begun && sink->pending->len >= FLUSH_BYTES) {
		sink_flush(sink);
	}
}

bool sink_close(struct sink *sink)
{
	if (!sink->pending)
		return true;
	if (sink->is_begun)
		sink_flush(sink);
	else if (sink->is_new)
		unlink(sink->path);
	sink_say_left_out(sink);
	if (sink->spool && !sink->is_closed)
		sink_check(sink, spool_finish(sink->spool));
	/* A spool keeps its descriptor, which stderr may share. */
	if (sink->path && !sink->spool && close(sink->fd))
		sink_check(sink, errno);
	g_string_free(g_steal_pointer(&sink->pending), true);
	return !sink->failed;
}
