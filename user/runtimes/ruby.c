/*
 * Ruby. Its USDT probes miss incremental marking, and its collector's functions are inlined in many
 * ways. So the probes go where it tells C extensions of its events (ruby_events.h).
 *
 * Where those are not found, one goes where the collector reads the CPU clock for GC.stat(:time).
 * A start time is kept in the object space, and an end time on the stack, which tells them apart.
 */
#include <time.h>

#include "resolve/locate.h"
#include "resolve/planner.h"
#include "resolve/registers.h"
#include "runtimes/ruby_events.h"
#include "runtimes/ruby_sampler.h"
#include "runtimes/ruby_stacks.h"

#define DISTANCE SLOT_THREAD_VARIABLE /* of a time from the stack pointer */
#define SPACE (SLOT_THREAD_VARIABLE + 1)
#define MODE (SLOT_THREAD_VARIABLE + 2)
#define OFF_THE_STACK CONSTANT(~0xfffULL)
#define REASON_BEFORE_COUNT 0x64 /* latest_gc_info, in rb_objspace_t */
#define BARRIER "rb_ractor_sched_barrier_start"

/* In the first byte of the object space's flags. */
#define MODE_BITS 3

/* In a cycle's reason. */
#define IS_MAJOR 0xff
#define FOR_OLDMALLOC 0x20
#define IS_ASKED_FOR 0xc00 /* by a method or by the C API */

/* Names for each value of a byte of bit fields. */
struct names {
	const char *steps[256], *phases[256], *kinds[256], *causes[256];
};

static void ruby_fill_names(struct names *names)
{
	static const char *const modes[] = {"collection", "incremental mark", "lazy sweep",
					    "compact"};
	static const char *const phases[] = {NULL, "mark", "sweep", "sweep"};
	static const char *const causes[] = {"newobj", "malloc", "method", "capi", "stress"};

	for (int byte = 0; byte < 256; byte++) {
		int lowest = g_bit_nth_lsf(byte, -1);

		names->steps[byte] = modes[byte & MODE_BITS];
		names->phases[byte] = phases[byte & MODE_BITS];
		names->kinds[byte] = byte ? "major" : "minor";
		names->causes[byte] = (size_t)lowest < G_N_ELEMENTS(causes) ? causes[lowest] : NULL;
	}
}

static bool ruby_recognise(const struct planner *planner)
{
	return image_exports(planner->image, "rb_gc_count");
}

/* Whether the call is in current_process_time(). The profiler's clock returns a double instead. */
static bool ruby_is_collector_clock(const struct image *image, u64 call)
{
	bool reads_cpu_time = false, returns_true = false;
	g_autoptr(GArray) code = NULL;
	struct function function;

	if (!unwind_function_at(image, call, &function))
		return false;
	code = code_decode(image, function.address, function.size);
	code_for_each(at, code) {
		const struct decoded *clock =
			at->address == call ? code_setter(code, at, registers_argument(0)) : NULL;

		reads_cpu_time |= clock && clock->sets_constant &&
				  clock->constant == CLOCK_PROCESS_CPUTIME_ID;
		returns_true |= at->sets_constant && at->constant == true &&
				at->changes == STATE_REGISTER(registers_result());
	}
	return reads_cpu_time && returns_true;
}

/* current_process_time(), whose argument is where to put the time. */
static struct function ruby_find_clock(const struct image *image)
{
	g_autoptr(GArray) calls = code_calls_of_import(image, "clock_gettime");
	struct function found = {0};

	code_for_each(call, calls) {
		if (!ruby_is_collector_clock(image, call->address))
			continue;
		if (found.address)
			return (struct function){0};
		unwind_function_at(image, call->address, &found);
	}
	return found;
}

