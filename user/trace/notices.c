#include "trace/notices.h"

#include <string.h>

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

static void notices_on_fork(struct roster *roster, const struct notice *notice)
{
	struct target *parent = targets_find(roster, notice->detail);
	struct target *child = notices_welcome(roster, notice);

	/* Until its exec, a vfork child runs in its parent's memory, under its parent's probes. */
	if (notice->head.flags & MESSAGE_SHARES_MM)
		return;
	if (parent && parent->counters) {
		counters_free(child->counters);
		child->counters = counters_fork(parent->counters, child->pid);
	}
	/* A command's child reports again when it is held, which is before it has done anything. */
	if (!roster->hold)
		settle_scan(roster, child, notice->head.time_ns);
}

static void notices_on_exec(struct roster *roster, struct target *target,
			    const struct notice *notice)
{
	struct target *before = target_new(target->pid);
	GPtrArray *none = before->uses;

	/*
	 * A probe that is being removed would fire beside a new one on the same file. So files that
	 * are hooked stay hooked, and serve if the new program maps them.
	 */
	before->uses = target->uses;
	target->uses = none;
	target->unsettled = 0;
	for (guint i = before->uses->len; i-- > 0;)
		if (((struct use *)before->uses->pdata[i])->link)
			g_ptr_array_add(target->uses, g_ptr_array_steal_index(before->uses, i));
	g_ptr_array_add(roster->retired, before);
	g_clear_pointer(&target->counters, counters_free);
	g_clear_pointer(&target->problem, g_free);
	memset(target->comm, 0, sizeof(target->comm));
	memcpy(target->comm, notice->comm, COMM_SIZE);
	if (roster->config.scope->kind == SCOPE_EXE &&
	    !scope_contains(roster->config.scope, target->pid) && procfs_is_running(target->pid))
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
	} else {
		target->is_held |= message->flags & MESSAGE_HELD;
		if (message->kind == NOTICE_EXEC) {
			notices_on_exec(roster, target, notice);
			return;
		}
		if (message->kind == NOTICE_HELLO)
			targets_presence_in(roster, target,
					    message->process & IDENTITY_RUNTIME_MASK);
		settle_scan(roster, target, message->time_ns);
	}
}
