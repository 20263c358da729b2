/* The layout leads to the collector's state. Nothing describes its inside, which goes by version.
 */
#include "runtimes/cpython_sampler.h"

#define GENERATIONS 3
#define MOST_INTERPRETERS 256
#define RUNTIME_GC 344 /* where 3.8 has the state, which was not yet an interpreter's */

enum {
	FACT_INTERPRETERS, /* the address of the head of their list, or 0 in 3.8 */
	FACT_NEXT,	   /* offsets in one, or else addresses; or 0 */
	FACT_ENABLED,
	FACT_GENERATIONS,
	FACT_LONG_LIVED,
	FACT_COLLECTING,
	FACT_COLLECTOR,
};

enum {
	GENERATIONAL,
	INCREMENTAL,
	FREE_THREADED
};

/* Offsets in struct _gc_runtime_state, up to a version. */
static const struct state {
	u8 minor, enabled, generations, long_lived_total, collecting;
} states[] = {{13, 12, 24, 224, 200}, {14, 12, 24, 240}, {15, 0, 8, 152}};

struct generation {
	u64 list[2];
	s32 threshold, count;
};

void cpython_sampler_plan(struct planner *planner, const struct cpython_layout *layout)
{
	const bool is_incremental = layout->minor == 14 && layout->micro < 5;
	const u64 state = (u64)layout->interpreter.gc ?: layout->runtime + RUNTIME_GC;
	const struct state *inside = states;
	u64 *facts = planner->runtime->facts;

	facts[FACT_COLLECTOR] = layout->is_free_threaded ? FREE_THREADED
				: is_incremental	 ? INCREMENTAL
							 : GENERATIONAL;
	while (inside < states + G_N_ELEMENTS(states) && inside->minor < layout->minor)
		inside++;
	if (!layout->runtime || inside == states + G_N_ELEMENTS(states)) {
		planner_note_unavailable(planner, "thresholds, live objects", UNCHECKED_LAYOUT);
		return;
	}
	facts[FACT_INTERPRETERS] =
		layout->interpreter.gc ? layout->runtime + layout->interpreters : 0;
	facts[FACT_NEXT] = layout->interpreter.next;
	facts[FACT_ENABLED] = state + inside->enabled;
	facts[FACT_GENERATIONS] = state + inside->generations;
	if (inside->collecting && !layout->is_free_threaded)
		facts[FACT_COLLECTING] = state + inside->collecting;
	/* A free-threaded collection counts them up from zero as it goes. */
	if (facts[FACT_COLLECTOR] != GENERATIONAL)
		planner_note_unavailable(planner, "live objects",
					 "only the generational collector keeps their count");
	else
		facts[FACT_LONG_LIVED] = state + inside->long_lived_total;
}

/* The main one is the oldest, and so the last. */
static u64 cpython_sampler_find_main(const struct sampler *sampler)
{
	u64 link = sampler->bias + sampler->facts[FACT_INTERPRETERS], interpreter = 0, next;

	if (!sampler->facts[FACT_INTERPRETERS])
		return sampler->bias;
	for (int i = 0; i < MOST_INTERPRETERS; i++) {
		if (!sampler_read(sampler->pid, link, &next, sizeof(next)))
			break;
		if (!next)
			return interpreter;
		interpreter = next;
		link = interpreter + sampler->facts[FACT_NEXT];
	}
	return 0;
}

void cpython_sampler_run(struct sampler *sampler)
{
	static const char *const collectors[] = {"generational", "incremental", "non-generational"};
	static const char *const thresholds[] = {"threshold0", "threshold1", "threshold2"};
	const u64 *facts = sampler->facts;
	const u64 interpreter = facts[FACT_GENERATIONS] ? cpython_sampler_find_main(sampler) : 0;
	struct generation generations[GENERATIONS];
	u32 enabled, collecting;

	g_strlcpy(sampler->vitals.collector, collectors[MIN(facts[FACT_COLLECTOR], FREE_THREADED)],
		  VITALS_NAME);
	if (!interpreter ||
	    !sampler_read(sampler->pid, interpreter + facts[FACT_ENABLED], &enabled,
			  sizeof(enabled)) ||
	    enabled > 1 ||
	    !sampler_read(sampler->pid, interpreter + facts[FACT_GENERATIONS], generations,
			  sizeof(generations)))
		return;
	for (int i = 0; i < GENERATIONS; i++)
		vitals_set(&sampler->vitals, thresholds[i], generations[i].threshold,
			   SETTING_NUMBER);
	vitals_set(&sampler->vitals, "gc.isenabled", enabled, SETTING_NUMBER);
	sampler->is_stopped = facts[FACT_COLLECTING] &&
			      sampler_read(sampler->pid, interpreter + facts[FACT_COLLECTING],
					   &collecting, sizeof(collecting)) &&
			      collecting == 1;
	if (facts[FACT_LONG_LIVED])
		sampler_read(sampler->pid, interpreter + facts[FACT_LONG_LIVED],
			     &sampler->live_objects, sizeof(u64));
}
