#include "io/spool.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/ending.h"
#include "base/thread.h"

/* A reader who keeps up gets each piece before gcbpf goes on, and so before the command's next. */
#define PROMPT_NS (10 * NS_PER_MS)
#define GLANCE_NS (50 * NS_PER_MS)
#define STALLED_NS (2 * NS_PER_SECOND)
#define PIECE_BYTES 65536
#define PIECE_OVERHEAD 128

struct spool {
	int fd;
	struct stat file;
	GThread *thread;
	GQueue pieces; /* of GBytes; the first is being written */
	size_t backlog;
	int error;
};

static GMutex lock;
static GCond changed;
static GSList *spools;

struct spool *spool_for(int fd)
{
	struct spool *spool;
	struct stat file;

	if (fstat(fd, &file) || S_ISREG(file.st_mode))
		return NULL;
	for (const GSList *item = spools; item; item = item->next) {
		spool = item->data;
		if (spool->file.st_dev == file.st_dev && spool->file.st_ino == file.st_ino)
			return spool;
	}
	spool = g_memdup2(&(struct spool){fd, file}, sizeof(*spool));
	spools = g_slist_prepend(spools, spool);
	return spool;
}

int spool_write_now(int fd, const char *data, size_t bytes)
{
	for (size_t done = 0; done < bytes;) {
		ssize_t written = write(fd, data + done, bytes - done);

		if (written >= 0)
			done += written;
		else if (errno == EAGAIN) /* a command that shares it has made it non-blocking */
			poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
		else if (errno != EINTR)
			return errno;
	}
	return 0;
}

static void *spool_run(void *data)
{
	struct spool *spool = data;

	g_mutex_lock(&lock);
	for (;;) {
		GBytes *piece;
		int error;

		while (!(piece = g_queue_peek_head(&spool->pieces)))
			g_cond_wait(&changed, &lock);
		error = spool->error;
		g_mutex_unlock(&lock);
		if (!error)
			error = spool_write_now(spool->fd, g_bytes_get_data(piece, NULL),
						g_bytes_get_size(piece));
		g_mutex_lock(&lock);
		spool->error = spool->error ? spool->error : error;
		spool->backlog -= g_bytes_get_size(piece) + PIECE_OVERHEAD;
		g_bytes_unref(g_queue_pop_head(&spool->pieces));
		g_cond_broadcast(&changed);
	}
	return NULL;
}

static int spool_error(struct spool *spool)
{
	g_autoptr(GMutexLocker) G_GNUC_UNUSED locker = g_mutex_locker_new(&lock);

	return spool->error;
}

size_t spool_backlog(struct spool *spool)
{
	g_autoptr(GMutexLocker) G_GNUC_UNUSED locker = g_mutex_locker_new(&lock);

	return spool->backlog;
}

bool spool_wait(struct spool *spool, u64 ns)
{
	g_autoptr(GMutexLocker) G_GNUC_UNUSED locker = g_mutex_locker_new(&lock);
	gint64 deadline = g_get_monotonic_time() + (gint64)(ns / NS_PER_US);

	while (spool->backlog && g_cond_wait_until(&changed, &lock, deadline))
		;
	return !spool->backlog;
}

int spool_add(struct spool *spool, const char *data, size_t bytes)
{
	bool was_idle;

	g_mutex_lock(&lock);
	was_idle = !spool->backlog;
	for (size_t done = 0, size; done < bytes && !spool->error; done += size) {
		size = MIN(bytes - done, PIECE_BYTES);
		g_queue_push_tail(&spool->pieces, g_bytes_new(data + done, size));
		spool->backlog += size + PIECE_OVERHEAD;
	}
	if (bytes && !spool->thread)
		spool->thread = thread_start("gcbpf-write", spool_run, spool);
	if (bytes)
		g_cond_broadcast(&changed);
	g_mutex_unlock(&lock);
	if (was_idle)
		spool_wait(spool, PROMPT_NS);
	return spool_error(spool);
}

int spool_finish(struct spool *spool)
{
	size_t backlog = spool_backlog(spool);
	u64 moved_ns = clock_now_ns();

	while (!spool_error(spool) && !spool_wait(spool, GLANCE_NS)) {
		bool is_hurried = ending_was_asked(), is_signalled = ending_take();

		if (backlog != spool_backlog(spool))
			moved_ns = clock_now_ns();
		backlog = spool_backlog(spool);
		if (is_hurried && (is_signalled || clock_now_ns() - moved_ns > STALLED_NS)) {
			g_mutex_lock(&lock);
			spool->error = EINTR;
			g_mutex_unlock(&lock);
		}
	}
	return spool_error(spool);
}
