/*
 * A timer lists the phases of its cycle in the order of their starts, whether or not Flight
 * Recorder is on. The exported tables lack it, so its layout is checked against the code.
 */
#include "runtimes/hotspot_timer.h"

#include <string.h>

#include "resolve/locate.h"
#include "resolve/registers.h"
#include "runtimes/hotspot_layout.h"

#define FIRST_VERSION 17
#define ARRAY_ITEMS 8 /* after its length */
#define PHASE_LEVEL 8 /* after its name */
#define PHASE_START 16
#define PHASE_END 32
#define PHASE_TYPE 48
#define PHASE_SIZE 56
#define MOST_PHASES 1024
#define SHORTEST_REFERENCES_NS (10 * NS_PER_US) /* a step with nothing to do is listed too */

enum phase_type {
	TYPE_PAUSE,
	TYPE_CONCURRENT
};

static bool hotspot_timer_uses(const GArray *code, s32 field)
{
	code_for_each(at, code)
		if (at->field_size && at->field <= field && field < at->field + at->field_size)
			return true;
	return false;
}

/* The end of a pause finds the last phase, stores its end, and reads its other fields. */
bool hotspot_timer_is_known(const struct planner *planner)
{
	static const s32 fields[] = {HOTSPOT_TIMER_PARTITIONS, ARRAY_ITEMS, PHASE_START, PHASE_END,
				     PHASE_TYPE};
	g_autoptr(GArray) code = NULL;
	struct symbol function;

	/* Without Flight Recorder a time is one word, and not two. */
	if (planner->runtime->facts[HOTSPOT_FACT_VERSION] < FIRST_VERSION ||
	    !image_symbol(planner->image, HOTSPOT_TIMER_PAUSE_END, &function) ||
	    !strstr(function.name, "CompositeElapsedCounterSource"))
		return false;
	code = code_function(planner->image, function.address, function.size);
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		if (!hotspot_timer_uses(code, fields[i]))
			return false;
	return true;
}

/*
 * What turns the timer's nanoseconds into the kernel's. They count from the JVM's start, unless it
 * is in a time namespace. Then the time that the call is given has to stand for now.
 */
static struct word hotspot_timer_origin(struct walker *w, const struct image *image)
{
	const struct word given = walker_load(w, walker_slot(w, registers_argument(1)), 0, 8);
	const struct word origin = MINUS(walker_slot(w, SLOT_NOW), given);
	struct symbol start;

	if (image_symbol(image, "_ZL18initial_time_count", &start)) {
		const struct word exact = walker_load(w, walker_address(w, start.address), 0, 8);

		WALKER_IF(w, MINUS(origin, exact), WALK_IF_BELOW, WORD(NS_PER_SECOND))
			walker_assign(w, origin, exact);
	}
	return origin;
}

static u64 hotspot_timer_find_name(const struct image *image, const char *name)
{
	return image_find(image, name, strlen(name) + 1);
}

/* The steps of reference processing get one name, and lose their parts. */
static void hotspot_timer_rename(struct walker *w, const struct image *image, struct word name,
				 struct word length)
{
	static const char *const steps[] = {
		"Reconsider SoftReferences", "Notify Soft/WeakReferences",
		"Notify and keep alive finalizable", "Notify PhantomReferences"};
	const struct word in_file = MINUS(name, walker_address(w, 0));
	const u64 references = hotspot_timer_find_name(image, "references");

	walker_continue_if(w, in_file, WALK_IF_EQUAL,
			   walker_constant(w, hotspot_timer_find_name(image, "Balance queues")));
	for (size_t i = 0; references && i < G_N_ELEMENTS(steps); i++)
		WALKER_IF(w, in_file, WALK_IF_EQUAL,
			  walker_constant(w, hotspot_timer_find_name(image, steps[i]))) {
			walker_continue_if(w, length, WALK_IF_BELOW, WORD(SHORTEST_REFERENCES_NS));
			walker_assign(w, name, walker_address(w, references));
		}
}

static struct value hotspot_timer_walk(struct planner *planner, enum phase_type type)
{
	struct walker *w = walker_new(planner);
	const struct word origin = hotspot_timer_origin(w, planner->image);
	const struct word array = walker_load(w, WALKER_ARGUMENT, 0, 8);
	const struct word first = walker_load(w, array, ARRAY_ITEMS, 8);
	const struct word count = walker_load(w, array, 0, 4);
	const struct word end = ADD(first, walker_do(w, count, WALK_MULTIPLY, WORD(PHASE_SIZE)));
	const struct word next = walker_variable(w, type == TYPE_PAUSE ? end : first);

	WALKER_IF(w, count, WALK_IF_NOT_BELOW, WORD(MOST_PHASES))
		walker_tell(w, WALK_END, WORD(0));
	if (type == TYPE_PAUSE)
		WALKER_LOOP(w) {
			walker_break_if(w, next, WALK_IF_EQUAL, first);
			walker_break_if(w, walker_load(w, next, PHASE_LEVEL - PHASE_SIZE, 4),
					WALK_IF_EQUAL, WORD(0));
			walker_assign(w, next, walker_plus(next, -PHASE_SIZE));
		}
	WALKER_LOOP(w) {
		const struct word phase = walker_variable(w, next);

		walker_break_if(w, phase, WALK_IF_EQUAL, end);
		walker_assign(w, next, walker_plus(next, PHASE_SIZE));
		walker_continue_if(w, walker_load(w, phase, PHASE_TYPE, 4), WALK_IF_DIFFERENT,
				   WORD(type));
		const struct word name = walker_load(w, phase, 0, 8);
		const struct word began = ADD(origin, walker_load(w, phase, PHASE_START, 8));
		const struct word ended = ADD(origin, walker_load(w, phase, PHASE_END, 8));

		if (type == TYPE_PAUSE)
			hotspot_timer_rename(w, planner->image, name, MINUS(ended, began));
		walker_past_span(w, name, began, ended);
	}
	return walker_finish(w);
}

struct value hotspot_timer_pause_walk(struct planner *planner)
{
	return hotspot_timer_walk(planner, TYPE_PAUSE);
}

struct value hotspot_timer_concurrent_walk(struct planner *planner)
{
	return hotspot_timer_walk(planner, TYPE_CONCURRENT);
}
