#include "trace/settle.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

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
	bool was_covered = file->shared_link || file->twin;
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
	/* A shared link would also patch a later process that is going to copy its code. */
	if (plan->site_count &&
	    !((roster->shares_all && !*plan->copying_option) || was_covered
		      ? hooking_attach_shared(kernel, roster->files, file, target->pid, use)
		      : hooking_attach_private(kernel, use, target->pid))) {
		if (errno != ESRCH && procfs_is_running(target->pid))
			settle_note_problem(roster, target,
					    "cannot attach to %s: %s; see `gcbpf doctor`",
					    file->path, g_strerror(errno));
		return;
	}
	if (target->new_code_ns && !target->is_held && !was_covered)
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
	return false;
}

/* Hooks those of its files that have been inspected. It may depart. */
static void settle_target(struct roster *roster, struct target *target)
{
	array_for_each(struct use, use, target->uses) {
		if (use->is_settled || !use->file->is_inspected)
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

void settle_scan(struct roster *roster, struct target *target, u64 new_code_ns)
{
	if (!target->new_code_ns)
		target->new_code_ns = new_code_ns;
	if (!roster->is_stopped && !target_scan(target, roster->files) &&
	    procfs_is_running(target->pid) && !target->problem)
		settle_note_problem(roster, target, "cannot read its mappings: %s; run as root",
				    g_strerror(errno));
	settle_target(roster, target);
}

void settle_review(struct roster *roster)
{
	g_autoptr(GList) targets = g_hash_table_get_values(roster->live);

	for (const GList *item = targets; item && !roster->is_stopped; item = item->next) {
		struct target *target = item->data;
		u64 since_ns = 0;

		array_for_each(struct use, use, target->uses) {
			if (!use->put_off_ns || !use->is_settled)
				continue;
			since_ns = use->put_off_ns;
			use->is_settled = false;
			target->unsettled++;
		}
		if (since_ns)
			settle_scan(roster, target, since_ns);
	}
}

void settle_on_inspected(void *context, struct file *file)
{
	struct roster *roster = context;
	g_autoptr(GList) targets = g_hash_table_get_values(roster->live);

	if (file == roster->exe && file->plan && file->plan->site_count &&
	    !*file->plan->copying_option &&
	    !hooking_attach_shared(roster->config.kernel, roster->files, file, 0, NULL))
		file->problem = g_strdup(g_strerror(errno));
	for (const GList *item = targets; item; item = item->next)
		if (((struct target *)item->data)->unsettled)
			settle_target(roster, item->data);
	roster->config.changed(roster->config.context);
}

void settle_on_evicting(void *context, struct file *file)
{
	hooking_release(((struct roster *)context)->config.kernel, file);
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
