#include "targets/targets.h"

#include <errno.h>
#include <signal.h>

#include "attach/feature.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/say.h"
#include "resolve/hook.h"
#include "scope/sideband.h"
#include "targets/exe.h"
#include "targets/postponed.h"
#include "targets/sample.h"
#include "targets/target.h"
#include "targets/use.h"

#define BRIEF_NS (3 * NS_PER_MS)

static void targets_on_mapped(void *context, u32 pid, u64 inode, const char *path, u64 time_ns)
{
	struct targets *targets = context;
	struct target *target = members_find(targets, pid);

	if (targets->config.scope->kind == SCOPE_EXE && (!target || target->exe_inode))
		exe_note_mapping(targets, pid, inode, path, time_ns);
	else if (!target && files_had_no_runtime(targets->files, inode, path))
		postponed_add(targets->postponed, pid, time_ns);
	else if (target ? !target->needs_scan : pid != targets->stranger)
		targets->stranger = target_consider(targets, pid, time_ns) ? 0 : pid;
}

static void targets_on_batch(void *context, bool lost)
{
	struct targets *targets = context;

	targets->stranger = 0;
	if (g_hash_table_size(targets->woken))
		event_active(targets->advance, EV_TIMEOUT, 0);
	if (!lost)
		return;
	targets->config.catch_up(targets->config.context);
	targets_resynchronise(targets);
}

/*
 * A traced program's child that has only just called exec will most likely be gone by the next
 * batch. On a busy host it stays woken until then, which halves what such children cost.
 */
static bool targets_can_wait(const struct target *target)
{
	const struct targets *targets = target->targets;

	return targets->config.scope->kind > SCOPE_EXE && targets->sideband &&
	       sideband_is_busy(targets->sideband) && target->has_execed && !target->scan &&
	       !target->uses->len && !target->instances->len &&
	       clock_now_ns() < target->new_code_ns + BRIEF_NS;
}

static void targets_on_woken(evutil_socket_t fd, short what, void *context)
{
	struct targets *targets = context;
	g_autoptr(GList) woken = NULL;

	(void)fd, (void)what;
	/* One that was let go before its first notice was read would come back as a second. */
	targets->config.catch_up(targets->config.context);
	woken = g_hash_table_get_keys(targets->woken);
	g_hash_table_remove_all(targets->woken);
	for (const GList *item = woken; item; item = item->next)
		if (targets_can_wait(item->data))
			g_hash_table_add(targets->woken, item->data);
		else
			target_advance(item->data);
}

static bool targets_awaits_files(const struct target *target)
{
	array_for_each(struct use, use, target->uses)
		if (use->file->state == FILE_EXPIRED)
			return true;
	return target->state == TARGET_SCANNING || target->state == TARGET_HOOKING;
}

static void targets_on_files_changed(void *context)
{
	struct targets *targets = context;
	g_autoptr(GList) live = g_hash_table_get_values(targets->live);

	if (targets->exe && targets->exe->state == FILE_EXPIRED &&
	    targets->exe->expired_ns > targets->exe_checked_ns)
		exe_check(targets);
	for (const GList *item = live; item; item = item->next)
		if (targets_awaits_files(item->data))
			members_wake(item->data);
	targets->config.changed(targets->config.context);
}

static void targets_on_keeper_changed(void *context, const struct handle *handle)
{
	struct targets *targets = context;
	struct target *target = members_find(targets, handle->pid);

	if (target)
		members_wake(target);
	else if (!handle->pid)
		files_advance(targets->files);
}

static void targets_on_keeper_died(void *context)
{
	const struct targets_config *config = &((struct targets *)context)->config;

	config->failed(config->context);
}

static enum sharing targets_choose_sharing(const struct scope *scope)
{
	if (scope->kind == SCOPE_EXE)
		return SHARE_NAMED;
	/* A shared link knows no namespace, and would patch processes outside this one. */
	return scope->kind == SCOPE_ALL && !feature_pid_namespace() ? SHARE_ALL : SHARE_NONE;
}

struct targets *targets_new(const struct targets_config *config)
{
	g_autofree struct targets *targets = g_new0(struct targets, 1);

