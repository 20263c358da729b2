/* Collects under strict seccomp, which kills it for any system call but read, write and exit. */
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "gcbpf.h"

void collect(void);

__attribute__((noinline)) void collect(void)
{
	GCBPF_OBJECT_FREED(GCBPF_TYPE("pair"), 16);
}

int main(void)
{
	char byte;

	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) || write(1, "ready\n", 6) < 0)
		return 1;
	while (read(0, &byte, 1) == 1) {
		collect();
		GCBPF_PAUSE_BEGIN("probed");
		GCBPF_PAUSE_END();
		if (write(1, "ok\n", 3) < 0)
			break;
	}
	return 0;
}
