/* The files that targets map, each kept once. See file.h for the life of one. */
#ifndef FILES_FILES_H
#define FILES_FILES_H

#include "files/file.h"

struct files *files_new(const struct files_config *config);
void files_free(struct files *files);

/* Who maps a file. */
struct mapper {
	u32 user;
	int debug_folder; /* O_PATH, if it has one that is not gcbpf's; or -1 */
	bool names_it;	  /* it is the file of --exe */
	bool holds_it;	  /* it is about to call file_hold() */
};

/*
 * Takes over an O_PATH descriptor. The result may not be ready yet, and stays valid until
 * file_put(). NULL if it is not a regular file.
 */
struct file *files_get(struct files *files, int fd, const struct mapper *mapper);

/* A hint, by the inode and name alone: whether such a file has been inspected and had no runtime.
 */
bool files_had_no_runtime(const struct files *files, u64 inode, const char *path);

/* After the keeper has changed a gate or a shared link. */
void files_advance(struct files *files);

/*
 * After a drain that began at `drained_ns`. Checks every file that is open. Forgets those that
 * nothing has used for a while, and so lets their file systems be unmounted.
 */
void files_review(struct files *files, u64 drained_ns);

/* The cleaned text of a label or a static name; see types.h. NULL if there is none. */
const char *files_name(struct files *files, u64 name);

/* How some hooked file plans a runtime, with no version if they differ in it. */
bool files_guess_runtime(struct files *files, u8 runtime, struct plan_runtime *guess);

#endif
