/*
 * What /proc says about a process. All of it may be called from a worker. What "may block" takes a
 * lock that the process can keep for ever, and must be.
 */
#ifndef SCOPE_PROCFS_H
#define SCOPE_PROCFS_H

#include <glib.h>

#include "types.h"

struct procfs_status {
	bool is_bare_fork; /* it has not called exec */
	bool is_exiting;
	bool is_killed; /* by a signal or another thread's exit_group(), even if it has yet to run
			 */
	u64 age_ns;
};

/* Tells files apart, and a file from what it was before it was rewritten in place. */
struct file_key {
	u64 device, inode, size, modified_ns;
	u64 born_ns; /* or 0; a copy that overlayfs makes can differ in this alone */
};

static inline bool procfs_same_version(const struct file_key *a, const struct file_key *b)
{
	return a->size == b->size && a->modified_ns == b->modified_ns;
}

#define PROCFS_MAPPINGS 4096 /* far above real programs, which map a few hundred files */

struct mapping {
	u64 start, end, offset, inode;
};

/* These set errno when they fail, and may block. */
bool procfs_read_status(u32 pid, struct procfs_status *status);

/* The files that are mapped executable. The caller frees them. */
bool procfs_read_mappings(u32 pid, struct mapping **mappings, u32 *count);

/* An O_PATH descriptor of the very file that is mapped, even if it is deleted; or -1. */
int procfs_open_mapping(u32 pid, const struct mapping *mapping);

/* Neither asks the file's own file system, which may never answer. */
bool procfs_file_key(int fd, struct file_key *key);
char *procfs_file_path(int fd);

/* A GArray of u32, so not for a worker. */
GArray *procfs_pids(void);

bool procfs_is_running(u32 pid);

/* The first number on a line of /proc/PID/status, such as "Tgid". */
bool procfs_read_number(u32 pid, const char *key, u32 *number);

/* The text of /proc/PID/NAME, or NULL. With "cmdline" and "environ" it may block. */
char *procfs_read(u32 pid, const char *name);
char *procfs_read_comm(u32 pid); /* not cleaned */
char *procfs_read_sized(u32 pid, const char *name, size_t *size);
char *procfs_read_path(const char *path); /* any file of the kernel's, such as a cgroup's */

#endif
