#include "trace/tracer.h"

#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "attach/feature.h"
#include "base/clock.h"
#include "base/ending.h"
#include "base/forker.h"
#include "base/pidfd.h"
#include "base/ticks.h"
#include "resolve/hook.h"
#include "scope/launch.h"
#include "targets/scan.h"
#include "trace/drain.h"
#include "trace/progress.h"

#define KB 1024U
#define MB (1024 * KB)

/* A bucket in a row has 32 bits, which even a probe that does nothing cannot fill this soon. */
#define DRAIN_NS (20 * NS_PER_SECOND)
#define STARTING_POLL_NS (50 * NS_PER_MS)
#define STARTING_NS (3 * NS_PER_SECOND)
/* A burst of this many is cleared up at once. */
#define MANY_EXITS 256
#define OWNERS_SHARE 4 /* in a wide scope, a user may have one part in this of the instructions */

enum phase {
	PHASE_STARTING,
	PHASE_TRACING,
	PHASE_ENDING,	 /* the final tick is on its way */
	PHASE_FOLLOWING, /* only the command is left, and gcbpf passes it signals */
};

/* What is to come of a drain. */
struct purpose {
	bool drains, ticks, is_final;
	void (*ticked)(void *context);
	void *context;
};

struct tracer {
	struct tracer_config *config;
	struct tracer_client client;
	enum phase phase;
	struct event_base *loop;
	GPtrArray *watches; /* of struct event */
	struct event *starting, *review, *next_drain, *interval;
	struct kernel *kernel;
	struct workers *workers;
	struct targets *targets;
	struct drain *drain;
	struct purpose current, next;
	struct snapshot *snapshot;
	struct progress progress;
	struct launch launch;
	int command_exit; /* a pidfd */
	bool failed, timed_out, command_runs;
	u64 opened_ns;
};

#define CALLBACK(name, ...)                                             \
	static void name(evutil_socket_t fd, short what, void *context) \
	{                                                               \
		struct tracer *tracer = context;                        \
		(void)fd, (void)what;                                   \
		__VA_ARGS__;                                            \
	}

struct event_base *tracer_loop(const struct tracer *tracer)
{
	return tracer->loop;
}

static void tracer_ask_for_drain(struct tracer *tracer, bool ticks)
{
	if (tracer->phase > PHASE_TRACING)
		return;
	tracer->next.drains = true;
	tracer->next.ticks |= ticks;
	event_active(tracer->next_drain, EV_TIMEOUT, 0);
}

void tracer_tick(struct tracer *tracer, void (*ticked)(void *context), void *context)
{
	const struct timeval interval = clock_timeval(tracer->config->interval_ns);

	/* The interval starts anew, so a client that asks often enough gets no ticks in between. */
	if (tracer->phase == PHASE_TRACING)
		event_add(tracer->interval, &interval);
	/* The client may free `context` in the final tick. */
	if (ticked && tracer->phase <= PHASE_TRACING) {
		tracer->next.ticked = ticked;
		tracer->next.context = context;
	}
	tracer_ask_for_drain(tracer, true);
}

void tracer_stop(struct tracer *tracer, bool failed)
{
	tracer->failed |= failed;
	if (tracer->phase >= PHASE_ENDING)
		return;
	kernel_stop(tracer->kernel);
	targets_stop(tracer->targets);
	tracer_ask_for_drain(tracer, false);
	tracer->next = (struct purpose){true, tracer->phase == PHASE_TRACING, true};
	tracer->current.ticks = false;
	tracer->phase = PHASE_ENDING;
}

static void tracer_start_drain(struct tracer *tracer)
{
	if (tracer->current.drains || !tracer->next.drains)
		return;
	tracer->current = tracer->next;
	tracer->next = (struct purpose){0};
	drain_start(tracer->drain, tracer->current.is_final);
}

static void tracer_close_interval(struct tracer *tracer)
{
	struct snapshot *snapshot = tracer->snapshot;

	snapshot->final = tracer->current.is_final;
	snapshot_close_interval(snapshot);
	if (tracer->client.tick)
		tracer->client.tick(tracer->client.context, snapshot);
	snapshot_open_interval(snapshot);
}

static void tracer_forget_exited(struct tracer *tracer)
{
	struct snapshot *snapshot = tracer->snapshot;
	const guint before = snapshot->processes->len;

	snapshot_forget_exited(snapshot, tracer->config->keep_exited);
	/* Otherwise the largest burst of processes would set the size of the heap for good. */
	if (before > snapshot->processes->len)
		malloc_trim(0);
}

