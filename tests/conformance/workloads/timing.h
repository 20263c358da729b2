/* For the workloads in C that keep a runtime's account from its own callbacks. */
#include <time.h>

struct tally {
	long count, sum_ns;
};

static inline long timing_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static inline void timing_add(struct tally *tally, long start_ns)
{
	tally->count++;
	tally->sum_ns += timing_now_ns() - start_ns;
}
