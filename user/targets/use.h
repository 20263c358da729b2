/* A file that a target maps, on its way to having probes in that target. */
#ifndef TARGETS_USE_H
#define TARGETS_USE_H

#include "targets/members.h"

enum use_state {
	USE_WAITING,   /* for its file to be ready */
	USE_CHECKING,  /* a worker sees that probes are safe, and reads what has been counted */
	USE_ATTACHING, /* for the keeper */
	USE_DEFERRED,  /* until the next drain; see COPYING_UNDECIDED */
	USE_DONE,      /* it is hooked, needs no hooks, or cannot have them */
};

struct use {
	struct target *target;
	struct file *file;
	enum use_state state;
	struct mapping mapping; /* its start is 0 once it is no longer mapped */
	u64 since_ns;		/* when it came, or its last probes went; 0 if before gcbpf */
	u64 born_ns;		/* of the file that has expired beneath this mapping; or 0 */
	bool resumes;		/* as in struct keeper_request */
	bool has_moved;		/* it may have been mapped anew since it was hooked */
	bool is_gated;		/* its link goes before its file can change */
	struct job *check;
	struct handle *link;
	u32 stand_in;			 /* the target's, as last followed */
	struct handle *hold, *next_hold; /* on its breakpoints; see link_attach_thread() */
};

/* Returns whether it has to wait. Its target is woken when that may be over. */
bool use_advance(struct use *use);

/* Whether it has had probes of that runtime all the time since then. */
bool use_has_watched(const struct use *use, u8 runtime, u64 since_ns);

/* Removes its probes. */
void use_close(struct use *use);
void use_free(struct use *use);

#endif
