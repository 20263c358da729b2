/* Advice for Go. */
#include "base/units.h"
#include "findings/adviser.h"

static bool go_heap_at_limit(const struct evidence *evidence, struct finding *finding)
{
	const u64 now = evidence->vitals->heap_limit;
	const u64 size = evidence_fit(evidence, now, 3 * evidence->live.amount);

	if (size)
		finding_advise_only(finding, "Try `GOMEMLIMIT=%lluMiB` (now %s), or hold less.",
				    size / MEGABYTE, units_bytes((double)now).text);
	return true;
}

static const struct adviser go = {
	"go",
	{
		[FINDING_EXPLICIT] = {{"* (forced)"}},
		[FINDING_HEAP_AT_LIMIT] = {.rule = go_heap_at_limit},
	},
};
ADVISER(go);
