/* Services and their processes, ranked by what collection costs, as rows of text. */
#ifndef TOP_BOARD_H
#define TOP_BOARD_H

#include "model/snapshot.h"

/* In intervals. The shares and the rate are of the window; the sparkline shows the history. */
#define BOARD_WINDOW 10
#define BOARD_HISTORY 60

enum order {
	ORDER_COST,
	ORDER_SHARE,
	ORDER_RATE,
	ORDER_P99,
	ORDER_MAX,
	ORDER_HEAP,
	ORDER_STALLED,
	ORDER_CPU,
	ORDER_WAIT,
	ORDER_PID,
	ORDER_COMMAND,
	ORDERS,
};

struct board_sample {
	u64 observed_ns, paused_ns, pauses, stalled_ns, gc_cpu_ns, process_cpu_ns;
};

struct board_row {
	const struct process *process; /* of a service, its worst */
	guint processes;	       /* above 1 for a service */
	bool is_member;		       /* of the service above it */
	bool is_unreliable;
	u64 id;					    /* stays the same as the order changes */
	struct board_sample samples[BOARD_HISTORY]; /* latest first */
	double values[ORDER_COMMAND];		    /* negative if unknown */
};

struct board {
	enum order order;
	bool is_reversed;
	guint room; /* past this many rows, a service lists only its first process; 0 for no limit
		     */
	GString *filter;
	int longest_pod;		 /* with its namespace; 0 if there is none */
	const struct snapshot *snapshot; /* NULL before the first interval ends */
	GHashTable *trends;		 /* by a process's id */
};

void board_init(struct board *board);
void board_release(struct board *board);

/* As --sort takes it. */
const char *board_order_name(enum order order);

/* Adds the interval that has just closed. The snapshot must outlive the other calls. */
void board_take(struct board *board, const struct snapshot *snapshot);

/* Groups of the processes that are listed, valid until the snapshot changes. */
GPtrArray *board_services(const struct board *board);

/* A GArray of struct board_row, valid until the snapshot changes. Totals, if it is final. */
GArray *board_rank(const struct board *board, const GPtrArray *services);

/* The processes of a row, which belong to the snapshot. Empty if they have been forgotten. */
GPtrArray *board_processes(const struct board *board, u64 id);

/* Both append whole lines: the findings of one row, and of the first services that have any. */
void board_append_findings(GString *out, const struct board *board, u64 id, int columns);
void board_append_all_findings(GString *out, const GPtrArray *services, int columns);

/* What a mark in these rows means, or NULL if there is none. */
const char *board_footnote(const GArray *rows);

/* One line of at most `columns`, with no newline. A NULL row gives the heading. */
char *board_line(const struct board *board, const struct board_row *row, int columns);

#endif
