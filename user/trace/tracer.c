#include "trace/tracer.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "attach/feature.h"
#include "attach/link.h"
#include "base/clock.h"
#include "base/ending.h"
#include "base/say.h"
#include "resolve/runtime.h"
#include "scope/launch.h"
#include "trace/collect.h"
#include "trace/decode.h"
#include "trace/events.h"
#include "trace/notices.h"
#include "trace/progress.h"

#define KB 1024U
#define MB (1024 * KB)

/* A bucket in a row has 32 bits, which even a probe that does nothing cannot fill this soon. */
#define DRAIN_NS (10 * NS_PER_SECOND)
#define POLL_NS (50 * NS_PER_MS)
#define SETTLING_NS (3 * NS_PER_SECOND)
/* libbpf reads a ring until it is empty, which one busy target can put off for ever. */
#define MESSAGES_PER_TURN 65536
/* A burst of this many is cleared up at once. */
#define MANY_EXITS 256

struct tracer {
	struct tracer_config *config;
	struct tracer_client client;
	struct event_base *loop;
	GPtrArray *watches; /* of struct event */
	struct event *starting, *review, *pressure;
	struct kernel *kernel;
	struct ring_buffer *notices, *messages;
	struct roster *roster;
	struct events *events;
	struct snapshot *snapshot;
	struct progress progress;
	struct launch launch;
	bool failed, timed_out, command_runs;
	u32 turn_left;
	u64 opened_ns, begun_ns, ticked_ns, drained_ns;
	u64 lost;
	u32 lost_notices;
};

struct event_base *tracer_loop(const struct tracer *tracer)
{
	return tracer->loop;
}

void tracer_stop(struct tracer *tracer, bool failed)
{
	tracer->failed |= failed;
	event_base_loopbreak(tracer->loop);
}

/* Repeats each `period_ns`, unless that is 0. */
static struct event *tracer_watch(struct tracer *tracer, int fd, u64 period_ns,
				  event_callback_fn call)
{
	struct event *event =
		event_new(tracer->loop, fd, (fd >= 0 ? EV_READ : 0) | EV_PERSIST, call, tracer);
	struct timeval period = clock_timeval(period_ns);

	g_ptr_array_add(tracer->watches, event);
	if (fd >= 0 || period_ns)
		event_add(event, period_ns ? &period : NULL);
	return event;
}

static int tracer_on_notice(void *context, void *data, size_t size)
{
	const struct message *message = data;
	struct tracer *tracer = context;

	(void)size;
	if (message->kind == NOTICE_ROWS_FILLING)
		event_active(tracer->pressure, EV_TIMEOUT, 0);
	else
		notices_take(tracer->roster, message);
	return 0;
}

static void tracer_read_notices(struct tracer *tracer)
{
	ring_buffer__consume(tracer->notices);
	if (tracer->lost_notices == kernel_lost_notices(tracer->kernel))
		return;
	tracer->lost_notices = kernel_lost_notices(tracer->kernel);
	roster_resynchronise(tracer->roster);
}

static int tracer_on_message(void *context, void *data, size_t size)
{
	const struct message *message = data;
	struct tracer *tracer = context;

	(void)size;
	/* A process's first notice comes before its first event, but in the other ring. */
	if (!roster_knows(tracer->roster, message->process))
		tracer_read_notices(tracer);
	events_take(tracer->events, message);
	/* A drain takes every event that its rows include. */
	return message->time_ns > tracer->drained_ns && !--tracer->turn_left ? -EAGAIN : 0;
}

static void tracer_read_messages(struct tracer *tracer)
{
	tracer->turn_left = MESSAGES_PER_TURN;
	events_read_clock(tracer->events);
	ring_buffer__consume(tracer->messages);
	if (tracer->client.events_done)
		tracer->client.events_done(tracer->client.context);
}

static void tracer_read_counters(struct tracer *tracer)
{
	g_autoptr(GPtrArray) targets = roster_targets(tracer->roster);
	g_autoptr(GPtrArray) counters = g_ptr_array_new();
	u8 header = runtime_index("gcbpf");

	array_for_each(struct target, target, targets)
		if (target->counters && !target->exited_ns)
			g_ptr_array_add(counters, target->counters);
	counters_read(counters);
	tracer_read_notices(tracer);
	array_for_each(struct target, target, targets) {
		struct presence *presence = target_find_presence(target, header);

		if (target->counters && presence)
			counters_apply(target->counters, &presence->process->recent);
	}
}

