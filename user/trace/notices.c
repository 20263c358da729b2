#include "trace/notices.h"

#include <string.h>

#include "attach/link.h"
#include "base/array.h"
#include "resolve/runtime.h"
#include "scope/hold.h"
#include "trace/settle.h"
#include "trace/targets.h"

/* A process that the kernel side has made a member. */
static struct target *notices_welcome(struct roster *roster, const struct notice *notice)
{
	u64 identity = notice->head.process & ~IDENTITY_RUNTIME_MASK;
	u32 pid = identity >> IDENTITY_PID_SHIFT;
	struct target *target = targets_find(roster, pid);

	if (target && target->identity && target->identity != identity)
		targets_depart(roster, g_steal_pointer(&target), notice->head.time_ns);
	if (!target)
		target = targets_add(roster, pid, targets_find(roster, notice->detail));
	target->identity = identity;
	target->observed_until_ns = MIN(target->observed_until_ns, notice->head.time_ns);
	if (!*target->comm)
		memcpy(target->comm, notice->comm, COMM_SIZE);
	return target;
}

/* If this fails, each child says that it has no perf event, and is hooked late. */
static void notices_watch_children(struct roster *roster, struct target *target,
				   const struct notice *notice)
{
	if (roster->hold && !roster->is_stopped && (notice->head.flags & MESSAGE_NO_PERF))
		target_watch_children(target, roster->config.kernel);
}

static void notices_on_fork(struct roster *roster, const struct notice *notice)
{
	struct target *parent = targets_find(roster, notice->detail);
	struct target *child = notices_welcome(roster, notice);

	/* Until its exec, a vfork child runs in its parent's memory, under its parent's probes. */
	if (notice->head.flags & MESSAGE_SHARES_MM)
		return;
	notices_watch_children(roster, child, notice);
	if (parent && parent->counters) {
		counters_free(child->counters);
		child->counters = counters_fork(parent->counters, child->pid);
	}
	/* A command's child reports again when it is held, which is before it has done anything. */
	if (!roster->hold || (notice->head.flags & MESSAGE_NO_PERF))
		settle_scan(roster, child, notice->head.time_ns);
}

/* Removing a probe is slow, so a file stays hooked where it can, in case it is mapped again. */
static bool notices_ends_at_exec(const struct use *use, const void *links_are_dead)
{
	return !use->link || *(const bool *)links_are_dead || *use->file->plan->copying_option;
}

static void notices_on_exec(struct roster *roster, struct target *target,
			    const struct notice *notice)
{
	/* A link is bound to the thread that led the process when it was made. */
	bool links_are_dead = notice->detail || ((notice->head.flags & MESSAGE_NO_PERF) &&
						 !kernel_has_uprobe_multi(roster->config.kernel));

	if (targets_retire(roster, target, notices_ends_at_exec, &links_are_dead))
		link_wait_until_freed();
	array_for_each(struct use, use, target->uses)
		use->mapping.start = 0;
	g_clear_pointer(&target->counters, counters_free);
	g_clear_pointer(&target->problem, g_free);
	memset(target->comm, 0, sizeof(target->comm));
	memcpy(target->comm, notice->comm, COMM_SIZE);
	notices_watch_children(roster, target, notice);
	if (!scope_contains(roster->config.scope, target->pid) && procfs_is_running(target->pid))
		targets_dismiss(roster, target);
	else
		settle_scan(roster, target, notice->head.time_ns);
}

static void notices_take_registry(struct roster *roster, struct target *target,
				  const struct message *message)
{
	const struct notice *notice = (const void *)message;
	struct presence *presence;

	if (message->kind == NOTICE_REGISTRY_PIECE) {
		counters_take_piece(settle_counters(roster, target), (const void *)message);
		return;
	}
	presence = targets_presence_in(roster, target, runtime_index("gcbpf"));
	if (!presence)
		return;
	if (message->kind == NOTICE_REGISTRY_OPEN) {
		counters_open(settle_counters(roster, target), notice->detail);
		settle_publish_registries(roster, target);
	} else {
		counters_take_fold(settle_counters(roster, target), notice->detail,
				   &presence->process->recent);
	}
	presence->process->live_is_absolute = counters_are_absolute(target->counters);
}

void notices_take(struct roster *roster, const struct message *message)
{
	const struct notice *notice = (const void *)message;
	u32 pid = message->process >> IDENTITY_PID_SHIFT;
	struct target *target;

	if (message->kind == NOTICE_FORK) {
		notices_on_fork(roster, notice);
		return;
	}
	if (message->kind == NOTICE_MOVED) {
		settle_consider(roster, pid, message->time_ns);
		return;
	}
	target = message->kind == NOTICE_HELLO ? notices_welcome(roster, notice)
					       : targets_identify(roster, message->process);
	if (target && message->kind >= NOTICE_REGISTRY_OPEN) {
		notices_take_registry(roster, target, message);
	} else if (!target || target->exited_ns) {
		if ((message->flags & MESSAGE_HELD) && roster->hold)
			hold_release(roster->hold, pid);
	} else if (message->kind == NOTICE_EXIT) {
		targets_depart(roster, target, message->time_ns);
	} else if (message->kind == NOTICE_MAIN_THREAD_EXIT) {
		settle_on_main_thread_exit(roster, target);
	} else {
		target->is_held |= message->flags & MESSAGE_HELD;
		if (message->kind == NOTICE_EXEC) {
			notices_on_exec(roster, target, notice);
		} else if (message->kind == NOTICE_HELLO) {
			targets_presence_in(roster, target,
					    message->process & IDENTITY_RUNTIME_MASK);
			/* It may have left the scope, and hit a probe that was being removed. */
			settle_consider(roster, pid, message->time_ns);
		} else {
			settle_scan(roster, target, message->time_ns);
		}
	}
}
