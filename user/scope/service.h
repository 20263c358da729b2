/*
 * The name of a process's service: its OTEL_SERVICE_NAME, its Kubernetes workload, the systemd unit
 * that was made to run it, or else what it runs: its jar or main class, script, module or program.
 */
#ifndef SCOPE_SERVICE_H
#define SCOPE_SERVICE_H

#include "model/snapshot.h"

struct service_names {
	char service[NAME_SIZE]; /* not cleaned; empty if the process is gone */
	struct pod_names kubernetes;
	bool is_given;	   /* it is not just what the process runs */
	bool is_runc;	   /* it is on its way to become a container's first program */
	bool is_unsettled; /* its container is new, and the kubelet has yet to name it */
};

/*
 * `words` are its arguments, each with its NUL. No other argument ever comes out, since it may be a
 * secret. The caller frees and cleans the result.
 */
char *service_from_arguments(const char *words, size_t size);

/* "web" for "web.service" and "web@2.service". NULL for a unit that names no service. */
char *service_from_unit(const char *unit);

/* A worker that was forked has its master's name, whatever title it has taken. It may block. */
void service_read_names(u32 pid, struct service_names *names);

#endif
