/*
 * Keeps Boehm's account from its collection events. As a program, two threads allocate and a third
 * only watches. Guile loads it as a library, and watches in the thread that allocates.
 */
#define GC_THREADS
#include <gc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#include "timing.h"

#define KEPT 200000

static struct series pauses, stalls;
static GC_word collections_before;
static atomic_bool is_working;

void account_start(void);
void account_tick(void);
void account_print(void);

static void on_event(GC_EventType event)
{
	static long last_ns;
	const long now_ns = timing_now_ns();

	if (event == GC_EVENT_PRE_START_WORLD)
		timing_add(&pauses, now_ns - last_ns);
	else if (event == GC_EVENT_RECLAIM_END)
		timing_add(&stalls, now_ns - last_ns);
	else if (event != GC_EVENT_PRE_STOP_WORLD)
		return;
	last_ns = now_ns;
}

void account_start(void)
{
	GC_set_on_collection_event(on_event);
	collections_before = GC_get_gc_no();
	timing_tick();
}

void account_tick(void)
{
	timing_tick();
}

void account_print(void)
{
	timing_tick();
	timing_write_gaps();
	timing_print("{", "pauses_ns", &pauses);
	timing_print(", ", "stalls_ns", &stalls);
	printf(", \"collections\": %lu}\n", GC_get_gc_no() - collections_before);
	fflush(stdout);
}

static void *work(void *rounds)
{
	void **kept = *(long *)rounds ? GC_MALLOC(KEPT * sizeof(void *)) : NULL;

	for (long i = 0; i < *(long *)rounds * KEPT; i++)
		kept[i % KEPT] = GC_MALLOC(48);
	return NULL;
}

static void *watch(void *unused)
{
	while (is_working) {
		timing_tick();
		usleep(200);
	}
	return unused;
}

int main(void)
{
	pthread_t other, watcher;
	char line[32];

	GC_INIT();
	puts("ready");
	fflush(stdout);
	while (fgets(line, sizeof(line), stdin)) {
		long rounds = strtol(line, NULL, 10);

		account_start();
		is_working = true;
		pthread_create(&watcher, NULL, watch, NULL);
		pthread_create(&other, NULL, work, &rounds);
		work(&rounds);
		pthread_join(other, NULL);
		is_working = false;
		pthread_join(watcher, NULL);
		account_print();
	}
	return 0;
}
