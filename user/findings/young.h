/* What the advisers of copying young generations share. */
#ifndef FINDINGS_YOUNG_H
#define FINDINGS_YOUNG_H

#include "findings/evidence.h"

struct young {
	u64 size, largest;
	u32 copies;	 /* how many times that size it takes in memory */
	double copy_ns;	 /* about what it takes to copy a byte of small objects */
	double bytes;	 /* that were allocated */
	double survival; /* the share of them that outlasts it */
};

/* A power of two, or 0 if no size is sure to help. */
u64 young_size_to_try(const struct evidence *evidence, const struct young *young);

#endif