static bool ruby_plan_clock(struct planner *planner, const struct ruby_layout *layout)
{
	const struct function clock = ruby_find_clock(planner->image);
	const struct hook hook = {
		"pause begins and ends", .address = clock.address, .size = clock.size,
		.found_as = "the collector's reading of the CPU clock",
		.steps = {SET(DISTANCE, ARG(0), .b = REG("sp"), .flags = STEP_SUBTRACT),
			  WHEN(NO_BIT(VARIABLE(DISTANCE), OFF_THE_STACK), END(SPAN_PAUSE)),
			  WHEN(ANY_BIT(VARIABLE(DISTANCE), OFF_THE_STACK),
			       BEGIN(SPAN_PAUSE, TEXT("collection")))}};

	if (!planner_add(planner, &hook, 1))
		return false;
	planner_note_unavailable(planner, "cycles, causes, stacks",
				 "the places of its collector's events were not found");
	if (layout->version >= 303)
		planner_note_unavailable(planner, "whole pauses",
					 "mark and sweep are a pause each");
	g_strlcpy(planner->runtime->caveat,
		  "this Ruby shows no pauses while GC.measure_total_time is false", PLAN_LINE);
	return true;
}

/* The function that starts a cycle must store a reason where the tested builds do. */
static s32 ruby_find_reason(const struct image *image, const struct ruby_layout *layout, u64 start)
{
	const s32 reason = layout->count - REASON_BEFORE_COUNT;

	return layout->space && ruby_layout_is_used(image, start, reason, sizeof(u32)) ? reason : 0;
}

static struct hook ruby_start_cycle(struct planner *planner, const struct ruby_layout *layout,
				    const struct names *names, u64 start)
{
	const s32 at = ruby_find_reason(planner->image, layout, start);
	const struct value walk = at ? ruby_stacks_walk(planner, layout) : NOTHING;
	const struct value reason = VARIABLE(SPACE, FIELD(at), .size = 4);
	const struct value kind = at ? VARIABLE(SPACE, FIELD(at), .size = 1, LABELS(names->kinds))
				     : TEXT("collection");
	const struct value cause =
		at ? VARIABLE(SPACE, FIELD(at + 1), .size = 1, LABELS(names->causes)) : UNKNOWN;
	struct hook hook = {"cycle, kind, cause, trigger", .found_as = "the event GC_START"};

	if (at)
		HOOK_APPEND(&hook,
			    WHEN(NO_BIT(reason, CONSTANT(IS_ASKED_FOR | IS_MAJOR)),
				 TRIGGER(walk, CONSTANT(false), .flags = STEP_SAMPLED)),
			    WHEN(ANY_BIT(reason, CONSTANT(IS_ASKED_FOR)),
				 TRIGGER(walk, CONSTANT(true))),
			    WHEN(ANY_BIT(reason, CONSTANT(IS_MAJOR)),
				 WHEN(NO_BIT(reason, CONSTANT(IS_ASKED_FOR)),
				      TRIGGER(walk, CONSTANT(false)))),
			    WHEN(ANY_BIT(reason, CONSTANT(FOR_OLDMALLOC)),
				 COUNT(TEXT("majors for oldmalloc"), CONSTANT(1))));
	else
		planner_note_unavailable(planner, "kind, cause, stacks", UNCONFIRMED_LAYOUT);
	HOOK_APPEND(&hook, RENAME(SPAN_PAUSE, kind),
		    layout->space ? CYCLE_BEGIN(kind, cause) : COLLECTION(),
		    BEGIN(SPAN_PHASE, TEXT("mark")));
	hook_enclose(&hook, IS_OPEN(SPAN_PAUSE));
	return hook;
}

static void ruby_add_at(GArray *hooks, const struct ruby_places *places, struct hook hook)
{
	for (u32 i = 0; i < places->count; i++) {
		hook.address = places->addresses[i];
		g_array_append_val(hooks, hook);
	}
}

