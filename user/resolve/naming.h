/*
 * Turning a frame's description into calls. A runtime's `name_frame` does that on a worker, so it
 * may read the target, if that is still there. Every word and byte is the target's, and to be
 * doubted.
 */
#ifndef RESOLVE_NAMING_H
#define RESOLVE_NAMING_H

#include "base/text.h"
#include "resolve/plan.h"

#define NAMING_CALLS 64 /* of one frame */

struct field {
	u64 value; /* a number, or the address of the bytes */
	u32 size;  /* 0 if they could not be read */
	const u8 *bytes;
};

/* What is known of the process whose frames are named. */
struct naming_source {
	u32 pid;
	u64 bias;
	u64 facts[PLAN_FACTS];
	struct walk_parameters parameters;
};

struct named_call {
	char function[TEXT_SIZE], file[TEXT_SIZE];
	u32 line;
	bool is_library;
};

struct naming {
	const struct naming_source *source;
	u64 words[WALK_WORDS];
	u32 field_count;
	const struct field *fields;
	bool is_incomplete; /* its description ended early */

	/* What it tells. A frame with no call is left out of its stack. */
	u32 call_count;
	struct named_call *calls;
	char object_class[TEXT_SIZE];
};

/* An empty one past the last. */
struct field naming_field(const struct naming *naming, u32 index);

/* Raw text, which ends after `size` bytes or at a NUL. */
struct naming_text {
	const void *bytes;
	size_t size;
};
#define NAMING_TEXT(string) ((struct naming_text){(string), G_MAXSIZE})
#define NAMING_FIELD(field) ((struct naming_text){(field).bytes, (field).size})

/* Innermost first. An empty function is unknown. Text that is too long is cut, with an ellipsis. */
void naming_add(struct naming *naming, struct naming_text function, struct naming_text file,
		u32 line, bool is_library);
void naming_add_unknown(struct naming *naming);
void naming_set_class(struct naming *naming, struct naming_text name);

#endif
