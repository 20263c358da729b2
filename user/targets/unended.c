#include "targets/unended.h"

#include <errno.h>
#include <signal.h>

#include "base/array.h"
#include "decode/open_pause.h"
#include "resolve/runtime.h"
#include "targets/use.h"

static u64 unended_length_ns(const struct target *target, u64 start_ns, u64 now_ns)
{
	const u64 until_ns = target->exited_ns ? MIN(target->exited_ns, now_ns) : now_ns;

	return until_ns - MIN(until_ns, start_ns);
}

static void unended_offer(struct process *process, u64 ns, const char *name)
{
	if (ns < OPEN_PAUSE_SHORTEST_NS || ns <= process->open_pause.ns)
		return;
	process->open_pause.ns = ns;
	text_clean_into(process->open_pause.name, NAME_SIZE, *name ? name : UNKNOWN_NAME,
			NAME_SIZE - 1);
}

/* Otherwise its end may have come while there were no probes. */
static bool unended_is_watched(const struct target *target, u8 runtime, u64 since_ns)
{
	array_for_each(struct use, use, target->uses)
		if (use_has_watched(use, runtime, since_ns))
			return since_ns > target->execed_ns;
	return false;
}

/* A runtime may stop the world to exit, which can take long with a large heap. */
static bool unended_is_real(const struct target *target, const struct open_stop *stop)
{
	if (!unended_is_watched(target, stop->process & IDENTITY_RUNTIME_MASK, stop->start_ns))
		return false;
	if (target->exited_ns)
		return stop->type == SPAN_PAUSE;
	return stop->owner > G_MAXUINT32 ||
	       !tgkill((pid_t)target->pid, (pid_t)(stop->owner / FAMILIES), 0) || errno != ESRCH;
}

/* Its threads go one by one, and the last can take seconds to free a large heap. */
static bool unended_is_dying(const struct target *target)
{
	struct procfs_status status;

	return !procfs_read_status(target->stand_in ? target->stand_in : target->pid, &status) ||
	       status.is_exiting || status.is_killed;
}

/* Returns whether it is to be looked at again. */
static bool unended_take(struct targets *targets, const struct open_stop *stop, u64 now_ns)
{
	const struct target *target = members_identify(targets, stop->process);
	const struct decoder decoder = {
		targets->config.kernel, targets->files,
		target ? members_find_instance(target, stop->process & IDENTITY_RUNTIME_MASK)
		       : NULL,
		stop->process};

	if (!decoder.instance || decoder.instance->process->exited)
		return false;
	if (!unended_is_real(target, stop)) {
		/* A journal outlives its thread. */
		if (target->counters && decoder.instance->runtime == runtime_index("gcbpf"))
			counters_forget_open_pause(target->counters);
		/* The notice of its exit may be on its way. */
		return !target->exited_ns && unended_is_dying(target);
	}
	unended_offer(decoder.instance->process, unended_length_ns(target, stop->start_ns, now_ns),
		      decode_name(&decoder, stop->name));
	return target->state != TARGET_DRAINED;
}

/* Whether nothing has ended in it, not even what began before it was traced. */
static bool unended_is_still(const struct figures *figures)
{
	array_for_each(struct span, span, figures->spans->children)
		if (span->stats.count)
			return false;
	return !figures->gaps[GAP_UNMATCHED];
}

/* For the pauses whose begins the kernel side has not seen. */
static void unended_look_within(const struct target *target, const struct instance *instance,
				u64 now_ns)
{
	struct process *process = instance->process;
	const struct open_pause *timed;

	if (!target->exited_ns && target->counters && instance->runtime == runtime_index("gcbpf")) {
		timed = counters_open_pause(target->counters);
		unended_offer(process, timed->ns, timed->name);
	}
	if (instance->stopped_since_ns && unended_is_still(&process->total) &&
	    unended_is_still(&process->recent))
		unended_offer(process,
			      unended_length_ns(target, instance->stopped_since_ns, now_ns),
			      UNKNOWN_NAME);
}

void unended_review(struct targets *targets, const GPtrArray *listed, u64 now_ns)
{
	struct open_stop *stops = kernel_open_stops(targets->config.kernel);

	array_for_each(struct target, target, listed)
		array_for_each(struct instance, instance, target->instances)
			if (!instance->process->exited)
				instance->process->open_pause.ns = 0;
	for (struct open_stop *place = stops; place < stops + OPEN_STOPS; place++) {
		struct open_stop stop = *place;

		if (stop.start_ns && stop.start_ns + OPEN_PAUSE_SHORTEST_NS <= now_ns &&
		    !unended_take(targets, &stop, now_ns))
			__atomic_compare_exchange_n(&place->start_ns, &stop.start_ns, 0, false,
						    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	}
	array_for_each(struct target, target, listed)
		array_for_each(struct instance, instance, target->instances)
			unended_look_within(target, instance, now_ns);
}
