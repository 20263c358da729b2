/*
 * From 3.13, _Py_DebugOffsets leads to the collector's state. Before that, the instructions of two
 * exported functions do. Neither describes the inside of the state, so that goes by the version.
 */
#include "runtimes/cpython_sampler.h"

#include <string.h>

#include "resolve/locate.h"

#define GENERATIONS 3
#define MOST_INTERPRETERS 256

/* Words of _Py_DebugOffsets. */
#define DEBUG_HEAD 5
#define DEBUG_NEXT 8
#define DEBUG_WORDS 12

enum {
	FACT_INTERPRETERS, /* the address of the head of their list */
	FACT_NEXT,	   /* offsets in one, or 0 */
	FACT_ENABLED,
	FACT_GENERATIONS,
	FACT_LONG_LIVED,
	FACT_COLLECTOR,
};

enum {
	GENERATIONAL,
	INCREMENTAL,
	FREE_THREADED
};

/* Offsets in struct _gc_runtime_state, and which word of _Py_DebugOffsets says where that is. */
static const struct layout {
	u8 minor, debug_gc, enabled, generations, long_lived_total;
} layouts[] = {
	{11, 0, 12, 24, 224},  {12, 0, 12, 24, 224}, {13, 10, 12, 24, 224},
	{14, 11, 12, 24, 240}, {15, 11, 0, 8, 152},
};

struct generation {
	u64 list[2];
	s32 threshold, count;
};

/* These two return where the state is in an interpreter, or 0. `runtime` is _PyRuntime. */
static u64 cpython_sampler_ask_table(const struct image *image, const struct layout *layout,
				     u64 runtime, u64 *facts)
{
	u64 words[DEBUG_WORDS];
	const void *table = image_bytes(image, runtime, sizeof(words));

	if (!table || memcmp(table, "xdebugpy", sizeof(u64)) != 0)
		return 0;
	memcpy(words, table, sizeof(words));
	facts[FACT_INTERPRETERS] = runtime + words[DEBUG_HEAD];
	facts[FACT_NEXT] = words[DEBUG_NEXT];
	return words[layout->debug_gc];
}

static u64 cpython_sampler_ask_code(const struct image *image, const struct layout *layout,
				    u64 runtime, u64 *facts)
{
	static const char head[] = "PyInterpreterState_Head";
	s32 field;

	/* A library reaches _PyRuntime through a pointer. */
	facts[FACT_INTERPRETERS] = locate_fields(image, head, sizeof(u64), &field, 1)
					   ? runtime + field
					   : locate_returned_global(image, head);
	if (!facts[FACT_INTERPRETERS] ||
	    !locate_fields(image, "PyGC_IsEnabled", sizeof(u32), &field, 1))
		return 0;
	return field - layout->enabled;
}

void cpython_sampler_plan(struct planner *planner, u32 version, bool is_free_threaded)
{
	const u32 minor = version >> 16 & 0xff, micro = version >> 8 & 0xff;
	const bool is_incremental = minor == 14 && micro < 5 && !is_free_threaded;
	u64 *facts = planner->runtime->facts, state = 0;
	const struct layout *layout = NULL;
	struct symbol runtime;

	facts[FACT_COLLECTOR] = is_free_threaded ? FREE_THREADED
				: is_incremental ? INCREMENTAL
						 : GENERATIONAL;
	for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++)
		if (layouts[i].minor == minor)
			layout = &layouts[i];
	if (layout && image_symbol(planner->image, "_PyRuntime", &runtime))
		state = (layout->debug_gc ? cpython_sampler_ask_table : cpython_sampler_ask_code)(
			planner->image, layout, runtime.address, facts);
	if (!state) {
		planner_note_unavailable(planner, "thresholds, live objects", UNCHECKED_LAYOUT);
		return;
	}
	facts[FACT_ENABLED] = state + layout->enabled;
	facts[FACT_GENERATIONS] = state + layout->generations;
	/* A free-threaded collection counts them up from zero as it goes. */
	if (facts[FACT_COLLECTOR] != GENERATIONAL)
		planner_note_unavailable(planner, "live objects",
					 "only the generational collector keeps their count");
	else
		facts[FACT_LONG_LIVED] = state + layout->long_lived_total;
}

/* The main one is the oldest, and so the last. */
static u64 cpython_sampler_find_main(const struct sampler *sampler)
{
	u64 link = sampler->bias + sampler->facts[FACT_INTERPRETERS], interpreter = 0, next;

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
	u32 enabled;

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
	if (facts[FACT_LONG_LIVED])
		sampler_read(sampler->pid, interpreter + facts[FACT_LONG_LIVED],
			     &sampler->live_objects, sizeof(u64));
}
