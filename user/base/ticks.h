/* The processor's counter, by which gcbpf.h times spans in a target. */
#ifndef BASE_TICKS_H
#define BASE_TICKS_H

#include "types.h"

u64 ticks_now(void);

/* Whether it runs evenly, and agrees between CPUs. The kernel tests that. */
bool ticks_are_steady(void);

/* The rate is measured from the first of these to the second, which should be 10 ms apart. */
void ticks_start_timing(void);
void ticks_stop_timing(void);
double ticks_to_ns(double ticks);
u64 ticks_at(u64 past_ns);

#endif
