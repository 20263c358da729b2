#include "targets/members.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/task.h"
#include "resolve/runtime.h"
#include "targets/labels.h"

struct target *members_find(const struct targets *targets, u32 pid)
{
	return g_hash_table_lookup(targets->live, GUINT_TO_POINTER(pid));
}

void members_read_labels(struct target *target)
{
	g_autofree char *comm = procfs_read_comm(target->pid);
	char *cgroup = cgroup_path_of(target->pid);

	target->has_parents_labels = false;
	if (cgroup) {
		g_free(target->cgroup);
		target->cgroup = cgroup;
	}
	if (comm && *comm)
		g_strlcpy(target->comm, comm, sizeof(target->comm));
	procfs_read_number(target->pid, "Uid", &target->uid);
}

void members_copy_labels(const struct target *target, struct process *process)
{
	g_free(process->comm);
	g_free(process->cgroup);
	process->comm = text_clean(target->comm, TEXT_SIZE);
	process->cgroup = target->cgroup ? text_clean(target->cgroup, G_MAXSIZE) : NULL;
	process->uid = target->uid;
}

struct target *members_add(struct targets *targets, u32 pid, const struct target *parent)
{
	struct target *target = g_new(struct target, 1);

	*target = (struct target){targets, .pid = pid, .observed_until_ns = clock_now_ns()};
	target->uses = g_ptr_array_new();
	target->instances = g_ptr_array_new_with_free_func(decode_free_instance);
	if (parent) {
		target->cgroup = g_strdup(parent->cgroup);
		target->uid = parent->uid;
		target->exe_inode = parent->exe_inode;
		target->has_parents_labels = true;
	} else {
		members_read_labels(target);
	}
	if (parent && parent->names)
		labels_take(target, parent->names);
	g_hash_table_insert(targets->live, GUINT_TO_POINTER(pid), target);
	return target;
}

struct target *members_enrol(struct targets *targets, u32 pid)
{
	struct kernel *kernel = targets->config.kernel;
	struct target *target = members_find(targets, pid);

	if (target)
		return target;
	/* One that is exiting still has its mappings, and may have been seen off already. */
	if (!task_find_live(pid))
		return NULL;
	if (!kernel_add_member(kernel, pid)) {
		targets->config.snapshot->attach_failures++;
		return NULL;
	}
	/* Unless it was gone before it became a member, notices of it are on their way. */
	if (procfs_is_running(pid) || !kernel_has_member(kernel, pid))
		return members_add(targets, pid, NULL);
	kernel_remove_member(kernel, pid);
	return NULL;
}

/* Stands in for an identity that is not known. */
static u64 members_unborn(u32 pid)
{
	return (u64)pid << IDENTITY_PID_SHIFT;
}

void members_move_to_departed(struct target *target)
{
	struct targets *targets = target->targets;
	u64 key = target->identity ? target->identity : members_unborn(target->pid);

	g_hash_table_remove(targets->woken, target);
	g_hash_table_steal(targets->live, GUINT_TO_POINTER(target->pid));
	/* It left the scope and came back. This stay is kept under a key that nothing has. */
	while (g_hash_table_contains(targets->departed, GSIZE_TO_POINTER(key)))
		key++;
	g_hash_table_insert(targets->departed, GSIZE_TO_POINTER(key), target);
}

struct target *members_identify(struct targets *targets, u64 identity)
{
	u32 pid = identity >> IDENTITY_PID_SHIFT;
	struct target *target = members_find(targets, pid), *departed;

	identity &= ~IDENTITY_RUNTIME_MASK;
	if (target && target->identity == identity)
		return target;
	departed = g_hash_table_lookup(targets->departed, GSIZE_TO_POINTER(identity));
	/* It was dismissed before the kernel side had mentioned it. */
	if (!departed && !target)
		departed = g_hash_table_lookup(targets->departed,
					       GSIZE_TO_POINTER(members_unborn(pid)));
	if (!target || target->identity || (departed && departed->instances->len))
		return departed;
	target->identity = identity;
	return target;
}

void members_wake(struct target *target)
{
	if (target->state >= TARGET_EXITED || target->targets->is_stopped)
		return;
	g_hash_table_add(target->targets->woken, target);
	event_active(target->targets->advance, EV_TIMEOUT, 0);
}

void members_note_problem(struct target *target, const char *format, ...)
{
	va_list arguments;

	g_free(target->problem);
	va_start(arguments, format);
	target->problem = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	target->targets->config.snapshot->attach_failures++;
}

struct counters *members_counters(struct target *target)
{
	if (!target->counters)
		target->counters = counters_new(target->pid, target->targets->config.classes);
	return target->counters;
}

void members_publish_registries(struct target *target)
{
	struct registry_list list = counters_list(target->counters);

	kernel_set_registries(target->targets->config.kernel, target->pid, &list);
}

struct instance *members_find_instance(const struct target *target, u8 runtime)
{
	array_for_each(struct instance, instance, target->instances)
		if (instance->runtime == runtime)
			return instance;
	return NULL;
}

void members_describe(struct process *process, const struct plan_runtime *planned)
{
	g_autofree char *description = plan_describe_runtime(planned);

	g_free(process->description);
	process->description = text_clean(description, TEXT_SIZE);
}

struct instance *members_planned_instance(struct target *target, const struct plan_runtime *planned)
{
	struct instance *instance = members_find_instance(target, planned->index);
	struct process *process;

	if (!instance) {
		process = snapshot_add_process(target->targets->config.snapshot, target->pid,
					       target->comm, runtime_at(planned->index)->name, "");
		members_describe(process, planned);
		members_copy_labels(target, process);
		process->awaits_names = true;
		instance = decode_new_instance(planned->index, process,
					       target->instances->len ? target->instances->pdata[0]
								      : NULL);
		instance->code = &target->code;
		instance->source->pid = target->pid;
		memcpy(instance->source->facts, planned->facts, sizeof(planned->facts));
		g_ptr_array_add(target->instances, instance);
	}
	if (*planned->caveat && !target->caveat)
		target->caveat = g_strdup(planned->caveat);
	process = instance->process;
	labels_apply(target, process);
	process->tells_pauses |= !!(planned->tells & TELLS_PAUSES);
	process->tells_cycles |= !!(planned->tells & TELLS_CYCLES);
	process->tells_other_stops |= !!(planned->tells & TELLS_OTHER_STOPS);
	return instance;
}

struct instance *members_instance(struct target *target, u8 runtime)
{
	struct instance *instance = members_find_instance(target, runtime);
	struct plan_runtime guess;

	/* A thread's name is of no one runtime. */
	if (!runtime)
		return target->instances->len ? target->instances->pdata[0] : NULL;
	if (instance)
		return instance;
	/* It hit a probe before gcbpf had read its mappings, or had heard that the probe was in. */
	if (runtime_at(runtime)->is_internal ||
	    !files_guess_runtime(target->targets->files, runtime, &guess))
		return NULL;
	instance = members_planned_instance(target, &guess);
	/* The hit may have been its last program's. */
	instance->replaced_ns = target->execed_ns;
	return instance;
}
