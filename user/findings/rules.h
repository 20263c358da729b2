/* The rules that all runtimes share. docs/findings.md gives each one's evidence and threshold. */
#ifndef FINDINGS_RULES_H
#define FINDINGS_RULES_H

#include "findings/adviser.h"

/* By the causes that the runtime's adviser lists. */
finding_rule rules_explicit, rules_metaspace, rules_large_objects, rules_external_memory;

/* What those share: whether the cycles of this cause are worth a finding. It writes the summary. */
bool rules_by_cycles(const struct evidence *evidence, struct finding *finding, const char *cause,
		     struct cycles cycles);

finding_rule rules_leak, rules_heap_at_limit, rules_unexplained;

/* In outside.c. */
finding_rule rules_open_pause, rules_blocked_call, rules_blocked_disk, rules_paging, rules_stopped,
	rules_late_thread, rules_cpu_limit, rules_cpu_contention, rules_off_cpu;

/* Where rules_blocked_call() holds: whether the call writes. */
bool rules_is_log_blocked(const struct evidence *evidence);

#endif
