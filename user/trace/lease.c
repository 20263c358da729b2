/*
 * Each lease is kept by a thread with a table of descriptors of its own. Opening a file can hang,
 * and so can closing it, which every child that gcbpf forks would otherwise have to do.
 */
#include "trace/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/guard.h"

/* Every thread's stack counts against the limit on an inspecting child's memory. */
#define KEEPER_STACK_BYTES (128UL * 1024)

struct lease {
	int news; /* a pipe from the keeper: the outcome, and later a byte. Closing it ends it. */
	bool is_on_overlay;
	struct event *event;
	void (*wanted)(void *context);
	void *context;
};

struct lease_request {
	int file, news;
	sem_t is_read;
};

struct lease_outcome {
	int error;
	bool is_on_overlay;
};

static int lease_reopen(const char *task, int fd, int flags)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%s/fd/%d", task, fd);
	return open(path, flags | O_CLOEXEC);
}

static bool lease_is_remote(u32 type)
{
	return type == FUSE_SUPER_MAGIC || type == NFS_SUPER_MAGIC || type == V9FS_MAGIC ||
	       type == CIFS_SUPER_MAGIC || type == SMB2_SUPER_MAGIC || type == CEPH_SUPER_MAGIC;
}

static struct lease_outcome lease_acquire(int handle)
{
	const struct f_owner_ex keeper = {F_OWNER_TID, gettid()};
	struct statfs system;
	int fd;

	if (fstatfs(handle, &system))
		return (struct lease_outcome){errno};
	if (lease_is_remote(system.f_type))
		return (struct lease_outcome){EREMOTE};
	fd = lease_reopen("thread-self", handle, O_RDONLY | O_NONBLOCK);
	if (fd < 0 || fcntl(fd, F_SETOWN_EX, &keeper) || fcntl(fd, F_SETLEASE, F_RDLCK))
		return (struct lease_outcome){errno};
	return (struct lease_outcome){0, system.f_type == OVERLAYFS_SUPER_MAGIC};
}

/* Its descriptors close as it ends, and the lease goes with them. */
static void *lease_keep(void *data)
{
	struct lease_request *request = data;
	struct pollfd news = {-1}, both[2];
	struct lease_outcome outcome;
	sigset_t signals;
	int handle = -1;

	sigfillset(&signals);
	pthread_sigmask(SIG_SETMASK, &signals, NULL);
	if (!close_range(0, ~0U, CLOSE_RANGE_UNSHARE)) {
		news.fd = lease_reopen("self", request->news, O_WRONLY);
		handle = lease_reopen("self", request->file, O_PATH);
	}
	sem_post(&request->is_read);
	sigemptyset(&signals);
	sigaddset(&signals, SIGIO);
	both[0] = news;
	both[1] = (struct pollfd){news.fd < 0 ? -1 : signalfd(-1, &signals, 0), POLLIN};
	if (both[1].fd < 0)
		return NULL;
	outcome = lease_acquire(handle);
	if (write(news.fd, &outcome, sizeof(outcome)) < 0 || outcome.error)
		return NULL;
	while (poll(both, 2, -1) < 0)
		;
	if (write(news.fd, "", 1) > 0)
		while (poll(&news, 1, -1) < 0)
			;
	return NULL;
}

static void lease_start_keeper(int file, int news)
{
	struct lease_request request = {file, news};
	pthread_attr_t options;
	pthread_t keeper;

	sem_init(&request.is_read, false, 0);
	pthread_attr_init(&options);
	pthread_attr_setstacksize(&options, KEEPER_STACK_BYTES);
	pthread_attr_setdetachstate(&options, PTHREAD_CREATE_DETACHED);
	if (!pthread_create(&keeper, &options, lease_keep, &request))
		while (sem_wait(&request.is_read))
			;
	pthread_attr_destroy(&options);
}

static struct lease_outcome lease_await(int news)
{
	struct pollfd readable = {news, POLLIN};
	struct lease_outcome outcome = {ETIMEDOUT};
	int ready;

	while ((ready = poll(&readable, 1, GUARD_TIMEOUT_NS / NS_PER_MS)) < 0 && errno == EINTR)
		;
	if (ready > 0 && read(news, &outcome, sizeof(outcome)) != sizeof(outcome))
		outcome.error = EIO;
	return outcome;
}

static void lease_on_news(evutil_socket_t fd, short what, void *data)
{
	const struct lease *lease = data;

	(void)fd, (void)what;
	lease->wanted(lease->context);
}

struct lease *lease_take(struct event_base *loop, int fd, void (*wanted)(void *context),
			 void *context)
{
	struct lease_outcome outcome;
	struct lease *lease;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return NULL;
	lease_start_keeper(fd, ends[1]);
	close(ends[1]);
	outcome = lease_await(ends[0]);
	if (outcome.error) {
		close(ends[0]);
		errno = outcome.error;
		return NULL;
	}
	lease = g_new(struct lease, 1);
	*lease = (struct lease){ends[0], outcome.is_on_overlay,
				event_new(loop, ends[0], EV_READ, lease_on_news, lease), wanted,
				context};
	event_add(lease->event, NULL);
	return lease;
}

void lease_free(struct lease *lease)
{
	if (!lease)
		return;
	event_free(lease->event);
	close(lease->news);
	g_free(lease);
}

bool lease_is_on_overlay(const struct lease *lease)
{
	return lease && lease->is_on_overlay;
}
