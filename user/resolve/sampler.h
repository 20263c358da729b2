/*
 * Reading what a runtime keeps about itself, at no cost to it. A runtime's `sample` is called on a
 * worker at each drain. The memory that it reads is the target's, so every number is to be doubted.
 */
#ifndef RESOLVE_SAMPLER_H
#define RESOLVE_SAMPLER_H

#include "model/vitals.h"
#include "resolve/plan.h"

struct sampler {
	u32 pid;
	u64 bias;	       /* turns an address in the runtime's file into one in the process */
	u64 facts[PLAN_FACTS]; /* what its table found out about the file */
	u64 variables[VARIABLES]; /* the process variables that its hooks have set */
	void *own;		  /* see sampler_state() */

	/* What it tells. These too are kept from call to call. */
	struct vitals vitals;
	struct walk_parameters parameters; /* for what its walks cannot know from the file */
	bool is_starting; /* so the parameters are not yet known, and it is called again soon */
	bool is_stopped;  /* for a pause or another stop, if it can tell */
	bool tells_gc_cpu;
	u64 gc_cpu_ns;	      /* so far, from any origin; it never falls */
	double running_share; /* as in struct threads, of those that collect; 0 if unknown */
	u64 live_objects;     /* for a runtime that cannot tell bytes; or 0 */
};

void sampler_free(struct sampler *sampler);

/* What it keeps for itself from call to call, always of the same size. Zero at first. */
void *sampler_state(struct sampler *sampler, size_t size);

/* False unless all of it could be read. */
bool sampler_read(u32 pid, u64 address, void *into, size_t size);

#endif
