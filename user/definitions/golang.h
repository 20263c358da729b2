/* What differs when a user hooks a Go function. bpf/goroutine.h has the kernel's part. */
#ifndef DEFINITIONS_GOLANG_H
#define DEFINITIONS_GOLANG_H

#include "resolve/planner.h"

/* Whether a pattern of image_symbols() names Go functions. A whole name needs no symbol. */
bool golang_has(const struct image *image, const char *pattern);

/* The register of an integer argument, or NULL. */
const char *golang_argument(int number);

/* As tail_add(), for an entry too. `hook->symbol` is such a pattern. */
bool golang_add(struct planner *planner, const struct hook *hook, bool *is_early);

#endif