/* Brings every process's recent figures up to now. */
static void tracer_drain(struct tracer *tracer)
{
	struct snapshot *snapshot = tracer->snapshot;
	g_autoptr(GPtrArray) targets = NULL;
	u64 now_ns;

	tracer_read_counters(tracer);
	tracer_read_messages(tracer);
	targets = roster_targets(tracer->roster);
	array_for_each(struct target, target, targets) {
		target->is_drained = target->exited_ns;
		array_for_each(struct presence, presence, target->presences)
			decode_forget_paths(presence);
	}
	now_ns = clock_now_ns();
	kernel_swap_rows(tracer->kernel);
	tracer->drained_ns = clock_now_ns();
	tracer_read_notices(tracer);
	snapshot->recent_lost += collect_rows(tracer->kernel, tracer->roster);
	tracer_read_messages(tracer);

	g_ptr_array_unref(targets);
	targets = roster_targets(tracer->roster);
	array_for_each(struct target, target, targets) {
		u64 until_ns = MAX(target->observed_until_ns,
				   target->exited_ns ? MIN(target->exited_ns, now_ns) : now_ns);

		array_for_each(struct presence, presence, target->presences) {
			presence->process->recent.observed_ns +=
				until_ns - target->observed_until_ns;
			presence->process->seen_until_ns =
				snapshot->start_ns + until_ns - tracer->opened_ns;
			presence->process->exited = target->is_drained;
			if (target->is_drained || snapshot->final)
				events_close_presence(tracer->events, presence);
		}
		target->observed_until_ns = until_ns;
	}
	roster_bury(tracer->roster);
	snapshot->recent_ns += now_ns - tracer->ticked_ns;
	snapshot->recent_lost += kernel_lost(tracer->kernel) - tracer->lost;
	tracer->lost = kernel_lost(tracer->kernel);
	tracer->ticked_ns = now_ns;
}

void tracer_tick(struct tracer *tracer)
{
	guint before;
	tracer_drain(tracer);
	snapshot_close_interval(tracer->snapshot);
	if (tracer->client.tick)
		tracer->client.tick(tracer->client.context, tracer->snapshot);
	snapshot_open_interval(tracer->snapshot);
	before = tracer->snapshot->processes->len;
	snapshot_forget_exited(tracer->snapshot, tracer->config->keep_exited);
	/* Otherwise the largest burst of processes would set the size of the heap for good. */
	if (before > tracer->snapshot->processes->len)
		malloc_trim(0);
}

/* Exited processes go only at a tick, so a client that keeps none gets one early. */
static void tracer_relieve(struct tracer *tracer)
{
	if (tracer->progress.has_begun && !tracer->config->keep_exited &&
	    tracer->config->interval_ns > NS_PER_SECOND &&
	    roster_departed(tracer->roster) >= MANY_EXITS)
		tracer_tick(tracer);
	else
		tracer_drain(tracer);
}

#define CALLBACK(name, ...)                                             \
	static void name(evutil_socket_t fd, short what, void *context) \
	{                                                               \
		struct tracer *tracer = context;                        \
		(void)fd, (void)what;                                   \
		__VA_ARGS__;                                            \
	}

CALLBACK(tracer_on_notices, tracer_read_notices(tracer))
CALLBACK(tracer_on_messages, tracer_read_messages(tracer))
CALLBACK(tracer_on_drain, tracer_drain(tracer))
CALLBACK(tracer_on_pressure, tracer_relieve(tracer))
CALLBACK(tracer_on_interval, tracer_tick(tracer))
CALLBACK(tracer_on_duration, tracer->timed_out = true, tracer_stop(tracer, false))

CALLBACK(tracer_on_signal, if (ending_take()) tracer_stop(tracer, false))

static bool tracer_begin(struct tracer *tracer)
{
	const struct tracer_config *config = tracer->config;

	switch (progress_check(&tracer->progress, tracer->roster)) {
	case PROGRESS_HOPELESS:
		return false;
	case PROGRESS_TOO_EARLY:
		return true;
	default:
		event_del(tracer->starting);
	}
	/* The command goes first, since the client is owed a final tick once it has started. */
	if (tracer->launch.pid && !launch_start(&tracer->launch))
		return false;
	tracer->command_runs = tracer->launch.pid;
	tracer->begun_ns = clock_now_ns();
	if (tracer->client.started && !tracer->client.started(tracer->client.context, tracer))
		return false;
	progress_begin(&tracer->progress, tracer->roster, tracer->snapshot);
	/* The duration comes first, so that an interval that ends with it is the last one. */
	if (config->duration_ns)
		tracer_watch(tracer, -1, config->duration_ns, tracer_on_duration);
	tracer_watch(tracer, -1, config->interval_ns, tracer_on_interval);
	if (config->interval_ns > DRAIN_NS)
		tracer_watch(tracer, -1, DRAIN_NS, tracer_on_drain);
	tracer_watch(tracer, ring_buffer__epoll_fd(tracer->messages), config->streams ? POLL_NS : 0,
		     tracer_on_messages);
	return true;
}

