/*
 * A young collection costs what survives it. A larger space makes them rarer, and saves time only
 * if no more survives each. Where most survives, objects outlast the space by an unknown factor.
 * The live heap bounds what is in flight, so the size must pay even if all of that is copied.
 */
#include "findings/young.h"

#include <math.h>

#define LEAST_FACTOR 3
#define KEPT_FOR_GOOD 0.2 /* of what is allocated */
#define SMALLEST (32 * MEGABYTE)

/* Of the least size that helps. INFINITY unless what survives is known to die later. */
static double young_size_for_survivors(const struct evidence *evidence, const struct young *young)
{
	const double live = (double)evidence->live.amount, rate = young->bytes / evidence->seconds;

	if (!(evidence_live_slope(evidence) < rate * KEPT_FOR_GOOD))
		return INFINITY;
	return LEAST_FACTOR * live *
	       fmax(1, rate * young->copy_ns / NS_PER_SECOND / evidence->severity);
}

u64 young_size_to_try(const struct evidence *evidence, const struct young *young)
{
	const double now = (double)young->size;
	const double least =
		fmax(now * LEAST_FACTOR,
		     young->survival < MOSTLY ? 0 : young_size_for_survivors(evidence, young));
	const double wanted = fmax(least * evidence_factor(evidence) / 4, SMALLEST);
	const double most =
		fmin((double)young->largest, now + (double)evidence->room / young->copies);
	const double size = exp2(fmin(ceil(log2(wanted)), floor(log2(most))));

	return young->size && size >= least ? (u64)size : 0;
}
