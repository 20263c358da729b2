/* Keeps Boehm's account from its collection events. Guile loads it as a library. */
#define GC_THREADS
#include <gc.h>
#include <stdio.h>
#include <stdlib.h>

#include "timing.h"

#define KEPT 200000

static struct tally pauses, stalls;
static GC_word collections_before;

void account_start(void);
void account_print(void);

static void on_event(GC_EventType event)
{
	static long start_ns;

	if (event == GC_EVENT_PRE_STOP_WORLD || event == GC_EVENT_RECLAIM_START)
		start_ns = timing_now_ns();
	else if (event == GC_EVENT_POST_START_WORLD)
		timing_add(&pauses, start_ns);
	else if (event == GC_EVENT_RECLAIM_END)
		timing_add(&stalls, start_ns);
}

void account_start(void)
{
	GC_set_on_collection_event(on_event);
	pauses = stalls = (struct tally){0};
	collections_before = GC_get_gc_no();
}

void account_print(void)
{
	printf("{\"pauses\": %ld, \"pause_ns\": %ld, \"stalls\": %ld, \"stall_ns\": %ld, "
	       "\"collections\": %lu}\n",
	       pauses.count, pauses.sum_ns, stalls.count, stalls.sum_ns,
	       GC_get_gc_no() - collections_before);
	fflush(stdout);
}

static void *work(void *rounds)
{
	void **kept = GC_MALLOC(KEPT * sizeof(void *));

	for (long i = 0; i < *(long *)rounds * KEPT; i++)
		kept[i % KEPT] = GC_MALLOC(48);
	return NULL;
}

int main(void)
{
	char line[32];
	pthread_t other;

	GC_INIT();
	puts("ready");
	fflush(stdout);
	while (fgets(line, sizeof(line), stdin)) {
		long rounds = strtol(line, NULL, 10);

		account_start();
		pthread_create(&other, NULL, work, &rounds);
		work(&rounds);
		pthread_join(other, NULL);
		account_print();
	}
	return 0;
}
