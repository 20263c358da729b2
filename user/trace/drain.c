/*
 * A drain has three steps, and the event loop runs between them. Workers read each target's
 * counters. A worker swaps the maps of rows, which waits for every running probe. Then the rows are
 * decoded, with all the notices and events that came before the swap, once their stacks have
 * been named.
 */
#include "trace/drain.h"

#include <bpf/libbpf.h>
#include <errno.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/pacer.h"
#include "base/say.h"
#include "decode/collect.h"
#include "decode/heaps.h"
#include "decode/stacks.h"
#include "resolve/runtime.h"
#include "targets/notices.h"
#include "targets/sample.h"
#include "targets/target.h"
#include "targets/unended.h"

#define POLL_NS (50 * NS_PER_MS)
/* Counters that are later than this go into the next interval, if there is one. */
#define COUNTERS_NS (500 * NS_PER_MS)
#define LAST_COUNTERS_NS (2 * NS_PER_SECOND)
/* Names are awaited for as long as counters. The last ones have no later chance. */
#define NAMES_POLL_NS (2 * NS_PER_MS)
#define LAST_NAMES_NS (10 * NS_PER_SECOND)
/* With more targets than this, their CPU and memory are read after a drain, for the next one. */
#define AWAITED_SAMPLES 64
/* libbpf reads a ring until it is empty, which one busy target can put off for ever. */
#define NOTICES_PER_TURN 256
#define EVENTS_PER_TURN 65536

struct ring {
	struct ring_buffer *buffer;
	u64 needed_until_ns; /* what is older is read in this turn, whatever is left of it */
	s64 turn_left;
};

struct drain {
	struct drain_config config;
	struct kernel *kernel;
	struct snapshot *snapshot;
	struct events *events;
	struct ring notices, messages;
	struct pacer *notices_pacer;
	struct event *messages_readable;
	struct event *counters_due; /* pending while it waits for them */
	struct event *names_due;
	struct stacks_config stacks;
	u32 unread_counters;
	bool is_final;
	u64 opened_ns, started_ns, swapped_ns, read_ns, heard_ns, drained_ns, sampled_ns;
	u64 lost;
	u32 lost_notices;
};

static int drain_spend(struct ring *ring, const struct message *message)
{
	return --ring->turn_left <= 0 && message->time_ns > ring->needed_until_ns ? -EAGAIN : 0;
}

static void drain_read_ring(struct ring *ring, s64 budget, u64 needed_until_ns)
{
	ring->turn_left = budget;
	ring->needed_until_ns = needed_until_ns;
	ring_buffer__consume(ring->buffer);
}

static int drain_on_notice(void *context, void *data, size_t size)
{
	const struct message *message = data;
	struct drain *drain = context;

	(void)size;
	if (message->kind == NOTICE_ROWS_FILLING)
		drain->config.rows_filling(drain->config.context);
	else
		notices_take(drain->config.targets, message);
	return drain_spend(&drain->notices, message);
}

static void drain_read_notices(struct drain *drain, u64 needed_until_ns)
{
	drain_read_ring(&drain->notices, NOTICES_PER_TURN, needed_until_ns);
}

void drain_catch_up(struct drain *drain)
{
	drain_read_notices(drain, clock_now_ns());
}

static bool drain_find_decoder(struct drain *drain, u64 identity, struct decoder *decoder)
{
	struct targets *targets = drain->config.targets;

	*decoder = (struct decoder){drain->kernel, targets->files,
				    targets_instance(targets, identity), identity};
	return decoder->instance;
}

static int drain_on_message(void *context, void *data, size_t size)
{
	const struct message *message = data;
	struct drain *drain = context;
	const struct target *target = members_identify(drain->config.targets, message->process);
	struct decoder decoder;

	/* The notices that say who it is come before its first event, but in the other ring. */
	if (!target || !members_find_instance(target, message->process & IDENTITY_RUNTIME_MASK))
		drain_catch_up(drain);
	if (drain_find_decoder(drain, message->process, &decoder) &&
	    !stacks_take(&drain->stacks, &decoder, message, size))
		events_take(drain->events, &decoder, message);
	return drain_spend(&drain->messages, message);
}

