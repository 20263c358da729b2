/*
 * The names of pods and containers, from the names of the kubelet's logs. No log is opened.
 *
 *   pods/NAMESPACE_POD_UID/                       made before the pod starts
 *   containers/POD_NAMESPACE_CONTAINER-ID.log     made just after the container has started
 */
#ifndef SCOPE_KUBELET_H
#define SCOPE_KUBELET_H

#include "model/snapshot.h"

#define KUBELET_LOGS "/var/log"

/*
 * Fills in what the logs tell of a cgroup. Returns whether that is a container's on a node, and has
 * no link yet. It may block.
 */
bool kubelet_find(const char *logs, const char *cgroup, struct pod_names *names);

/*
 * The Deployment, DaemonSet, StatefulSet, Job or CronJob, as far as its pod's name tells. `node` is
 * NULL unless it is a static pod. The caller frees the result.
 */
char *kubelet_workload(const struct pod_names *names, const char *node);

#endif
