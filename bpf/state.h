/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The maps, and what is remembered for each thread and process.
 *
 * Functions marked VERIFIED_ONCE are BPF global functions. The verifier checks each once and not
 * at every call, which keeps loading quick. In return they must test their pointers for NULL.
 * Older kernels allow only eight frames of calls, and the longest chains here have all eight.
 */
#ifndef GCBPF_BPF_STATE_H
#define GCBPF_BPF_STATE_H

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define GCBPF_LAYOUT_ONLY
#include "gcbpf.h"
#include "message.h"
#include "step.h"

#ifdef __bpf__ /* the unit tests compile this for the host too */
#define VERIFIED_ONCE __attribute__((noinline))
#define FIXED_AT_LOAD const volatile
#endif

/* Pauses, concurrent spans and stalls overlap freely on one thread, so each has its own stack. */
#define STACKS 3
#define KEYED_SPANS 64
#define OPEN_CYCLES 4
#define STORAGE_TRIES 4
#define JOURNALS 4U /* libraries with gcbpf.h whose spans can interleave on one thread */
#define JOURNAL_COPIES 16U

struct frame {
	u64 start_ns, child_ns, cpu_start_ns;
	u64 name;
	u64 path; /* a hash of the type and of the names from the top-level span down */
	u64 sp;
	u8 type;
	u8 tag;
	u8 runtime;
	u8 top;	  /* where its top-level span is in the stack */
	u8 flags; /* MESSAGE_TENTATIVE, MESSAGE_NESTED_PAUSE */
	bool is_phase;
	u16 reentries;
};

struct stack {
	u32 depth;
	u32 dropped_phases, dropped_spans; /* open, but past SPAN_DEPTH */
	u64 thread_cpu_start_ns; /* of frames[0], plus what other spans have since taken */
	struct frame frames[SPAN_DEPTH];
};

/* What is learned about a thread's top-level stop while it lasts. */
struct stop {
	u64 cause;
	u64 heap_before, heap_after;
	u64 stopping_ns, stopping_cpu_ns, stopping_name;
	u64 stopping_child_ns; /* what phases took of that time */
	u64 cycle_name;
	u64 tentative_pairs;
	u32 cycle, collections;
	u32 tentative;
	bool open, explained;
};

/* A span that has ended. Its ancestors, if it has any, are still in their stack. */
struct ended {
	u64 path, name;
	u64 end_ns, duration_ns, child_ns, cpu_ns, thread_cpu_ns;
	u8 type;
	u8 flags;
	u8 top, ancestors;
};

struct thread {
	u64 identity; /* with the runtime of the current hit */
	u64 now_ns;
	u64 cpu_now_ns;	     /* by its CPU clock; a goroutine has none */
	u64 traced_since_ns; /* the latest that a cookie has given */
	struct hooked_code code;
	u64 longest_floor_ns; /* no shorter pause can be among the process's longest */
	u64 odds_until_ns;    /* see origins_is_passed_over() */
	u32 odds;
	u64 sp; /* only to compare: a deeper call has a lower one */
	u32 tid;
	u32 walks_at;
	u8 family;
	bool is_goroutine;
	bool unreadable; /* an operand of the current step was */
	u64 slots[SLOTS];
	u64 variables_set_ns;
	u64 trusted_pairs;
	struct stop stop;
	struct stack stacks[STACKS];
	struct raw_origin trigger;
	/* For these the 512 bytes of stack have no room. */
	struct ended spare;
	struct raw_origin claimed;
	struct origin_sums sums;
	struct cycle_message cycle_message;
	struct span_message span_message;
};

/* What is known of one journal of gcbpf.h. */
struct journal {
	u64 address; /* zero if free */
	u64 since_ns, bias;
	struct hooked_code code;
	u32 next, end;	/* of its entries, those that wait */
	u32 at, copied; /* of the copies */
	struct gcbpf_entry copies[JOURNAL_COPIES];
};

struct journal_hit {
	u64 now_ns, cpu_now_ns;
	u32 sleeps, preemptions;
	u32 began; /* one more than the type of the span that it began, or zero */
};

/* Of the last begins that trapped. */
struct journal_habit {
	u64 usual_ns;		      /* the CPU time until the next hit */
	u8 slept_before, slept_after; /* a bit for each */
	bool is_known, is_warm;	      /* there has been one, and a second */
};

struct journals {
	u64 anchor_ticks, anchor_ns; /* one moment, by both clocks */
	u64 event_ns;		     /* when the macro ran that made this hit */
	u64 replayed_ns, lead_ns;    /* the second can be negative */
	struct journal_hit hit, last;
	struct journal_habit habits[STACKS];
	u32 evictions;
	bool has_several, owes_collection, began_by_ticks;
	struct journal known[JOURNALS];
};

struct header_thread {
	struct thread thread;
	struct journals journals;
};

struct keyed_span {
	u64 key;      /* mixed with the type and runtime; zero if free */
	u64 start_ns; /* zero until the rest is filled in */
	u64 name;
	u8 family;
};

