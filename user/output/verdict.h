/* An explanation in words. */
#ifndef OUTPUT_VERDICT_H
#define OUTPUT_VERDICT_H

#include "model/explain.h"

/* Such as "171 ms throttled by the cgroup's CPU limit, 39 ms running". The caller frees it. */
char *verdict_split(const struct explanation *explanation);

/* Such as "1.2 s of CPU, 1.8x parallel, 40 context switches, 12 minor faults". */
char *verdict_effort(const struct explanation *explanation);

/* One plain sentence, or NULL if the evidence points to no one cause. */
char *verdict_sentence(const struct explanation *explanation);

#endif