static void drain_on_held_message(void *context, const struct message *message)
{
	struct drain *drain = context;
	struct decoder decoder;

	if (drain_find_decoder(drain, message->process, &decoder))
		events_take(drain->events, &decoder, message);
}

static void drain_on_held_messages(void *context)
{
	struct drain *drain = context;

	drain->config.events_done(drain->config.context);
}

static void drain_read_messages(struct drain *drain, u64 needed_until_ns)
{
	events_read_clock(drain->events);
	drain_read_ring(&drain->messages, EVENTS_PER_TURN, needed_until_ns);
	drain->config.events_done(drain->config.context);
}

static enum news drain_on_notices(void *context)
{
	struct drain *drain = context;

	drain_read_notices(drain, 0);
	if (drain->notices.turn_left <= 0)
		return NEWS_LEFT;
	/* Once the ring is empty, or a flood would have every process read again at each turn. */
	if (drain->lost_notices != kernel_lost_notices(drain->kernel)) {
		drain->lost_notices = kernel_lost_notices(drain->kernel);
		targets_resynchronise(drain->config.targets);
	}
	return drain->notices.turn_left < NOTICES_PER_TURN ? NEWS_READ : NEWS_NONE;
}

static void drain_on_messages(evutil_socket_t fd, short what, void *drain)
{
	(void)fd, (void)what;
	drain_read_messages(drain, 0);
}

static void drain_on_row(void *context, const struct row_key *key, const union row *row)
{
	struct drain *drain = context;
	struct decoder decoder;

	if (drain_find_decoder(drain, key->process, &decoder))
		collect_row(&decoder, key->what, row);
	else
		drain->snapshot->recent_lost++;
}

/* A Go program stops the world for reasons of its own, such as to set GOMAXPROCS. */
static bool drain_has_collected(const struct figures *figures)
{
	array_for_each(struct span, span, figures->spans->children)
		if (span->type != SPAN_OTHER_STOP && span->stats.count)
			return true;
	return figures_cycles(figures) || figures->sizes;
}

static void drain_close_instance(struct drain *drain, const struct target *target,
				 struct instance *instance, u64 until_ns)
{
	const struct runtime *runtime = runtime_at(instance->runtime);
	struct process *process = instance->process;
	/* Nothing tells of an exec in a process that had been let go. */
	const bool is_launcher = (instance->replaced_ns || !instance->is_announced) &&
				 !drain_has_collected(&process->total) &&
				 !drain_has_collected(&process->recent);
	const bool is_replaced = (instance->replaced_ns || is_launcher) &&
				 target_is_settled(target, drain->swapped_ns);

	if (is_replaced)
		until_ns = CLAMP(instance->replaced_ns, target->observed_until_ns, until_ns);
	process->recent.observed_ns += until_ns - target->observed_until_ns;
	process->recent.tells_gc_cpu |= runtime->works_in_spans && !runtime->works_mostly_elsewhere;
	process->seen_until_ns = drain->snapshot->start_ns + until_ns - drain->opened_ns;
	heaps_flush(instance, drain->snapshot->start_ns - drain->opened_ns,
		    is_replaced || target->exited_ns);
	stacks_forget_old(instance);
	process->exited = is_replaced || target->state == TARGET_DRAINED;
	process->was_launcher = is_launcher && process->exited && !process->was_oom_killed;
	process->recent.gaps[GAP_UNMATCHED] +=
		drain->is_final && !target->exited_ns && process->open_pause.ns;
	if (process->exited || drain->is_final)
		events_close_instance(drain->events, instance);
}

static void drain_close_target(struct drain *drain, struct target *target)
{
	const u64 until_ns = MAX(target->observed_until_ns,
				 target->exited_ns ? MIN(target->exited_ns, drain->swapped_ns)
						   : drain->swapped_ns);

	array_for_each(struct instance, instance, target->instances)
		drain_close_instance(drain, target, instance, until_ns);
	codemap_forget_old(&target->code);
	target->observed_until_ns = until_ns;
}