	targets->config = *config;
	targets->keeper = keeper_new(config->loop, config->kernel,
				     &(struct keeper_client){targets, targets_on_keeper_changed,
							     targets_on_keeper_died});
	if (!targets->keeper)
		return NULL;
	targets->files = files_new(&(struct files_config){
		config->loop, config->classes | (scope_is_wide(config->scope) ? 0 : CLASS_LOADER),
		config->kernel, targets->keeper, config->workers,
		targets_choose_sharing(config->scope), config->quota, targets,
		targets_on_files_changed});
	targets->live = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)target_free);
	targets->departed = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)target_free);
	targets->woken = g_hash_table_new(NULL, NULL);
	targets->untraced = g_hash_table_new(NULL, NULL);
	targets->leaving = g_hash_table_new(NULL, NULL);
	targets->advance = event_new(config->loop, -1, 0, targets_on_woken, targets);
	targets->postponed = postponed_new(targets);
	return g_steal_pointer(&targets);
}

void targets_stop(struct targets *targets)
{
	g_autoptr(GList) live = g_hash_table_get_values(targets->live);

	targets->is_stopped = true;
	g_hash_table_remove_all(targets->woken);
	g_clear_pointer(&targets->sideband, sideband_free);
	g_clear_pointer(&targets->postponed, postponed_free);
	workers_cancel(g_steal_pointer(&targets->exe_lookup));
	keeper_stop(targets->keeper);
	for (const GList *item = live; item; item = item->next) {
		struct target *target = item->data;

		if (target->is_held)
			kill((pid_t)target->pid, SIGCONT);
		target->is_held = false;
		target->code.stale_since_ns = 0; /* no scan will come for its frames to wait for */
	}
}

void targets_free(struct targets *targets)
{
	targets_stop(targets);
	g_hash_table_unref(targets->live);
	g_hash_table_unref(targets->departed);
	g_hash_table_unref(targets->woken);
	g_hash_table_unref(targets->untraced);
	g_hash_table_unref(targets->leaving);
	event_free(targets->advance);
	files_free(targets->files);
	keeper_free(targets->keeper);
	g_free(targets);
}

/* Each is a member before its own children are looked for, so any that it forks later is told of.
 */
static void targets_add_descendants(struct targets *targets)
{
	for (bool has_added = true; has_added;) {
		g_autoptr(GArray) pids = procfs_pids();

		has_added = false;
		for (guint i = 0; i < pids->len; i++) {
			u32 pid = g_array_index(pids, u32, i), parent;

			if (!members_find(targets, pid) &&
			    !kernel_has_member(targets->config.kernel, pid) &&
			    procfs_read_number(pid, "PPid", &parent) &&
			    members_find(targets, parent))
				has_added |= target_consider(targets, pid, 0) != NULL;
		}
	}
}

bool targets_start(struct targets *targets, u32 command_pid)
{
	const struct sideband_client client = {targets, targets_on_mapped, targets_on_batch};
	const struct scope *scope = targets->config.scope;
	g_autoptr(GArray) pids = NULL;
	struct target *target;

	if (command_pid) {
		target = members_enrol(targets, command_pid);
		if (!target)
			return say_error("the command was killed before it had started");
		target->is_named = true;
		target->state = TARGET_TRACED;
		return true;
	}
	if (scope_is_wide(scope) &&
	    !(targets->sideband = sideband_new(targets->config.loop, &client)))
		return false;
	if (scope->kind == SCOPE_EXE) {
		exe_check(targets);
		return true;
	}
	pids = scope_list(scope);
	for (guint i = 0; i < pids->len; i++) {
		target = target_consider(targets, g_array_index(pids, u32, i), 0);
		if (!target && scope->kind == SCOPE_PIDS)
			return say_error("process %u has just exited", g_array_index(pids, u32, i));
		if (target)
			target->is_named = scope->kind == SCOPE_PIDS;
	}
	if (scope->kind == SCOPE_PIDS)
		targets_add_descendants(targets);
	return true;
}

void targets_resynchronise(struct targets *targets)
{
	struct kernel *kernel = targets->config.kernel;
	g_autoptr(GList) live = g_hash_table_get_values(targets->live);
	g_autoptr(GArray) pids = procfs_pids();

	for (const GList *item = live; item; item = item->next)
		if (!kernel_has_member(kernel, ((struct target *)item->data)->pid))
			target_depart(item->data, clock_now_ns());
	for (guint i = 0; i < pids->len; i++)
		if (scope_is_wide(targets->config.scope) ||
		    kernel_has_member(kernel, g_array_index(pids, u32, i)))
			target_consider(targets, g_array_index(pids, u32, i), 0);
}

