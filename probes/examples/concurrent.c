/*
 * A small concurrent collector, marked with gcbpf.h. It marks from a snapshot of the heap, which a
 * write barrier preserves, so it stops the program only to start and to finish marking.
 *
 *	cc -O2 -pthread -I.. concurrent.c -o concurrent && sudo gcbpf -- ./concurrent
 *
 *	-n N   allocate N nodes in each thread
 *	-t N   use N threads
 *	-s MS  add a thread that looks for a safepoint only this often
 *
 * At the end it prints its own books, for comparison.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "gcbpf.h"

#define NODES (1 << 19)
#define BATCH 256 /* nodes that a thread takes at once */
#define THREADS 16
#define ROOTS 1024
#define UNUSED UINT32_MAX /* the epoch of a node that is free */

struct node {
	_Atomic uint32_t epoch; /* the last in which it was known to be alive */
	struct node *_Atomic next;
};

struct mutator {
	pthread_t thread;
	struct node *roots[ROOTS], *batch[BATCH];
	int batched;
};

static struct node nodes[NODES];
static struct mutator mutators[THREADS];
static gcbpf_type node_type;
static uint64_t allocations = 20000000, slow_ms;

/* These change only while the world is stopped. */
static uint32_t epoch;
static bool marking;

/* The lock guards the rest. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t for_collector = PTHREAD_COND_INITIALIZER;
static pthread_cond_t for_mutators = PTHREAD_COND_INITIALIZER;
static struct node *free_nodes[NODES], *grey[NODES];
static int frees, greys, running;
static bool collecting;
static atomic_bool stopping;
static atomic_int working;
static struct {
	uint64_t cycles, pauses, pause_ns, stalls, allocs, collected;
} books;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* With the lock held. A thread that waits here is at a safepoint. */
static void park(bool needs_memory)
{
	if (!--running)
		pthread_cond_signal(&for_collector);
	while (stopping || (needs_memory && frees < BATCH && collecting))
		pthread_cond_wait(&for_mutators, &lock);
	running++;
}

static void poll_safepoint(void)
{
	if (!atomic_load_explicit(&stopping, memory_order_relaxed))
		return;
	pthread_mutex_lock(&lock);
	park(false);
	pthread_mutex_unlock(&lock);
}

/* With the lock held. The cycle, and the wait for the collector, end on its thread. */
static void request_cycle(const char *cause)
{
	if (collecting)
		return;
	collecting = true;
	GCBPF_CYCLE_BEGIN("snapshot", cause);
	GCBPF_CONCURRENT_BEGIN_FOR(&collecting, "wake the collector");
	pthread_cond_signal(&for_collector);
}

static void take_batch(struct mutator *self)
{
	pthread_mutex_lock(&lock);
	if (frees < NODES / 2)
		request_cycle("half full");
	while (frees < BATCH) {
		GCBPF_STALL_BEGIN("out of nodes");
		request_cycle("full");
		park(true);
		GCBPF_STALL_END();
		books.stalls++;
	}
	while (self->batched < BATCH)
		self->batch[self->batched++] = free_nodes[--frees];
	pthread_mutex_unlock(&lock);
}

static struct node *allocate(struct mutator *self)
{
	struct node *node;

	if (!self->batched)
		take_batch(self);
	node = self->batch[--self->batched];
	node->next = NULL;
	node->epoch = epoch;
	GCBPF_ALLOC(sizeof(*node));
	GCBPF_OBJECT_NEW(node_type, sizeof(*node));
	return node;
}

/* With the lock held. */
static void shade(struct node *node)
{
	if (node && atomic_exchange(&node->epoch, epoch) != epoch)
		grey[greys++] = node;
}

static void store(struct node *into, struct node *value)
{
	struct node *old = atomic_exchange(&into->next, value);

	if (!marking || !old || old->epoch == epoch)
		return;
	pthread_mutex_lock(&lock);
	shade(old);
	pthread_mutex_unlock(&lock);
}

static void leave(uint64_t allocated)
{
	pthread_mutex_lock(&lock);
	books.allocs += allocated;
	running--;
	working -= allocated > 0;
	pthread_cond_signal(&for_collector);
	pthread_mutex_unlock(&lock);
}

static void *mutate(void *argument)
{
	struct mutator *self = argument;
	uint64_t random = (uintptr_t)self | 1;

	for (uint64_t i = 0; i < allocations; i++) {
		struct node *node = allocate(self), **root;

		random = random * 6364136223846793005ULL + 1442695040888963407ULL;
		root = &self->roots[(random >> 33) % ROOTS];
		if (*root && (random >> 60) == 0)
			store(*root, NULL);
		store(node, *root);
		*root = node;
		poll_safepoint();
	}
	leave(allocations);
	return NULL;
}

