#include "trace/settle.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "attach/link.h"
#include "base/array.h"
#include "base/clock.h"
#include "resolve/runtime.h"
#include "scope/hold.h"
#include "trace/copied.h"
#include "trace/hooking.h"
#include "trace/targets.h"

G_GNUC_PRINTF(3, 4)
static void settle_note_problem(struct roster *roster, struct target *target, const char *format,
				...)
{
	va_list arguments;

	g_free(target->problem);
	va_start(arguments, format);
	target->problem = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	roster->config.snapshot->attach_failures++;
}

struct counters *settle_counters(struct roster *roster, struct target *target)
{
	if (!target->counters)
		target->counters = counters_new(target->pid, roster->config.classes);
	return target->counters;
}

void settle_publish_registries(struct roster *roster, struct target *target)
{
	struct registry_list list = counters_list(target->counters);

	kernel_set_registries(roster->config.kernel, target->pid, &list);
}

static void settle_announce(struct roster *roster, struct target *target,
			    const struct plan_runtime *planned, u64 missed_ns)
{
	bool is_new = !target_find_presence(target, planned->index);
	struct process *process;

	/* A service manager forks, and only then moves the child and changes its user. */
	if (is_new && target->new_code_ns)
		target_read_labels(target);
	process = target_add_presence(target, roster->config.snapshot, planned)->process;

	process->unobserved_ns += missed_ns;
	if (is_new)
		roster->config.hooked(roster->config.context, target, process, missed_ns);
}

static void settle_hook(struct roster *roster, struct target *target, struct use *use)
{
	struct kernel *kernel = roster->config.kernel;
	struct file *file = use->file;
	const struct plan *plan = file->plan;
	bool was_covered = hooking_is_shared(file);
	u64 registry = target_registry_address(use), missed_ns = 0;
	g_autofree char *objection = NULL;

	if (registry) {
		counters_adopt(settle_counters(roster, target), registry);
		settle_publish_registries(roster, target);
	}
	/* Being a member still, it is not a stranger who has been given the same PID. */
	if (!kernel_has_member(kernel, target->pid))
		return;
	use->put_off_ns = 0;
	if (copied_is_undecided(target->pid, plan)) {
		use->put_off_ns = target->new_code_ns ? target->new_code_ns : clock_now_ns();
		return;
	}
	objection = copied_objection(target->pid, plan, use->mapping.inode);
	if (objection) {
		settle_note_problem(roster, target, "it cannot be traced: %s", objection);
		return;
	}
	if (use->born_ns && use->born_ns != file->key.born_ns) {
		settle_note_problem(roster, target,
				    "overlayfs has put a copy in the place of %s, and the original "
				    "can no longer be probed; restart the process",
				    file->path);
		return;
	}
	if (plan->site_count && !hooking_attach(roster, use, target->pid)) {
		if (errno != ESRCH && errno != ESTALE && procfs_is_running(target->pid))
			settle_note_problem(roster, target,
					    "cannot attach to %s: %s; see `gcbpf doctor`",
					    file->path, link_describe_error(errno));
		return;
	}
	if (target->new_code_ns && !target->is_held && !was_covered && !file->twin)
		missed_ns = clock_now_ns() - target->new_code_ns;
	for (const struct plan_runtime *planned = plan->runtimes;
	     planned < plan->runtimes + plan->runtime_count; planned++) {
		g_autofree char *description = NULL;

		if (runtime_at(planned->index)->is_internal)
			continue;
		if (*planned->problem) {
			description = target_describe_runtime(planned);
			settle_note_problem(roster, target, "%s cannot be traced: %s", description,
					    planned->problem);
			continue;
		}
		settle_announce(roster, target, planned, missed_ns);
		/* A program with the header's probes may have more of them in any library. */
		if (roster->hold && strcmp(runtime_at(planned->index)->name, "gcbpf") != 0)
			kernel_stop_holding_for_libraries(kernel, target->pid);
	}
}

static bool settle_has_put_off(const struct target *target)
{
	array_for_each(struct use, use, target->uses)
		if (use->put_off_ns)
			return true;
	return target->is_locked;
}

/* Hooks those of its files that have been inspected. It may depart. */
static void settle_target(struct roster *roster, struct target *target)
{
	array_for_each(struct use, use, target->uses) {
		if (use->is_settled || !use->file->is_inspected || use->file->is_expired)
			continue;
		use->is_settled = true;
		target->unsettled--;
		if (use->file->plan && !roster->is_stopped)
			settle_hook(roster, target, use);
		else if (use->file->problem && !target->problem)
			settle_note_problem(roster, target, "cannot read %s: %s", use->file->path,
					    use->file->problem);
	}
	if (target->unsettled)
		return;
	if (target->is_held && roster->hold)
		hold_release(roster->hold, target->pid);
	target->is_held = false;
	if (!target->is_locked)
		target->new_code_ns = 0;
	if (target->problem)
		g_hash_table_add(roster->untraced, GUINT_TO_POINTER(target->pid));
	else
		g_hash_table_remove(roster->untraced, GUINT_TO_POINTER(target->pid));
	roster->config.settled(roster->config.context, target);
	/* Mapping more code brings it back, except that --exe looks only for its own file. */
	if (roster->config.scope->kind > SCOPE_EXE && !target->presences->len &&
	    !target->counters && !settle_has_put_off(target))
		targets_dismiss(roster, target);
}

