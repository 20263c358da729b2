/* For each line of stdin, "THREADS N", prints the CPU nanoseconds for each of N counted events. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "gcbpf.h"

#define MOST_THREADS 64

static long count;

static void *allocate(void *result)
{
	struct timespec start, end;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	for (long i = count; i; i--) {
		uint64_t bytes = 16U << (i % 4);

		__asm__ volatile("" : "+r"(bytes)); /* keeps the loop where the macro is empty */
		GCBPF_ALLOC(bytes);
	}
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
	*(double *)result =
		(double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
	return NULL;
}

int main(void)
{
	pthread_t threads[MOST_THREADS];
	double ns[MOST_THREADS];
	char line[32], *rest;

	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		long running = strtol(line, &rest, 10) % MOST_THREADS;
		double sum = 0;

		count = strtol(rest, NULL, 10);
		for (long i = 0; i < running; i++)
			pthread_create(&threads[i], NULL, allocate, &ns[i]);
		for (long i = 0; i < running; i++) {
			pthread_join(threads[i], NULL);
			sum += ns[i];
		}
		printf("%f\n", sum / (double)(count * running));
	}
	return 0;
}