static void tracer_on_drained(void *context)
{
	struct tracer *tracer = context;
	const struct purpose purpose = tracer->current;

	if (purpose.ticks)
		tracer_close_interval(tracer);
	if (purpose.ticks || tracer->config->keep_exited)
		tracer_forget_exited(tracer);
	if (purpose.ticks && purpose.ticked)
		purpose.ticked(purpose.context);
	tracer->current = (struct purpose){0};
	if (purpose.is_final)
		event_base_loopbreak(tracer->loop);
	else
		event_active(tracer->next_drain, EV_TIMEOUT, 0);
}

static void tracer_on_duration_over(struct tracer *tracer)
{
	tracer->timed_out = true;
	tracer_stop(tracer, false);
	if (tracer->phase == PHASE_FOLLOWING)
		event_base_loopbreak(tracer->loop);
}

/* While a command runs, it decides what a signal means. */
static void tracer_take_signal(struct tracer *tracer)
{
	if (!ending_take())
		return;
	launch_relay_soon(&tracer->launch);
	if (!tracer->command_runs || ending_is_own())
		tracer_stop(tracer, false);
}

static void tracer_note_command_exit(struct tracer *tracer)
{
	tracer->command_runs = false;
	ending_take();
	if (ending_was_asked())
		tracer_stop(tracer, false);
	if (tracer->phase == PHASE_FOLLOWING)
		event_base_loopbreak(tracer->loop);
}

CALLBACK(tracer_on_next_drain, tracer_start_drain(tracer))
CALLBACK(tracer_on_drain_due, tracer_ask_for_drain(tracer, false))
CALLBACK(tracer_on_interval, tracer_ask_for_drain(tracer, true))
CALLBACK(tracer_on_duration, tracer_on_duration_over(tracer))
CALLBACK(tracer_on_signal, tracer_take_signal(tracer))
CALLBACK(tracer_on_command_exit, tracer_note_command_exit(tracer))

/* A timer if `period_ns` is not 0. With neither that nor `fd`, it waits for event_active(). */
static struct event *tracer_watch(struct tracer *tracer, int fd, short kind, u64 period_ns,
				  event_callback_fn call)
{
	struct event *event = event_new(tracer->loop, fd, kind, call, tracer);
	struct timeval period = clock_timeval(period_ns);

	g_ptr_array_add(tracer->watches, event);
	if (fd >= 0 || period_ns)
		event_add(event, period_ns ? &period : NULL);
	return event;
}

static bool tracer_start_command(struct tracer *tracer)
{
	if (!launch_start(&tracer->launch, tracer->loop, tracer->kernel,
			  tracer->config->kept_signal))
		return false;
	tracer->command_runs = true;
	tracer->command_exit = pidfd_of(tracer->launch.pid);
	tracer_watch(tracer, tracer->command_exit, EV_READ, 0, tracer_on_command_exit);
	return true;
}

static bool tracer_begin(struct tracer *tracer)
{
	const struct tracer_config *config = tracer->config;
	const enum progress_outlook outlook = progress_check(&tracer->progress, tracer->targets);

	if (outlook != PROGRESS_READY)
		return outlook == PROGRESS_TOO_EARLY;
	event_del(tracer->starting);
	/* The command goes first, since the client is owed a final tick once it has started. */
	if (tracer->launch.pid && !tracer_start_command(tracer))
		return false;
	/* This comes first, so that an interval that ends with it is the last one. */
	if (config->duration_ns)
		tracer_watch(tracer, -1, 0, config->duration_ns, tracer_on_duration);
	if (tracer->client.started && !tracer->client.started(tracer->client.context, tracer))
		return false;
	tracer->phase = PHASE_TRACING;
	progress_begin(&tracer->progress, tracer->targets, tracer->snapshot);
	tracer->interval =
		tracer_watch(tracer, -1, EV_PERSIST, config->interval_ns, tracer_on_interval);
	if (config->interval_ns > DRAIN_NS)
		tracer_watch(tracer, -1, EV_PERSIST, DRAIN_NS, tracer_on_drain_due);
	drain_follow_events(tracer->drain, config->streams);
	return true;
}

