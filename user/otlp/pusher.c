#include "otlp/pusher.h"

#include <errno.h>
#include <otlp.pb-c.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/ending.h"
#include "base/say.h"
#include "base/thread.h"
#include "base/units.h"
#include "otlp/post.h"
#include "otlp/tls.h"

#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define LONGEST_BACKOFF_NS (30 * NS_PER_SECOND)
/* For the thread to wind up: it cannot cut short the lookup of a name. */
#define GRACE_MS 1000
/* Of trouble that keeps changing, or that comes and goes. */
#define NEWS_BURST 6
#define NEWS_EVERY_NS (60 * NS_PER_SECOND)
#define MESSAGE_BYTES 300

enum stage {
	STAGE_RUNNING,
	STAGE_LAST, /* the last push has been offered */
	STAGE_ABANDONED,
};

struct pusher {
	struct exporter *exporter;
	GThread *thread;
	int interrupt, finished; /* eventfds: to the thread when the stage changes, and from it */

	GMutex lock;
	GCond changed;
	enum stage stage;
	u64 deadline_ns; /* of the last push */
	GPtrArray *waiting;
	struct push_counts counts;

	/* The thread's own. */
	GPtrArray *sending;
	guint sent;
	bool is_last, must_retry, was_refused;
	u64 backoff_ns, retry_ns, throttled_until_ns;
	char *news;
	u64 news_paid_until_ns;
};

/* `trouble` is NULL if all is well. It is said only when it changes. */
static void pusher_tell(struct pusher *pusher, const char *trouble)
{
	const u64 now_ns = clock_now_ns();

	if (!g_strcmp0(trouble, pusher->news) ||
	    pusher->news_paid_until_ns > now_ns + NEWS_BURST * NEWS_EVERY_NS)
		return;
	pusher->news_paid_until_ns = MAX(pusher->news_paid_until_ns, now_ns) + NEWS_EVERY_NS;
	g_free(pusher->news);
	pusher->news = g_strdup(trouble);
	if (trouble)
		say_error("%s: %s", pusher->exporter->name, trouble);
	else
		say("Pushing to %s works again.", pusher->exporter->name);
}

static void *pusher_unpack(const struct answer *answer, const ProtobufCMessageDescriptor *type)
{
	return answer->body ? protobuf_c_message_unpack(type, NULL, g_bytes_get_size(answer->body),
							g_bytes_get_data(answer->body, NULL))
			    : NULL;
}

static char *pusher_quote(const char *what, const char *message)
{
	return message && *message ? g_strdup_printf("%s: %.*s", what, MESSAGE_BYTES, message)
				   : g_strdup(what);
}

/* Returns the number of points that it rejected. */
static u64 pusher_read_success(struct pusher *pusher, const struct answer *answer)
{
	Otlp__Response *response = pusher_unpack(answer, &otlp__response__descriptor);
	const Otlp__PartialSuccess *partial = response ? response->partial_success : NULL;
	const u64 rejected = partial ? CLAMP(partial->rejected_points, 0, G_MAXINT32) : 0;
	g_autofree char *trouble = NULL;

	if (rejected || (partial && partial->message && *partial->message))
		trouble = pusher_quote(rejected ? "it rejected some points" : "it warns",
				       partial->message);
	pusher_tell(pusher, trouble);
	otlp__response__free_unpacked(response, NULL);
	return rejected;
}

static enum push_result pusher_read_failure(struct pusher *pusher, const struct answer *answer)
{
	Otlp__Status *status = pusher_unpack(answer, &otlp__status__descriptor);
	g_autofree char *code = g_strdup_printf("HTTP status %d", answer->status);
	g_autofree char *trouble = pusher_quote(answer->status ? code : answer->trouble,
						status ? status->message : NULL);

	pusher_tell(pusher, trouble);
	otlp__status__free_unpacked(status, NULL);
	if (!answer->status)
		return answer->is_lasting ? PUSH_REFUSED : PUSH_FAILED;
	return answer->status == 429 || (answer->status >= 502 && answer->status <= 504)
		       ? PUSH_FAILED
		       : PUSH_REFUSED;
}

static void pusher_back_off(struct pusher *pusher, const char *retry_after)
{
	const u64 now_ns = clock_now_ns();

	pusher->backoff_ns = CLAMP(pusher->backoff_ns * 2, FIRST_BACKOFF_NS, LONGEST_BACKOFF_NS);
	pusher->retry_ns =
		now_ns + (u64)((double)pusher->backoff_ns * g_random_double_range(0.5, 1));
	pusher->throttled_until_ns = now_ns + post_retry_after_ns(retry_after, time(NULL));
}

/* It lets go of the lock meanwhile. */
static void pusher_send(struct pusher *pusher)
{
	enum push_result result = PUSH_ACCEPTED;
	struct answer answer;
	u64 rejected = 0;

	eventfd_read(pusher->interrupt, &(eventfd_t){0});
	g_mutex_unlock(&pusher->lock);
	answer = post_send(pusher->exporter, pusher->sending->pdata[pusher->sent],
			   pusher->interrupt);
	if (answer.status / 100 == 2)
		rejected = pusher_read_success(pusher, &answer);
	else if (answer.status || answer.trouble)
		result = pusher_read_failure(pusher, &answer);
	g_mutex_lock(&pusher->lock);
	if (!answer.status && !answer.trouble)
		return;
	pusher->counts.requests[result]++;
	pusher->counts.rejected_points += rejected;
	pusher->was_refused |= result == PUSH_REFUSED;
	pusher->must_retry = result == PUSH_FAILED;
	if (pusher->must_retry)
		pusher_back_off(pusher, answer.retry_after);
	else
		pusher->backoff_ns = 0;
	if (!pusher->must_retry && ++pusher->sent == pusher->sending->len)
		g_clear_pointer(&pusher->sending, g_ptr_array_unref);
	post_clear(&answer);
}

