#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <sys/time.h>
#include <time.h>

#include "types.h"

static inline u64 clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* What gcbpf's time namespace adds to CLOCK_MONOTONIC, modulo 2^64. */
extern u64 clock_namespace_offset_ns;

/* The clock of the kernel side's timestamps, which no time namespace shifts. */
static inline u64 clock_now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC) - clock_namespace_offset_ns;
}

static inline struct timeval clock_timeval(u64 ns)
{
	return (struct timeval){(time_t)(ns / NS_PER_SECOND),
				(suseconds_t)(ns % NS_PER_SECOND / NS_PER_US)};
}

#endif
