/* The gaps of churn.ml. */
#include "timing.h"

long gaps_tick(long unit);
long gaps_write(long unit);

long gaps_tick(long unit)
{
	timing_tick();
	return unit;
}

long gaps_write(long unit)
{
	timing_write_gaps();
	return unit;
}
