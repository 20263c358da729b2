/*
 * The keeper is a small process that holds every link and gate, and ends when gcbpf does.
 *
 * When a hooked file is written in place, it removes the file's probes and then lets the waiting
 * opens go on. It has a session of its own, so that it does this while gcbpf is suspended too.
 * Attaching and detaching can block for as long as a target likes, and that also stays in there.
 */
#ifndef ATTACH_KEEPER_H
#define ATTACH_KEEPER_H

#include <event2/event.h>

#include "attach/link.h"

enum handle_state {
	HANDLE_OPENING,
	HANDLE_OPEN,
	HANDLE_CLOSING,
	HANDLE_CLOSED,
};

/* A link or a gate that the keeper holds. It is counted by g_rc_box_acquire() and _release(). */
struct handle {
	enum handle_state state;
	int error; /* why it closed by itself; ESTALE means that its file was written */
	u32 id, pid;
	u64 opened_ns;
};

struct keeper_request {
	u32 id;
	int fd;	    /* gcbpf's descriptor of the file, which stays open while this is opening */
	u32 owner;  /* the user who can make it block */
	u32 count;  /* of a link's probes; 0 for a gate */
	u32 pid;    /* of a link; 0 for every process */
	u32 thread; /* that stands in for its main one, or 0; see link_attach_thread() */
	u32 gate;   /* the ID of the one that protects a link, or 0 */
	u64 inode;  /* a link waits for those on this inode that it replaces, or both would fire */
	bool resumes; /* probes may have been here before: drop the spans that they left open */
	bool closes;
};

struct keeper_reply {
	u32 id;
	int error;
	u64 opened_ns; /* 0 if it has closed */
};

struct keeper_client {
	void *context;
	void (*changed)(void *context, const struct handle *handle);
	void (*died)(void *context);
};

/* Call it before there are other threads. Says why if it fails. */
struct keeper *keeper_new(struct event_base *loop, const struct kernel *kernel,
			  const struct keeper_client *client);

/* Starts to close everything. No call of the client follows. */
void keeper_stop(struct keeper *keeper);

/* Waits until no probe remains. */
void keeper_free(struct keeper *keeper);

struct handle *keeper_open(struct keeper *keeper, struct keeper_request request,
			   const struct probe *probes);

/* Closing a gate closes its links first. `handle` may be NULL. */
void keeper_close(struct keeper *keeper, struct handle *handle);

static inline bool keeper_is(const struct handle *handle, enum handle_state state)
{
	return handle && handle->state == state;
}

#endif