static void pusher_drop(struct pusher *pusher, GPtrArray **push)
{
	pusher->counts.dropped += *push != NULL;
	g_clear_pointer(push, g_ptr_array_unref);
}

/* One that is making headway is finished first, or a slow receiver would never see its end. */
static void pusher_take_waiting(struct pusher *pusher)
{
	if (!pusher->waiting ||
	    (pusher->sending && !pusher->must_retry && pusher->stage == STAGE_RUNNING))
		return;
	pusher_drop(pusher, &pusher->sending);
	pusher->sending = g_steal_pointer(&pusher->waiting);
	pusher->sent = 0;
	pusher->was_refused = false;
	pusher->is_last = pusher->stage == STAGE_LAST;
	if (pusher->is_last)
		pusher->backoff_ns = pusher->retry_ns = 0;
}

static void *pusher_run(void *context)
{
	struct pusher *pusher = context;

	g_mutex_lock(&pusher->lock);
	while (pusher->stage != STAGE_ABANDONED) {
		u64 now_ns = clock_now_ns(), due_ns;

		pusher_take_waiting(pusher);
		due_ns = MAX(pusher->retry_ns, pusher->throttled_until_ns);
		if (pusher->is_last && (!pusher->sending || due_ns >= pusher->deadline_ns))
			break;
		if (!pusher->sending)
			g_cond_wait(&pusher->changed, &pusher->lock);
		else if (now_ns < due_ns)
			g_cond_wait_until(&pusher->changed, &pusher->lock,
					  g_get_monotonic_time() +
						  (gint64)((due_ns - now_ns) / NS_PER_US) + 1);
		else
			pusher_send(pusher);
	}
	g_mutex_unlock(&pusher->lock);
	eventfd_write(pusher->finished, 1);
	return NULL;
}

static void pusher_free(struct pusher *pusher)
{
	pusher_drop(pusher, &pusher->waiting);
	pusher_drop(pusher, &pusher->sending);
	close(pusher->interrupt);
	close(pusher->finished);
	exporter_free(pusher->exporter);
	g_free(pusher->news);
	g_free(pusher);
}

struct pusher *pusher_new(struct exporter *exporter)
{
	struct pusher *pusher = g_new0(struct pusher, 1);

	pusher->exporter = exporter;
	pusher->interrupt = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	pusher->finished = eventfd(0, EFD_CLOEXEC);
	if (pusher->finished < 0)
		say_error("cannot push: %s", g_strerror(errno));
	if (pusher->finished < 0 || (exporter->is_https && !tls_prepare(exporter))) {
		pusher_free(pusher);
		return NULL;
	}
	say("Pushing to %s every %s", exporter->name,
	    units_duration((double)exporter->interval_ns).text);
	return pusher;
}

static void pusher_enter(struct pusher *pusher, enum stage stage)
{
	pusher->stage = stage;
	eventfd_write(pusher->interrupt, 1);
	g_cond_signal(&pusher->changed);
}

void pusher_offer(struct pusher *pusher, GPtrArray *requests, bool is_last)
{
	g_mutex_lock(&pusher->lock);
	pusher_drop(pusher, &pusher->waiting);
	pusher->waiting = requests;
	pusher->deadline_ns = clock_now_ns() + pusher->exporter->timeout_ns;
	if (is_last)
		pusher_enter(pusher, STAGE_LAST);
	g_cond_signal(&pusher->changed);
	g_mutex_unlock(&pusher->lock);
	/* Not before now, since gcbpf forks its other processes before it has threads. */
	if (!pusher->thread)
		pusher->thread = thread_start("gcbpf-push", pusher_run, pusher);
}

struct push_counts pusher_counts(struct pusher *pusher)
{
	g_autoptr(GMutexLocker) G_GNUC_UNUSED locker = g_mutex_locker_new(&pusher->lock);

	return pusher->counts;
}

bool pusher_finish(struct pusher *pusher)
{
	struct pollfd waits[] = {{pusher->finished, POLLIN}, {ending_watch(), POLLIN}};
	const u64 left_ns = pusher->deadline_ns - MIN(clock_now_ns(), pusher->deadline_ns);
	const int left_ms = (int)(left_ns / NS_PER_MS);
	bool has_ended, has_arrived;

	if (!pusher->thread) {
		pusher_free(pusher);
		return true;
	}
	/* Some supervisors send one signal twice, which must not cost a prompt push. */
	poll(waits, 1, MIN(left_ms, GRACE_MS));
	poll(waits, G_N_ELEMENTS(waits), left_ms - MIN(left_ms, GRACE_MS));
	g_mutex_lock(&pusher->lock);
	pusher_enter(pusher, STAGE_ABANDONED);
	g_mutex_unlock(&pusher->lock);
	has_ended = poll(waits, 1, GRACE_MS) > 0;
	has_arrived = has_ended && pusher->is_last && !pusher->sending && !pusher->was_refused;
	if (!has_arrived)
		say_error("the last push did not reach %s", pusher->exporter->name);
	if (has_ended) {
		g_thread_join(pusher->thread);
		pusher_free(pusher);
	}
	return has_arrived;
}
