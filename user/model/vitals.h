/* How a process and its runtime stand, as last read. It has no pointers, and its text is clean. */
#ifndef MODEL_VITALS_H
#define MODEL_VITALS_H

#include "types.h"

#define VITALS_NAME 40
#define VITALS_SETTINGS 12

enum setting_unit {
	SETTING_BYTES,
	SETTING_NUMBER,
	SETTING_THOUSANDTHS, /* of a factor */
};

/* By the name that a user would set it by, such as "-Xmx" or "GOGC". */
struct setting {
	char name[VITALS_NAME];
	s64 value;
	enum setting_unit unit;
};

/* What is not known is empty or 0. */
struct vitals {
	char collector[VITALS_NAME];
	u32 setting_count;
	struct setting settings[VITALS_SETTINGS];
	u64 heap_limit;			 /* the runtime's own, in bytes */
	char limit_setting[VITALS_NAME]; /* the name of what sets that */
	u64 rss, memory_limit;		 /* the second is its cgroup's */
	u64 host_available;		 /* the memory that the host can still give */
	u64 cgroup_used;    /* by all the processes under that limit, without the page cache */
	u32 cpus;	    /* that it may run on */
	u32 millicpu_limit; /* its cgroup's quota */
};

void vitals_set(struct vitals *vitals, const char *name, s64 value, enum setting_unit unit);

/* NULL if it has none of that name. */
const struct setting *vitals_find(const struct vitals *vitals, const char *name);

#endif
