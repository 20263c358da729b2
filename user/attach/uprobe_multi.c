#include "attach/uprobe_multi.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

int uprobe_multi_create(int program, const struct uprobe_multi *probe)
{
	/* The link_create member of union bpf_attr, with no padding that could be left unset. */
	struct {
		u32 program, target, attach_type, link_flags;
		u64 path, offsets, semaphore_offsets, cookies;
		u32 count, flags, pid, unused;
	} request = {
		.program = program,
		.attach_type = UPROBE_MULTI_ATTACH_TYPE,
		.path = (uintptr_t)probe->path,
		.offsets = (uintptr_t)probe->offsets,
		.semaphore_offsets = (uintptr_t)probe->semaphore_offsets,
		.cookies = (uintptr_t)probe->cookies,
		.count = probe->count,
		.pid = probe->pid,
	};
	int link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));

	return link < 0 ? -errno : link;
}
