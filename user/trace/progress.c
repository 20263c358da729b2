#include "trace/progress.h"

#include <errno.h>

#include "base/array.h"
#include "base/say.h"
#include "base/units.h"
#include "definitions/custom.h"

#define JUST_STARTED_NS (500 * NS_PER_MS)
#define NAMED_ON_ONE_LINE 3
#define PROBLEMS_LIMIT 256
#define CURE "`gcbpf list` shows what can be traced, and gcbpf.h or --hook adds a runtime"

void progress_release(struct progress *progress)
{
	g_clear_pointer(&progress->problems, g_hash_table_unref);
}

/* A service would otherwise repeat itself for each process of one program. */
static void progress_say_once(struct progress *progress, const struct target *target,
			      const char *text)
{
	if (!progress->problems)
		progress->problems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	if (g_hash_table_size(progress->problems) < PROBLEMS_LIMIT &&
	    g_hash_table_add(progress->problems, g_strdup(text)))
		say_error("%s %u: %s", target->comm, target->pid, text);
}

static void progress_say_problem(struct progress *progress, const struct target *target)
{
	progress_say_once(progress, target, target->problem);
	progress->said_problem = true;
}

static bool progress_just_started(const struct target *target)
{
	struct procfs_status status;

	return procfs_read_status(target->pid, &status) && status.age_ns < JUST_STARTED_NS;
}

static enum progress_verdict progress_judge(struct progress *progress, const struct target *target)
{
	if (target->presences->len)
		return PROGRESS_READY;
	if (target->problem) {
		progress_say_problem(progress, target);
		return progress->wait ? PROGRESS_READY : PROGRESS_HOPELESS;
	}
	array_for_each(struct use, use, target->uses)
		if (use->file->may_load_code || progress->wait)
			return PROGRESS_READY;
	if (progress_just_started(target))
		return PROGRESS_TOO_EARLY;
	if (!custom_say_missing(true, ""))
		say_error("no known runtime in %s %u; " CURE, target->comm, target->pid);
	return PROGRESS_HOPELESS;
}

static bool progress_check_exe(const struct file *exe)
{
	const struct plan *plan = exe->plan;

	if (exe->problem)
		return say_error("cannot trace %s: %s", exe->path, exe->problem);
	if (plan && !plan->site_count && *plan->runtimes->problem) {
		g_autofree char *description = target_describe_runtime(plan->runtimes);

		return say_error("%s: %s cannot be traced: %s", exe->path, description,
				 plan->runtimes->problem);
	}
	if (!exe->is_program)
		return say_error("%s is not a program or library for this machine; for a script, "
				 "give its interpreter to --exe",
				 exe->path);
	return true;
}

static void progress_describe_scope(GString *line, const struct scope *scope,
				    const struct snapshot *snapshot)
{
	guint count = snapshot->processes->len;

	if (scope->kind == SCOPE_COMMAND) {
		g_string_append_printf(line, "%s and its children", scope->command[0]);
		return;
	}
	if (scope->kind == SCOPE_PIDS && count && count <= NAMED_ON_ONE_LINE) {
		array_for_each(struct process, process, snapshot->processes)
			g_string_append_printf(line, "%s %u (%s), ", process->comm, process->pid,
					       process->description);
		g_string_truncate(line, line->len - 2);
		return;
	}
	if (scope->kind == SCOPE_EXE)
		g_string_append_printf(line, "the processes that map %s", scope->path);
	else if (scope->kind == SCOPE_CGROUP)
		g_string_append_printf(line, "the processes in %s", scope->path);
	else if (scope->kind == SCOPE_ALL)
		g_string_append(line, "all processes");
	else
		g_string_append_printf(line, "%u process%s", scope->pids->len,
				       scope->pids->len == 1 ? "" : "es");
	g_string_append_printf(line, " (%u with a runtime so far)", count);
}

enum progress_verdict progress_check(struct progress *progress, const struct roster *roster)
{
	g_autoptr(GPtrArray) targets = roster_targets(roster);
	bool is_pids = progress->scope->kind == SCOPE_PIDS;

	if (roster_exe(roster) && !progress_check_exe(roster_exe(roster)))
		return PROGRESS_HOPELESS;
	array_for_each(struct target, target, targets) {
		enum progress_verdict verdict = is_pids && target->is_named
							? progress_judge(progress, target)
							: PROGRESS_READY;

		if (verdict != PROGRESS_READY)
			return verdict;
	}
	if ((is_pids || roster_exe(roster)) && !progress->wait && custom_is_missing()) {
		array_for_each(struct target, target, targets)
			if (progress_just_started(target))
				return PROGRESS_TOO_EARLY;
		custom_say_missing(false, "; if it is loaded later, add --wait");
		return PROGRESS_HOPELESS;
	}
	return PROGRESS_READY;
}

static void progress_say_if_late(const struct file *exe)
{
	if (!exe || !exe->lease_error || !exe->plan || *exe->plan->copying_option)
		return;
	say("New processes are traced late, since gcbpf has no lease on %s: %s.", exe->path,
	    exe->lease_error == EAGAIN	  ? "it is open for writing"
	    : exe->lease_error == EACCES  ? "that needs CAP_LEASE"
	    : exe->lease_error == EREMOTE ? "it is on FUSE or a network file system"
					  : g_strerror(exe->lease_error));
}

void progress_begin(struct progress *progress, const struct roster *roster,
		    const struct snapshot *snapshot)
{
	g_autoptr(GPtrArray) targets = roster_targets(roster);
	g_autoptr(GString) line = g_string_new("Tracing ");
	bool is_pids = progress->scope->kind == SCOPE_PIDS;

	progress_describe_scope(line, progress->scope, snapshot);
	array_for_each(struct target, target, targets)
		if (is_pids && target->is_named && !target->presences->len)
			g_string_append_printf(line,
					       ". %s %u has no known runtime yet; waiting for one",
					       target->comm, target->pid);
	say("%s. Ctrl-C ends.", line->str);
	progress_say_if_late(roster_exe(roster));
	progress->has_begun = true;
	array_for_each(struct target, target, targets)
		progress_settled(progress, target);
}

void progress_hooked(struct progress *progress, const struct process *process, u64 missed_ns)
{
	progress->found_runtime = true;
	if (!progress->has_begun || progress->quiet || scope_is_wide(progress->scope))
		return;
	if (missed_ns)
		say("Attached to %s %u (%s); its first %s went unobserved.", process->comm,
		    process->pid, process->description, units_duration((double)missed_ns).text);
	else
		say("Attached to %s %u (%s).", process->comm, process->pid, process->description);
}

void progress_settled(struct progress *progress, const struct target *target)
{
	if (progress->has_begun && target->caveat)
		progress_say_once(progress, target, target->caveat);
	if (progress->has_begun && target->problem)
		progress_say_problem(progress, target);
}

bool progress_end(const struct progress *progress, const struct snapshot *snapshot)
{
	if (snapshot->lost)
		say_error("%s events were lost, so the figures are incomplete",
			  units_count(snapshot->lost).text);
	if (custom_say_missing(!progress->found_runtime, ""))
		return scope_is_wide(progress->scope);
	if (progress->found_runtime || scope_is_wide(progress->scope))
		return true;
	return !progress->said_problem && say_error("no known runtime was loaded; " CURE);
}
