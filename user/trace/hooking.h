/* Attaching a file's probes for a target: to that process alone, or once for all that map it. */
#ifndef TRACE_HOOKING_H
#define TRACE_HOOKING_H

#include "attach/kernel.h"
#include "trace/target.h"

/* For every process that maps the file. `use` is of one such, in process `pid`, or NULL. */
bool hooking_attach_shared(struct kernel *kernel, struct files *files, struct file *file, u32 pid,
			   const struct use *use);
bool hooking_attach_private(struct kernel *kernel, struct use *use, u32 pid);

/* Undoes both kinds of set-up on a file that no target uses. */
void hooking_release(struct kernel *kernel, struct file *file);

#endif
