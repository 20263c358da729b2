/*
 * The names of a target's service. They are read with the check before its probes go in. The
 * kubelet names a container only once it runs, so those that are not settled are read again.
 */
#ifndef TARGETS_LABELS_H
#define TARGETS_LABELS_H

#include "targets/members.h"

/* What a worker has read, or what its parent has. */
void labels_take(struct target *target, const struct service_names *names);

/* Gives them to one of its processes. */
void labels_apply(const struct target *target, struct process *process);

/* At an exec or the end. Its processes keep what they have. */
void labels_forget(struct target *target);

#endif
