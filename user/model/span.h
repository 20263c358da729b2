/* The tree of a process's spans. The root stands for nothing; its children are top-level spans. */
#ifndef MODEL_SPAN_H
#define MODEL_SPAN_H

#include <glib.h>

#include "model/stats.h"

/* In one tree. Past this, new names go to OTHER_NAME. */
#define SPANS_LIMIT 1024
#define OTHER_NAME "other"
#define UNKNOWN_NAME "unknown"
#define STOPPING_NAME "time to safepoint"

struct span {
	char *name;
	enum span_type type;
	struct stats stats;
	u64 child_ns; /* what is not its own time */
	u64 cpu_ns;   /* of the whole process; only with --explain, and only in stops */
	struct span *parent;
	GPtrArray *children;
	GHashTable *index; /* of the children, once they are too many to search; or NULL */
	u32 depth;	   /* 0 for the root */
	u32 tree_size;	   /* kept in the root */
};

struct span *span_new_root(void);
void span_free(struct span *span);

/* Finds or adds one. A span stays where it is for as long as its tree lives. */
struct span *span_child(struct span *parent, enum span_type type, const char *name);

/* The span with the same path as `model`, which may be of another tree. */
struct span *span_like(struct span *root, struct span *model);

void span_add(struct span *span, u64 duration_ns, u64 child_ns, u64 cpu_ns);

/* The first takes the span alone, and the second its descendants too. */
void span_add_sums(struct span *into, const struct span *from);
void span_merge(struct span *into, const struct span *from);

void span_empty(struct span *span);

static inline u64 span_self_ns(const struct span *span)
{
	return span->stats.sum_ns - MIN(span->child_ns, span->stats.sum_ns);
}

/* All top-level spans of a type together. The caller clears the result. */
struct stats span_total(const struct span *root, enum span_type type);

/* Those that have ended or have descendants that have, parents first and largest first. */
GPtrArray *span_flatten(const struct span *root);

/* "young > mark > roots" */
void span_append_path(GString *out, const struct span *span);

/* As in the JSON: "pause", "concurrent", "stall", "other_stop". */
const char *span_type_name(enum span_type type);

#endif
