#include "trace/targets.h"

#include "attach/link.h"
#include "base/clock.h"
#include "resolve/runtime.h"

struct target *targets_find(const struct roster *roster, u32 pid)
{
	return g_hash_table_lookup(roster->live, GUINT_TO_POINTER(pid));
}

struct target *targets_add(struct roster *roster, u32 pid, const struct target *parent)
{
	struct target *target = target_new(pid);

	if (parent) {
		target->cgroup = g_strdup(parent->cgroup);
		target->uid = parent->uid;
		target->faults = parent->faults ? g_rc_box_acquire(parent->faults) : NULL;
	}
	target_read_labels(target);
	target->observed_until_ns = clock_now_ns();
	g_hash_table_insert(roster->live, GUINT_TO_POINTER(pid), target);
	return target;
}

/* Stands in for an identity that is not known. */
static u64 targets_unborn(u32 pid)
{
	return (u64)pid << IDENTITY_PID_SHIFT;
}

void targets_depart(struct roster *roster, struct target *target, u64 time_ns)
{
	u64 key = target->identity ? target->identity : targets_unborn(target->pid);

	target->exited_ns = time_ns;
	target_unhook(target);
	g_hash_table_steal(roster->live, GUINT_TO_POINTER(target->pid));
	/* It left the scope and came back. The earlier stay is kept under a key that nothing has.
	 */
	while (g_hash_table_contains(roster->departed, GSIZE_TO_POINTER(key)))
		key++;
	g_hash_table_insert(roster->departed, GSIZE_TO_POINTER(key), target);
	roster->config.changed(roster->config.context);
}

void targets_dismiss(struct roster *roster, struct target *target)
{
	kernel_remove_member(roster->config.kernel, target->pid);
	targets_depart(roster, target, clock_now_ns());
}

bool targets_retire(struct roster *roster, struct target *target, use_test *is_over,
		    const void *context)
{
	bool was_hooked = false;

	for (guint i = target->uses->len; i-- > 0;) {
		struct use *use = target->uses->pdata[i];

		if (!is_over(use, context))
			continue;
		was_hooked |= use->link != NULL;
		target->unsettled -= !use->is_settled;
		link_free(g_steal_pointer(&use->link));
		g_ptr_array_add(roster->retired, g_ptr_array_steal_index(target->uses, i));
	}
	return was_hooked;
}

struct target *targets_enrol(struct roster *roster, u32 pid)
{
	struct kernel *kernel = roster->config.kernel;
	struct target *target = targets_find(roster, pid);

	if (target)
		return target;
	if (!kernel_add_member(kernel, pid)) {
		roster->config.snapshot->attach_failures++;
		return NULL;
	}
	/* If it is still running now that it is a member, its exit will be reported. */
	if (procfs_is_running(pid))
		return targets_add(roster, pid, NULL);
	kernel_remove_member(kernel, pid);
	return NULL;
}

struct target *targets_identify(struct roster *roster, u64 identity)
{
	u32 pid = identity >> IDENTITY_PID_SHIFT;
	struct target *target = targets_find(roster, pid), *departed;

	identity &= ~IDENTITY_RUNTIME_MASK;
	if (target && target->identity == identity)
		return target;
	departed = g_hash_table_lookup(roster->departed, GSIZE_TO_POINTER(identity));
	/* It was dismissed before the kernel side had mentioned it. */
	if (!departed && !target)
		departed = g_hash_table_lookup(roster->departed,
					       GSIZE_TO_POINTER(targets_unborn(pid)));
	if (!target || target->identity || (departed && departed->presences->len))
		return departed;
	target->identity = identity;
	return target;
}

struct presence *targets_presence_in(struct roster *roster, struct target *target, u8 runtime)
{
	/* A thread's name is of no one runtime. */
	struct presence *presence = !runtime && target->presences->len
					    ? target->presences->pdata[0]
					    : target_find_presence(target, runtime);
	g_autoptr(GList) files = presence ? NULL : files_with_plans(roster->files);

	/* It hit a shared probe, and was gone before its mappings could be read. */
	for (const GList *item = files; item; item = item->next) {
		const struct file *file = item->data;

		for (u32 i = 0; file->program && i < file->plan->runtime_count; i++)
			if (file->plan->runtimes[i].index == runtime &&
			    !runtime_at(runtime)->is_internal)
				return target_add_presence(target, roster->config.snapshot,
							   &file->plan->runtimes[i]);
	}
	return presence;
}
