/* Quantities as people read and type them. */
#ifndef BASE_UNITS_H
#define BASE_UNITS_H

#include "types.h"

/* Returned by value, so that `units_duration(ns).text` can be an argument of printf. */
struct quantity {
	char text[32];
};

struct quantity units_duration(double ns);
struct quantity units_bytes(double bytes); /* in powers of 1,024, as the runtimes' own logs are */
struct quantity units_count(u64 count);	   /* exact, with commas */
struct quantity units_counted(u64 count, const char *one, const char *many); /* 1 pause, 2 pauses */
struct quantity units_rough(double count);				     /* 1.2k, 34M */
struct quantity units_percent(double part, double whole);
struct quantity units_clock(u64 unix_ns); /* local time of day, to the millisecond */

/* "10ms", "1.5 s", "2m". A bare number is in `bare_unit_ns`, or is refused if that is 0. */
bool units_parse_duration(const char *text, u64 bare_unit_ns, u64 *ns);

#endif
