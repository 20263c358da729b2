#include "trace/roster.h"

#include <errno.h>
#include <signal.h>

#include "attach/feature.h"
#include "attach/link.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/say.h"
#include "resolve/hook.h"
#include "scope/hold.h"
#include "scope/sideband.h"
#include "trace/settle.h"
#include "trace/targets.h"

static void roster_on_mapped(void *context, u32 pid, u64 inode, u64 time_ns)
{
	struct roster *roster = context;
	const struct scope *scope = roster->config.scope;

	if (scope->kind == SCOPE_EXE && inode != scope->exe_key.inode && !targets_find(roster, pid))
		return;
	if (!g_hash_table_contains(roster->remapped, GUINT_TO_POINTER(pid)))
		g_hash_table_insert(roster->remapped, GUINT_TO_POINTER(pid),
				    GSIZE_TO_POINTER(time_ns));
}

static void roster_on_batch(void *context, bool lost)
{
	struct roster *roster = context;
	GHashTableIter iterator;
	void *pid, *time_ns;

	g_hash_table_iter_init(&iterator, roster->remapped);
	while (g_hash_table_iter_next(&iterator, &pid, &time_ns))
		settle_consider(roster, GPOINTER_TO_UINT(pid), GPOINTER_TO_SIZE(time_ns));
	g_hash_table_remove_all(roster->remapped);
	if (lost)
		roster_resynchronise(roster);
}

struct roster *roster_new(const struct roster_config *config)
{
	struct roster *roster = g_new0(struct roster, 1);
	const struct files_client client = {roster, settle_on_inspected, settle_on_evicting,
					    settle_on_expired};
	bool is_wide = scope_is_wide(config->scope);

	roster->config = *config;
	roster->files =
		files_new(config->loop, config->classes | (is_wide ? 0 : CLASS_LOADER), &client);
	roster->live = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)target_free);
	roster->departed = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)target_free);
	roster->retired = g_ptr_array_new_with_free_func((GDestroyNotify)target_free_use);
	roster->remapped = g_hash_table_new(NULL, NULL);
	roster->untraced = g_hash_table_new(NULL, NULL);
	roster->shares_all = config->scope->kind == SCOPE_ALL && !feature_pid_namespace();
	return roster;
}

void roster_stop(struct roster *roster)
{
	g_autoptr(GPtrArray) targets = roster_targets(roster);
	g_autoptr(GList) files = files_with_plans(roster->files);

	roster->is_stopped = true;
	g_clear_pointer(&roster->sideband, sideband_free);
	array_for_each(struct target, target, targets)
		target_unhook(target);
	for (const GList *item = files; item; item = item->next) {
		struct file *file = item->data;

		link_free(g_steal_pointer(&file->shared_link));
		file->twin = NULL;
	}
}

void roster_free(struct roster *roster)
{
	roster_stop(roster);
	hold_free(roster->hold);
	g_hash_table_unref(roster->live);
	g_hash_table_unref(roster->departed);
	g_ptr_array_unref(roster->retired);
	g_hash_table_unref(roster->remapped);
	g_hash_table_unref(roster->untraced);
	/* The leases must outlast the probes. */
	link_wait_until_freed();
	files_free(roster->files);
	g_free(roster);
}

static bool roster_start_command(struct roster *roster, u32 pid)
{
	struct target *target = targets_enrol(roster, pid);

	if (!target || !target_watch_children(target, roster->config.kernel))
		return say_error("cannot follow the command: %s; see `gcbpf doctor`",
				 g_strerror(errno));
	target->is_named = true;
	roster->hold = hold_new(roster->config.loop, kernel_held_map(roster->config.kernel));
	return true;
}

bool roster_start(struct roster *roster, u32 command_pid)
{
	const struct sideband_client client = {roster, roster_on_mapped, roster_on_batch};
	const struct scope *scope = roster->config.scope;
	g_autoptr(GArray) pids = NULL;

	if (command_pid)
		return roster_start_command(roster, command_pid);
	if (scope_is_wide(scope) &&
	    !(roster->sideband = sideband_new(roster->config.loop, &client)))
		return false;
	if (scope->kind == SCOPE_EXE)
		settle_open_exe(roster);
	pids = scope_list(scope);
	for (guint i = 0; i < pids->len; i++) {
		u32 pid = g_array_index(pids, u32, i);
		struct target *target = targets_enrol(roster, pid);

		if (!target && scope->kind == SCOPE_PIDS)
			return say_error("process %u has just exited", pid);
		if (!target)
			continue;
		target->is_named = scope->kind == SCOPE_PIDS;
		settle_scan(roster, target, 0);
	}
	return true;
}

