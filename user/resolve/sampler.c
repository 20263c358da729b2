#include "resolve/sampler.h"

#include <errno.h>
#include <glib.h>
#include <sys/uio.h>

#include "base/task.h"

void sampler_free(struct sampler *sampler)
{
	if (sampler)
		g_free(sampler->own);
	g_free(sampler);
}

void *sampler_state(struct sampler *sampler, size_t size)
{
	if (!sampler->own)
		sampler->own = g_malloc0(size);
	return sampler->own;
}

bool sampler_read(u32 pid, u64 address, void *into, size_t size)
{
	const struct iovec local = {into, size}, remote = {(void *)address, size};
	ssize_t got = process_vm_readv((pid_t)pid, &local, 1, &remote, 1, 0);

	if (got < 0 && errno == ESRCH)
		got = process_vm_readv((pid_t)task_find_live(pid), &local, 1, &remote, 1, 0);
	return got == (ssize_t)size;
}
