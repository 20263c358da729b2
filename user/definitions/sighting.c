#include "definitions/sighting.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

struct sighting {
	pthread_mutex_t lock; /* robust, since a child can be killed at any time */
	int was_found;
	struct nearest nearest;
};

struct sighting *sighting_new(void)
{
	struct sighting *sighting = mmap(NULL, sizeof(*sighting), PROT_READ | PROT_WRITE,
					 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_mutexattr_t attributes;

	if (sighting == MAP_FAILED)
		g_error("out of memory: %s", g_strerror(errno));
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&sighting->lock, &attributes);
	pthread_mutexattr_destroy(&attributes);
	return sighting;
}

static void sighting_lock(struct sighting *sighting)
{
	if (pthread_mutex_lock(&sighting->lock) == EOWNERDEAD)
		pthread_mutex_consistent(&sighting->lock);
}

void sighting_note_found(struct sighting *sighting)
{
	g_atomic_int_set(&sighting->was_found, true);
}

bool sighting_was_found(const struct sighting *sighting)
{
	return g_atomic_int_get(&sighting->was_found);
}

void sighting_note_missing(struct sighting *sighting, const struct planner *planner,
			   const char *wanted)
{
	struct nearest nearest = {0};

	if (sighting_was_found(sighting))
		return;
	survey_functions(planner, wanted, &nearest);
	sighting_lock(sighting);
	for (u32 i = 0; i < nearest.count; i++)
		nearest_consider(&sighting->nearest, wanted, nearest.names[i].name);
	pthread_mutex_unlock(&sighting->lock);
}

char *sighting_describe(struct sighting *sighting)
{
	char *text;

	sighting_lock(sighting);
	text = nearest_describe(&sighting->nearest);
	pthread_mutex_unlock(&sighting->lock);
	return text;
}
