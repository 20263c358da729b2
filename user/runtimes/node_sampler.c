/*
 * V8's flags are zero unless they were given, so the limits come from the heap. Heap::MaxReserved
 * reads just these two, the semi-space's from the lower offset.
 */
#include "runtimes/node_sampler.h"

#include "resolve/locate.h"

#define OLD_SPACE "--max-old-space-size"
#define SMALLEST_PAGE 4096

/* Offsets in the heap, or 0. */
enum {
	FACT_SEMI_SPACE,
	FACT_OLD_SPACE,
	FACT_LIMITS, /* from Node.js 26, of a pointer to what holds the old space's instead */
};

void node_sampler_plan(struct planner *planner, bool is_checked)
{
	static const char *const symbols[] = {"_ZNK2v88internal4Heap11MaxReservedEv",
					      "_ZN2v88internal4Heap11MaxReservedEv"};
	u64 *facts = planner->runtime->facts;
	s32 fields[3];
	u32 count = 0;

	for (size_t i = 0; is_checked && !count && i < G_N_ELEMENTS(symbols); i++)
		count = locate_fields(planner->image, symbols[i], sizeof(u64), fields, 3);
	if (count < 2) {
		planner_note_unavailable(planner, "limits", UNCHECKED_LAYOUT);
		return;
	}
	facts[FACT_SEMI_SPACE] = MIN(fields[count - 2], fields[count - 1]);
	facts[FACT_OLD_SPACE] = MAX(fields[count - 2], fields[count - 1]);
	facts[FACT_LIMITS] = count == 3 ? fields[0] : 0;
}

static bool node_sampler_read_size(const struct sampler *sampler, u64 address, s64 *size)
{
	return sampler_read(sampler->pid, address, size, sizeof(*size)) && *size > 0 &&
	       *size % SMALLEST_PAGE == 0;
}

void node_sampler_run(struct sampler *sampler)
{
	const u64 *facts = sampler->facts, heap = sampler->variables[NODE_MAIN_HEAP];
	struct vitals *vitals = &sampler->vitals;
	s64 semi_space, old_space;
	u64 limits = heap;

	g_strlcpy(vitals->collector, "Orinoco", VITALS_NAME);
	if (!heap || !facts[FACT_OLD_SPACE] ||
	    (facts[FACT_LIMITS] &&
	     !sampler_read(sampler->pid, heap + facts[FACT_LIMITS], &limits, sizeof(limits))) ||
	    !node_sampler_read_size(sampler, heap + facts[FACT_SEMI_SPACE], &semi_space) ||
	    !node_sampler_read_size(sampler, limits + facts[FACT_OLD_SPACE], &old_space))
		return;
	vitals_set(vitals, OLD_SPACE, old_space, SETTING_BYTES);
	vitals_set(vitals, "--max-semi-space-size", semi_space, SETTING_BYTES);
	vitals->heap_limit = old_space;
	g_strlcpy(vitals->limit_setting, OLD_SPACE, VITALS_NAME);
}