void roster_resynchronise(struct roster *roster)
{
	const struct scope *scope = roster->config.scope;
	g_autoptr(GList) targets = g_hash_table_get_values(roster->live);
	g_autoptr(GArray) pids = procfs_pids();

	for (const GList *item = targets; item; item = item->next)
		if (!kernel_has_member(roster->config.kernel, ((struct target *)item->data)->pid))
			targets_depart(roster, item->data, clock_now_ns());
	for (guint i = 0; i < pids->len; i++) {
		u32 pid = g_array_index(pids, u32, i);
		struct target *target;

		if (scope_is_wide(scope))
			settle_consider(roster, pid, 0);
		else if (kernel_has_member(roster->config.kernel, pid) &&
			 (target = targets_enrol(roster, pid)))
			settle_scan(roster, target, 0);
	}
}

bool roster_knows(struct roster *roster, u64 identity)
{
	return targets_identify(roster, identity);
}

struct presence *roster_presence(struct roster *roster, u64 identity)
{
	struct target *target = targets_identify(roster, identity);
	u32 pid = identity >> IDENTITY_PID_SHIFT;

	/* Its notice was lost, or it was dismissed just as it hit its first shared probe. */
	if (!target && !targets_find(roster, pid) && (roster->shares_all || roster->exe)) {
		target = targets_enrol(roster, pid);
		if (!target)
			targets_depart(roster, target = targets_add(roster, pid, NULL),
				       clock_now_ns());
		target->identity = identity & ~IDENTITY_RUNTIME_MASK;
	}
	return target ? targets_presence_in(roster, target, identity & IDENTITY_RUNTIME_MASK)
		      : NULL;
}

struct roster_count roster_count(const struct roster *roster)
{
	struct roster_count count = {.unsettled = roster->exe && !roster->exe->is_inspected};
	GHashTableIter iterator;
	struct target *target;

	g_hash_table_iter_init(&iterator, roster->live);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&target)) {
		count.live++;
		count.named += target->is_named;
		count.with_runtime += target->presences->len > 0;
		count.unsettled += target->unsettled > 0;
	}
	return count;
}

u32 roster_departed(const struct roster *roster)
{
	return g_hash_table_size(roster->departed);
}

struct files *roster_files(const struct roster *roster)
{
	return roster->files;
}

const struct file *roster_exe(const struct roster *roster)
{
	return roster->exe;
}

static void roster_append(void *key, void *target, void *array)
{
	(void)key;
	g_ptr_array_add(array, target);
}

GPtrArray *roster_targets(const struct roster *roster)
{
	GPtrArray *targets = g_ptr_array_new();

	g_hash_table_foreach(roster->live, roster_append, targets);
	g_hash_table_foreach(roster->departed, roster_append, targets);
	return targets;
}

static gboolean roster_bury_if_drained(void *key, void *value, void *context)
{
	const struct target *target = value;
	struct roster *roster = context;

	(void)key;
	/* It may have been made a member again while it was exiting. */
	if (target->is_drained && !targets_find(roster, target->pid) &&
	    kernel_has_member(roster->config.kernel, target->pid) &&
	    !procfs_is_running(target->pid))
		kernel_remove_member(roster->config.kernel, target->pid);
	return target->is_drained;
}

/* One that became a member while it was already exiting gets no notice. */
static void roster_notice_silent_exits(struct roster *roster)
{
	g_autoptr(GList) targets = g_hash_table_get_values(roster->live);

	for (const GList *item = targets; item; item = item->next) {
		struct target *target = item->data;

		if (kill((pid_t)target->pid, 0) && errno == ESRCH &&
		    kernel_has_member(roster->config.kernel, target->pid))
			targets_dismiss(roster, target);
	}
}

static gboolean roster_has_left(void *key, void *value, void *context)
{
	const struct scope *scope = ((struct roster *)context)->config.scope;
	u32 pid = GPOINTER_TO_UINT(key);

	(void)value;
	return !procfs_is_running(pid) ||
	       (scope->kind == SCOPE_CGROUP && !scope_contains(scope, pid));
}

void roster_bury(struct roster *roster)
{
	g_hash_table_foreach_remove(roster->untraced, roster_has_left, roster);
	roster->config.snapshot->untraced = g_hash_table_size(roster->untraced);
	roster_notice_silent_exits(roster);
	g_hash_table_foreach_remove(roster->departed, roster_bury_if_drained, roster);
	files_review(roster->files);
	g_ptr_array_set_size(roster->retired, 0);
	settle_review(roster);
}
