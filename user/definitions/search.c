#include "definitions/search.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

struct search {
	pthread_mutex_t lock; /* robust, since a child can be killed at any time */
	int was_found;
	struct nearest nearest;
};

struct search *search_new(void)
{
	struct search *search = mmap(NULL, sizeof(*search), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_mutexattr_t attributes;

	if (search == MAP_FAILED)
		g_error("out of memory: %s", g_strerror(errno));
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&search->lock, &attributes);
	pthread_mutexattr_destroy(&attributes);
	return search;
}

static void search_lock(struct search *search)
{
	if (pthread_mutex_lock(&search->lock) == EOWNERDEAD)
		pthread_mutex_consistent(&search->lock);
}

void search_note_found(struct search *search)
{
	g_atomic_int_set(&search->was_found, true);
}

bool search_was_found(const struct search *search)
{
	return g_atomic_int_get(&search->was_found);
}

void search_note_missing(struct search *search, const struct planner *planner, const char *wanted)
{
	struct nearest nearest = {0};

	if (search_was_found(search))
		return;
	lookup_functions(planner, wanted, &nearest);
	search_lock(search);
	for (u32 i = 0; i < nearest.count; i++)
		nearest_consider(&search->nearest, wanted, nearest.names[i].name);
	pthread_mutex_unlock(&search->lock);
}

/* A child that a file has taken over can write anything here, and can keep the lock. */
char *search_describe(struct search *search)
{
	struct nearest nearest = search->nearest;

	nearest.count = MIN(nearest.count, NEAREST_NAMES);
	return nearest_describe(&nearest);
}
