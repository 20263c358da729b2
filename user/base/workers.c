#include "base/workers.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

#define SLOW_NS (50 * NS_PER_MS)
#define STACK_BYTES (256UL * 1024)

struct workers {
	struct workers_limits limits;
	GQueue waiting, running;
	GHashTable *lanes; /* by owner */
	u32 prompt;
	struct event *on_finished, *on_time;

	/* Shared with the threads, each of which holds a reference. */
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	struct job *ready, *finished;
	u32 threads, busy;
	int wake;
	bool is_closed;
};

/* An owner's routine jobs. If their runner is slow, another takes over those that are left. */
struct lane {
	GQueue jobs; /* under the lock */
	const struct job *runner;
};

struct runner {
	struct job job;
	struct lane *lane;
};

static void workers_discard(struct job *job)
{
	if (job->clear)
		job->clear(job);
	g_free(job);
}

static void workers_push(struct job **list, struct job *job)
{
	job->next = *list;
	*list = job;
}

static struct job *workers_pop(struct job **list)
{
	struct job *job = *list;

	if (job)
		*list = job->next;
	return job;
}

static void workers_clear(void *data)
{
	struct workers *workers = data;
	struct job *job;

	while ((job = workers_pop(&workers->ready)) || (job = workers_pop(&workers->finished)))
		workers_discard(job);
	close(workers->wake);
}

void workers_finish(struct job *job)
{
	struct workers *workers = job->workers;

	pthread_mutex_lock(&workers->lock);
	workers->busy -= job->run != NULL;
	job->start = NULL;
	workers_push(&workers->finished, job);
	pthread_mutex_unlock(&workers->lock);
	eventfd_write(workers->wake, 1);
}

static void *workers_serve(void *data)
{
	struct workers *workers = data;
	struct job *job;

	do {
		pthread_mutex_lock(&workers->lock);
		while (!workers->ready && !workers->is_closed)
			pthread_cond_wait(&workers->has_work, &workers->lock);
		job = workers->is_closed ? NULL : workers_pop(&workers->ready);
		pthread_mutex_unlock(&workers->lock);
		if (job) {
			job->run(job);
			workers_finish(job);
		}
	} while (job);
	g_atomic_rc_box_release_full(workers, workers_clear);
	return NULL;
}

/* If there is no room for another thread, the job waits for one that there is. */
static void workers_add_thread(struct workers *workers)
{
	pthread_attr_t options;
	pthread_t thread;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&options);
	pthread_attr_setsigmask_np(&options, &all);
	pthread_attr_setstacksize(&options, STACK_BYTES);
	pthread_attr_setdetachstate(&options, PTHREAD_CREATE_DETACHED);
	if (!pthread_create(&thread, &options, workers_serve, g_atomic_rc_box_acquire(workers)))
		workers->threads++;
	else if (workers->threads)
		g_atomic_rc_box_release(workers);
	else
		g_error("cannot start a thread");
	pthread_attr_destroy(&options);
}

static void workers_start(struct workers *workers, struct job *job)
{
	const struct timeval period = clock_timeval(SLOW_NS);

	if (!workers->running.length)
		event_add(workers->on_time, &period);
	g_queue_push_tail_link(&workers->running, &job->link);
	workers->prompt++;
	job->started_ns = clock_now_ns();
	if (job->start) {
		job->start(job);
		return;
	}
	pthread_mutex_lock(&workers->lock);
	workers_push(&workers->ready, job);
	if (++workers->busy > workers->threads)
		workers_add_thread(workers);
	pthread_mutex_unlock(&workers->lock);
	pthread_cond_signal(&workers->has_work);
}

static bool workers_has_room_for(const struct workers *workers, u32 owner)
{
	u32 held = 0;

	for (const GList *item = workers->running.head; item; item = item->next)
		held += ((struct job *)item->data)->owner == owner;
	return held < workers->limits.per_owner;
}

static void workers_start_waiting(struct workers *workers)
{
	GList *item = workers->waiting.head;

	while (item && workers->prompt < workers->limits.prompt &&
	       workers->running.length < workers->limits.in_all) {
		struct job *job = item->data;

		item = item->next;
		if (!workers_has_room_for(workers, job->owner))
			continue;
		g_queue_unlink(&workers->waiting, &job->link);
		workers_start(workers, job);
	}
}

static void workers_run_lane(struct job *runner)
{
	struct lane *lane = ((struct runner *)runner)->lane;
	struct workers *workers = runner->workers;
	struct job *job = NULL;
	GList *item;

	do {
		pthread_mutex_lock(&workers->lock);
		if (job)
			workers_push(&workers->finished, job);
		item = g_queue_pop_head_link(&lane->jobs);
		job = item ? item->data : NULL;
		if (job)
			job->started_ns = clock_now_ns();
		pthread_mutex_unlock(&workers->lock);
		if (job)
			job->run(job);
	} while (job);
}

static void workers_clear_runner(struct job *job)
{
	g_atomic_rc_box_release(((struct runner *)job)->lane);
}

static void workers_queue_runner(struct workers *workers, struct lane *lane, u32 owner)
{
	struct runner *runner = g_new(struct runner, 1);

	*runner = (struct runner){{workers_run_lane, .clear = workers_clear_runner, .owner = owner,
				   .workers = workers, .link.data = runner},
				  g_atomic_rc_box_acquire(lane)};
	lane->runner = &runner->job;
	g_queue_push_tail_link(&workers->waiting, &runner->job.link);
}

