/* The CPU time of those threads of a process that have certain names. For a sampler. */
#ifndef RESOLVE_THREADS_H
#define RESOLVE_THREADS_H

#include "types.h"

#define THREADS_MOST 448 /* G1 has 371 on 256 CPUs */

/* Zero at first, and kept from call to call. */
struct threads {
	u64 cpu_ns; /* it never falls; a thread that exits loses what it used since the last call */
	/* Of the time that they wanted a CPU since the last call, weighted by what each one used.
	 */
	double running_share;
	u64 searched_ns;
	u32 count;
	struct named_thread {
		u32 id, cpu_us, waited_us;
	} items[THREADS_MOST];
};

/*
 * Brings `cpu_ns` up to date. The patterns are for fnmatch(), and end with NULL; the kernel keeps
 * 15 bytes of a name. False if no such thread could be read.
 */
bool threads_add_cpu(struct threads *threads, u32 pid, const char *const *patterns);

/*
 * For threads that have no names: counts those that were started between the two oldest of some
 * others, whose IDs are as the process sees them.
 */
void threads_choose_between(struct threads *threads, u32 pid, const u32 *ids, u32 count);

#endif
