/*
 * The floor for per-object events, to be included before gcbpf.h. Each event becomes a branch that
 * is never taken. With BARE_COUNTERS it becomes two additions, with no switch and no threads.
 */
#define GCBPF_DISABLE
#include "gcbpf.h"

#undef GCBPF_SIZED_
#undef GCBPF_TYPED_

#ifdef BARE_COUNTERS

struct gcbpf_slot bare_slot;
static int bare_types;

static inline void bare_add(struct gcbpf_tally *tally, uint64_t bytes)
{
	tally->count++;
	tally->bytes += bytes;
}

#undef GCBPF_TYPE
#define GCBPF_TYPE(name) ((gcbpf_type)bare_slot.types[bare_types++])
#define GCBPF_SIZED_(probe, event, address, bytes) \
	bare_add(&bare_slot.sizes[event][63 ^ __builtin_clzll((bytes) | 1)], bytes)
#define GCBPF_TYPED_(probe, event, type, bytes) \
	bare_add((struct gcbpf_tally *)(type) + (event)-GCBPF_EVENTS, bytes)

#else

volatile int bare_gate;

#define GCBPF_SIZED_(probe, event, first, bytes)                            \
	do {                                                                \
		if (__builtin_expect(bare_gate, 0))                         \
			__asm__ volatile("nop" : : "r"(first), "r"(bytes)); \
	} while (0)
#define GCBPF_TYPED_ GCBPF_SIZED_

#endif
