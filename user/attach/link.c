#include "attach/link.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "attach/uprobe_multi.h"

/* The kernel's own ENOTSUPP, which the C library has no name for. */
#define KERNEL_NOT_SUPPORTED 524

/* Removals that wait at the same time share one RCU grace period. */
#define CLOSING_THREADS 128

struct link {
	int multi;
	struct bpf_link *single;
	struct link *next;
};

static GThreadPool *closers;

static void link_close(void *data, void *unused)
{
	struct link *link = data;

	(void)unused;
	if (link->single)
		bpf_link__destroy(link->single);
	else
		close(link->multi);
	g_free(link);
}

void link_free(struct link *link)
{
	if (!closers)
		closers = g_thread_pool_new(link_close, NULL, CLOSING_THREADS, false, NULL);
	while (link) {
		struct link *next = link->next;

		g_thread_pool_push(closers, link, NULL);
		link = next;
	}
}

void link_wait_until_freed(void)
{
	if (closers)
		g_thread_pool_free(g_steal_pointer(&closers), false, true);
}

static struct link *link_new_multi(const struct bpf_program *handler, const struct program *program,
				   const char *path, int pid)
{
	const struct uprobe_multi probe = {
		path,
		program->offsets,
		program->semaphore_offsets,
		program->cookies,
		program->sites,
		pid,
	};
	struct link link = {.multi = uprobe_multi_create(bpf_program__fd(handler), &probe)};

	if (link.multi >= 0)
		return g_memdup2(&link, sizeof(link));
	errno = -link.multi;
	return NULL;
}

static struct link *link_new_singles(const struct bpf_program *handler,
				     const struct program *program, const char *path, int pid)
{
	struct link *first = NULL;

	for (u32 i = 0; i < program->sites; i++) {
		LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = program->cookies[i],
			    .ref_ctr_offset = program->semaphore_offsets[i]);
		struct link link = {.next = first};

		link.single = bpf_program__attach_uprobe_opts(handler, pid ? pid : -1, path,
							      program->offsets[i], &options);
		if (!link.single) {
			int error = errno;

			link_free(first);
			errno = error;
			return NULL;
		}
		first = g_memdup2(&link, sizeof(link));
	}
	return first;
}

struct link *link_new(const struct kernel *kernel, const struct program *program, int fd, int pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (kernel_has_uprobe_multi(kernel))
		return link_new_multi(kernel_hook_handler(kernel), program, path, pid);
	return link_new_singles(kernel_hook_handler(kernel), program, path, pid);
}

const char *link_describe_error(int error)
{
	if (error == KERNEL_NOT_SUPPORTED)
		return "the kernel cannot probe the instruction at one of its hooks";
	if (error == EINVAL)
		return "the kernel refuses one of its probes, as it does while another tracer has "
		       "that probe with a different semaphore";
	return g_strerror(error);
}

struct link *link_new_faults(const struct kernel *kernel, int pid)
{
	struct perf_event_attr faults = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(faults),
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = 1,
		.inherit = true,
	};
	int event = (int)syscall(SYS_perf_event_open, &faults, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	struct link link = {0};
	int error;

	if (event < 0)
		return NULL;
	link.single = bpf_program__attach_perf_event(kernel_fault_handler(kernel), event);
	if (link.single)
		return g_memdup2(&link, sizeof(link));
	error = errno;
	close(event);
	errno = error;
	return NULL;
}
