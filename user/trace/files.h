/* The files that targets map. Each is inspected once, however many processes map it. */
#ifndef TRACE_FILES_H
#define TRACE_FILES_H

#include <event2/event.h>

#include "resolve/plan.h"
#include "scope/procfs.h"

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

	/* For whoever attaches it. */
	struct program *program;
	struct link *shared_link; /* for every process that maps it */
	struct file *twin;	  /* another view of its inode, whose shared link serves it */
	u64 real_inode[2];

	GHashTable *strings; /* those read so far, by address */
	bool is_mute;	     /* a read of it did not return */
	struct files *owner;
};

struct files_client {
	void *context;
	void (*inspected)(void *context, struct file *file);
	void (*evicting)(void *context, struct file *file); /* may be NULL */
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

/* Forgets files that nothing has used for a while, and so lets their file systems be unmounted. */
void files_evict_idle(struct files *files);

/* Those with a runtime. The caller frees the list. */
GList *files_with_plans(struct files *files);

/* The cleaned text of a label or static name; see types.h. NULL if there is none. */
const char *files_name(struct files *files, u64 name);

#endif