/* Whether to begin, and whether to end. */
static void tracer_review(struct tracer *tracer)
{
	const enum scope_kind kind = tracer->config->scope.kind;
	struct targets_count count;

	if (tracer->phase != PHASE_STARTING &&
	    (tracer->phase != PHASE_TRACING || kind >= SCOPE_EXE))
		return;
	count = targets_count(tracer->targets);
	/* A file that never answers must not keep a whole host from being shown. */
	if (tracer->phase == PHASE_STARTING &&
	    (!count.pending ||
	     (kind > SCOPE_EXE && clock_now_ns() - tracer->opened_ns > STARTING_NS)) &&
	    !tracer_begin(tracer))
		tracer_stop(tracer, true);
	else if (tracer->phase == PHASE_TRACING && kind < SCOPE_EXE &&
		 (kind == SCOPE_COMMAND ? !count.live
					: !count.named && !count.with_runtime && !count.pending))
		tracer_stop(tracer, false);
}

CALLBACK(tracer_on_review, tracer_review(tracer))

static void tracer_on_rows_filling(void *tracer)
{
	tracer_ask_for_drain(tracer, false);
}

static void tracer_on_changed(void *context)
{
	struct tracer *tracer = context;
	const struct tracer_config *config = tracer->config;

	event_active(tracer->review, EV_TIMEOUT, 0);
	/* Exited processes go only at a tick, so a client that keeps none gets one early. */
	if (!tracer->current.drains && g_hash_table_size(tracer->targets->departed) >= MANY_EXITS)
		tracer_ask_for_drain(tracer, tracer->phase == PHASE_TRACING &&
						     !config->keep_exited &&
						     config->interval_ns > NS_PER_SECOND);
}

static void tracer_on_found(void *tracer, const struct process *process, u64 unobserved_ns)
{
	progress_found(&((struct tracer *)tracer)->progress, process, unobserved_ns);
}

static void tracer_on_news(void *tracer, const struct target *target)
{
	progress_news(&((struct tracer *)tracer)->progress, target);
}

static void tracer_on_missed(void *tracer, const struct target *target)
{
	progress_missed(&((struct tracer *)tracer)->progress, target);
}

static void tracer_on_catch_up(void *context)
{
	drain_catch_up(((struct tracer *)context)->drain);
}

static void tracer_on_failed(void *tracer)
{
	tracer_stop(tracer, true);
}

static void tracer_on_events_done(void *context)
{
	const struct tracer *tracer = context;

	if (tracer->client.events_done && tracer->progress.has_begun)
		tracer->client.events_done(tracer->client.context);
}

/* Room for one process is small, so that tracing one starts quickly and takes little memory. */
static struct kernel_config tracer_size_kernel(const struct tracer_config *config, u32 command_pid)
{
	const struct scope *scope = &config->scope;
	bool is_few = scope->kind == SCOPE_PIDS && scope->pids->len <= 4,
	     is_wide = scope_is_wide(scope);
	u32 event_bytes = config->streams || config->explain || is_wide ? 4 * MB : 512 * KB;

	return (struct kernel_config){
		.settings =
			{
				.min_pause_ns = config->min_pause_ns,
				.streams = config->streams,
				.rows = is_few ? 4096 : (is_wide ? 32768 : 8192),
				.command_pid = command_pid,
				.watch_cgroups = scope->kind == SCOPE_CGROUP,
				.explain = config->explain,
				.omits_stacks = config->omits_stacks,
			},
		.processes = is_few ? 2048 : 16384,
		.instructions = is_wide ? COOKIE_INDEX_MASK + 1 : 3 * PLAN_SITES,
		.sent_ids = is_wide ? 65536 : 8192,
		.notice_bytes = is_few ? 256 * KB : 2 * MB,
		.event_bytes = config->streams & STREAM_SPANS ? 32 * MB : event_bytes,
		.find_inodes = scope->kind == SCOPE_ALL || scope->kind == SCOPE_EXE,
	};
}

static void tracer_take_over_signals(struct tracer *tracer)
{
	struct rlimit files;

	tracer_watch(tracer, ending_watch(), EV_READ | EV_PERSIST, 0, tracer_on_signal);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	/* Each probe takes a descriptor on older kernels. */
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}

unsigned int tracer_choose_classes(const struct tracer_config *config)
{
	return config->classes | (config->explain ? CLASS_EXPLAINED : 0) |
	       (config->streams & STREAM_SPANS ? CLASS_STREAMED : 0) |
	       ((config->classes & CLASS_SPANS) && ticks_are_steady() ? CLASS_CLOCK : 0);
}

