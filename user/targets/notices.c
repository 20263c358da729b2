#include "targets/notices.h"

#include <signal.h>
#include <string.h>

#include "base/array.h"
#include "resolve/runtime.h"
#include "targets/labels.h"
#include "targets/sample.h"
#include "targets/target.h"

/* For one that was gone before its name could be read. */
static void notices_take_comm(struct target *target, const struct notice *notice)
{
	if (*target->comm)
		return;
	memcpy(target->comm, notice->comm, COMM_SIZE);
	array_for_each(struct instance, instance, target->instances)
		members_copy_labels(target, instance->process);
}

/* A process that the kernel side has made a member. */
static struct target *notices_welcome(struct targets *targets, const struct notice *notice)
{
	u64 identity = notice->head.process & ~IDENTITY_RUNTIME_MASK;
	u32 pid = identity >> IDENTITY_PID_SHIFT;
	struct target *target = members_find(targets, pid);

	if (target && target->identity && target->identity != identity)
		target_depart(g_steal_pointer(&target), notice->head.time_ns);
	if (!target)
		target = members_add(targets, pid, members_find(targets, notice->detail));
	target->identity = identity;
	target->observed_until_ns = MIN(target->observed_until_ns, notice->head.time_ns);
	notices_take_comm(target, notice);
	return target;
}

static void notices_on_hello(struct targets *targets, const struct notice *notice)
{
	struct target *target = notices_welcome(targets, notice);

	target->exe_inode = 0;
	/* It did not come by a fork, so it may not run its parent's program. */
	if (target->has_parents_labels) {
		members_read_labels(target);
		labels_forget(target);
	}
	/* It may have left the scope, and hit a probe that was being removed. */
	target_consider(targets, target->pid, notice->head.time_ns);
}

static void notices_on_fork(struct targets *targets, const struct notice *notice)
{
	const struct target *parent = members_find(targets, notice->detail);
	struct target *child = notices_welcome(targets, notice);

	/* Until its exec, a vfork child runs in its parent's memory, under its parent's probes. */
	if (notice->head.flags & MESSAGE_SHARES_MM) {
		if (!child->scan && !child->needs_scan)
			child->state = TARGET_TRACED;
		return;
	}
	if (parent && parent->counters) {
		counters_free(child->counters);
		child->counters = counters_fork(parent->counters, child->pid);
	}
	child->may_be_missed = parent && (parent->may_be_missed || parent->has_own_probes);
	target_note_new_code(child, notice->head.time_ns);
}

static void notices_on_new_code(struct target *target, const struct notice *notice)
{
	const struct targets_config *config = &target->targets->config;
	/* A link is bound to the thread that led the process when it was made. */
	const bool links_are_dead = notice->detail || ((notice->head.flags & MESSAGE_NO_PERF) &&
						       !kernel_has_uprobe_multi(config->kernel));

	target->is_held |= notice->head.flags & MESSAGE_HELD;
	if (notice->head.kind == NOTICE_LOADED) {
		target->may_be_missed = true;
		target_note_new_code(target, notice->head.time_ns);
		return;
	}
	memset(target->comm, 0, sizeof(target->comm));
	memcpy(target->comm, notice->comm, COMM_SIZE);
	/* A wide scope would otherwise count every brief program on the host. */
	target->may_be_missed = !scope_is_wide(config->scope);
	target_note_exec(target, links_are_dead, notice->head.time_ns);
	if (!scope_contains(config->scope, target->pid) && procfs_is_running(target->pid))
		target_dismiss(target);
}

static void notices_on_registry(struct target *target, const struct message *message)
{
	const struct notice *notice = (const void *)message;
	struct instance *instance;

	if (message->kind == NOTICE_REGISTRY_PIECE) {
		counters_take_piece(members_counters(target), (const void *)message);
		return;
	}
	instance = members_instance(target, runtime_index("gcbpf"));
	if (!instance)
		return;
	if (message->kind == NOTICE_REGISTRY_OPEN) {
		counters_open(members_counters(target), notice->detail);
		members_publish_registries(target);
	} else {
		counters_take_fold(members_counters(target), notice->detail,
				   &instance->process->recent);
	}
	instance->process->live_is_absolute = counters_are_absolute(target->counters);
}

static void notices_on_exit(struct target *target, const struct notice *notice)
{
	notices_take_comm(target, notice);
	array_for_each(struct instance, instance, target->instances)
		instance->process->was_oom_killed = notice->head.flags & MESSAGE_OOM_KILLED;
	sample_end(target, notice->detail);
	target_depart(target, notice->head.time_ns);
}

static void notices_on_target(struct target *target, const struct message *message)
{
	if (message->kind >= NOTICE_REGISTRY_OPEN)
		notices_on_registry(target, message);
	else if (target->state >= TARGET_EXITED)
		return;
	else if (message->kind == NOTICE_EXIT)
		notices_on_exit(target, (const void *)message);
	else if (message->kind == NOTICE_THREAD_EXIT)
		target_note_thread_exit(target, message->time_ns);
	else
		notices_on_new_code(target, (const void *)message);
}

void notices_take(struct targets *targets, const struct message *message)
{
	const u32 pid = message->process >> IDENTITY_PID_SHIFT;
	struct target *target;

	if (message->kind == NOTICE_HELLO)
		notices_on_hello(targets, (const void *)message);
	else if (message->kind == NOTICE_FORK)
		notices_on_fork(targets, (const void *)message);
	else if (message->kind == NOTICE_MOVED)
		target_consider(targets, pid, message->time_ns);
	else if ((target = members_identify(targets, message->process)))
		notices_on_target(target, message);
	if ((message->flags & MESSAGE_HELD) && targets->is_stopped)
		kill((pid_t)pid, SIGCONT);
}
