/*
 * The files that targets map. Each is inspected once, however many processes map it. One that is
 * written in place expires, and its new content is another `struct file`.
 */
#ifndef TRACE_FILES_H
#define TRACE_FILES_H

#include <event2/event.h>

#include "resolve/plan.h"
#include "scope/procfs.h"
#include "trace/lease.h"

struct file {
	struct file_key key;
	bool is_inspected;
	bool is_program, may_load_code;
	char *problem;	   /* why it could not be inspected, or NULL */
	struct plan *plan; /* NULL if it has no runtime, and then the rest is unused */
	int fd;		   /* O_PATH */
	char *path;	   /* as the first process to map it saw it */
	u16 id;
	u32 users;
	u64 idle_since_ns;

	struct lease *lease; /* without one, its probes must not outlive a mapping */
	int lease_error;
	bool is_expired;
	u64 writer_until_ns;   /* how long a writer is given, before it is inspected anyway */
	struct event *waiting; /* for that writer */
	u32 inspections;
	u32 first_pid;

	/* For whoever attaches it. */
	struct program *program;
	struct link *shared_link; /* for every process that maps it */
	struct file *twin;	  /* another view of its inode, whose shared link serves it */
	u64 real_inode;		  /* or 0 */

	GHashTable *strings; /* those read so far, by address */
	bool is_mute;	     /* a read of it did not return, or would be of other content */
	struct files *owner;
};

struct files_client {
	void *context;
	void (*inspected)(void *context, struct file *file);
	void (*evicting)(void *context, struct file *file); /* may be NULL */
	/* Its probes must be gone when this returns. If it is NULL, no lease is taken. */
	void (*expired)(void *context, struct file *file);
};

struct files *files_new(struct event_base *loop, unsigned int classes,
			const struct files_client *client);
void files_free(struct files *files);

/*
 * Takes over an O_PATH descriptor. `pid` maps the file, or is 0. The result may not be inspected
 * yet, and stays valid until files_put(). NULL if it is not a regular file.
 */
struct file *files_get(struct files *files, int fd, u32 pid);
void files_put(struct file *file);

/* The client hears of it later, from the event loop. */
void files_expire(struct file *file, bool awaits_writer);

/* Whether it is still as it was inspected. If not, it expires. */
bool files_check(struct file *file);

/* Whether a writer is kept waiting until the names in the kernel's rows have been read. */
bool files_await_drain(const struct files *files);

/*
 * After a drain. Lets writers go on, and checks every file that is open. Forgets those that nothing
 * has used for a while, and so lets their file systems be unmounted.
 */
void files_review(struct files *files);

/* Those with a runtime. The caller frees the list. */
GList *files_with_plans(struct files *files);

/* Or NULL. */
struct file *files_with_id(struct files *files, u16 id);

#endif
