/* Attaching a file's probes for a target: to that process alone, or once for all that map it. */
#ifndef TRACE_HOOKING_H
#define TRACE_HOOKING_H

#include "trace/targets.h"

/* These set errno when they fail. ESTALE means that the file has expired, and will come again. */
bool hooking_attach(struct roster *roster, struct use *use, u32 pid);

/* For every process that maps the file, if the scope and the file allow that. */
bool hooking_share(struct roster *roster, struct file *file);

static inline bool hooking_is_shared(const struct file *file)
{
	return file->shared_link || file->twin;
}

/* Expires the other views of an expired file's inode, where they depend on it. */
void hooking_expire_views(struct files *files, const struct file *file);
void hooking_unshare(struct file *file);

/* Undoes both kinds of set-up on a file that no target uses. */
void hooking_release(struct kernel *kernel, struct file *file);

#endif
