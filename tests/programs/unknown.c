/*
 * A collector that gcbpf has no table for. Each line of input is a function to call and how often.
 * The answer is the nanoseconds that those calls took.
 */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <time.h>

#ifdef __clang__
#define FUNCTION __attribute__((noinline))
#else
#define FUNCTION __attribute__((noipa))
#endif
#ifndef LINKAGE
#define LINKAGE static
#endif
#ifndef SPIN_NS
#define SPIN_NS 1000000L
#endif

struct heap {
	const char *policy;
	long used;
};

static struct heap heap = {"eager", 0};
static volatile int cause;
static jmp_buf escape;

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static inline __attribute__((always_inline)) void spin(void)
{
	for (long until = now_ns() + SPIN_NS; now_ns() < until;)
		;
}

FUNCTION LINKAGE void toy_mark(void)
{
	spin();
}

FUNCTION LINKAGE int toy_sweep(void)
{
	spin();
	heap.used = 1024;
	return 7;
}

/* The compiler ends this with a jump to toy_sweep. */
FUNCTION LINKAGE int toy_collect(struct heap *which, int generation)
{
	(void)which, (void)generation;
	toy_mark();
	return toy_sweep();
}

FUNCTION LINKAGE void toy_recurse(int depth)
{
	if (depth)
		toy_recurse(depth - 1);
	spin();
}

FUNCTION LINKAGE void toy_fail(int really)
{
	spin();
	if (really)
		longjmp(escape, 1);
}

FUNCTION LINKAGE void toy_flush(void)
{
	spin();
	fflush(stderr);
}

FUNCTION LINKAGE void toy_probed(long number)
{
	DTRACE_PROBE2(toy, gc__start, "probed", number);
	spin();
	DTRACE_PROBE2(toy, gc__done, 3, number);
}

static void call(const char *name, int number)
{
	heap.used = 4096;
	cause = number % 2;
	if (!strcmp(name, "collect"))
		toy_collect(&heap, number % 4 == 3);
	else if (!strcmp(name, "sweep"))
		toy_sweep();
	else if (!strcmp(name, "recurse"))
		toy_recurse(3);
	else if (!strcmp(name, "flush"))
		toy_flush();
	else if (!strcmp(name, "probed"))
		toy_probed(number);
	else if (!setjmp(escape))
		toy_fail(!strcmp(name, "fail"));
}

int main(void)
{
	char name[32], times[32];

	setlinebuf(stdout);
	puts("ready");
	while (scanf("%31s %31s", name, times) == 2) {
		long start = now_ns();

		for (int i = 0; i < strtol(times, NULL, 10); i++)
			call(name, i);
		printf("%ld\n", now_ns() - start);
	}
	return 0;
}