static void drain_sample_all(struct drain *drain, u64 now_ns)
{
	g_autoptr(GPtrArray) targets = targets_list(drain->config.targets);

	drain->sampled_ns = now_ns;
	array_for_each(struct target, target, targets)
		sample_read(target, NULL, NULL);
}

/* Its service is about to be known, and without that a scrape would leave its pauses out. */
static bool drain_awaits_service(const struct drain *drain, const struct target *target)
{
	return !drain->is_final && target->state <= TARGET_HOOKING && !target->names &&
	       target->observed_until_ns > drain->drained_ns &&
	       target->observed_until_ns <= drain->heard_ns;
}

static bool drain_awaits_names(const struct drain *drain, const GPtrArray *targets, u64 now_ns)
{
	if (now_ns - drain->read_ns > (drain->is_final ? LAST_NAMES_NS : COUNTERS_NS))
		return false;
	array_for_each(struct target, target, targets) {
		if (drain_awaits_service(drain, target))
			return true;
		array_for_each(struct instance, instance, target->instances)
			if (stacks_are_behind(instance, drain->read_ns))
				return true;
	}
	return false;
}

static void drain_on_names_due(evutil_socket_t fd, short what, void *context)
{
	const struct timeval poll = clock_timeval(NAMES_POLL_NS);
	struct drain *drain = context;
	struct snapshot *snapshot = drain->snapshot;
	g_autoptr(GPtrArray) before = targets_list(drain->config.targets);
	g_autoptr(GPtrArray) after = NULL;
	const u64 now_ns = clock_now_ns(), lost = kernel_lost(drain->kernel);

	(void)fd, (void)what;
	if (drain_awaits_names(drain, before, now_ns)) {
		event_add(drain->names_due, &poll);
		return;
	}
	array_for_each(struct target, target, before) {
		array_for_each(struct instance, instance, target->instances) {
			stacks_catch_up(instance, drain->read_ns);
			decode_forget_paths(instance);
		}
	}
	kernel_drain_rows(drain->kernel, drain_on_row, drain);
	after = targets_list(drain->config.targets);
	unended_review(drain->config.targets, after,
		       MIN(drain->swapped_ns, kernel_stopped_ns(drain->kernel)));
	array_for_each(struct target, target, after)
		drain_close_target(drain, target);
	targets_review(drain->config.targets, drain->swapped_ns);
	snapshot->recent_ns += drain->swapped_ns - drain->drained_ns;
	snapshot->recent_lost += lost - drain->lost;
	drain->lost = lost;
	drain->drained_ns = drain->swapped_ns;
	drain->config.done(drain->config.context);
	if (!drain->is_final && after->len > AWAITED_SAMPLES &&
	    now_ns > drain->sampled_ns + NS_PER_SECOND)
		drain_sample_all(drain, now_ns);
}

static void drain_on_swapped(struct job *job)
{
	struct drain *drain = job->context;

	drain->read_ns = clock_now_ns();
	drain_read_notices(drain, drain->read_ns);
	drain_read_messages(drain, drain->read_ns);
	drain->heard_ns = clock_now_ns();
	drain_on_names_due(-1, 0, drain);
}

static void drain_swap(struct job *job)
{
	kernel_swap_rows(((struct drain *)job->context)->kernel);
}

static void drain_on_counters_due(evutil_socket_t fd, short what, void *context)
{
	struct drain *drain = context;
	const struct job swap = {drain_swap, .done = drain_on_swapped, .owner = WORKERS_OWN_WORK,
				 .context = drain};
	const u8 header = runtime_index("gcbpf");
	g_autoptr(GPtrArray) targets = NULL;

	(void)fd, (void)what;
	drain_catch_up(drain);
	targets = targets_list(drain->config.targets);
	array_for_each(struct target, target, targets) {
		struct instance *instance = members_find_instance(target, header);

		if (target->counters && instance)
			counters_apply(target->counters, &instance->process->recent);
		if (target->state == TARGET_EXITED)
			target->state = TARGET_DRAINED;
	}
	drain->unread_counters = 0;
	drain->swapped_ns = clock_now_ns();
	workers_submit(drain->config.targets->config.workers, g_memdup2(&swap, sizeof(swap)));
}

