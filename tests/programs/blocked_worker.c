/* A pause that waits for a worker, which blocks in read(), while a third thread keeps busy. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "gcbpf.h"

static sem_t start, done;

static void *work(void *unused)
{
	const struct itimerspec half_a_second = {.it_value.tv_nsec = 500000000};
	int timer = timerfd_create(CLOCK_MONOTONIC, 0);
	uint64_t expirations;

	sem_wait(&start);
	timerfd_settime(timer, 0, &half_a_second, NULL);
	if (read(timer, &expirations, sizeof(expirations)) > 0)
		sem_post(&done);
	return unused;
}

/* Runs most of the time, and now and then sleeps on a futex as a worker would. */
static void *stand_by(void *unused)
{
	struct timespec deadline;
	sem_t never;

	sem_init(&never, 0, 0);
	while (!clock_gettime(CLOCK_REALTIME, &deadline)) {
		sem_timedwait(&never, &deadline);
		for (volatile int i = 0; i < 3000000; i++)
			;
	}
	return unused;
}

int main(void)
{
	pthread_t thread;

	setvbuf(stdout, NULL, _IOLBF, 0);
	sem_init(&start, 0, 0);
	sem_init(&done, 0, 0);
	pthread_create(&thread, NULL, work, NULL);
	pthread_create(&thread, NULL, stand_by, NULL);
	puts("ready");
	getchar();
	GCBPF_PAUSE_BEGIN("parallel");
	sem_post(&start);
	sem_wait(&done);
	GCBPF_PAUSE_END();
	puts("ok");
	getchar();
	return 0;
}
