/* Everything that is known about a process, or a group of them, over some stretch of time. */
#ifndef MODEL_FIGURES_H
#define MODEL_FIGURES_H

#define GCBPF_LAYOUT_ONLY
#include "base/text.h"
#include "gcbpf.h"
#include "message.h"
#include "model/explain.h"
#include "model/origin.h"
#include "model/span.h"

/* In each table. Past this, new names go to OTHER_NAME. */
#define TABLE_LIMIT 1024

/* A top-level pause or other stop. */
struct pause {
	u64 start_ns; /* since 1970 */
	u64 duration_ns;
	u64 stopping_ns;	     /* the time to safepoint, or 0 if the runtime does not tell */
	u64 heap_before, heap_after; /* or HEAP_UNKNOWN */
	u32 tid;
	enum span_type type;
	char name[TEXT_SIZE];
	char cause[TEXT_SIZE]; /* empty if unknown */
	char thread[NAME_SIZE];
	struct explanation explanation;
	char stack[512]; /* kernel functions of its longest block, innermost first, apart by spaces
			  */
};

/* A kept copy of a pause that was not explained ends after `explanation.pauses`. */
static inline size_t figures_pause_size(const struct pause *pause)
{
	return pause->explanation.pauses ? sizeof(*pause) : offsetof(struct pause, explanation.ns);
}

/* A mark, or a value as it was last set. */
struct reading {
	enum value_kind kind;
	bool is_array, is_unreadable;
	u32 length; /* of an array */
	u32 kept;   /* how many items are here */
	union {
		s64 integers[VALUE_NUMBERS]; /* booleans too */
		double floats[VALUE_NUMBERS];
		char strings[2 * VALUE_BYTES]; /* one after another, each with its NUL */
	};
};

enum memory_kind {
	MEMORY_RESERVED,
	MEMORY_COMMITTED,
	MEMORY_USED,
	MEMORY_KINDS,
};

enum table {
	TABLE_CYCLES, /* by "name (cause)" */
	TABLE_COUNTS,
	TABLE_TYPES,
	TABLE_MEMORY,
	TABLE_VALUES,
	TABLES,
};

/* A row of one of the tables. It is only as large as its table needs. */
struct entry {
	char *name;
	union {
		struct {
			u64 count, sum_ns;
		} cycles;
		u64 count;
		struct gcbpf_tally type[GCBPF_TYPE_EVENTS];
		u64 memory[MEMORY_KINDS]; /* a level: merging keeps the later one */
		struct {
			u64 count;
			struct reading last;
		} value;
	};
};

struct sizes {
	struct gcbpf_tally classes[GCBPF_EVENTS][GCBPF_SIZE_CLASSES];
};

struct figures {
	u64 observed_ns;
	u64 idle_ns; /* in a group's: the part of that which is of its idle processes */
	u64 process_cpu_ns, gc_cpu_ns;
	u64 gc_queued_ns; /* for which the collector's threads waited for a CPU, if that is known */
	u64 throttled_ns; /* wall time for which its cgroup's CPU limit stopped it */
	bool tells_gc_cpu;
	struct span *spans;
	GHashTable *tables[TABLES];	 /* of struct entry, by name; NULL while empty */
	struct sizes *sizes;		 /* NULL until something is counted */
	struct explanation *explanation; /* NULL until a pause is explained */
	struct origins *origins;	 /* NULL until there is one */
	u64 heap_before, heap_after;	 /* of the last collection, or HEAP_UNKNOWN */
	u64 reclaimed_bytes;
	GArray *live; /* of struct live_sample, or NULL; it is not merged */
	bool pauses_tell_heap;
	u64 gaps[GAP_KINDS];
	struct pause *longest[LONGEST_PAUSES]; /* longest first; NULL past the last */
};

void figures_init(struct figures *figures);
void figures_release(struct figures *figures);

/* Leaves the spans in their tree, with nothing in them. */
void figures_empty(struct figures *figures);

/* `from` is taken to be the later of the two. */
void figures_merge(struct figures *into, const struct figures *from);

/* Of what follows the name in an entry. */
size_t figures_payload_size(enum table table);

/* These find or add. */
struct entry *figures_entry(struct figures *figures, enum table table, const char *name);
struct sizes *figures_sizes(struct figures *figures);
struct explanation *figures_explanation(struct figures *figures);

void figures_add_cycles(struct figures *figures, const char *name, const char *cause, u64 count,
			u64 sum_ns);
void figures_add_values(struct figures *figures, const char *name, u64 count,
			const struct reading *last);

/* Takes its explanation, and keeps it if it is among the longest. Its span is added apart. */
void figures_add_pause(struct figures *figures, const struct pause *pause);

/* The entries of a table, by name. */
GPtrArray *figures_entries(const struct figures *figures, enum table table);
u64 figures_cycles(const struct figures *figures);
bool figures_memory_total(const struct figures *figures, u64 bytes[MEMORY_KINDS]);
struct gcbpf_tally figures_event_total(const struct figures *figures, enum gcbpf_event event);

/*
 * Whether so many begins and ends had no partner that the hooks must be missing much of the work.
 * Attaching in the middle of a collection leaves only a few.
 */
bool figures_are_unreliable(const struct figures *figures);

/* Whether the collector has worked beside the application. */
bool figures_has_concurrent_work(const struct figures *figures);

/*
 * Whether heap sizes come only from around concurrent work, as ZGC's do. Their difference then
 * lacks what was allocated meanwhile.
 */
bool figures_sizes_span_work(const struct figures *figures);

/* Of a row of TABLE_TYPES, what was made less what was freed. That can be negative. */
struct live_tally {
	s64 count, bytes;
};
struct live_tally figures_live(const struct entry *type, enum gcbpf_type_event made);

/* As in the JSON: "alloc", "new", "reused", "marked", "swept", "freed", "created", "disposed". */
const char *figures_event_name(enum gcbpf_event event);

#endif
