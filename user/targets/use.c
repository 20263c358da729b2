#include "targets/use.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <unistd.h>

#include "base/array.h"
#include "resolve/runtime.h"
#include "targets/copied.h"
#include "targets/labels.h"
#include "targets/sample.h"

struct check {
	struct job job;
	u32 pid;
	struct copied_code code;
	u64 registry; /* or 0 */
	bool reads_service;
	bool reads_clock, is_clock_forbidden;
	enum copying copying;
	struct service_names names;
	struct counters_sample counted;
};

static void use_let_go(const struct use *use, struct handle **hold)
{
	keeper_close(use->target->targets->keeper, *hold);
	g_clear_pointer(hold, g_rc_box_release);
}

void use_close(struct use *use)
{
	workers_cancel(g_steal_pointer(&use->check));
	keeper_close(use->target->targets->keeper, use->link);
	use_let_go(use, &use->hold);
	use_let_go(use, &use->next_hold);
}

void use_free(struct use *use)
{
	use_close(use);
	g_clear_pointer(&use->link, g_rc_box_release);
	file_put(use->file);
	g_free(use);
}

/* What turns an address in its file into one in the process. */
static u64 use_bias(const struct use *use)
{
	const struct plan *plan = use->file->plan;
	u64 page = sysconf(_SC_PAGESIZE);

	for (u32 i = 0; i < plan->segments.count; i++) {
		const struct segment *segment = &plan->segments.items[i];

		if (segment->executable && use->mapping.offset >= segment->offset / page * page &&
		    use->mapping.offset < segment->offset + segment->size)
			return use->mapping.start - use->mapping.offset + segment->offset -
			       segment->address;
	}
	return 0;
}

bool use_has_watched(const struct use *use, u8 runtime, u64 since_ns)
{
	return use->file->state == FILE_READY && use->since_ns <= since_ns &&
	       plan_find_runtime(use->file->plan, runtime);
}

static int use_count_facts(const struct use *use, u8 runtime)
{
	const struct plan_runtime *planned = plan_find_runtime(use->file->plan, runtime);
	int count = 0;

	for (size_t i = 0; planned && i < G_N_ELEMENTS(planned->facts); i++)
		count += planned->facts[i] != 0;
	return count;
}

/* A Go plugin has a copy of the runtime's code, but only its host has the variables. */
static bool use_knows_most(const struct use *use, u8 runtime)
{
	array_for_each(struct use, other, use->target->uses)
		if (use_count_facts(other, runtime) > use_count_facts(use, runtime))
			return false;
	return true;
}

/* `hooked_ns` is when its probes were in place. */
static void use_announce(struct use *use, const struct plan_runtime *planned, u64 hooked_ns)
{
	struct target *target = use->target;
	const struct targets_config *config = &target->targets->config;
	const bool is_late = use->since_ns && hooked_ns > use->since_ns && !target->is_held;
	const u64 unobserved_ns = is_late ? hooked_ns - use->since_ns : 0;
	const bool is_first =
		!target->instances->len ||
		(target->instances->len == 1 && members_find_instance(target, planned->index));
	const struct instance *known = members_find_instance(target, planned->index);
	struct process *process;
	struct instance *instance;

	/* A service manager forks, and only then moves the child and changes its user. */
	if (use->since_ns && !(known && known->is_announced))
		members_read_labels(target);
	instance = members_planned_instance(target, planned);
	process = instance->process;
	/* A hit made it, before anyone knew which file it came from. */
	if (known && !known->is_announced) {
		members_copy_labels(target, process);
		members_describe(process, planned);
	}
	instance->replaced_ns = 0;
	process->unobserved_ns += unobserved_ns;
	if (!instance->sample ||
	    (runtime_at(planned->index)->sample && use_knows_most(use, planned->index)))
		sample_follow(target, instance, planned, use_bias(use));
	if (!instance->is_announced) {
		if (is_first)
			target->observed_until_ns = MAX(target->observed_until_ns, hooked_ns);
		instance->is_announced = true;
		config->found(config->context, process, unobserved_ns);
	}
	/* A program with the header's probes may have more of them in any library. */
	if (target->is_held && planned->index != runtime_index("gcbpf"))
		kernel_stop_holding_for_libraries(config->kernel, target->pid);
}

