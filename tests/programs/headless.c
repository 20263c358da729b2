/* Each line asks for a pause. After "leave", its thread exits and a new one answers. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "gcbpf.h"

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
		if (!strcmp(line, "try\n")) {
			GCBPF_PAUSE_BEGIN("try");
			GCBPF_PAUSE_END();
		} else {
			GCBPF_PAUSE_BEGIN("worker");
			GCBPF_PAUSE_END();
			GCBPF_ALLOC(16);
		}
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