static void drain_on_counters(void *context, u64 started_ns)
{
	struct drain *drain = context;

	if (started_ns >= drain->started_ns && drain->unread_counters && !--drain->unread_counters)
		event_add(drain->counters_due, &(struct timeval){0});
}

void drain_start(struct drain *drain, bool is_final)
{
	g_autoptr(GPtrArray) targets = targets_list(drain->config.targets);
	struct timeval patience = clock_timeval(is_final ? LAST_COUNTERS_NS : COUNTERS_NS);

	drain->is_final = is_final;
	drain->started_ns = clock_now_ns();
	array_for_each(struct target, target, targets) {
		if (target->state >= TARGET_EXITED)
			continue;
		if (target->counters)
			drain->unread_counters += counters_read(
				target->counters, drain->config.targets->config.workers,
				target->uid, target->observed_until_ns, drain_on_counters, drain);
		if (is_final || targets->len <= AWAITED_SAMPLES)
			drain->unread_counters += sample_read(target, drain_on_counters, drain);
	}
	event_add(drain->counters_due, drain->unread_counters ? &patience : &(struct timeval){0});
}

static bool drain_open_ring(struct drain *drain, struct ring *ring, int map,
			    ring_buffer_sample_fn take)
{
	ring->buffer = ring_buffer__new(map, take, drain, NULL);
	return ring->buffer || say_error("cannot map the ring buffers: %s", g_strerror(errno));
}

struct drain *drain_new(const struct drain_config *config)
{
	struct drain *drain = g_new(struct drain, 1);

	*drain = (struct drain){*config, config->events.kernel, config->events.snapshot,
				events_new(&config->events)};
	drain->counters_due =
		evtimer_new(config->targets->config.loop, drain_on_counters_due, drain);
	drain->names_due = evtimer_new(config->targets->config.loop, drain_on_names_due, drain);
	drain->stacks = (struct stacks_config){config->targets->config.workers, drain,
					       drain_on_held_message, drain_on_held_messages};
	drain->snapshot->start_ns = clock_read_ns(CLOCK_REALTIME);
	drain->opened_ns = drain->drained_ns = clock_now_ns();
	if (!drain_open_ring(drain, &drain->notices, kernel_notice_ring(drain->kernel),
			     drain_on_notice) ||
	    !drain_open_ring(drain, &drain->messages, kernel_event_ring(drain->kernel),
			     drain_on_message)) {
		drain_free(drain);
		return NULL;
	}
	kernel_hide_maps_from_children();
	drain->messages_readable = event_new(config->targets->config.loop,
					     ring_buffer__epoll_fd(drain->messages.buffer),
					     EV_READ | EV_PERSIST, drain_on_messages, drain);
	/* In the other scopes a command may be held until its notice is read. */
	drain->notices_pacer =
		pacer_new(config->targets->config.loop,
			  scope_is_wide(config->targets->config.scope), drain_on_notices, drain);
	pacer_watch(drain->notices_pacer, ring_buffer__epoll_fd(drain->notices.buffer));
	return drain;
}

void drain_free(struct drain *drain)
{
	g_clear_pointer(&drain->notices_pacer, pacer_free);
	g_clear_pointer(&drain->messages_readable, event_free);
	ring_buffer__free(drain->notices.buffer);
	ring_buffer__free(drain->messages.buffer);
	event_free(drain->counters_due);
	event_free(drain->names_due);
	events_free(drain->events);
	g_free(drain);
}

void drain_follow_events(struct drain *drain, bool is_polled)
{
	const struct timeval period = clock_timeval(POLL_NS);

	event_add(drain->messages_readable, is_polled ? &period : NULL);
}
