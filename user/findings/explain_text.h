/* An explanation in words. */
#ifndef FINDINGS_EXPLAIN_TEXT_H
#define FINDINGS_EXPLAIN_TEXT_H

#include "model/explain.h"

/* Such as "171 ms throttled by the cgroup's CPU limit, 39 ms running". The caller frees it. */
char *explain_text_split(const struct explanation *explanation);

/* Such as "CPU 1.2 s (1.8x parallel), 40 switches, faults 12 minor, 0 major". */
char *explain_text_effort(const struct explanation *explanation);

/* The time in an activity that is not the collector's own doing. */
u64 explain_text_imposed_ns(const struct explanation *explanation, enum activity activity);

/* "81% of pause time was spent blocked in write()." */
char *explain_text_blame(const struct explanation *explanation, enum activity activity);

/* One plain sentence, or NULL if the evidence points to no one cause. */
char *explain_text_sentence(const struct explanation *explanation);

/* The same, but NULL if nothing is to blame or there is no explanation. */
char *explain_text_culprit(const struct explanation *explanation);

#endif
