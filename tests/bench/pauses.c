/*
 * For each line of stdin, "N" or "N PHASES", makes N empty pauses and prints the CPU nanoseconds of
 * each.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "gcbpf.h"

static double thread_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(void)
{
	static const char *const names[] = {"roots", "mark", "sweep", "compact"};
	char line[32];

	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		char *rest;
		const long count = strtol(line, &rest, 10), phases = strtol(rest, NULL, 10);
		double start = thread_ns();

		for (long i = 0; i < count; i++) {
			GCBPF_PAUSE_BEGIN("young");
			for (long phase = 0; phase < phases; phase++) {
				GCBPF_PHASE_BEGIN(names[phase % 4]);
				GCBPF_PHASE_END();
			}
			GCBPF_PAUSE_END();
		}
		printf("%f\n", (thread_ns() - start) / (double)count);
	}
	return 0;
}
