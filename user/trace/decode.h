/* Turns the kernel side's names, paths and values into the model's. */
#ifndef TRACE_DECODE_H
#define TRACE_DECODE_H

#include "trace/roster.h"

struct decoder {
	struct kernel *kernel;
	struct files *files;
	struct presence *presence;
	u64 identity;
};

/* False if the process can no longer be told. */
bool decode_for(struct decoder *decoder, struct kernel *kernel, struct roster *roster,
		u64 identity);

/* Remembers the text of a hashed name. */
const char *decode_learn_name(const struct decoder *decoder, u64 name, const char *raw);

/* Never NULL: what cannot be read is UNKNOWN_NAME, and as a cause it is "". */
const char *decode_name(const struct decoder *decoder, u64 name);
const char *decode_cause(const struct decoder *decoder, u64 name);

/* The span for a row's `what`. With no `row`, it is looked for in the kernel; NULL if not there. */
struct span *decode_path(const struct decoder *decoder, u64 what, const struct span_row *row);

/* Bounds their memory. Call it just before a drain, whose rows bring back those in use. */
void decode_forget_paths(struct presence *presence);

void decode_value(const struct raw_value *raw, struct reading *reading);

#endif