static void use_finish(struct use *use, u64 hooked_ns)
{
	const struct plan *plan = use->file->plan;

	use->state = USE_DONE;
	for (const struct plan_runtime *planned = plan->runtimes;
	     planned < plan->runtimes + plan->runtime_count; planned++) {
		g_autofree char *description = NULL;

		if (runtime_at(planned->index)->is_internal) {
			/* What the loader mapped before it was hooked went unreported. */
			use->target->needs_scan |= !use->target->is_held;
		} else if (*planned->problem) {
			description = plan_describe_runtime(planned);
			members_note_problem(use->target, "%s cannot be traced: %s", description,
					     planned->problem);
		} else {
			use->target->has_own_probes |= use->link != NULL;
			use_announce(use, planned, hooked_ns);
		}
	}
}

static void use_attach(struct use *use)
{
	const struct handle *shared = file_shared_link(use->file);
	struct target *target = use->target;

	if (shared || keeper_is(use->link, HANDLE_OPEN)) {
		use_finish(use, shared ? shared->opened_ns : 0);
		return;
	}
	use->state = USE_ATTACHING;
	use->is_gated = keeper_is(use->file->gate, HANDLE_OPEN);
	use->stand_in =
		kernel_has_uprobe_multi(target->targets->config.kernel) ? 0 : target->stand_in;
	use->link = file_attach(use->file, target->pid, use->stand_in, target->uid, use->resumes);
	target->may_be_missed |=
		target->new_code_ns && scope_is_wide(target->targets->config.scope);
}

static bool use_is_replaced(u32 pid, u64 inode)
{
	g_autofree struct mapping *mappings = NULL;
	u32 count;

	procfs_read_mappings(pid, &mappings, &count);
	for (u32 i = 0; i < count; i++)
		if (mappings[i].inode == inode)
			return false;
	return count;
}

static void use_run_check(struct job *job)
{
	struct check *check = (struct check *)job;
	u32 seccomp;

	check->is_clock_forbidden = check->reads_clock &&
				    procfs_read_number(check->pid, "Seccomp", &seccomp) &&
				    seccomp == SECCOMP_MODE_STRICT;
	check->copying = copied_check(check->pid, &check->code);
	if (check->reads_service)
		service_read_names(check->pid, &check->names);
	/* After an exec that has yet to be told of, those would be the names of the next program.
	 */
	if (check->reads_service && check->copying == COPYING_NONE &&
	    use_is_replaced(check->pid, check->code.inode))
		check->copying = COPYING_UNDECIDED;
	if (check->registry)
		check->counted = counters_read_sample(check->pid, check->registry);
}

static void use_on_checked(struct job *job)
{
	struct check *check = (struct check *)job;
	struct use *use = job->context;
	struct target *target = use->target;

	use->check = NULL;
	use->state = check->copying == COPYING_UNDECIDED ? USE_DEFERRED : USE_DONE;
	members_wake(target);
	/* Being a member still, it is not a stranger who has been given the same PID. */
	if (use->file->state != FILE_READY || target->targets->is_stopped ||
	    !kernel_has_member(target->targets->config.kernel, target->pid)) {
		use->state = USE_DEFERRED;
		return;
	}
	if (!target->names && !target->has_execed)
		labels_take(target, &check->names);
	/* It is written in Go, and is about to become another program. */
	if (target->names && target->names->is_runc &&
	    target->targets->config.scope->kind > SCOPE_EXE)
		return;
	if (check->registry) {
		counters_adopt(members_counters(target), check->registry, &check->counted);
		members_publish_registries(target);
	}
	if (check->copying >= COPYING_ASKED_FOR)
		members_note_problem(
			target,
			"it cannot be traced: it runs its code from a copy; start it without %s",
			check->copying == COPYING_DONE ? "moving its code to huge pages"
						       : check->code.option);
	else if (check->is_clock_forbidden)
		members_note_problem(target,
				     "it cannot be traced: strict seccomp forbids the clock that "
				     "gcbpf.h reads; build %s with -DGCBPF_NO_CLOCK",
				     use->file->path);
	else if (check->copying == COPYING_NONE)
		use_attach(use);
}

