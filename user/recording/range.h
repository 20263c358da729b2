/* The part of a recording that a report covers. */
#ifndef RECORDING_RANGE_H
#define RECORDING_RANGE_H

#include "types.h"

struct moment {
	enum {
		MOMENT_UNSET,
		MOMENT_OFFSET, /* from the start of each recording */
		MOMENT_OF_DAY,
		MOMENT_ABSOLUTE,
	} kind;
	u64 ns;
};

struct range {
	struct moment from, to;
};

/* "90s", "14:02:11.482" or "2027-01-02T14:02:11". The last two are local unless a zone is given. */
bool range_parse_moment(const char *text, struct moment *moment);

/* Only a time of day depends on where the recording ends. */
bool range_needs_end(const struct range *range);

/* In nanoseconds since 1970, for a recording from `start_ns` to `end_ns`. */
void range_resolve(const struct range *range, u64 start_ns, u64 end_ns, u64 *from_ns, u64 *to_ns);

#endif