static bool tracer_open(struct tracer *tracer)
{
	struct tracer_config *config = tracer->config;
	const struct kernel_config sizes = tracer_size_kernel(config, tracer->launch.pid);

	tracer_take_over_signals(tracer);
	tracer->review = tracer_watch(tracer, -1, 0, 0, tracer_on_review);
	tracer->starting = tracer_watch(tracer, -1, EV_PERSIST, STARTING_POLL_NS, tracer_on_review);
	tracer->next_drain = tracer_watch(tracer, -1, 0, 0, tracer_on_next_drain);
	tracer->workers = workers_new(tracer->loop, SCAN_LIMITS);
	tracer->kernel = kernel_new(&sizes);
	if (!tracer->kernel)
		return false;
	tracer->targets = targets_new(&(struct targets_config){
		tracer->loop, tracer->kernel, tracer->workers, tracer->snapshot, &config->scope,
		tracer_choose_classes(config),
		scope_is_wide(&config->scope) ? sizes.instructions / OWNERS_SHARE : UINT32_MAX,
		tracer, tracer_on_found, tracer_on_news, tracer_on_missed, tracer_on_changed,
		tracer_on_failed, tracer_on_catch_up});
	if (!tracer->targets)
		return false;
	tracer->drain = drain_new(&(struct drain_config){
		tracer->targets,
		{tracer->kernel, tracer->snapshot, config->streams, config->min_pause_ns,
		 tracer->client.event, tracer->client.context},
		tracer,
		tracer_on_events_done,
		tracer_on_rows_filling,
		tracer_on_drained});
	tracer->opened_ns = clock_now_ns();
	tracer_on_changed(tracer);
	return tracer->drain && targets_start(tracer->targets, tracer->launch.pid);
}

/* If gcbpf gave up tracing by itself, the command still runs until it ends, or until -d. */
static void tracer_close(struct tracer *tracer)
{
	tracer->phase = PHASE_FOLLOWING;
	g_clear_pointer(&tracer->drain, drain_free);
	g_clear_pointer(&tracer->targets, targets_free);
	workers_free(tracer->workers);
	if (tracer->command_runs && !tracer->timed_out)
		event_base_dispatch(tracer->loop);
	launch_stop_relaying(&tracer->launch);
	g_ptr_array_unref(tracer->watches);
	g_clear_pointer(&tracer->kernel, kernel_free);
	if (tracer->command_exit >= 0)
		close(tracer->command_exit);
	event_base_free(tracer->loop);
}

static int tracer_finish_command(struct tracer *tracer)
{
	const int status = launch_finish(&tracer->launch, tracer->timed_out);

	if (tracer->failed)
		return EXIT_FAILURE;
	/* The command was never started, or was ended by -d. */
	if (tracer->command_exit < 0 ||
	    (tracer->timed_out && (status < 0 || status == 128 + SIGTERM)))
		return EXIT_SUCCESS;
	return status;
}

int tracer_run(struct tracer_config *config, const struct tracer_client *client)
{
	struct tracer tracer = {
		.config = config,
		.client = *client,
		.progress = {.scope = &config->scope, .wait = config->wait, .quiet = config->quiet},
		.command_exit = -1,
	};
	bool found = true;

	if (!feature_require_basics() || !scope_open(&config->scope) ||
	    (config->scope.command && !launch_prepare(&tracer.launch, config->scope.command))) {
		scope_close(&config->scope);
		return EXIT_FAILURE;
	}
	forker_open();
	tracer.loop = event_base_new();
	tracer.watches = g_ptr_array_new_with_free_func((GDestroyNotify)event_free);
	tracer.snapshot = snapshot_new();
	if (tracer_open(&tracer))
		event_base_dispatch(tracer.loop);
	else
		tracer.failed = true;
	if (tracer.progress.has_begun && !tracer.failed)
		found = progress_end(&tracer.progress, tracer.snapshot);
	tracer_close(&tracer);
	progress_release(&tracer.progress);
	snapshot_free(tracer.snapshot);
	scope_close(&config->scope);
	if (tracer.launch.pid)
		return tracer_finish_command(&tracer);
	return tracer.failed || !found ? EXIT_FAILURE : EXIT_SUCCESS;
}
