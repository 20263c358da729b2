/* What a cgroup's path says of the processes in it. */
#ifndef SCOPE_WORKLOAD_H
#define SCOPE_WORKLOAD_H

#include "base/text.h"

#define CONTAINER_ID_LENGTH 64
#define POD_ID_LENGTH 36
#define STATIC_POD_ID_LENGTH 32

/* Each is empty if the path does not tell. */
struct workload {
	char unit[TEXT_SIZE];
	char container[CONTAINER_ID_LENGTH + 1];
	char pod[POD_ID_LENGTH + 1];
	/*
	 * Who answers for it. This comes from the top of the path, since a user or a container may
	 * be free to make cgroups of any name further down.
	 */
	char owner[TEXT_SIZE];
};

/* `cgroup` is clean text, or NULL. */
struct workload workload_of(const char *cgroup, u32 uid);

/* The same up to the first container of the first pod. Empty if a user could have made that. */
struct workload workload_of_pod(const char *cgroup);

bool workload_is_named(const char *cgroup);

#endif
