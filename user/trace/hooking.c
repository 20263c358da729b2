#include "trace/hooking.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "attach/link.h"
#include "base/array.h"
#include "trace/reopen.h"

struct sample_map {
	void *address;
	int error;
};

static void hooking_map(int fd, void *data)
{
	struct sample_map *job = data;

	if (fd >= 0)
		job->address = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	job->error = errno;
}

static void hooking_unmap(void *data)
{
	struct sample_map *job = data;

	if (job->address != MAP_FAILED)
		munmap(job->address, 1);
	g_free(job);
}

/* Only a mapping shows which inode is beneath an overlay, so gcbpf makes one. */
static bool hooking_find_real_inode(struct kernel *kernel, struct file *file)
{
	struct sample_map *job;
	int error;

	if (file->real_inode)
		return true;
	job = g_new0(struct sample_map, 1);
	job->address = MAP_FAILED;
	if (!reopen_run(file, hooking_map, hooking_unmap, job)) {
		errno = ETIMEDOUT;
		return false;
	}
	error = job->address == MAP_FAILED ? job->error : EIO;
	if (job->address != MAP_FAILED)
		file->real_inode = kernel_real_inode(kernel, getpid(), (u64)job->address);
	hooking_unmap(job);
	errno = error;
	return file->real_inode;
}

static bool hooking_load(struct kernel *kernel, struct file *file)
{
	if (!file->program)
		file->program = program_new(kernel, file->plan, file->id);
	return file->program;
}

/* Containers from one image see one inode as different files. Two links would count all twice. */
static bool hooking_pair(struct file *file, struct file *owner)
{
	if (!files_check(file) || !files_check(owner) ||
	    !procfs_same_version(&file->key, &owner->key)) {
		files_expire(file, false);
		files_expire(owner, false);
		errno = ESTALE;
		return false;
	}
	file->twin = owner;
	owner->users++;
	return true;
}

static struct file *hooking_find_owner(struct files *files, u64 real_inode)
{
	g_autoptr(GList) all = files_with_plans(files);

	for (const GList *item = all; item; item = item->next) {
		struct file *other = item->data;

		if (other->shared_link && other->real_inode == real_inode)
			return other;
	}
	return NULL;
}

/* Some views of the inode may have been hooked a process at a time. */
static void hooking_take_over(struct roster *roster, struct file *owner)
{
	g_autoptr(GPtrArray) targets = roster_targets(roster);
	bool any = false;

	array_for_each(struct target, target, targets) {
		array_for_each(struct use, use, target->uses) {
			if (!use->link || use->file->real_inode != owner->real_inode)
				continue;
			link_free(g_steal_pointer(&use->link));
			any = true;
			if (use->file != owner && !use->file->twin)
				hooking_pair(use->file, owner);
		}
	}
	if (any)
		link_wait_until_freed();
}

bool hooking_share(struct roster *roster, struct file *file)
{
	struct kernel *kernel = roster->config.kernel;
	struct file *owner;

	/* A shared link would also patch a later process that is going to copy its code. */
	if (hooking_is_shared(file) || (!roster->shares_all && !roster->exe) ||
	    *file->plan->copying_option || file->lease_error == EREMOTE)
		return true;
	if (!hooking_find_real_inode(kernel, file))
		return false;
	owner = hooking_find_owner(roster->files, file->real_inode);
	if (owner)
		return hooking_pair(file, owner);
	/* It outlives the file's processes, which is safe only under a lease. */
	if (!file->lease || (!roster->shares_all && file != roster->exe))
		return true;
	if (!hooking_load(kernel, file))
		return false;
	hooking_take_over(roster, file);
	file->shared_link = link_new(kernel, file->program, file->fd, 0);
	return file->shared_link;
}

bool hooking_attach(struct roster *roster, struct use *use, u32 pid)
{
	struct kernel *kernel = roster->config.kernel;
	struct file *file = use->file;

	if (!hooking_share(roster, file))
		return false;
	if (!hooking_is_shared(file) && hooking_load(kernel, file))
		use->link = link_new(kernel, file->program, file->fd, (int)pid);
	return use->link || hooking_is_shared(file);
}

void hooking_expire_views(struct files *files, const struct file *file)
{
	g_autoptr(GList) all = files_with_plans(files);
	/* A writer to an overlay gets a copy of an inode that other containers see. */
	bool is_written = !lease_is_on_overlay(file->lease);

	for (const GList *item = all; item && file->real_inode; item = item->next) {
		struct file *other = item->data;

		if (is_written ? other->real_inode == file->real_inode : other->twin == file)
			files_expire(other, is_written && file->writer_until_ns);
	}
}

void hooking_unshare(struct file *file)
{
	if (file->twin)
		files_put(g_steal_pointer(&file->twin));
	link_free(g_steal_pointer(&file->shared_link));
}

void hooking_release(struct kernel *kernel, struct file *file)
{
	bool had_link = file->shared_link;

	hooking_unshare(file);
	/* Its instructions must not be given to another file while a probe can run them. */
	if (had_link)
		link_wait_until_freed();
	program_free(kernel, g_steal_pointer(&file->program));
}
