/*
 * What the kernel side sends through its two ring buffers. Notices are rare and steer the tracer.
 * Events can be many, and have their own ring so that they cannot crowd out a notice.
 */
#ifndef GCBPF_MESSAGE_H
#define GCBPF_MESSAGE_H

#include "explanation.h"
#include "row.h"

enum message_kind {
	NOTICE_HELLO, /* a process hit a hook for the first time */
	NOTICE_FORK,
	NOTICE_EXEC,
	NOTICE_LOADED,
	NOTICE_MOVED,	    /* to another cgroup */
	NOTICE_THREAD_EXIT, /* of the main one or its stand-in, while others go on */
	NOTICE_EXIT,
	NOTICE_ROWS_FILLING,
	NOTICE_REGISTRY_OPEN,
	NOTICE_REGISTRY_PIECE,
	NOTICE_REGISTRY_FOLDED, /* all of its pieces have been sent */

	MESSAGE_SPAN,
	MESSAGE_PAUSE,
	MESSAGE_OUTER_CLOSED, /* the pause around the tentative spans has ended, or is given up */
	MESSAGE_CYCLE,
	MESSAGE_COUNT,
	MESSAGE_VALUE,
	MESSAGE_OBJECT,
	MESSAGE_SWITCH,
	MESSAGE_THREAD,
	MESSAGE_ORIGIN,
	MESSAGE_FIELD,
	MESSAGE_FRAME,
	MESSAGE_STACK,
};

enum message_flag {
	MESSAGE_HELD = 1 << 0,	    /* notice: the process is stopped until gcbpf continues it */
	MESSAGE_SHARES_MM = 1 << 1, /* fork: it was a vfork */
	MESSAGE_TENTATIVE = 1 << 2, /* span: not aggregated; see bpf/spans.h */
	MESSAGE_NESTED_PAUSE = 1 << 3,
	MESSAGE_ABANDONED = 1 << 4,  /* outer closed */
	MESSAGE_EXPLAINED = 1 << 5,  /* pause */
	MESSAGE_OOM_KILLED = 1 << 6, /* exit */
	MESSAGE_NO_PERF = 1 << 7,    /* exec: the task is left with no perf event */
};

struct message {
	u8 kind;
	u8 flags;
	u32 tid;
	u64 process;
	u64 time_ns; /* CLOCK_MONOTONIC; the end, for what has a length */
};

struct notice {
	struct message head;
	/*
	 * The parent's PID, a registry's address, the CPU time at an exit, or whether an exec
	 * was not the main thread's.
	 */
	u64 detail;
	char comm[COMM_SIZE];
};

#define PIECE_WORDS 32
#define PROCESS_REGISTRIES 16

struct registry_list {
	u64 addresses[PROCESS_REGISTRIES];
};

struct registry_piece {
	struct message head;
	u64 address;
	u32 offset;
	bool of_slots; /* the sum over all slots, and not a part of the registry itself */
	u64 words[PIECE_WORDS];
};

struct span_message {
	struct message head;
	u64 what; /* the key of a row that holds its path */
	u64 duration_ns, child_ns, cpu_ns;
	u32 cycle;
};

/* A top-level stop. It is cut short before `explanation` unless MESSAGE_EXPLAINED is set. */
struct pause_message {
	struct span_message span;
	u64 cause;
	u64 heap_before, heap_after;
	u64 stopping_ns;
	char comm[COMM_SIZE];
	struct raw_explanation explanation;
};

struct cycle_message {
	struct message head;
	u64 name, cause, duration_ns;
	u64 heap_before, heap_after;
	u32 cycle;
	u32 count; /* one pause can hold several collections */
};

struct count_message {
	struct message head;
	u64 name, amount;
	u32 cycle;
};

struct value_message {
	struct message head;
	struct raw_value value;
};

struct object_message {
	struct message head;
	u64 address, bytes;
	u8 operation;
};

/* A thread spent the time up to `time_ns` off its CPU, within a pause. */
struct switch_message {
	struct message head;
	u64 duration_ns;
	u8 activity;
};

/* It comes just before the span that it is charged with. */
struct origin_message {
	struct message head;
	struct origin_row row;
};

/* A part of the description of the thread's next frame_message; see walk.h. */
struct field_message {
	struct message head;
	u64 value; /* a number, or the address of the bytes */
	u32 size;
	u16 index;
	bool is_unread; /* their page was not resident */
	_Alignas(u64) u8 bytes[];
};

struct frame_message {
	struct message head;
	u64 id;
	u64 words[WALK_WORDS];
	u64 bias; /* of `file`, which has the hook */
	u32 fields;
	u16 file;
	bool is_incomplete;
};

struct stack_message {
	struct message head;
	u64 id;
	u32 depth;
	bool is_cut;
	u64 frames[WALK_FRAMES];
};

/* Unless a least length is set. V8 marks in many steps, of up to 5 ms each. */
#define SHORTEST_STREAMED_STALL_NS 10000000

/* The events that user space wants beyond the longest pauses. */
enum stream {
	STREAM_PAUSES = 1 << 0, /* and top-level stalls */
	STREAM_SPANS = 1 << 1,	/* with cycles, counts and thread names */
	STREAM_VALUES = 1 << 2,
	STREAM_SWITCHES = 1 << 3,
};

#define LONGEST_PAUSES 5
#define SIGNALS 65

/* An entry for each process in the scope, by PID. */
struct member {
	u64 executable_pages; /* when it last reported its mappings */
	u32 is_dying;
	u32 stand_in; /* the thread by which gcbpf reaches it, if not the main one */
	bool has_hooks;
};

#define OPEN_STOPS 1024

/* A pause or other stop that has begun; see bpf/open_stops.h. */
struct open_stop {
	u64 start_ns; /* zero if free */
	u64 owner;    /* FAMILIES times a thread's ID, plus the family; or a key, which is larger */
	u64 process, name;
	u8 type;
};

/* Fixed before the programs are loaded. */
struct settings {
	u64 pid_namespace; /* its inode number; zero for the initial one */
	u64 min_pause_ns;
	u64 wake_at_bytes; /* of unread events */
	u32 streams;
	u32 rows;
	u32 own_pid, command_pid; /* the second is 0 without `--` */
	bool watch_cgroups;
	bool explain, omits_stacks;
	bool count_hits;
};

#endif
