#include "trace/hooking.h"

#include <errno.h>
#include <string.h>

#include "attach/link.h"

static bool hooking_load(struct kernel *kernel, struct file *file)
{
	if (!file->program)
		file->program = program_new(kernel, file->plan, file->id);
	return file->program;
}

bool hooking_attach_private(struct kernel *kernel, struct use *use, u32 pid)
{
	if (!hooking_load(kernel, use->file))
		return false;
	use->link = link_new(kernel, use->file->program, use->file->fd, (int)pid);
	return use->link;
}

/* Containers from one image see one inode as different files. Two links would count all twice. */
static struct file *hooking_find_twin(struct files *files, const struct file *file)
{
	g_autoptr(GList) all = files_with_plans(files);

	for (const GList *item = all; item; item = item->next) {
		struct file *other = item->data;

		if (other->shared_link &&
		    !memcmp(other->real_inode, file->real_inode, sizeof(file->real_inode)))
			return other;
	}
	return NULL;
}

bool hooking_attach_shared(struct kernel *kernel, struct files *files, struct file *file, u32 pid,
			   const struct use *use)
{
	if (file->shared_link || file->twin)
		return true;
	if (use) {
		if (!kernel_real_inode(kernel, pid, use->mapping.start, file->real_inode)) {
			errno = ESRCH;
			return false;
		}
		file->twin = hooking_find_twin(files, file);
	}
	if (file->twin) {
		file->twin->users++;
		return true;
	}
	if (hooking_load(kernel, file))
		file->shared_link = link_new(kernel, file->program, file->fd, 0);
	return file->shared_link;
}

void hooking_release(struct kernel *kernel, struct file *file)
{
	if (file->twin)
		files_put(g_steal_pointer(&file->twin));
	if (file->shared_link) {
		link_free(g_steal_pointer(&file->shared_link));
		/* Its instructions must not be given to another file while a probe can run them. */
		link_wait_until_freed();
	}
	program_free(kernel, g_steal_pointer(&file->program));
}
