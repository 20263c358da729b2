/*
 * What a runtime adds to the rules: which of its causes show which kind, and its own settings.
 *
 * For each kind, the shared rule of findings.c runs first, if there is one. If it holds, it has set
 * the cost, the summary and advice that suits any runtime. The runtime's rule then runs, if there
 * is one. It may add to the finding, rewrite it or refuse it. A kind with no shared rule is the
 * runtime's alone.
 */
#ifndef FINDINGS_ADVISER_H
#define FINDINGS_ADVISER_H

#include "base/array.h"
#include "findings/evidence.h"

#define ADVISER_CAUSES 6

/* Whether the finding holds. */
typedef bool finding_rule(const struct evidence *evidence, struct finding *finding);

struct adviser {
	const char *runtime; /* as in struct process */
	struct {
		/* Patterns of "name (cause)", for the kinds that go by the cause of a cycle. */
		const char *causes[ADVISER_CAUSES];
		finding_rule *rule;
		const char *advice; /* a sentence to add */
		bool is_alone;	    /* the shared rule does not suit it */
	} kinds[FINDING_KINDS];
	const char *alias; /* another runtime with the same collector, or NULL */
};

#define ADVISER(object) REGISTER(adviser, object)

/* The first two add a sentence. The third replaces all the advice so far. */
void finding_say(struct finding *finding, const char *format, ...) G_GNUC_PRINTF(2, 3);
void finding_advise(struct finding *finding, const char *format, ...) G_GNUC_PRINTF(2, 3);
void finding_advise_only(struct finding *finding, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds "The costliest is" and the stack, or nothing if there is no stack. */
void finding_name_caller(struct finding *finding, const struct origin *origin);

/* The advice where evidence_fit() finds no room to raise `setting`. It replaces any other. */
void finding_advise_more_memory(const struct evidence *evidence, struct finding *finding,
				const char *setting);

#endif
