#include "resolve/sampler.h"

#include <sys/uio.h>

bool sampler_read(u32 pid, u64 address, void *into, size_t size)
{
	const struct iovec local = {into, size}, remote = {(void *)address, size};

	return process_vm_readv((pid_t)pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}
