/*
 * A file that targets map, and its life.
 *
 * A file is one content of one inode. It is inspected once, however many processes map it, and most
 * have no runtime and are ready after that. One with probe sites goes through these states:
 *
 *   INSPECTING  A child turns it into a plan, and the plan's steps are stored in the kernel.
 *   LOCATING    For a wide scope, gcbpf finds the inode beneath any overlay. Uprobes go by that,
 * and containers of one image see it as different files. GATING      The keeper puts a gate on it,
 * so that its probes go if it is written in place. SHARING     For a wide scope it is attached once
 * for every process, or becomes the twin of the file that has this shared link. Such a link
 * outlives the processes, so it needs a gate. READY       Unless it is shared, each target attaches
 * it for itself. EXPIRED     It has been written, or must make way for a shared link. Its links are
 * closed. It is kept for the names in its last rows, and the inode's next content is a new file.
 *
 * A target with debug files of its own gets files of its own. Those decide where probes go, so such
 * a file never has the shared link.
 */
#ifndef FILES_FILE_H
#define FILES_FILE_H

#include "attach/keeper.h"
#include "attach/program.h"
#include "base/workers.h"
#include "scope/procfs.h"

enum file_state {
	FILE_INSPECTING,
	FILE_LOCATING,
	FILE_GATING,
	FILE_SHARING,
	FILE_READY,
	FILE_EXPIRED,
};

enum sharing {
	SHARE_NONE,
	SHARE_NAMED, /* the files of --exe */
	SHARE_ALL,
};

struct files_config {
	struct event_base *loop;
	unsigned int classes;
	struct kernel *kernel; /* NULL if files are only inspected; the rest is then unused */
	struct keeper *keeper;
	struct workers *workers;
	enum sharing sharing;
	u32 quota; /* of instructions, for each user but root */
	void *context;
	void (*changed)(void *context); /* some file has become ready or has expired */
};

struct files {
	struct files_config config;
	struct workers *inspectors;
	struct event *changed;
	GHashTable *all;
	GHashTable *latest;   /* by identity */
	GHashTable *by_id;    /* those with a runtime */
	GHashTable *by_owner; /* how much of its quota each has used */
	GHashTable *plain;    /* a set, for files_had_no_runtime() */
	u16 last_id;
};

struct file_identity {
	u64 device, inode;
	u64 debug_folder; /* a hash of it and of its user; 0 for none */
};

struct file {
	struct files *files;
	struct file_identity identity;
	struct file_key version;
	enum file_state state;
	int fd, debug_folder; /* O_PATH, or -1 */
	char *path;	      /* as the first process to map it saw it */
	u32 owner;	      /* the user of that process */
	u32 users, holders;
	u64 idle_since_ns, expired_ns;
	u32 tries;
	struct event *retry;
	bool is_named;	   /* by --exe, now or earlier */
	bool is_rewritten; /* its inode held another file */
	bool awaits_gate;  /* it was open for writing */

	struct addresses *addresses; /* NULL until one is asked for */

	bool is_program, may_load_code;
	char *problem;	   /* why it cannot be traced, or NULL */
	struct plan *plan; /* NULL if it has no runtime, and then the rest is unused */
	u16 id;
	u32 cost; /* against its owner's quota */
	struct program *program;
	GHashTable *names; /* those read so far */

	u64 real_inode; /* or 0 */
	struct handle *gate, *shared_link;
	GPtrArray *links; /* all that may not have closed yet */
	struct file *twin;
};

/* Starts the life of one that files.c has filled in. */
void file_start(struct file *file);
void file_free(struct file *file);
void file_put(struct file *file);

/* Uses it, and keeps it open even if it has no runtime. */
void file_hold(struct file *file);
void file_release(struct file *file);

bool file_is_unchanged(const struct file *file);

/* Follows what the keeper has done to its gate or shared link. */
void file_advance(struct file *file);
void file_expire(struct file *file);

/* Whether it is still the content that was inspected. If not, it expires. */
bool file_check(struct file *file, const struct file_key *now);

/* Looks for what no gate tells of, and tries again for a gate that could not be had. */
void file_review(struct file *file);

/* For one process. The caller releases the handle. */
struct handle *file_attach(struct file *file, u32 pid, u32 thread, u32 owner, bool resumes);

/* The link that covers every process that maps it, or NULL. */
static inline const struct handle *file_shared_link(const struct file *file)
{
	return (file->twin ? file->twin : file)->shared_link;
}

/* Why it has no gate, or NULL. */
const char *file_why_ungated(const struct file *file);

#endif