static void use_clear_check(struct job *job)
{
	struct check *check = (struct check *)job;

	counters_clear_sample(&check->counted);
	g_free(check->code.offsets);
}

static void use_start_check(struct use *use)
{
	const struct program *program = use->file->program;
	const struct target *target = use->target;
	struct check check = {
		{use_run_check, NULL, use_on_checked, NULL, use_clear_check, target->uid, use},
		target->stand_in ? target->stand_in : target->pid,
		{use->mapping.inode, g_new(u64, program->count), program->count},
		use->file->plan->registry ? use_bias(use) + use->file->plan->registry : 0,
		!target->names,
		use->file->plan->reads_clock && !file_shared_link(use->file)};

	for (u32 i = 0; i < program->count; i++)
		check.code.offsets[i] = program->probes[i].offset;
	g_strlcpy(check.code.option, use->file->plan->copying_option, NAME_SIZE);
	use->state = USE_CHECKING;
	use->check =
		workers_submit(target->targets->config.workers, g_memdup2(&check, sizeof(check)));
}

static void use_start(struct use *use)
{
	const struct file *file = use->file;
	struct target *target = use->target;

	use->state = USE_DONE;
	if (file->problem && !target->problem)
		members_note_problem(target, "cannot trace %s: %s", file->path, file->problem);
	if (file->problem || !file->plan)
		return;
	if (!file->program)
		use_finish(use, 0);
	else if (use->born_ns && use->born_ns != file->version.born_ns)
		members_note_problem(
			target,
			"overlayfs has put a copy in the place of %s, and the original "
			"can no longer be probed; restart the process",
			file->path);
	else
		use_start_check(use);
}

static bool use_has_failed(const struct use *use, const struct handle *link)
{
	/* Its file may be expiring, or the process or thread ending. */
	if (!link->error || link->error == ESTALE || link->error == ESRCH ||
	    !procfs_is_running(use->target->pid))
		return false;
	members_note_problem(use->target, "cannot attach to %s: %s; see `gcbpf doctor`",
			     use->file->path, link_describe_error(link->error));
	return true;
}

static void use_on_attached(struct use *use)
{
	const struct handle *link = use->link;

	if (link->state == HANDLE_OPEN) {
		use_finish(use, link->opened_ns);
		return;
	}
	use->state = use_has_failed(use, link) ? USE_DONE : USE_DEFERRED;
}

/* The old hold goes only once there is a new one, or the breakpoints would go with it. */
static void use_on_held(struct use *use)
{
	if (!use_has_failed(use, use->next_hold) && keeper_is(use->next_hold, HANDLE_OPEN)) {
		use_let_go(use, &use->hold);
		use->hold = g_steal_pointer(&use->next_hold);
	}
	use_let_go(use, &use->next_hold);
}

static void use_follow_stand_in(struct use *use)
{
	const struct target *target = use->target;

	if (use->next_hold && !keeper_is(use->next_hold, HANDLE_OPENING))
		use_on_held(use);
	if (!use->link || use->next_hold || !target->stand_in ||
	    use->stand_in == target->stand_in || use->file->state != FILE_READY)
		return;
	use->stand_in = target->stand_in;
	if (kernel_has_uprobe_multi(target->targets->config.kernel)) {
		use->next_hold =
			file_attach(use->file, target->pid, use->stand_in, target->uid, false);
		return;
	}
	use_close(use);
	if (use->state == USE_DONE)
		use->since_ns = target->thread_exit_ns;
	use->state = USE_WAITING;
	use->resumes = true;
}

bool use_advance(struct use *use)
{
	/* Its probes still hold, but its address and the process's arguments are new. */
	if (use->has_moved && use->state == USE_DONE && keeper_is(use->link, HANDLE_OPEN))
		use_start_check(use);
	use->has_moved = false;
	use_follow_stand_in(use);
	if (use->state == USE_WAITING && use->file->state == FILE_READY) {
		g_clear_pointer(&use->link, g_rc_box_release);
		use_start(use);
	}
	if (use->state == USE_ATTACHING && !keeper_is(use->link, HANDLE_OPENING))
		use_on_attached(use);
	return use->state < USE_DEFERRED || use->next_hold;
}