/* A link under a lease stays, in case the file is mapped again. */
static bool settle_is_unmapped(const struct use *use, const void *context)
{
	(void)context;
	return !use->is_mapped && (!use->link || !use->file->lease);
}

static void settle_read_mappings(struct roster *roster, struct target *target, u64 new_code_ns)
{
	bool was_locked = target->is_locked, is_read;

	if (!target->new_code_ns)
		target->new_code_ns = new_code_ns;
	if (roster->is_stopped)
		return;
	is_read = target_scan(target, roster->files);
	target->is_locked = !is_read && errno == ETIMEDOUT;
	if (is_read) {
		if (was_locked)
			g_clear_pointer(&target->problem, g_free);
		if (targets_retire(roster, target, settle_is_unmapped, NULL))
			link_wait_until_freed();
	} else if (target->is_locked && !was_locked) {
		settle_note_problem(roster, target, "cannot read its mappings yet: " SPACE_LOCKED);
	} else if (procfs_is_running(target->pid) && !target->problem) {
		settle_note_problem(roster, target, "cannot read its mappings: %s; run as root",
				    g_strerror(errno));
	}
}

void settle_scan(struct roster *roster, struct target *target, u64 new_code_ns)
{
	settle_read_mappings(roster, target, new_code_ns);
	settle_target(roster, target);
}

void settle_review(struct roster *roster)
{
	g_autoptr(GList) targets = g_hash_table_get_values(roster->live);

	for (const GList *item = targets; item && !roster->is_stopped; item = item->next) {
		struct target *target = item->data;
		bool lacks_lease = false;
		u64 since_ns = 0;

		array_for_each(struct use, use, target->uses) {
			lacks_lease |= use->link && !use->file->lease;
			if (!use->put_off_ns || !use->is_settled)
				continue;
			since_ns = use->put_off_ns;
			use->is_settled = false;
			target->unsettled++;
		}
		if (since_ns || lacks_lease || target->is_locked)
			settle_scan(roster, target, since_ns);
	}
}

void settle_open_exe(struct roster *roster)
{
	roster->exe =
		files_get(roster->files, fcntl(roster->config.scope->exe, F_DUPFD_CLOEXEC, 3), 0);
}

void settle_on_inspected(void *context, struct file *file)
{
	struct roster *roster = context;
	g_autoptr(GList) targets = g_hash_table_get_values(roster->live);

	if (file == roster->exe && file->plan && file->plan->site_count && !file->is_expired &&
	    !hooking_share(roster, file) && errno != ESTALE)
		file->problem = g_strdup(link_describe_error(errno));
	for (const GList *item = targets; item; item = item->next)
		if (((struct target *)item->data)->unsettled)
			settle_target(roster, item->data);
	roster->config.changed(roster->config.context);
}

static bool settle_is_of_file(const struct use *use, const void *file)
{
	return use->file == file;
}

/* Swaps a target's use of an expired file for one of what the inode holds next. */
static void settle_renew(struct roster *roster, struct target *target, struct use old)
{
	struct use *renewed;

	targets_retire(roster, target, settle_is_of_file, old.file);
	settle_read_mappings(roster, target, clock_now_ns());
	renewed = target_find_mapping(target, &old.mapping);
	if (renewed)
		renewed->born_ns = old.born_ns ? old.born_ns : old.file->key.born_ns;
	settle_target(roster, target);
}

void settle_on_expired(void *context, struct file *file)
{
	struct roster *roster = context;
	g_autoptr(GList) targets = g_hash_table_get_values(roster->live);

	hooking_expire_views(roster->files, file);
	hooking_unshare(file);
	if (file == roster->exe) {
		files_put(file);
		settle_open_exe(roster);
	}
	for (const GList *item = targets; item; item = item->next) {
		struct target *target = item->data;
		const struct use *use = target_find_use(target, file);

		if (use)
			settle_renew(roster, target, *use);
	}
	if (file->program)
		link_wait_until_freed();
	roster->config.changed(roster->config.context);
}

void settle_on_evicting(void *context, struct file *file)
{
	hooking_release(((struct roster *)context)->config.kernel, file);
}

/* The kernel knows a link's process by its main thread's memory, so now it matches none. */
void settle_on_main_thread_exit(struct roster *roster, struct target *target)
{
	bool has_link = false;

	array_for_each(struct use, use, target->uses)
		has_link |= use->link != NULL;
	if (!has_link || !target->presences->len)
		return;
	settle_note_problem(roster, target,
			    "its main thread has exited, so the kernel may drop its probes and "
			    "later pauses may be missed; use --exe");
	settle_target(roster, target);
}

void settle_consider(struct roster *roster, u32 pid, u64 new_code_ns)
{
	const struct scope *scope = roster->config.scope;
	struct target *target = targets_find(roster, pid);

	if (pid == (u32)getpid() ||
	    (!(target && scope->kind == SCOPE_EXE) && !scope_contains(scope, pid))) {
		if (target && procfs_is_running(pid))
			targets_dismiss(roster, target);
		return;
	}
	target = targets_enrol(roster, pid);
	if (target)
		settle_scan(roster, target, new_code_ns);
}