/* A cycle ends with the pause that leaves the collector neither marking nor sweeping. */
static bool ruby_plan_events(struct planner *planner, const struct ruby_layout *layout)
{
	const struct ruby_places enters = ruby_events_find(planner->image, RUBY_EVENT_ENTER);
	const struct ruby_places starts = ruby_events_find(planner->image, RUBY_EVENT_START);
	const struct ruby_places marks = ruby_events_find(planner->image, RUBY_EVENT_END_MARK);
	const struct ruby_places exits = ruby_events_find(planner->image, RUBY_EVENT_EXIT);
	const struct hook_step has_layout = PLANNED(layout->space);
	const struct hook_step find_space =
		SET(SPACE, ADDRESS(layout->vm, FIELD(0, layout->space)));
	const struct value mode = VARIABLE(SPACE, FIELD(layout->flags), .size = 1);
	g_autoptr(GArray) hooks = g_array_new(false, false, sizeof(struct hook));
	struct names names;

	if (!enters.count || !starts.count || !marks.count || exits.count < enters.count)
		return false;
	ruby_fill_names(&names);
	ruby_add_at(
		hooks, &enters,
		(struct hook){
			"pause begins", .found_as = "the event GC_ENTER",
			.steps = {WHEN(PLANNED(!layout->space), BEGIN(SPAN_PAUSE, TEXT("step"))),
				  WHEN(has_layout, find_space, SET(MODE, mode),
				       BEGIN(SPAN_PAUSE, VARIABLE(MODE, LABELS(names.steps))),
				       WHEN(ANY_BIT(VARIABLE(MODE), CONSTANT(MODE_BITS)),
					    BEGIN(SPAN_PHASE,
						  VARIABLE(MODE, LABELS(names.phases)))))}});
	ruby_add_at(hooks, &starts, ruby_start_cycle(planner, layout, &names, *starts.addresses));
	ruby_add_at(
		hooks, &marks,
		(struct hook){"sweep", .found_as = "the event GC_END_MARK",
			      .steps = {END(SPAN_PHASE, .flags = STEP_OPTIONAL),
					BEGIN(SPAN_PHASE, TEXT("sweep"), .flags = STEP_OPTIONAL)}});
	ruby_add_at(hooks, &exits,
		    (struct hook){
			    "pause ends", .found_as = "the event GC_EXIT",
			    .steps = {END(SPAN_PHASE, .flags = STEP_OPTIONAL), END(SPAN_PAUSE),
				      WHEN(has_layout, WHEN(NO_BIT(mode, CONSTANT(MODE_BITS)),
							    CYCLE_END(.flags = STEP_OPTIONAL)))}});
	return planner_add(planner, (struct hook *)hooks->data, hooks->len);
}

/* It comes before GC_ENTER. A program with one Ractor never calls it. */
static void ruby_plan_barrier(struct planner *planner)
{
	const struct hook hooks[] = {
		{"stopping Ractors begins", .symbol = BARRIER,
		 .steps = {WHEN(IS_CLOSED(SPAN_PAUSE),
				BEGIN(SPAN_OTHER_STOP, TEXT("stopping Ractors")))}},
		{"stopping Ractors ends", .symbol = BARRIER, .at_returns = true,
		 .steps = {END(SPAN_OTHER_STOP, .flags = STEP_OPTIONAL)}},
	};

	if (image_symbol(planner->image, BARRIER, NULL))
		PLANNER_ADD(planner, hooks);
}

static void ruby_plan(struct planner *planner)
{
	const struct ruby_layout layout = ruby_layout_find(planner->image);

	if (layout.version)
		planner_set_version(planner, "%u.%u", layout.version / 100, layout.version % 100);
	if (!ruby_plan_events(planner, &layout) && !ruby_plan_clock(planner, &layout)) {
		planner_refuse(planner, "neither its collector's events nor its clock can be found "
					"in this build; use Ruby 3.1 or newer, built by GCC");
		return;
	}
	ruby_plan_barrier(planner);
	ruby_sampler_plan(planner, &layout);
}

static const struct runtime ruby = {
	.name = "ruby",
	.title = "Ruby",
	.works_in_spans = true,
	.recognise = ruby_recognise,
	.plan = ruby_plan,
	.sample = ruby_sampler_run,
	.name_frame = ruby_stacks_name,
};
RUNTIME(ruby);
