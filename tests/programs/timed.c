/*
 * What can happen to a thread between a begin of gcbpf.h and the trap that hands it over. Each
 * line of stdin is "SCENE N", and is answered with a number. With -DLIBRARY it is a second file.
 */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "gcbpf.h"

void sweep_in_library(void (*call)(void));
void pause_in_library(void (*call)(void));

#ifdef LIBRARY

void sweep_in_library(void (*call)(void))
{
	GCBPF_PHASE_BEGIN("sweep");
	call();
	GCBPF_PHASE_END();
}

void pause_in_library(void (*call)(void))
{
	GCBPF_PAUSE_BEGIN("theirs");
	sweep_in_library(call);
	GCBPF_COUNT("swept", 1);
	GCBPF_PAUSE_END();
}

#else

static jmp_buf escape;
static pthread_barrier_t together;
static volatile long interruptions;

static long cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void work(long us)
{
	for (const long end_ns = cpu_ns() + 1000 * us; cpu_ns() < end_ns;)
		;
}

static void mark(void)
{
	GCBPF_PHASE_BEGIN("mark");
	GCBPF_PHASE_END();
}

static void collect(void (*call)(void))
{
	GCBPF_PAUSE_BEGIN("young");
	mark();
	if (call)
		call();
	GCBPF_PAUSE_END();
}

static void jump(void)
{
	longjmp(escape, 1);
}

static void collect_or_jump(int jumps)
{
	if (!setjmp(escape))
		collect(jumps ? jump : NULL);
}

static void note(void)
{
	GCBPF_MARK("noted");
}

static void fork_and_collect(void)
{
	if (fork()) {
		wait(NULL);
		return;
	}
	GCBPF_PAUSE_END();
	collect(note);
	_exit(0);
}

static void crash(void)
{
	raise(SIGKILL);
}

static void hang(void)
{
	puts("0");
	while (getchar() != '\n')
		;
}

static void sweep(void)
{
	sweep_in_library(mark);
}

static void on_alarm(int number)
{
	(void)number;
	GCBPF_STALL_BEGIN("suspended");
	GCBPF_STALL_END();
	interruptions++;
}

static void *collect_together(void *unused)
{
	collect(NULL);
	collect(NULL);
	pthread_barrier_wait(&together);
	return unused;
}

static long crowd(long count)
{
	pthread_t threads[count];

	pthread_barrier_init(&together, NULL, count);
	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, collect_together, NULL);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

static long interrupted(long count)
{
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
	for (long i = 0; i < count; i++)
		collect(mark);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
	signal(SIGALRM, SIG_IGN);
	return interruptions;
}

/* Returns the CPU time in the pauses. */
static long sleepy(long count, int inside_us, int outside_us)
{
	long sum_ns = 0;

	for (long i = 0; i < count; i++) {
		long start_ns;

		work(1000);
		if (outside_us)
			usleep(outside_us);
		start_ns = cpu_ns();
		GCBPF_PAUSE_BEGIN("young");
		work(1000);
		if (inside_us)
			usleep(inside_us);
		sum_ns += cpu_ns() - start_ns;
		GCBPF_PAUSE_END();
	}
	return sum_ns;
}

static long play(const char *scene, long count)
{
	if (!strcmp(scene, "crowd"))
		return crowd(count);
	if (!strcmp(scene, "interrupted"))
		return interrupted(count);
	if (!strncmp(scene, "sleep", 5))
		return sleepy(count, strstr(scene, "inside") ? 600 : 0,
			      strstr(scene, "outside") ? 600 : 0);
	for (long i = 0; i < count; i++) {
		collect(NULL);
		if (!strcmp(scene, "jump")) {
			collect_or_jump(1);
			collect_or_jump(0);
		} else if (!strcmp(scene, "fork")) {
			collect(fork_and_collect);
		} else if (!strcmp(scene, "crash")) {
			collect(i == count - 1 ? crash : NULL);
		} else if (!strcmp(scene, "hang")) {
			collect(i == count - 1 ? hang : NULL);
		} else if (!strcmp(scene, "library")) {
			collect(sweep);
			if (2 * i >= count)
				pause_in_library(mark);
		}
	}
	return 0;
}

int main(void)
{
	char line[64];

	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		char *count = line + strcspn(line, " ");

		*count++ = '\0';
		printf("%ld\n", play(line, strtol(count, NULL, 10)));
	}
	return 0;
}

#endif
