/* Each line asks for a pause. After "leave", its thread exits and a new one answers. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "gcbpf.h"

/* Both names pass the same probes, so a "try" that is seen shows that all are in place. */
__attribute__((noinline)) static void collect(const char *volatile name)
{
	GCBPF_PAUSE_BEGIN(name);
	GCBPF_PAUSE_END();
	GCBPF_ALLOC(16);
}

static void *answer(void *unused)
{
	char line[16];
	pthread_t heir;

	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		if (!strcmp(line, "leave\n") && !pthread_create(&heir, NULL, answer, NULL))
			pthread_exit(NULL);
		if (!strcmp(line, "exec\n"))
			execl("/proc/thread-self/exe", "headless", NULL);
		collect(strcmp(line, "try\n") != 0 ? "worker" : "try");
		puts("ok");
	}
	return unused;
}

int main(void)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	answer(NULL);
	return 0;
}
