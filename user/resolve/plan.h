/* All that gcbpf needs to know about one file. It has no pointers, since a child fills it in. */
#ifndef RESOLVE_PLAN_H
#define RESOLVE_PLAN_H

#include <sys/uio.h>

#include "resolve/image.h"
#include "step.h"

#define PLAN_RUNTIMES 4
#define PLAN_SITES 4096
#define PLAN_LABELS 2048
#define PLAN_HOOKS 256
#define PLAN_FACTS 64
#define PLAN_WALK_OPS 8192
#define PLAN_LINE 256
#define PLAN_CONSTANTS (16U << 20)

/* What a runtime's hooks can tell. The rest is unknown, which is not the same as zero. */
enum tells {
	TELLS_PAUSES = 1 << 0,
	TELLS_CYCLES = 1 << 1,
	TELLS_OTHER_STOPS = 1 << 2,
};

struct plan_runtime {
	u8 index; /* for runtime_at() */
	u8 tells;
	u64 facts[PLAN_FACTS]; /* addresses and offsets for its `sample`; see sampler.h */
	char version[NAME_SIZE];
	char problem[PLAN_LINE]; /* if it cannot be traced: the cause and the cure */
	char caveat[PLAN_LINE];	 /* a setting of the target under which its hooks would be silent */
};

struct plan_site {
	u64 address, offset;
	u64 semaphore_offset;
	u8 code[16]; /* what the probe replaces */
	u8 runtime;
	u8 step_count;
	bool on_goroutine;
	struct step steps[SITE_STEPS];
};

struct plan_label {
	u16 table;
	u32 value;
	char text[NAME_SIZE];
};

/* A line of `gcbpf list`. */
struct plan_hook {
	u8 runtime;
	u32 sites;
	u16 first_site; /* where to find its steps */
	u8 first_step, step_count;
	char purpose[NAME_SIZE];
	char detail[PLAN_LINE]; /* where it is, or why it is unavailable */
};

struct plan {
	bool complete;
	bool may_load_code; /* it can call exec or dlopen, so a runtime may yet arrive */
	bool is_remote;	    /* it can change without this kernel knowing */
	bool is_on_overlay;
	bool reads_clock;		/* while it is traced, by the processor's counter */
	u64 registry;			/* the address of the counters of gcbpf.h, or 0 */
	char copying_option[NAME_SIZE]; /* with it, a process would copy the probes; see copied.h */
	struct segments segments;
	u32 runtime_count, site_count, label_count, hook_count, walk_op_count;
	u64 constants_address, constants_size;
	struct plan_runtime runtimes[PLAN_RUNTIMES];
	struct plan_hook hooks[PLAN_HOOKS];
	struct plan_label labels[PLAN_LABELS];
	struct plan_site sites[PLAN_SITES];
	struct walk_op walk_ops[PLAN_WALK_OPS];
	/* A copy of .rodata, if steps read names. The file may be overwritten before they do. */
	char constants[PLAN_CONSTANTS];
};

/* Only the pages in use take room. */
struct plan *plan_new(void);
void plan_free(struct plan *plan);

/* To send or receive a plan: its next stretch of bytes in use, which is empty at the end. */
struct iovec plan_bytes_from(struct plan *plan, size_t skipped);

/* Whether what a child has filled in is safe to use. */
bool plan_is_sound(const struct plan *plan);

bool plan_has_same_probes(const struct plan *a, const struct plan *b);

/* NULL if it has none such, or is NULL itself. */
const struct plan_runtime *plan_find_runtime(const struct plan *plan, u8 runtime);

/* Such as "HotSpot 21". The caller frees it. */
char *plan_describe_runtime(const struct plan_runtime *planned);

/* NULL if the table does not name that value. */
const char *plan_label(const struct plan *plan, u16 table, u32 value);

#endif