struct open_cycle {
	u64 start_ns; /* zero if free */
	u64 name, cause;
	u64 heap_before, heap_after;
	u32 number, tid;
};

struct sampling {
	u64 owed_until_ns; /* see origins.h */
};

/* A process has one for each family. */
struct collector {
	u64 variables[VARIABLES];
	u64 variables_set_ns;
	u64 longest_ns[LONGEST_PAUSES];
	struct open_cycle open_cycles[OPEN_CYCLES];
	struct raw_origin cycle_triggers[OPEN_CYCLES];
	struct raw_origin trigger, late; /* that wait to be claimed */
	u64 trigger_ns;
	struct raw_origin requests[2]; /* that wait for their cause; the second is explicit */
	struct sampling samplings[2];  /* of triggers and of allocations */
};

struct process {
	struct collector collectors[FAMILIES];
	u32 rows, rows_epoch;
	u32 origins, origins_epoch;
	u32 cycles;
	u32 announced;
	u32 loads; /* how often the loader has changed its code */
	struct keyed_span keyed[KEYED_SPANS];
};

_Static_assert(!offsetof(struct process, collectors[FAMILY_BUILT_IN].variables),
	       "kernel_read_variables() reads them there");

FIXED_AT_LOAD struct settings settings;

u64 lost; /* spans and events that found no room */
u32 lost_notices;
u32 epoch; /* counts the swaps of the row maps */
u32 rows_in_epoch;
bool stopped;

#define TASK_STORAGE(name, value_type)                   \
	struct {                                         \
		__uint(type, BPF_MAP_TYPE_TASK_STORAGE); \
		__uint(map_flags, BPF_F_NO_PREALLOC);    \
		__type(key, int);                        \
		__type(value, value_type);               \
	} name SEC(".maps")

/* User space sets the size of each map before it is loaded. */
#define SIZED_MAP(name, map_type, key_type, value_type) \
	struct {                                        \
		__uint(type, map_type);                 \
		__uint(max_entries, 1);                 \
		__type(key, key_type);                  \
		__type(value, value_type);              \
	} name SEC(".maps")

TASK_STORAGE(threads, struct thread);
TASK_STORAGE(header_threads, struct header_thread);
TASK_STORAGE(defined_threads, struct thread);
TASK_STORAGE(processes, struct process);	       /* on the thread group's leader */
TASK_STORAGE(walk_parameters, struct walk_parameters); /* there too */
SIZED_MAP(instructions, BPF_MAP_TYPE_ARRAY, u32, union instruction);
SIZED_MAP(members, BPF_MAP_TYPE_HASH, u32, struct member);
SIZED_MAP(registries, BPF_MAP_TYPE_HASH, u32, struct registry_list);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} notices SEC(".maps"), events SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_HASH);
			__uint(max_entries, 1);
			__uint(key_size, sizeof(struct row_key));
			__uint(value_size, sizeof(union row));
		});
} active_rows SEC(".maps");

/* Creation fails when it loses a race or the CPU's allocation cache is empty. Both soon pass. */
static __always_inline void *state_create(void *map, struct task_struct *task)
{
	void *storage = NULL;

	for (int try = 0; !storage && try < STORAGE_TRIES; try++)
		storage = bpf_task_storage_get(map, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	return storage;
}

static __always_inline void state_count_lost(void)
{
	__sync_fetch_and_add(&lost, 1);
}

/* A thread's first hit has created it, but Linux 6.1 can also refuse a lookup. */
static __always_inline struct process *state_process(void)
{
	struct process *process =
		bpf_task_storage_get(&processes, bpf_get_current_task_btf()->group_leader, NULL,
				     BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!process)
		state_count_lost();
	return process;
}

static __always_inline u8 state_runtime(const struct thread *thread)
{
	return thread->identity & IDENTITY_RUNTIME_MASK;
}

/* An array index that the verifier can see is in range, whatever the compiler has deduced. */
static __always_inline u64 state_index(u64 index, u64 length)
{
	barrier_var(index);
	if (index >= length)
		index = 0;
	barrier_var(index);
	return index;
}

static __always_inline void state_forget(struct task_struct *task)
{
	bpf_task_storage_delete(&threads, task);
	bpf_task_storage_delete(&header_threads, task);
	bpf_task_storage_delete(&defined_threads, task);
	bpf_task_storage_delete(&processes, task);
	bpf_task_storage_delete(&walk_parameters, task);
}

static __always_inline struct collector *state_collector(const struct thread *thread)
{
	struct process *process = state_process();

	return process ? &process->collectors[state_index(thread->family, FAMILIES)] : NULL;
}

static __always_inline u64 state_mix(u64 hash, u64 word)
{
	/* Both can be small, as a span type and a label are, so one is spread first. */
	hash = (hash * 0xd6e8feb86659fd93ULL ^ word) * 0x9e3779b97f4a7c15ULL;
	return (hash ^ (hash >> 29)) * 0xbf58476d1ce4e5b9ULL + 1;
}

#endif