static void *dawdle(void *unused)
{
	prctl(PR_SET_NAME, "dawdler");
	while (working) {
		for (uint64_t end = now_ns() + slow_ms * 1000000; now_ns() < end;)
			;
		poll_safepoint();
	}
	leave(0);
	return unused;
}

/* With the lock held, which it lets go of now and then so that the barrier can have it. */
static void mark(void)
{
	for (int done = 1; greys; done++) {
		shade(grey[--greys]->next);
		if (done % 1024 == 0) {
			pthread_mutex_unlock(&lock);
			pthread_mutex_lock(&lock);
		}
	}
}

static void start_marking(void)
{
	epoch++;
	marking = true;
	for (int thread = 0; thread < THREADS; thread++)
		for (int i = 0; i < ROOTS; i++)
			shade(mutators[thread].roots[i]);
}

static void finish_marking(void)
{
	mark();
	marking = false;
}

/* With the lock held. */
static void with_world_stopped(const char *name, void (*work)(void))
{
	uint64_t start_ns = now_ns();

	GCBPF_PAUSE_BEGIN(name);
	stopping = true;
	while (running)
		pthread_cond_wait(&for_collector, &lock);
	GCBPF_WORLD_STOPPED();
	work();
	stopping = false;
	GCBPF_PAUSE_END();
	books.pause_ns += now_ns() - start_ns;
	books.pauses++;
	pthread_cond_broadcast(&for_mutators);
}

static uint64_t sweep(void)
{
	uint64_t collected = 0;

	for (struct node *batch = nodes; batch < nodes + NODES; batch += BATCH) {
		pthread_mutex_lock(&lock);
		for (struct node *node = batch; node < batch + BATCH; node++) {
			if (node->epoch >= epoch)
				continue;
			node->epoch = UNUSED;
			free_nodes[frees++] = node;
			GCBPF_OBJECT_FREED(node_type, sizeof(*node));
			collected++;
		}
		pthread_mutex_unlock(&lock);
	}
	return collected;
}

/* With the lock held. */
static void collect(void)
{
	uint64_t before = (NODES - frees) * sizeof(struct node), collected;

	GCBPF_CONCURRENT_END_FOR(&collecting);
	with_world_stopped("start marking", start_marking);
	GCBPF_CONCURRENT_BEGIN("mark");
	mark();
	GCBPF_CONCURRENT_END();
	with_world_stopped("finish marking", finish_marking);

	pthread_mutex_unlock(&lock);
	GCBPF_CONCURRENT_BEGIN("sweep");
	collected = sweep();
	GCBPF_CONCURRENT_END();
	pthread_mutex_lock(&lock);

	GCBPF_COUNT("collected", collected);
	GCBPF_HEAP(before, (NODES - frees) * sizeof(struct node));
	GCBPF_CYCLE_END();
	books.collected += collected;
	books.cycles++;
	collecting = false;
	pthread_cond_broadcast(&for_mutators);
}

int main(int argc, char **argv)
{
	int threads = 2;

	for (int option; (option = getopt(argc, argv, "n:t:s:")) != -1;) {
		if (option == 'n')
			allocations = strtoull(optarg, NULL, 10);
		else if (option == 't')
			threads = (int)(strtoul(optarg, NULL, 10) % THREADS);
		else if (option == 's')
			slow_ms = strtoull(optarg, NULL, 10);
		else
			return 2;
	}
	node_type = GCBPF_TYPE("node");
	for (; frees < NODES; frees++) {
		nodes[frees].epoch = UNUSED;
		free_nodes[frees] = &nodes[frees];
	}

	pthread_mutex_lock(&lock);
	working = allocations ? threads : 0;
	for (; running < threads + (slow_ms > 0); running++)
		pthread_create(&mutators[running].thread, NULL, running < threads ? mutate : dawdle,
			       &mutators[running]);
	while (working || collecting) {
		if (collecting)
			collect();
		else
			pthread_cond_wait(&for_collector, &lock);
	}
	printf("cycles=%" PRIu64 "\npauses=%" PRIu64 "\npause_ns=%" PRIu64 "\nstalls=%" PRIu64
	       "\nallocs=%" PRIu64 "\ncollected=%" PRIu64 "\n",
	       books.cycles, books.pauses, books.pause_ns, books.stalls, books.allocs,
	       books.collected);
	return 0;
}
