#include "trace/roster.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "attach/feature.h"
#include "attach/link.h"
#include "base/clock.h"
#include "base/say.h"
#include "resolve/hook.h"
#include "resolve/runtime.h"
#include "scope/hold.h"
#include "scope/sideband.h"
#include "trace/copied.h"
#include "trace/hooking.h"

struct roster {
	struct roster_config config;
	struct files *files;
	struct hold *hold;
	struct sideband *sideband;
	struct file *exe;
	GHashTable *live;     /* by PID */
	GHashTable *departed; /* by identity: they have exited, and may still have rows */
	GPtrArray *retired;   /* uses from before an exec, whose files may still be named in rows */
	GHashTable *remapped; /* PIDs in this side-band batch, to when they first mapped code */
	bool shares_all;      /* every process that maps any file is in the scope */
	bool is_stopped;
};

static struct target *roster_find(const struct roster *roster, u32 pid)
{
	return g_hash_table_lookup(roster->live, GUINT_TO_POINTER(pid));
}

static struct target *roster_add(struct roster *roster, u32 pid, const struct target *parent)
{
	struct target *target = target_new(pid);

	if (parent) {
		target->cgroup = g_strdup(parent->cgroup);
		target->uid = parent->uid;
	}
	target_read_labels(target);
	target->observed_until_ns = clock_now_ns();
	g_hash_table_insert(roster->live, GUINT_TO_POINTER(pid), target);
	return target;
}

/* Stands in for an identity that is not known. */
static u64 roster_unborn(u32 pid)
{
	return (u64)pid << IDENTITY_PID_SHIFT;
}