/* For a job that has finished or has become slow, in case it is a lane's runner. */
static void workers_relieve(struct workers *workers, const struct job *job)
{
	struct lane *lane = g_hash_table_lookup(workers->lanes, GUINT_TO_POINTER(job->owner));
	bool has_jobs;

	if (!lane || lane->runner != job)
		return;
	pthread_mutex_lock(&workers->lock);
	has_jobs = lane->jobs.length;
	pthread_mutex_unlock(&workers->lock);
	if (has_jobs)
		workers_queue_runner(workers, lane, job->owner);
	else
		g_hash_table_remove(workers->lanes, GUINT_TO_POINTER(job->owner));
}

static void workers_on_finished(evutil_socket_t fd, short what, void *context)
{
	struct workers *workers = context;
	struct job *finished, *job;
	eventfd_t count;

	(void)what;
	eventfd_read(fd, &count);
	pthread_mutex_lock(&workers->lock);
	finished = g_steal_pointer(&workers->finished);
	pthread_mutex_unlock(&workers->lock);
	while ((job = workers_pop(&finished))) {
		if (!job->lane) {
			g_queue_unlink(&workers->running, &job->link);
			workers->prompt -= !job->is_slow;
			workers_relieve(workers, job);
		}
		if (job->done)
			job->done(job);
		workers_discard(job);
	}
	if (!workers->running.length)
		event_del(workers->on_time);
	workers_start_waiting(workers);
}

static void workers_on_time(evutil_socket_t fd, short what, void *context)
{
	struct workers *workers = context;
	u64 now_ns = clock_now_ns();

	(void)fd, (void)what;
	for (const GList *item = workers->running.head; item; item = item->next) {
		struct job *job = item->data;

		if (!job->is_slow && now_ns > job->started_ns + SLOW_NS) {
			job->is_slow = true;
			workers->prompt--;
			workers_relieve(workers, job);
		}
		if (!job->is_overdue && job->overdue &&
		    now_ns > job->started_ns + workers->limits.overdue_ns) {
			job->is_overdue = true;
			job->overdue(job);
		}
	}
	/* A runner that is stuck has not told of the jobs before. */
	workers_on_finished(workers->wake, EV_READ, workers);
}

struct workers *workers_new(struct event_base *loop, struct workers_limits limits)
{
	struct workers *workers = g_atomic_rc_box_new0(struct workers);

	workers->limits = limits;
	workers->lanes = g_hash_table_new_full(NULL, NULL, NULL, g_atomic_rc_box_release);
	workers->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (workers->wake < 0)
		g_error("cannot make an eventfd: %s", g_strerror(errno));
	pthread_mutex_init(&workers->lock, NULL);
	pthread_cond_init(&workers->has_work, NULL);
	workers->on_time = event_new(loop, -1, EV_PERSIST, workers_on_time, workers);
	workers->on_finished =
		event_new(loop, workers->wake, EV_READ | EV_PERSIST, workers_on_finished, workers);
	event_add(workers->on_finished, NULL);
	return workers;
}

static void workers_empty_lane(void *owner, void *value, void *context)
{
	struct workers *workers = context;
	struct lane *lane = value;
	GList *item;

	(void)owner;
	pthread_mutex_lock(&workers->lock);
	while ((item = g_queue_pop_head_link(&lane->jobs)))
		workers_push(&workers->finished, item->data);
	pthread_mutex_unlock(&workers->lock);
}

void workers_free(struct workers *workers)
{
	GList *item;

	g_hash_table_foreach(workers->lanes, workers_empty_lane, workers);
	g_hash_table_unref(workers->lanes);
	while ((item = g_queue_pop_head_link(&workers->waiting)))
		workers_discard(item->data);
	/* Those that have no thread to finish them. */
	while ((item = g_queue_pop_head_link(&workers->running)))
		if (!((struct job *)item->data)->run && ((struct job *)item->data)->start)
			workers_finish(item->data);
	event_free(workers->on_time);
	event_free(workers->on_finished);
	pthread_mutex_lock(&workers->lock);
	workers->is_closed = true;
	pthread_mutex_unlock(&workers->lock);
	pthread_cond_broadcast(&workers->has_work);
	g_atomic_rc_box_release_full(workers, workers_clear);
}

struct job *workers_submit(struct workers *workers, struct job *job)
{
	job->workers = workers;
	job->link.data = job;
	if (job->owner == WORKERS_OWN_WORK) {
		workers_start(workers, job);
	} else {
		g_queue_push_tail_link(&workers->waiting, &job->link);
		workers_start_waiting(workers);
	}
	return job;
}

struct job *workers_submit_routine(struct workers *workers, struct job *job)
{
	struct lane *lane = g_hash_table_lookup(workers->lanes, GUINT_TO_POINTER(job->owner));

	if (!lane) {
		lane = g_atomic_rc_box_new0(struct lane);
		g_hash_table_insert(workers->lanes, GUINT_TO_POINTER(job->owner), lane);
		workers_queue_runner(workers, lane, job->owner);
		/* It starts once the caller has submitted the rest. */
		event_active(workers->on_finished, EV_READ, 0);
	}
	job->workers = workers;
	job->link.data = job;
	job->lane = lane;
	pthread_mutex_lock(&workers->lock);
	g_queue_push_tail_link(&lane->jobs, &job->link);
	pthread_mutex_unlock(&workers->lock);
	return job;
}

void workers_cancel(struct job *job)
{
	bool has_started;

	if (!job)
		return;
	pthread_mutex_lock(&job->workers->lock);
	has_started = job->started_ns;
	if (!has_started)
		g_queue_unlink(job->lane ? &job->lane->jobs : &job->workers->waiting, &job->link);
	pthread_mutex_unlock(&job->workers->lock);
	if (has_started)
		job->done = job->overdue = NULL;
	else
		workers_discard(job);
}
