/* Turns the kernel side's names, paths and values into the model's. */
#ifndef DECODE_DECODE_H
#define DECODE_DECODE_H

#include "files/codemap.h"
#include "files/files.h"
#include "model/snapshot.h"
#include "resolve/naming.h"

/* One runtime in one process, and the names that the kernel side has used for it. */
struct instance {
	u8 runtime;
	struct process *process;
	bool is_announced;
	struct sample *sample; /* for targets/sample.c, or NULL */
	GHashTable *names;     /* hashed names to their text */
	GHashTable *paths;     /* hashes of paths to their struct span */
	GHashTable *tentative; /* thread IDs to their spans that may or may not be nested */
	GHashTable *threads;   /* IDs to names, shared with the process's other instances */
	struct heaps *heaps;   /* NULL until one has told its size */
	struct stacks *stacks; /* NULL until it has sent one */
	struct naming_source *source;
	const struct codemap *code; /* of its process */
	u64 replaced_ns;      /* of an exec after which its runtime has yet to be found; or 0 */
	u64 stopped_since_ns; /* if every sample, from the first, has found it in a stop; or 0 */
};

struct decoder {
	struct kernel *kernel;
	struct files *files;
	struct instance *instance;
	u64 identity;
};

/* `sibling` is another of the same process, or NULL. */
struct instance *decode_new_instance(u8 runtime, struct process *process,
				     const struct instance *sibling);
void decode_free_instance(void *instance);

/* Remembers the text of a hashed name. */
const char *decode_learn_name(const struct decoder *decoder, u64 name, const char *raw);

/* Never NULL: what cannot be read is UNKNOWN_NAME, and as a cause it is "". */
const char *decode_name(const struct decoder *decoder, u64 name);
const char *decode_cause(const struct decoder *decoder, u64 name);

/* The span for a row's `what`. With no `row`, it is looked for in the kernel; NULL if not there. */
struct span *decode_path(const struct decoder *decoder, u64 what, const struct span_row *row);

/* Bounds their memory. Call it just before collecting rows, which bring back those in use. */
void decode_forget_paths(struct instance *instance);

void decode_value(const struct raw_value *raw, struct reading *reading);

#endif