static void roster_depart(struct roster *roster, struct target *target, u64 time_ns)
{
	u64 key = target->identity ? target->identity : roster_unborn(target->pid);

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

/* For a process that goes on running, but is of no more interest. */
static void roster_dismiss(struct roster *roster, struct target *target)
{
	kernel_remove_member(roster->config.kernel, target->pid);
	roster_depart(roster, target, clock_now_ns());
}

G_GNUC_PRINTF(3, 4)
static void roster_note_problem(struct roster *roster, struct target *target, const char *format,
				...)
{
	va_list arguments;

	g_free(target->problem);
	va_start(arguments, format);
	target->problem = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	roster->config.snapshot->attach_failures++;
}

static struct counters *roster_counters(struct roster *roster, struct target *target)
{
	if (!target->counters)
		target->counters = counters_new(target->pid, roster->config.classes);
	return target->counters;
}

static void roster_publish_registries(struct roster *roster, struct target *target)
{
	struct registry_list list = counters_list(target->counters);

	kernel_set_registries(roster->config.kernel, target->pid, &list);
}

static void roster_announce(struct roster *roster, struct target *target,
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

static void roster_hook(struct roster *roster, struct target *target, struct use *use)
{
	struct kernel *kernel = roster->config.kernel;
	struct file *file = use->file;
	const struct plan *plan = file->plan;
	bool was_covered = file->shared_link || file->twin;
	u64 registry = target_registry_address(use), missed_ns = 0;
	g_autofree char *objection = NULL;

	if (registry) {
		counters_adopt(roster_counters(roster, target), registry);
		roster_publish_registries(roster, target);
	}
	/* Being a member still, it is not a stranger who has been given the same PID. */
	if (!kernel_has_member(kernel, target->pid))
		return;
	objection = copied_objection(target->pid, plan, use->mapping.inode);
	if (objection) {
		roster_note_problem(roster, target, "it cannot be traced: %s", objection);
		return;
	}
	/* A shared link would also patch a later process that is going to copy its code. */
	if (plan->site_count &&
	    !((roster->shares_all && !*plan->copying_option) || was_covered
		      ? hooking_attach_shared(kernel, roster->files, file, target->pid, use)
		      : hooking_attach_private(kernel, use, target->pid))) {
		if (errno != ESRCH && procfs_is_running(target->pid))
			roster_note_problem(roster, target,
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
			roster_note_problem(roster, target, "%s cannot be traced: %s", description,
					    planned->problem);
			continue;
		}
		roster_announce(roster, target, planned, missed_ns);
		/* A program with the header's probes may have more of them in any library. */
		if (roster->hold && strcmp(runtime_at(planned->index)->name, "gcbpf") != 0)
			kernel_stop_holding_for_libraries(kernel, target->pid);
	}
}

/* Hooks those of its files that have been inspected. It may depart. */
static void roster_settle(struct roster *roster, struct target *target)
{
	array_for_each(struct use, use, target->uses) {
		if (use->is_settled || !use->file->is_inspected)
			continue;
		use->is_settled = true;
		target->unsettled--;
		if (use->file->plan && !roster->is_stopped)
			roster_hook(roster, target, use);
		else if (use->file->problem && !target->problem)
			roster_note_problem(roster, target, "cannot read %s: %s", use->file->path,
					    use->file->problem);
	}
	if (target->unsettled)
		return;
	if (target->is_held && roster->hold)
		hold_release(roster->hold, target->pid);
	target->is_held = false;
	target->new_code_ns = 0;
	roster->config.settled(roster->config.context, target);
	/* Mapping more code brings it back, except that --exe looks only for its own file. */
	if (roster->config.scope->kind > SCOPE_EXE && !target->presences->len && !target->counters)
		roster_dismiss(roster, target);
}

static void roster_scan(struct roster *roster, struct target *target, u64 new_code_ns)
{
	if (!target->new_code_ns)
		target->new_code_ns = new_code_ns;
	if (!roster->is_stopped && !target_scan(target, roster->files) &&
	    procfs_is_running(target->pid) && !target->problem)
		roster_note_problem(roster, target, "cannot read its mappings: %s; run as root",
				    g_strerror(errno));
	roster_settle(roster, target);
}

static void roster_on_inspected(void *context, struct file *file)
{
	struct roster *roster = context;
	g_autoptr(GList) targets = g_hash_table_get_values(roster->live);

	if (file == roster->exe && file->plan && file->plan->site_count &&
	    !*file->plan->copying_option &&
	    !hooking_attach_shared(roster->config.kernel, roster->files, file, 0, NULL))
		file->problem = g_strdup(g_strerror(errno));
	for (const GList *item = targets; item; item = item->next)
		if (((struct target *)item->data)->unsettled)
			roster_settle(roster, item->data);
	roster->config.changed(roster->config.context);
}

static void roster_on_evicting(void *context, struct file *file)
{
	hooking_release(((struct roster *)context)->config.kernel, file);
}

/* For a process that the kernel side may not know of. NULL if it is gone. */
static struct target *roster_enrol(struct roster *roster, u32 pid)
{
	struct kernel *kernel = roster->config.kernel;
	struct target *target = roster_find(roster, pid);

	if (target)
		return target;
	if (!kernel_add_member(kernel, pid)) {
		roster->config.snapshot->attach_failures++;
		return NULL;
	}
	/* If it is still running now that it is a member, its exit will be reported. */
	if (procfs_is_running(pid))
		return roster_add(roster, pid, NULL);
	kernel_remove_member(kernel, pid);
	return NULL;
}

/* Brings one process of a wide scope up to date, which may mean taking it on or dropping it. */
static void roster_consider(struct roster *roster, u32 pid, u64 new_code_ns)
{
	const struct scope *scope = roster->config.scope;
	struct target *target = roster_find(roster, pid);

	if (pid == (u32)getpid() ||
	    (!(target && scope->kind == SCOPE_EXE) && !scope_contains(scope, pid))) {
		if (target && procfs_is_running(pid))
			roster_dismiss(roster, target);
		return;
	}
	target = roster_enrol(roster, pid);
	if (target)
		roster_scan(roster, target, new_code_ns);
}

static void roster_on_mapped(void *context, u32 pid, u64 inode, u64 time_ns)
{
	struct roster *roster = context;
	const struct scope *scope = roster->config.scope;

	if (scope->kind == SCOPE_EXE && inode != scope->exe_key.inode && !roster_find(roster, pid))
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
		roster_consider(roster, GPOINTER_TO_UINT(pid), GPOINTER_TO_SIZE(time_ns));
	g_hash_table_remove_all(roster->remapped);
	if (lost)
		roster_resynchronise(roster);
}

struct roster *roster_new(const struct roster_config *config)
{
	struct roster *roster = g_new0(struct roster, 1);
	const struct files_client client = {roster, roster_on_inspected, roster_on_evicting};
	bool is_wide = scope_is_wide(config->scope);

	roster->config = *config;
	roster->files =
		files_new(config->loop, config->classes | (is_wide ? 0 : CLASS_LOADER), &client);
	roster->live = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)target_free);
	roster->departed = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)target_free);
	roster->retired = g_ptr_array_new_with_free_func((GDestroyNotify)target_free);
	roster->remapped = g_hash_table_new(NULL, NULL);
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
	files_free(roster->files);
	g_free(roster);
}

