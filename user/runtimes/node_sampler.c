/*
 * V8's flags are zero unless they were given, so the limits come from the heap. Heap::MaxReserved
 * reads just these two, the semi-space's from the lower offset.
 */
#include "runtimes/node_sampler.h"

#include "resolve/locate.h"

#define OLD_SPACE "--max-old-space-size"
#define SMALLEST_PAGE 4096
#define STATISTICS_LIMIT 40 /* in v8::HeapStatistics */

/* Offsets in the heap, or 0. */
enum {
	FACT_SEMI_SPACE,
	FACT_OLD_SPACE,
	FACT_LIMITS, /* from Node.js 26, of a pointer to what holds the old space's instead */
};

/* Without a symbol, it is the call whose result the public API stores as the heap's limit. */
static bool node_sampler_find_reserved(const struct image *image, struct function *function)
{
	g_autoptr(GArray) code = NULL;
	struct function getter;

	if (locate_symbol(image, "_ZNK2v88internal4Heap11MaxReservedEv", function) ||
	    locate_symbol(image, "_ZN2v88internal4Heap11MaxReservedEv", function))
		return true;
	if (!locate_symbol(image, "_ZN2v87Isolate17GetHeapStatisticsE*", &getter))
		return false;
	code = code_decode(image, getter.address, getter.size);
	for (guint i = 1; i < code->len; i++) {
		const struct decoded *store = &g_array_index(code, struct decoded, i);

		if (store[-1].flow == FLOW_CALL && store->field_size == sizeof(u64) &&
		    store->field == STATISTICS_LIMIT)
			return unwind_function_at(image, store[-1].target, function);
	}
	return false;
}

void node_sampler_plan(struct planner *planner)
{
	u64 *facts = planner->runtime->facts;
	struct function reserved;
	s32 fields[3];
	u32 count = 0;

	if (node_sampler_find_reserved(planner->image, &reserved))
		count = locate_fields_in(planner->image, reserved, sizeof(u64), fields, 3);
	if (count < 2) {
		planner_note_unavailable(planner, "limits", UNCONFIRMED_LAYOUT);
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
