/* What /proc says about a process. */
#ifndef SCOPE_PROCFS_H
#define SCOPE_PROCFS_H

#include <glib.h>

#include "types.h"

struct procfs_status {
	char comm[NAME_SIZE]; /* not cleaned */
	char state;
	bool is_bare_fork; /* it has not called exec */
	u32 parent;
	u32 threads;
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

/* These set errno when they fail. */
bool procfs_read_status(u32 pid, struct procfs_status *status);

/* Neither asks the file's own file system, which may never answer. */
bool procfs_file_key(int fd, struct file_key *key);
char *procfs_file_path(int fd);

/* A GArray of u32. */
GArray *procfs_pids(void);

bool procfs_is_running(u32 pid);

/* The first number on a line of /proc/PID/status, such as "Tgid". */
bool procfs_read_number(u32 pid, const char *key, u32 *number);

/* The text of /proc/PID/NAME, or NULL. */
char *procfs_read(u32 pid, const char *name);

#endif