static bool tracer_is_over(const struct tracer *tracer)
{
	enum scope_kind kind = tracer->config->scope.kind;
	struct roster_count count;

	if (scope_is_wide(&tracer->config->scope))
		return false;
	count = roster_count(tracer->roster);
	return kind == SCOPE_COMMAND ? !count.live
				     : !count.named && !count.with_runtime && !count.unsettled;
}

/* A file that never answers must not keep a whole host from being shown. */
static bool tracer_is_settled(const struct tracer *tracer)
{
	return !roster_count(tracer->roster).unsettled ||
	       (tracer->config->scope.kind > SCOPE_EXE &&
		clock_now_ns() - tracer->opened_ns > SETTLING_NS);
}

/* Whether to begin, and whether to end. */
static void tracer_on_review(evutil_socket_t fd, short what, void *context)
{
	struct tracer *tracer = context;

	(void)fd, (void)what;
	if (!tracer->progress.has_begun && tracer_is_settled(tracer) && !tracer_begin(tracer))
		tracer_stop(tracer, true);
	else if (tracer->progress.has_begun && tracer_is_over(tracer))
		tracer_stop(tracer, false);
}

static void tracer_on_changed(void *context)
{
	struct tracer *tracer = context;

	event_active(tracer->review, EV_TIMEOUT, 0);
	if (tracer->roster && (roster_departed(tracer->roster) >= MANY_EXITS ||
			       files_await_drain(roster_files(tracer->roster))))
		event_active(tracer->pressure, EV_TIMEOUT, 0);
}

static void tracer_on_settled(void *context, struct target *target)
{
	progress_settled(&((struct tracer *)context)->progress, target);
	tracer_on_changed(context);
}

static void tracer_on_hooked(void *context, struct target *target, struct process *process,
			     u64 missed_ns)
{
	if (target->presences->len == 1 && (missed_ns || !target->new_code_ns || target->is_held))
		target->observed_until_ns = clock_now_ns();
	progress_hooked(&((struct tracer *)context)->progress, process, missed_ns);
}

/* Room for one process is small, so that tracing one starts quickly and takes little memory. */
static struct kernel_config tracer_size_kernel(const struct tracer_config *config)
{
	const struct scope *scope = &config->scope;
	bool is_few = scope->kind == SCOPE_PIDS && scope->pids->len <= 4,
	     is_wide = scope_is_wide(scope);
	u32 event_bytes = config->streams || config->explain || is_wide ? 4 * MB : 128 * KB;

	return (struct kernel_config){
		.settings =
			{
				.min_pause_ns = config->min_pause_ns,
				.streams = config->streams,
				.rows = is_few ? 4096 : (is_wide ? 32768 : 8192),
				.hold = scope->kind == SCOPE_COMMAND,
				.watch_cgroups = scope->kind == SCOPE_CGROUP,
				.explain = config->explain,
				.omits_stacks = config->omits_stacks,
			},
		.processes = is_few ? 2048 : 16384,
		.instructions = is_wide ? 65536 : 3 * PLAN_SITES,
		.notice_bytes = is_few ? 256 * KB : 2 * MB,
		.event_bytes = config->streams & STREAM_SPANS ? 32 * MB : event_bytes,
		.find_inodes = scope->kind == SCOPE_ALL || scope->kind == SCOPE_EXE,
	};
}

static void tracer_take_over_signals(struct tracer *tracer)
{
	struct rlimit files;

	tracer_watch(tracer, ending_watch(), 0, tracer_on_signal);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	/* Each probe takes a descriptor on older kernels. */
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}

