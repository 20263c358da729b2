/* Bringing a target's probes up to date with the files that it maps. */
#ifndef TRACE_SETTLE_H
#define TRACE_SETTLE_H

#include "trace/targets.h"

struct counters *settle_counters(struct roster *roster, struct target *target);
void settle_publish_registries(struct roster *roster, struct target *target);
void settle_scan(struct roster *roster, struct target *target, u64 new_code_ns);
void settle_open_exe(struct roster *roster);
void settle_on_inspected(void *context, struct file *file);
void settle_on_expired(void *context, struct file *file);
void settle_on_evicting(void *context, struct file *file);
void settle_on_main_thread_exit(struct roster *roster, struct target *target);

/* Catches up with what no notice tells of. */
void settle_review(struct roster *roster);

/* Brings one process of a wide scope up to date, which may mean taking it on or dropping it. */
void settle_consider(struct roster *roster, u32 pid, u64 new_code_ns);

#endif
