#include "trace/progress.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/say.h"
#include "base/units.h"
#include "definitions/custom.h"
#include "targets/use.h"

#define JUST_STARTED_NS (500 * NS_PER_MS)
#define NAMED_ON_ONE_LINE 3
#define MISSED_NAMES 60 /* characters */
#define PROBLEMS_LIMIT 256
#define CURE "`gcbpf list` shows what can be traced, and gcbpf.h or --hook adds a runtime"

void progress_release(struct progress *progress)
{
	g_clear_pointer(&progress->problems, g_hash_table_unref);
	if (progress->missed)
		g_string_free(progress->missed, true);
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
	return clock_now_ns() - target->born_ns < JUST_STARTED_NS;
}

static bool progress_has_descendants(const struct target *target)
{
	g_autoptr(GPtrArray) list = targets_list(target->targets);
	u32 parent;

	array_for_each(struct target, other, list)
		if (procfs_read_number(other->pid, "PPid", &parent) && parent == target->pid)
			return true;
	return false;
}

static enum progress_outlook progress_judge(struct progress *progress, const struct target *target)
{
	if (target->instances->len || (progress->found_runtime && progress_has_descendants(target)))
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
	if (target->is_ending && target->state < TARGET_EXITED)
		say_error("process %u shows no code: it is a kernel thread, or is ending",
			  target->pid);
	else if (!custom_say_missing(true, ""))
		say_error("no known runtime in %s %u; " CURE, target->comm, target->pid);
	return PROGRESS_HOPELESS;
}

static bool progress_check_exe(const struct file *exe)
{
	const struct plan *plan = exe->plan;

	if (exe->problem)
		return say_error("cannot trace %s: %s", exe->path, exe->problem);
	if (plan && !plan->site_count && *plan->runtimes->problem) {
		g_autofree char *description = plan_describe_runtime(plan->runtimes);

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
			g_string_append_printf(line, "%s %u (%s), ", snapshot_service(process),
					       process->pid, process->description);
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
		g_string_append_printf(line, "%u process%s and %s descendants", scope->pids->len,
				       scope->pids->len == 1 ? "" : "es",
				       scope->pids->len == 1 ? "its" : "their");
	g_string_append_printf(line, " (%u with a runtime so far)", count);
}

enum progress_outlook progress_check(struct progress *progress, const struct targets *targets)
{
	g_autoptr(GPtrArray) list = targets_list(targets);
	bool is_pids = progress->scope->kind == SCOPE_PIDS;

	if (targets->exe && !progress_check_exe(targets->exe))
		return PROGRESS_HOPELESS;
	array_for_each(struct target, target, list) {
		enum progress_outlook outlook = is_pids && target->is_named
							? progress_judge(progress, target)
							: PROGRESS_READY;

		if (outlook != PROGRESS_READY)
			return outlook;
	}
	if ((is_pids || targets->exe) && !progress->wait && custom_is_missing()) {
		array_for_each(struct target, target, list)
			if (progress_just_started(target))
				return PROGRESS_TOO_EARLY;
		custom_say_missing(false, "; if it is loaded later, add --wait");
		return PROGRESS_HOPELESS;
	}
	return PROGRESS_READY;
}

static void progress_describe_exe(const struct file *exe)
{
	if (!exe->plan)
		say("%s has no known runtime itself; waiting for its processes to load one.",
		    exe->path);
	else if (!*exe->plan->copying_option && !file_shared_link(exe) && file_why_ungated(exe))
		say("New processes are traced late, since gcbpf cannot watch %s for writes: %s.",
		    exe->path, file_why_ungated(exe));
}

void progress_begin(struct progress *progress, const struct targets *targets,
		    const struct snapshot *snapshot)
{
	g_autoptr(GPtrArray) list = targets_list(targets);
	g_autoptr(GString) line = g_string_new("Tracing ");
	bool is_pids = progress->scope->kind == SCOPE_PIDS;

	progress_describe_scope(line, progress->scope, snapshot);
	array_for_each(struct target, target, list)
		if (is_pids && target->is_named && !target->instances->len &&
		    !(progress->found_runtime && progress_has_descendants(target)))
			g_string_append_printf(line,
					       ". %s %u has no known runtime yet; waiting for one",
					       target->comm, target->pid);
	say("%s. Ctrl-C ends.", line->str);
	if (targets->exe)
		progress_describe_exe(targets->exe);
	progress->exe_has_runtime = targets->exe && targets->exe->plan;
	progress->has_begun = true;
	array_for_each(struct target, target, list)
		progress_news(progress, target);
}

void progress_found(struct progress *progress, const struct process *process, u64 unobserved_ns)
{
	progress->found_runtime = true;
	if (!progress->has_begun || progress->quiet || scope_is_wide(progress->scope))
		return;
	if (unobserved_ns)
		say("Attached to %s %u (%s); its first %s went unobserved.",
		    snapshot_service(process), process->pid, process->description,
		    units_duration((double)unobserved_ns).text);
	else
		say("Attached to %s %u (%s).", snapshot_service(process), process->pid,
		    process->description);
}

void progress_news(struct progress *progress, const struct target *target)
{
	if (progress->has_begun && target->caveat)
		progress_say_once(progress, target, target->caveat);
	if (progress->has_begun && target->problem)
		progress_say_problem(progress, target);
}

void progress_missed(struct progress *progress, const struct target *target)
{
	if (!progress->missed)
		progress->missed = g_string_new(NULL);
	progress->missed_ns += target->exited_ns - MIN(target->new_code_ns, target->exited_ns);
	if (strstr(progress->missed->str, target->comm) || progress->missed->len > MISSED_NAMES)
		return;
	g_string_append_printf(progress->missed, "%s%s", progress->missed->len ? ", " : "",
			       target->comm);
	if (progress->missed->len > MISSED_NAMES)
		g_string_append(progress->missed, ", ...");
}

bool progress_end(const struct progress *progress, const struct snapshot *snapshot)
{
	if (snapshot->lost)
		say_error("%s events were lost, so the figures are incomplete",
			  units_count(snapshot->lost).text);
	if (snapshot->missed_processes)
		say("Missed %s that ended before being traced, %s in all: %s.",
		    units_counted(snapshot->missed_processes, "process", "processes").text,
		    units_duration((double)progress->missed_ns).text, progress->missed->str);
	if (custom_say_missing(!progress->found_runtime, ""))
		return scope_is_wide(progress->scope);
	if (progress->scope->kind == SCOPE_EXE && !snapshot->processes->len &&
	    !progress->found_runtime && !progress->exe_has_runtime && !progress->said_problem)
		say_error("no known runtime in %s, or in any process that mapped it; " CURE,
			  progress->scope->path);
	if (progress->found_runtime || scope_is_wide(progress->scope))
		return true;
	return !progress->said_problem && say_error("no known runtime was loaded; " CURE);
}
