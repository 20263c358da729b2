/* Threads on one CPU work in spans that nest and overlap. It answers with their CPU time in any. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>

#include "gcbpf.h"

#define THREADS 3

static _Atomic long in_spans_ns;

static long cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* Reading the clock would bring the scheduler's account up to date. */
static void work(void)
{
	for (volatile int i = 0; i < 200000; i++)
		;
}

static void *collect(void *unused)
{
	for (int i = 0; i < 40; i++) {
		const long start_ns = cpu_ns();

		GCBPF_CONCURRENT_BEGIN("mark");
		work();
		GCBPF_PAUSE_BEGIN("remark");
		GCBPF_PHASE_BEGIN("roots");
		work();
		GCBPF_PHASE_END();
		GCBPF_STALL_BEGIN("assist");
		work();
		GCBPF_PAUSE_END();
		GCBPF_CONCURRENT_END();
		work();
		GCBPF_STALL_END();
		in_spans_ns += cpu_ns() - start_ns;
		work();
	}
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];
	cpu_set_t one = {0};

	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	setlinebuf(stdout);
	puts("ready");
	getchar();
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, collect, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	printf("%ld\n", in_spans_ns);
	return getchar() == EOF;
}
