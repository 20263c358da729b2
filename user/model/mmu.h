/*
 * Minimum mutator utilisation: for a length of window, the least share of any such window that was
 * not spent in a pause. It takes bounded memory, and is within 0.2 percentage points.
 */
#ifndef MODEL_MMU_H
#define MODEL_MMU_H

#include "types.h"

#define MMU_WINDOWS 14

extern const u64 mmu_windows_ns[MMU_WINDOWS];

struct mmu *mmu_new(void);
void mmu_free(struct mmu *mmu);

/* Pauses come in the order in which they ended. They may overlap. */
void mmu_add(struct mmu *mmu, u64 start_ns, u64 end_ns);

/* From 0 to 1. `mmu` may be NULL if there was no pause. */
double mmu_utilisation(struct mmu *mmu, int window);

#endif
