#include "attach/link.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "attach/uprobe_multi.h"

/* The kernel's own ENOTSUPP, which the C library has no name for. */
#define KERNEL_NOT_SUPPORTED 524
#define UPROBE_TYPE_PATH "/sys/bus/event_source/devices/uprobe/type"
#define SEMAPHORE_SHIFT 32

struct link *link_free(struct link *link)
{
	struct link *next = link->next;

	if (link->single)
		bpf_link__destroy(link->single);
	else
		close(link->fd);
	g_free(link);
	return next;
}

static int link_attach_multi(const struct bpf_program *handler, const char *path, u32 pid,
			     const struct probe *probes, u32 count, struct link **links)
{
	g_autofree u64 *offsets = g_new(u64, count);
	g_autofree u64 *semaphores = g_new(u64, count);
	g_autofree u64 *cookies = g_new(u64, count);
	struct link link = {0};

	for (u32 i = 0; i < count; i++) {
		offsets[i] = probes[i].offset;
		semaphores[i] = probes[i].semaphore_offset;
		cookies[i] = probes[i].cookie;
	}
	link.fd = uprobe_multi_create(
		bpf_program__fd(handler),
		&(struct uprobe_multi){path, offsets, semaphores, cookies, count, (int)pid});
	if (link.fd < 0)
		return -link.fd;
	*links = g_memdup2(&link, sizeof(link));
	return 0;
}

int link_attach(const struct kernel *kernel, const char *path, u32 pid, const struct probe *probes,
		u32 count, struct link **links)
{
	const struct bpf_program *handler = kernel_hook_handler(kernel);

	*links = NULL;
	if (kernel_has_uprobe_multi(kernel))
		return link_attach_multi(handler, path, pid, probes, count, links);
	for (const struct probe *probe = probes; probe < probes + count; probe++) {
		LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = probe->cookie,
			    .ref_ctr_offset = probe->semaphore_offset);
		struct link link = {.next = *links};

		link.single = bpf_program__attach_uprobe_opts(handler, pid ? (int)pid : -1, path,
							      probe->offset, &options);
		if (!link.single)
			return errno;
		*links = g_memdup2(&link, sizeof(link));
	}
	return 0;
}

/* libbpf opens such an event only together with a program. */
int link_attach_thread(const struct kernel *kernel, const char *path, u32 thread,
		       const struct probe *probes, u32 count, struct link **links)
{
	g_autofree char *type = NULL;

	if (!kernel_has_uprobe_multi(kernel))
		return link_attach(kernel, path, thread, probes, count, links);
	*links = NULL;
	if (!g_file_get_contents(UPROBE_TYPE_PATH, &type, NULL, NULL))
		return ENOENT;
	for (const struct probe *probe = probes; probe < probes + count; probe++) {
		struct perf_event_attr event = {
			.type = strtoul(type, NULL, 10),
			.size = sizeof(event),
			.config = probe->semaphore_offset << SEMAPHORE_SHIFT,
			.uprobe_path = (uintptr_t)path,
			.probe_offset = probe->offset,
			.disabled = true,
		};
		struct link link = {.next = *links};

		link.fd = (int)syscall(SYS_perf_event_open, &event, thread, -1, -1,
				       PERF_FLAG_FD_CLOEXEC);
		if (link.fd < 0)
			return errno;
		*links = g_memdup2(&link, sizeof(link));
	}
	return 0;
}

const char *link_describe_error(int error)
{
	if (error == KERNEL_NOT_SUPPORTED)
		return "the kernel cannot probe the instruction at one of its hooks";
	if (error == EACCES || error == EPERM)
		return "the kernel does not permit it, as many do not without CAP_SYS_ADMIN";
	if (error == EINVAL)
		return "the kernel refuses one of its probes, as it does while another tracer has "
		       "that probe with a different semaphore";
	return g_strerror(error);
}
