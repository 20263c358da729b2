/*
 * What the kernel side does when a hook is hit.
 *
 * The attach cookie holds an index into one array. The entry there is a `struct site`, and the
 * site's steps follow it. User space compiles these from a runtime's table, so the BPF program
 * knows no runtime.
 */
#ifndef GCBPF_STEP_H
#define GCBPF_STEP_H

#include "walk.h"

/*
 * With these bits cleared, a cookie is the CLOCK_MONOTONIC time since which the process's probes
 * have been in place without a break, or 0 if no break is known. What began earlier is dropped.
 */
#define COOKIE_INDEX_MASK 0xffffULL

#define SITE_STEPS 16
#define OPERAND_LOADS 3
#define VARIABLES 4
#define TICK_BITS 24 /* of the fraction, in the length of a tick of the processor's counter */

/* What an operand can start from. Slots below SLOT_ZERO are the words of struct pt_regs. */
enum slot {
	SLOT_ZERO = 32,
	SLOT_BIAS, /* turns an address in the hooked file into one in the process */
	SLOT_THREAD_POINTER,
	SLOT_PROBED, /* the address of the instruction */
	SLOT_NOW,    /* in nanoseconds */
	SLOT_THREAD_VARIABLE,
	SLOT_PROCESS_VARIABLE = SLOT_THREAD_VARIABLE + VARIABLES,
	SLOTS = SLOT_PROCESS_VARIABLE + VARIABLES,
};

enum operand_form {
	FORM_ABSENT,
	FORM_UNREADABLE,
	FORM_NUMBER, /* used as a name, it is the address of a C string */
	FORM_LABEL,  /* a number that the table `label` names */
};

/* base + index * scale + offset; then each load reads there, and adds `then` for the next one. */
struct operand {
	s64 offset;
	s32 then[OPERAND_LOADS - 1];
	u8 form;
	u8 base;
	u8 index;
	u8 scale;
	u8 loads;
	s8 size; /* of the result, in bytes; negative if it is signed */
	u16 label;
};

enum action {
	ACTION_NONE,
	ACTION_BEGIN,	    /* a span of `type`; a: name; b, c: a key, if it may change threads */
	ACTION_END,	    /* b, c: key */
	ACTION_DECLINE,	    /* follows a begin that a condition may skip: see spans_decline() */
	ACTION_RENAME,	    /* the open top-level span of `type`; a: name */
	ACTION_RETYPE,	    /* the open stop becomes `type`: a pause or an other stop */
	ACTION_DISCARD,	    /* forget the open top-level span of `type` */
	ACTION_CHARGE,	    /* the same, but its CPU time counts */
	ACTION_EXEMPT,	    /* its CPU time does not count, since a sampler has it */
	ACTION_STOPPED,	    /* all threads have; a: the name of the time until now, b: its length */
	ACTION_COLLECTION,  /* a cycle within the open pause, or of no length; a: name, b: cause */
	ACTION_CYCLE_BEGIN, /* a: name, b: cause */
	ACTION_CYCLE_END,
	ACTION_CAUSE, /* of the open pause; a: cause */
	ACTION_HEAP,  /* a: bytes before, b: after, of the live_kind `type`; either may be absent */
	ACTION_LIVE,  /* b: an amount of the live_kind `type` */
	ACTION_COUNT, /* a: name, b: how many */
	ACTION_SET,   /* `slot` = a + b, or a - b with STEP_SUBTRACT */
	ACTION_IF,    /* unless a `type` b holds, `skip` steps; unreadable never holds */
	ACTION_VALUE, /* of the value_kind `type`; a: name, b: value or address, c: array length */
	ACTION_OBJECT,	       /* of the gcbpf_event `type`; a: address, b: bytes */
	ACTION_REGISTRY_OPEN,  /* a: address of a struct gcbpf_registry */
	ACTION_REGISTRY_CLOSE, /* a: the same */
	ACTION_ORIGIN, /* of the origin_kind `type`; a: argument, b: explicit or bytes, c: walk */
	ACTION_LOADED, /* the dynamic loader changed the mappings */
	ACTION_PAST,   /* spans of `type` that the runtime has timed; a: argument, c: walk */
	/*
	 * Only as a site's first step. a: a journal of gcbpf.h, b: its counts, c: the time in
	 * ticks, all in registers. `type` is one more than that of the span which the site begins,
	 * or 0.
	 */
	ACTION_HANDOVER,
	ACTION_LAST_ENTRY, /* may follow that. a, b, c: its first, place and ticks */
};

enum comparison {
	IF_EQUAL,
	IF_DIFFERENT,
	IF_LESS,
	IF_ANY_BIT, /* a & b */
	IF_NO_BIT,
	IF_IN_SET, /* bit a of the 128 bits c:b */
	IF_OPEN,   /* this thread has a span of type a open */
	IF_CLOSED,
	IF_OUTERMOST, /* its innermost span of type a is a top-level one */
	IF_ENDS,      /* an end of type a with the tag b would close a span */
	IF_MAIN_THREAD,
};

/* Without one of the first three, a begin abandons any open span of its type on the thread. */
enum step_flag {
	STEP_NESTS = 1 << 0,	 /* a begin inside a span of its type is its child */
	STEP_REENTRANT = 1 << 1, /* a begin deeper in the stack is ignored, with its end */
	STEP_RESTARTS = 1 << 2,	 /* a repeated begin is expected, and the last one counts */
	STEP_OPTIONAL = 1 << 3,	 /* having no partner or parent is expected, so not counted */
	STEP_SUBTRACT = 1 << 4,
	STEP_BEFORE_STOP = 1 << 5,   /* a keyed span ended when the open stop began */
	STEP_UNLESS_NESTED = 1 << 6, /* a collection in a nested pause is part of the outer one */
	STEP_OWN_HEAP = 1 << 7,	     /* the size is of a heap that is this thread's alone */
	STEP_SAMPLED = 1 << 8,	     /* a stack is taken only as often as is cheap */
	STEP_SHARED = 1 << 9,	     /* it is taken on another thread than the one that collects */
	STEP_URGENT = 1 << 10,	     /* naming it reads the target, so user space is woken */
	STEP_IMPLIED = 1 << 11, /* a trigger that yields to one that waits, and to an open pause */
	STEP_AT_END = 1 << 12,	/* it is taken just before that pause ends */
};

struct step {
	u8 action;
	u8 type;
	u16 flags;
	union {
		u8 tag;	 /* an end closes the innermost span that began with the same tag */
		u8 slot; /* of ACTION_SET */
		u8 skip; /* of ACTION_IF */
	};
	struct operand a, b, c;
};

/* Spans of different families can overlap on one thread, so each family has its own state. */
enum family {
	FAMILY_BUILT_IN,
	FAMILY_HEADER,
	FAMILY_DEFINED,
	FAMILIES,
};

struct hooked_code {
	u64 static_begin, static_end; /* where the file's constant strings lie */
	u16 file;
	bool has_cycles; /* that can hold a trigger */
};

struct site {
	u64 address;
	struct hooked_code code;
	u16 after_walks; /* by how many instructions it follows the first of its file's walks */
	u8 runtime, family;
	u8 steps;
	bool uses_process_variables;
	bool on_goroutine; /* its spans are the goroutine's, and not the thread's */
};

#define INSTRUCTION_OPS 4U

union instruction {
	struct walk_op ops[INSTRUCTION_OPS];
	struct site site;
	struct step step;
};

#endif