static bool tracer_open(struct tracer *tracer)
{
	struct tracer_config *config = tracer->config;
	const struct kernel_config sizes = tracer_size_kernel(config);

	tracer_take_over_signals(tracer);
	tracer->review = tracer_watch(tracer, -1, 0, tracer_on_review);
	tracer->starting = tracer_watch(tracer, -1, POLL_NS, tracer_on_review);
	tracer->pressure = tracer_watch(tracer, -1, 0, tracer_on_pressure);
	tracer->kernel = kernel_new(&sizes);
	if (!tracer->kernel)
		return false;
	tracer->roster = roster_new(&(struct roster_config){
		tracer->loop, tracer->kernel, tracer->snapshot, &config->scope, config->classes,
		tracer, tracer_on_settled, tracer_on_hooked, tracer_on_changed});
	tracer->events = events_new(&(struct events_config){
		tracer->kernel, tracer->roster, tracer->snapshot, config->streams,
		config->min_pause_ns, tracer->client.event, tracer->client.context});
	tracer->notices = ring_buffer__new(kernel_notice_ring(tracer->kernel), tracer_on_notice,
					   tracer, NULL);
	tracer->messages = ring_buffer__new(kernel_event_ring(tracer->kernel), tracer_on_message,
					    tracer, NULL);
	if (!tracer->notices || !tracer->messages)
		return say_error("cannot map the ring buffers: %s", g_strerror(errno));
	tracer_watch(tracer, ring_buffer__epoll_fd(tracer->notices), 0, tracer_on_notices);
	tracer->snapshot->start_ns = clock_read_ns(CLOCK_REALTIME);
	tracer->opened_ns = tracer->ticked_ns = clock_now_ns();
	tracer_on_changed(tracer);
	return roster_start(tracer->roster, tracer->launch.pid);
}

static void tracer_close(struct tracer *tracer)
{
	g_ptr_array_set_size(tracer->watches, 0);
	g_clear_pointer(&tracer->events, events_free);
	g_clear_pointer(&tracer->roster, roster_free);
	ring_buffer__free(tracer->notices);
	ring_buffer__free(tracer->messages);
	link_wait_until_freed();
	g_clear_pointer(&tracer->kernel, kernel_free);
}

/* If gcbpf gave up tracing by itself, the command still runs until it ends, a signal or -d. */
static int tracer_finish_command(struct tracer *tracer)
{
	u64 duration_ns = tracer->config->duration_ns;
	int status;

	if (tracer->command_runs && !tracer->timed_out)
		tracer->timed_out = !launch_outlast(
			&tracer->launch, duration_ns ? tracer->begun_ns + duration_ns : 0);
	if (!tracer->timed_out && (!tracer->failed || tracer->command_runs)) {
		status = launch_finish(&tracer->launch, ending_signal_for_command(), true);
		return tracer->failed ? EXIT_FAILURE : status;
	}
	status = launch_finish(&tracer->launch, SIGTERM, false);
	if (tracer->failed)
		return EXIT_FAILURE;
	return status < 0 || status == 128 + SIGTERM ? EXIT_SUCCESS : status;
}

int tracer_run(struct tracer_config *config, const struct tracer_client *client)
{
	struct tracer tracer = {
		.config = config,
		.client = *client,
		.progress = {.scope = &config->scope, .wait = config->wait, .quiet = config->quiet},
	};
	bool found = false;

	if (!feature_require_basics() || !scope_open(&config->scope) ||
	    (config->scope.command && !launch_prepare(&tracer.launch, config->scope.command))) {
		scope_close(&config->scope);
		return EXIT_FAILURE;
	}
	tracer.loop = event_base_new();
	tracer.watches = g_ptr_array_new_with_free_func((GDestroyNotify)event_free);
	tracer.snapshot = snapshot_new();
	if (tracer_open(&tracer))
		event_base_dispatch(tracer.loop);
	else
		tracer.failed = true;
	if (tracer.progress.has_begun) {
		kernel_stop(tracer.kernel);
		roster_stop(tracer.roster);
		tracer.snapshot->final = true;
		tracer_tick(&tracer);
		found = tracer.failed || progress_end(&tracer.progress, tracer.snapshot);
	} else if (tracer.command_runs) {
		/* None may be held after the last release; the swap waits for that. */
		kernel_stop(tracer.kernel);
		kernel_swap_rows(tracer.kernel);
	}
	tracer_close(&tracer);
	progress_release(&tracer.progress);
	snapshot_free(tracer.snapshot);
	g_ptr_array_unref(tracer.watches);
	event_base_free(tracer.loop);
	scope_close(&config->scope);
	if (tracer.launch.pid)
		return tracer_finish_command(&tracer);
	return tracer.failed || (tracer.progress.has_begun && !found) ? EXIT_FAILURE : EXIT_SUCCESS;
}
