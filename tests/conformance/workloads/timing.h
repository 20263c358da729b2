/* For the workloads in C: a runtime's account from its own callbacks, and a thread's gaps. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define TIMING_ROOM (1 << 17)
#define SHORTEST_GAP_NS 50000

struct series {
	long count, items[TIMING_ROOM];
};

static struct series timing_gaps;
static long timing_last_ns;

static inline long timing_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static inline void timing_add(struct series *series, long item)
{
	if (series->count == TIMING_ROOM)
		abort();
	series->items[series->count++] = item;
}

static inline void timing_add_since(struct series *series, long start_ns)
{
	timing_add(series, timing_now_ns() - start_ns);
}

/* Prints it as a member of a JSON object, after `lead`, and empties it. */
static inline void timing_print(const char *lead, const char *name, struct series *series)
{
	printf("%s\"%s\": [", lead, name);
	for (long i = 0; i < series->count; i++)
		printf("%s%ld", i ? ", " : "", series->items[i]);
	putchar(']');
	series->count = 0;
}

static inline void timing_tick(void)
{
	const long now_ns = timing_now_ns();

	if (timing_last_ns && now_ns - timing_last_ns > SHORTEST_GAP_NS) {
		timing_add(&timing_gaps, timing_last_ns);
		timing_add(&timing_gaps, now_ns);
	}
	timing_last_ns = now_ns;
}

/* The next tick starts afresh. */
static inline void timing_write_gaps(void)
{
	const char *path = getenv("GAPS");
	FILE *file = path ? fopen(path, "w") : NULL;

	for (long i = 0; file && i < timing_gaps.count; i += 2)
		fprintf(file, "%ld %ld\n", timing_gaps.items[i], timing_gaps.items[i + 1]);
	if (file)
		fclose(file);
	timing_gaps.count = timing_last_ns = 0;
}
