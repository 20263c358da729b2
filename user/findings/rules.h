/* The rules that all runtimes share. docs/findings.md gives each one's evidence and threshold. */
#ifndef FINDINGS_RULES_H
#define FINDINGS_RULES_H

#include "findings/adviser.h"

/* By the causes that the runtime's adviser lists. */
finding_rule rules_explicit, rules_metaspace, rules_large_objects, rules_external_memory;

finding_rule rules_leak, rules_heap_at_limit;

#endif
