/* What this kernel allows. Each is tried, never inferred from a version. */
#ifndef ATTACH_FEATURE_H
#define ATTACH_FEATURE_H

#include "types.h"

#define FEATURE_BTF_PATH "/sys/kernel/btf/vmlinux"

/* This thread's effective ones, a bit for each. Only permitted ones can be used. */
u64 feature_capabilities(void);
bool feature_use_capabilities(u64 effective);

bool feature_has_privileges(void);
bool feature_has_btf(void);

/* Whether a program that reads the kernel's memory can be loaded at all. */
bool feature_allows_bpf(void);

/* Task storage and attach cookies for uprobes, from Linux 5.15. */
bool feature_has_helpers(void);

/* One link for many probes, with a PID filter that covers all of a process's threads. */
bool feature_has_uprobe_multi(void);

/* The inode number of gcbpf's PID namespace, or 0 in the initial one. */
u64 feature_pid_namespace(void);

/* Whether /proc numbers processes as gcbpf's own PID namespace does. */
bool feature_proc_is_ours(void);

/* Checks what tracing needs. If something is missing, says what and the cure. */
bool feature_require_basics(void);

#endif
