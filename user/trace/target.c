#include "trace/target.h"

#include <errno.h>
#include <unistd.h>

#include "attach/link.h"
#include "resolve/runtime.h"
#include "scope/cgroup.h"

/* Far above real programs, which map a few hundred files. */
#define USES_LIMIT 4096
#define OPENED_AT_ONCE 64

void target_free_use(struct use *use)
{
	link_free(use->link);
	files_put(use->file);
	g_free(use);
}

static void target_free_presence(void *data)
{
	struct presence *presence = data;

	g_hash_table_unref(presence->names);
	g_hash_table_unref(presence->paths);
	g_hash_table_unref(presence->doubts);
	g_free(presence);
}

struct target *target_new(u32 pid)
{
	struct target *target = g_new0(struct target, 1);

	target->pid = pid;
	target->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	target->uses = g_ptr_array_new_with_free_func((GDestroyNotify)target_free_use);
	target->presences = g_ptr_array_new_with_free_func(target_free_presence);
	return target;
}

static void target_free_faults(void *box)
{
	link_free(*(struct link **)box);
}

static void target_unwatch_children(struct target *target)
{
	if (target->faults)
		g_rc_box_release_full(g_steal_pointer(&target->faults), target_free_faults);
}

bool target_watch_children(struct target *target, const struct kernel *kernel)
{
	struct link *faults = link_new_faults(kernel, (int)target->pid);

	if (!faults)
		return false;
	target_unwatch_children(target);
	target->faults = g_rc_box_new(struct link *);
	*target->faults = faults;
	return true;
}

void target_free(struct target *target)
{
	target_unwatch_children(target);
	g_ptr_array_unref(target->uses);
	g_ptr_array_unref(target->presences);
	g_hash_table_unref(target->threads);
	counters_free(target->counters);
	g_free(target->cgroup);
	g_free(target->problem);
	g_free(target->caveat);
	g_free(target);
}

void target_read_labels(struct target *target)
{
	char *cgroup = cgroup_path_of(target->pid);
	struct procfs_status status;

	if (cgroup) {
		g_free(target->cgroup);
		target->cgroup = cgroup;
	}
	if (procfs_read_status(target->pid, &status))
		g_strlcpy(target->comm, status.comm, sizeof(target->comm));
	procfs_read_number(target->pid, "Uid", &target->uid);
}

void target_unhook(struct target *target)
{
	target_unwatch_children(target);
	array_for_each(struct use, use, target->uses)
		link_free(g_steal_pointer(&use->link));
}

struct use *target_find_mapping(const struct target *target, const struct mapping *mapping)
{
	array_for_each(struct use, use, target->uses)
		if (use->mapping.inode == mapping->inode && use->mapping.start == mapping->start)
			return use;
	return NULL;
}

struct use *target_find_use(const struct target *target, const struct file *file)
{
	array_for_each(struct use, use, target->uses)
		if (use->file == file)
			return use;
	return NULL;
}

static void target_use(struct target *target, struct file *file, const struct mapping *mapping)
{
	struct use added = {.file = file, .mapping = *mapping, .is_mapped = true};
	struct use *use = target_find_use(target, file);

	/* It is mapped again, or has a second piece of code. Its probes cover that already. */
	if (use) {
		use->mapping = *mapping;
		use->is_mapped = true;
		files_put(file);
		return;
	}
	g_ptr_array_add(target->uses, g_memdup2(&added, sizeof(added)));
	target->unsettled++;
}

static bool target_use_many(struct target *target, struct files *files,
			    const struct mapping *mappings, u32 count)
{
	int fds[OPENED_AT_ONCE], error = 0;

	space_open_mappings(target->pid, mappings, count, fds);
	for (u32 i = 0; i < count; i++) {
		struct file *file = fds[i] >= 0 ? files_get(files, fds[i], target->pid) : NULL;

		if (file)
			target_use(target, file, &mappings[i]);
		if (fds[i] < 0 && fds[i] != -ENOENT && fds[i] != -ESRCH)
			error = -fds[i];
	}
	errno = error;
	return !error;
}

bool target_scan(struct target *target, struct files *files)
{
	g_autoptr(GArray) mappings = space_code_mappings(target->pid);
	guint unknown = 0;

	/* With none at all it is ending, or its main thread has. */
	if (!mappings || !mappings->len)
		return mappings;
	array_for_each(struct use, use, target->uses)
		use->is_mapped = false;
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
		struct use *known = target_find_mapping(target, mapping);

		if (known)
			known->is_mapped = true;
		else
			g_array_index(mappings, struct mapping, unknown++) = *mapping;
	}
	for (guint i = 0, count; i < unknown && target->uses->len < USES_LIMIT; i += count) {
		count = MIN(MIN(unknown - i, OPENED_AT_ONCE), USES_LIMIT - target->uses->len);
		if (!target_use_many(target, files, &g_array_index(mappings, struct mapping, i),
				     count))
			return false;
	}
	/* Another file can come to have the same address and number. */
	array_for_each(struct use, use, target->uses)
		if (!use->is_mapped)
			use->mapping.start = 0;
	return true;
}

struct presence *target_find_presence(const struct target *target, u8 runtime)
{
	array_for_each(struct presence, presence, target->presences)
		if (presence->runtime == runtime)
			return presence;
	return NULL;
}

char *target_describe_runtime(const struct plan_runtime *planned)
{
	return g_strchomp(
		g_strdup_printf("%s %s", runtime_at(planned->index)->title, planned->version));
}

struct presence *target_add_presence(struct target *target, struct snapshot *snapshot,
				     const struct plan_runtime *planned)
{
	struct presence *presence = target_find_presence(target, planned->index);
	g_autofree char *description = target_describe_runtime(planned);
	struct process *process;

	if (!presence) {
		presence = g_new(struct presence, 1);
		*presence = (struct presence){
			planned->index,
			snapshot_add_process(snapshot, target->pid, target->comm,
					     runtime_at(planned->index)->name, description),
			g_hash_table_new_full(NULL, NULL, NULL, g_free),
			g_hash_table_new(NULL, NULL),
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
			target->threads,
		};
		presence->process->cgroup =
			target->cgroup ? text_clean(target->cgroup, G_MAXSIZE) : NULL;
		presence->process->uid = target->uid;
		g_ptr_array_add(target->presences, presence);
	}
	if (*planned->caveat && !target->caveat)
		target->caveat = g_strdup(planned->caveat);
	process = presence->process;
	process->tells_pauses |= !!(planned->tells & TELLS_PAUSES);
	process->tells_cycles |= !!(planned->tells & TELLS_CYCLES);
	process->tells_other_stops |= !!(planned->tells & TELLS_OTHER_STOPS);
	return presence;
}

u64 target_registry_address(const struct use *use)
{
	const struct plan *plan = use->file->plan;
	u64 page = sysconf(_SC_PAGESIZE);

	for (u32 i = 0; plan->registry && i < plan->segments.count; i++) {
		const struct segment *segment = &plan->segments.items[i];

		if (segment->executable && use->mapping.offset >= segment->offset / page * page &&
		    use->mapping.offset < segment->offset + segment->size)
			return use->mapping.start - use->mapping.offset + segment->offset -
			       segment->address + plan->registry;
	}
	return 0;
}
