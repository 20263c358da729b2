/*
 * Histogram buckets, for the kernel side and user space alike.
 *
 * The bounds are Prometheus's exponential buckets at schema 5: 2^(i/32) seconds, upper bound
 * inclusive. A bucket's number here is i + BUCKET_ONE_SECOND, which is never negative. A run of 32
 * buckets that starts at a multiple of 32 is an "octave", the unit in which they are stored.
 */
#ifndef GCBPF_BUCKET_H
#define GCBPF_BUCKET_H

#include "types.h"

#define BUCKET_SCHEMA 5
#define BUCKETS_PER_OCTAVE 32
#define BUCKET_ONE_SECOND 956
#define BUCKET_OCTAVES 64

/* The 32 bounds that lie between two powers of two of nanoseconds, scaled into [2^62, 2^63). */
static const u64 bucket_mantissas[BUCKETS_PER_OCTAVE] = {
	0x40ffd3d4aa4e5371ULL, 0x426c3136988c69cbULL, 0x43e0891ac1b68b51ULL, 0x455d083ac70f51e7ULL,
	0x46e1dc4b00b253ecULL, 0x486f33fffb000226ULL, 0x4a053f1412cfd9c1ULL, 0x4ba42e4d31156db0ULL,
	0x4d4c3382a6a891c8ULL, 0x4efd81a328e4ce34ULL, 0x50b84cbaefd833abULL, 0x527cc9f9f6bdb0e5ULL,
	0x544b2fba5f832838ULL, 0x5623b586fa1fba2fULL, 0x58069421f08306e1ULL, 0x59f4058b97ea8d7bULL,
	0x5bec4509686ecf50ULL, 0x5def8f2d1b9e72e3ULL, 0x5ffe21dbf3025491ULL, 0x62183c56276a3d73ULL,
	0x643e1f3e81e6df61ULL, 0x66700ca21f5ab672ULL, 0x68ae48005f908e0fULL, 0x6af9165300cba1f0ULL,
	0x6d50be1668caaaedULL, 0x6fb587521c3c9d44ULL, 0x7227bba165ab71eeULL, 0x74a7a63c2ce70833ULL,
	0x7735940000000000ULL, 0x79d1d3794ee86199ULL, 0x7c7cb4ecdad5fca4ULL, 0x7f368a615a88a012ULL,
};

/* How many of those lie below each 64th of that range. None of the 64 holds more than one. */
static const u8 bucket_mantissas_below[64] = {
	0,  1,	1,  2,	3,  3,	4,  5,	5,  6,	6,  7,	8,  8,	9,  10, 10, 11, 11, 12, 12, 13,
	13, 14, 14, 15, 16, 16, 17, 17, 18, 18, 19, 19, 19, 20, 20, 21, 21, 22, 22, 23, 23, 24,
	24, 24, 25, 25, 26, 26, 26, 27, 27, 28, 28, 28, 29, 29, 30, 30, 30, 31, 31, 31,
};

static inline u64 bucket_mantissa(u64 bucket)
{
	/* Older verifiers need to see the modulo even where the compiler knows that it is idle. */
	__asm__("" : "+r"(bucket));
	return bucket_mantissas[bucket % BUCKETS_PER_OCTAVE];
}

/* Free of branches: durations are unpredictable, and the verifier would walk every path. */
__attribute__((always_inline)) static inline u32 bucket_of(u64 ns)
{
	u64 scaled = (ns & ((1ULL << 62) - 1)) | ((ns - 1) >> 63);
	u64 exponent = 62, below;

#pragma GCC unroll 6
	for (u64 width = 32; width; width /= 2) {
		u64 shift = (u64)((s64)(scaled - (1ULL << (63 - width))) >> 63) & width;

		scaled <<= shift;
		exponent -= shift;
	}
	below = bucket_mantissas_below[scaled >> 56 & 63];
	below += (bucket_mantissa(below) - scaled) >> 63;
	return (u32)(exponent * BUCKETS_PER_OCTAVE + below);
}

/* The longest whole number of nanoseconds that falls in the bucket. */
static inline u64 bucket_upper_ns(u32 bucket)
{
	u32 octave = bucket / BUCKETS_PER_OCTAVE;

	return bucket_mantissa(bucket) >> (octave < 62 ? 62 - octave : 0);
}

#endif