struct instance *targets_instance(struct targets *targets, u64 identity)
{
	struct target *target = members_identify(targets, identity);
	u32 pid = identity >> IDENTITY_PID_SHIFT;

	/* Its notice was lost, or it was dismissed just as it hit its first shared probe. */
	if (!target && !members_find(targets, pid) && targets->files->config.sharing) {
		target = members_enrol(targets, pid);
		if (target)
			target_note_new_code(target, 0);
		else
			target = members_add(targets, pid, NULL);
		target->identity = identity & ~IDENTITY_RUNTIME_MASK;
		if (!target->needs_scan)
			target_depart(target, clock_now_ns());
	}
	return target ? members_instance(target, identity & IDENTITY_RUNTIME_MASK) : NULL;
}

struct targets_count targets_count(const struct targets *targets)
{
	struct targets_count count = {.pending = targets->exe ? targets->exe->state < FILE_READY
							      : targets->exe_lookup != NULL};
	GHashTableIter iterator;
	struct target *target;

	g_hash_table_iter_init(&iterator, targets->live);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&target)) {
		count.live++;
		count.named += target->is_named;
		count.with_runtime += target->instances->len > 0;
		count.pending += (target->state < TARGET_BLOCKED && !targets_can_wait(target)) ||
				 sample_is_awaited(target);
	}
	return count;
}

static void targets_append(void *key, void *target, void *array)
{
	(void)key;
	g_ptr_array_add(array, target);
}

GPtrArray *targets_list(const struct targets *targets)
{
	GPtrArray *list = g_ptr_array_new();

	g_hash_table_foreach(targets->live, targets_append, list);
	g_hash_table_foreach(targets->departed, targets_append, list);
	return list;
}

static gboolean targets_forget_if_drained(void *key, void *value, void *context)
{
	const struct target *target = value;
	struct targets *targets = context;
	const struct targets_config *config = &targets->config;

	(void)key;
	if (target->state != TARGET_DRAINED)
		return false;
	g_hash_table_add(targets->leaving, GUINT_TO_POINTER(target->pid));
	if (target->may_be_missed && !target->instances->len) {
		config->snapshot->missed_processes++;
		config->missed(config->context, target);
	}
	return true;
}

/* It may have been made a member again while it was exiting, and that can outlast a drain. */
static gboolean targets_remove_if_gone(void *key, void *value, void *context)
{
	const struct targets *targets = context;
	const u32 pid = GPOINTER_TO_UINT(key);

	(void)value;
	if (members_find(targets, pid) || !kernel_has_member(targets->config.kernel, pid))
		return true;
	if (procfs_is_running(pid))
		return false;
	kernel_remove_member(targets->config.kernel, pid);
	return true;
}

static gboolean targets_has_left(void *key, void *value, void *scope)
{
	(void)value;
	return !procfs_is_running(GPOINTER_TO_UINT(key)) ||
	       !scope_contains(scope, GPOINTER_TO_UINT(key));
}

static void targets_review_one(struct target *target)
{
	target_drop_replaced(target);
	/* One that became a member while it was already exiting gets no notice. */
	if (kill((pid_t)target->pid, 0) && errno == ESRCH &&
	    kernel_has_member(target->targets->config.kernel, target->pid)) {
		target_dismiss(target);
		return;
	}
	array_for_each(struct use, use, target->uses) {
		if (use->state == USE_DEFERRED) {
			use->state = USE_WAITING;
			members_wake(target);
		}
		/* Nothing tells a wide scope of a dlclose, and this link must not outlive one. */
		if (use->link && !use->is_gated && use->state == USE_DONE)
			target_note_new_code(target, 0);
	}
}

void targets_review(struct targets *targets, u64 drained_ns)
{
	g_autoptr(GList) live = g_hash_table_get_values(targets->live);

	g_hash_table_foreach_remove(targets->untraced, targets_has_left,
				    (void *)targets->config.scope);
	targets->config.snapshot->untraced = g_hash_table_size(targets->untraced);
	for (const GList *item = live; item; item = item->next)
		targets_review_one(item->data);
	g_hash_table_foreach_remove(targets->departed, targets_forget_if_drained, targets);
	g_hash_table_foreach_remove(targets->leaving, targets_remove_if_gone, targets);
	files_review(targets->files, drained_ns);
	if (targets->exe)
		exe_check(targets);
}
