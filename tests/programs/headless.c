/* Its main thread exits at the first line. Another thread answers the rest. */
#include <pthread.h>
#include <stdio.h>

#include "gcbpf.h"

static void *answer(void *unused)
{
	char line[16];

	do {
		GCBPF_PAUSE_BEGIN("worker");
		GCBPF_PAUSE_END();
		puts("ok");
	} while (fgets(line, sizeof(line), stdin));
	return unused;
}

int main(void)
{
	pthread_t worker;
	char line[16];

	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	if (!fgets(line, sizeof(line), stdin) || pthread_create(&worker, NULL, answer, NULL))
		return 1;
	pthread_exit(NULL);
}
