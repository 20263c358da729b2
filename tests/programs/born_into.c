/* For each line, a cgroup's folder, it clones a child straight into it. The child keeps pausing. */
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "gcbpf.h"

static void keep_pausing(void)
{
	for (;;) {
		GCBPF_PAUSE_BEGIN("child");
		GCBPF_PAUSE_END();
		usleep(10000);
	}
}

int main(void)
{
	char line[4096];

	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		struct clone_args arguments = {
			.flags = CLONE_INTO_CGROUP,
			.exit_signal = SIGCHLD,
			.cgroup = open(strtok(line, "\n"), O_RDONLY),
		};
		long child = syscall(SYS_clone3, &arguments, sizeof(arguments));

		if (!child)
			keep_pausing();
		printf("%ld\n", child);
	}
	return 0;
}