static bool roster_start_command(struct roster *roster, u32 pid)
{
	struct target *target = roster_enrol(roster, pid);
	int error = kernel_hold_children(roster->config.kernel, (int)pid);

	if (!target || error)
		return say_error("cannot follow the command: %s; see `gcbpf doctor`",
				 g_strerror(error ? -error : errno));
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
		roster->exe = files_get(roster->files, fcntl(scope->exe, F_DUPFD_CLOEXEC, 3), 0);
	pids = scope_list(scope);
	for (guint i = 0; i < pids->len; i++) {
		u32 pid = g_array_index(pids, u32, i);
		struct target *target = roster_enrol(roster, pid);

		if (!target && scope->kind == SCOPE_PIDS)
			return say_error("process %u has just exited", pid);
		if (!target)
			continue;
		target->is_named = scope->kind == SCOPE_PIDS;
		roster_scan(roster, target, 0);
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
			roster_depart(roster, item->data, clock_now_ns());
	for (guint i = 0; i < pids->len; i++) {
		u32 pid = g_array_index(pids, u32, i);
		struct target *target;

		if (scope_is_wide(scope))
			roster_consider(roster, pid, 0);
		else if (kernel_has_member(roster->config.kernel, pid) &&
			 (target = roster_enrol(roster, pid)))
			roster_scan(roster, target, 0);
	}
}

/* NULL if it is a stranger. */
static struct target *roster_identify(struct roster *roster, u64 identity)
{
	u32 pid = identity >> IDENTITY_PID_SHIFT;
	struct target *target = roster_find(roster, pid), *departed;

	identity &= ~IDENTITY_RUNTIME_MASK;
	if (target && target->identity == identity)
		return target;
	departed = g_hash_table_lookup(roster->departed, GSIZE_TO_POINTER(identity));
	/* It was dismissed before the kernel side had mentioned it. */
	if (!departed && !target)
		departed =
			g_hash_table_lookup(roster->departed, GSIZE_TO_POINTER(roster_unborn(pid)));
	if (!target || target->identity || (departed && departed->presences->len))
		return departed;
	target->identity = identity;
	return target;
}

/* A process that the kernel side has made a member. */
static struct target *roster_welcome(struct roster *roster, const struct notice *notice)
{
	u64 identity = notice->head.process & ~IDENTITY_RUNTIME_MASK;
	u32 pid = identity >> IDENTITY_PID_SHIFT;
	struct target *target = roster_find(roster, pid);

	if (target && target->identity && target->identity != identity)
		roster_depart(roster, g_steal_pointer(&target), notice->head.time_ns);
	if (!target)
		target = roster_add(roster, pid, roster_find(roster, notice->detail));
	target->identity = identity;
	target->observed_until_ns = MIN(target->observed_until_ns, notice->head.time_ns);
	if (!*target->comm)
		memcpy(target->comm, notice->comm, COMM_SIZE);
	return target;
}

static void roster_on_fork(struct roster *roster, const struct notice *notice)
{
	struct target *parent = roster_find(roster, notice->detail);
	struct target *child = roster_welcome(roster, notice);

	/* Until its exec, a vfork child runs in its parent's memory, under its parent's probes. */
	if (notice->head.flags & MESSAGE_SHARES_MM)
		return;
	if (parent && parent->counters) {
		counters_free(child->counters);
		child->counters = counters_fork(parent->counters, child->pid);
	}
	/* A command's child reports again when it is held, which is before it has done anything. */
	if (!roster->hold)
		roster_scan(roster, child, notice->head.time_ns);
}

static void roster_on_exec(struct roster *roster, struct target *target,
			   const struct notice *notice)
{
	struct target *before = target_new(target->pid);
	GPtrArray *none = before->uses;

	/*
	 * A probe that is being removed would fire beside a new one on the same file. So files that
	 * are hooked stay hooked, and serve if the new program maps them.
	 */
	before->uses = target->uses;
	target->uses = none;
	target->unsettled = 0;
	for (guint i = before->uses->len; i-- > 0;)
		if (((struct use *)before->uses->pdata[i])->link)
			g_ptr_array_add(target->uses, g_ptr_array_steal_index(before->uses, i));
	g_ptr_array_add(roster->retired, before);
	g_clear_pointer(&target->counters, counters_free);
	g_clear_pointer(&target->problem, g_free);
	memset(target->comm, 0, sizeof(target->comm));
	memcpy(target->comm, notice->comm, COMM_SIZE);
	if (roster->config.scope->kind == SCOPE_EXE &&
	    !scope_contains(roster->config.scope, target->pid) && procfs_is_running(target->pid))
		roster_dismiss(roster, target);
	else
		roster_scan(roster, target, notice->head.time_ns);
}

static struct presence *roster_presence_in(struct roster *roster, struct target *target, u8 runtime)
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

static void roster_take_registry_notice(struct roster *roster, struct target *target,
					const struct message *message)
{
	const struct notice *notice = (const void *)message;
	struct presence *presence;

	if (message->kind == NOTICE_REGISTRY_PIECE) {
		counters_take_piece(roster_counters(roster, target), (const void *)message);
		return;
	}
	presence = roster_presence_in(roster, target, runtime_index("gcbpf"));
	if (!presence)
		return;
	if (message->kind == NOTICE_REGISTRY_OPEN) {
		counters_open(roster_counters(roster, target), notice->detail);
		roster_publish_registries(roster, target);
	} else {
		counters_take_fold(roster_counters(roster, target), notice->detail,
				   &presence->process->recent);
	}
	presence->process->live_is_absolute = counters_are_absolute(target->counters);
}

void roster_take_notice(struct roster *roster, const struct message *message)
{
	const struct notice *notice = (const void *)message;
	u32 pid = message->process >> IDENTITY_PID_SHIFT;
	struct target *target;

	if (message->kind == NOTICE_FORK) {
		roster_on_fork(roster, notice);
		return;
	}
	if (message->kind == NOTICE_MOVED) {
		roster_consider(roster, pid, message->time_ns);
		return;
	}
	target = message->kind == NOTICE_HELLO ? roster_welcome(roster, notice)
					       : roster_identify(roster, message->process);
	if (target && message->kind >= NOTICE_REGISTRY_OPEN) {
		roster_take_registry_notice(roster, target, message);
	} else if (!target || target->exited_ns) {
		if ((message->flags & MESSAGE_HELD) && roster->hold)
			hold_release(roster->hold, pid);
	} else if (message->kind == NOTICE_EXIT) {
		roster_depart(roster, target, message->time_ns);
	} else {
		target->is_held |= message->flags & MESSAGE_HELD;
		if (message->kind == NOTICE_EXEC) {
			roster_on_exec(roster, target, notice);
			return;
		}
		if (message->kind == NOTICE_HELLO)
			roster_presence_in(roster, target,
					   message->process & IDENTITY_RUNTIME_MASK);
		roster_scan(roster, target, message->time_ns);
	}
}

bool roster_knows(struct roster *roster, u64 identity)
{
	return roster_identify(roster, identity);
}

struct presence *roster_presence(struct roster *roster, u64 identity)
{
	struct target *target = roster_identify(roster, identity);
	u32 pid = identity >> IDENTITY_PID_SHIFT;

	/* Its notice was lost, or it was dismissed just as it hit its first shared probe. */
	if (!target && !roster_find(roster, pid) && (roster->shares_all || roster->exe)) {
		target = roster_enrol(roster, pid);
		if (!target)
			roster_depart(roster, target = roster_add(roster, pid, NULL),
				      clock_now_ns());
		target->identity = identity & ~IDENTITY_RUNTIME_MASK;
	}
	return target ? roster_presence_in(roster, target, identity & IDENTITY_RUNTIME_MASK) : NULL;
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

static gboolean roster_is_drained(void *key, void *target, void *unused)
{
	(void)key, (void)unused;
	return ((struct target *)target)->is_drained;
}

/* One that became a member while it was already exiting gets no notice. */
static void roster_notice_silent_exits(struct roster *roster)
{
	g_autoptr(GList) targets = g_hash_table_get_values(roster->live);

	for (const GList *item = targets; item; item = item->next) {
		struct target *target = item->data;

		if (kill((pid_t)target->pid, 0) && errno == ESRCH &&
		    kernel_has_member(roster->config.kernel, target->pid))
			roster_dismiss(roster, target);
	}
}

void roster_bury(struct roster *roster)
{
	roster_notice_silent_exits(roster);
	g_hash_table_foreach_remove(roster->departed, roster_is_drained, NULL);
	files_evict_idle(roster->files);
	g_ptr_array_set_size(roster->retired, 0);
}
