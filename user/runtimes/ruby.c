/*
 * Ruby. Its USDT probes miss incremental marking, so the probe goes where the collector reads the
 * CPU clock for GC.stat(:time). A start time is kept in the object space, and an end time on the
 * stack, which tells them apart.
 *
 * Up to 3.2 it times each pause. From 3.3 it times marking and sweeping apart, and with symbols
 * these become the phases of a pause that begins where other Ractors are stopped.
 */
#include <string.h>
#include <time.h>

#include "resolve/locate.h"
#include "resolve/planner.h"
#include "resolve/registers.h"
#include "runtimes/ruby_sampler.h"

/* Of the time from the stack pointer, or from the object space. */
#define DISTANCE SLOT_THREAD_VARIABLE
#define SPACE (SLOT_THREAD_VARIABLE + 1)
#define IS_NEW_CYCLE (SLOT_THREAD_VARIABLE + 2)
#define WRAPPER "rb_gc_vm_barrier" /* from 3.4, unless the linker has inlined it */
#define OFF_THE_STACK CONSTANT(~0xfffULL)
#define AT_CLOCK(clock)                                   \
	.address = (clock).address, .size = (clock).size, \
	.found_as = "the collector's reading of the CPU clock"
#define END_IF_ON_THE_STACK(how)                                       \
	SET(DISTANCE, ARG(0), .b = REG("sp"), .flags = STEP_SUBTRACT), \
		WHEN(NO_BIT(VARIABLE(DISTANCE), OFF_THE_STACK),        \
		     END(SPAN_PHASE, .flags = STEP_OPTIONAL),          \
		     END(SPAN_PAUSE, .tag = TAG_CLOCK, .flags = (how)))

enum {
	TAG_CLOCK = 1,
	TAG_PROBE
};
enum {
	MODE_MARKING = 1,
	MODE_SWEEPING = 2,
	MODE_BITS = 3
};

/* Offsets in rb_vm_t for `space`, and in rb_objspace_t for the rest. */
struct layout {
	u32 version;
	s32 space, count, flags, reason, start_time;
};

static const struct layout layouts[] = {
	{301, 0x450, 0x1b8, 0x10, 0x154, 0x1e0},
	{400, 0x4e8, 0x418, 0x1c, 0x3b4, 0x428},
};

/* By where the start time lies, past the one for marking. */
static const char *const phases[] = {[0] = "mark", [0x18] = "sweep"};

/* Names for each value of a byte of bit fields. */
struct names {
	const char *steps[256], *kinds[256], *causes[256];
};

static void ruby_fill_names(struct names *names)
{
	static const char *const modes[] = {"collection", "incremental mark", "lazy sweep",
					    "compact"};
	static const char *const causes[] = {"newobj", "malloc", "method", "capi", "stress"};

	for (int byte = 0; byte < 256; byte++) {
		int lowest = g_bit_nth_lsf(byte, -1);

		names->steps[byte] = modes[byte & MODE_BITS];
		names->kinds[byte] = byte ? "major" : "minor";
		names->causes[byte] = (size_t)lowest < G_N_ELEMENTS(causes) ? causes[lowest] : NULL;
	}
}

static bool ruby_recognise(const struct planner *planner)
{
	return image_exports(planner->image, "rb_gc_count");
}

/* 301 for 3.1, or 0. */
static u32 ruby_read_version(struct planner *planner)
{
	const u8 *parts = NULL;
	struct symbol symbol;

	if (image_symbol(planner->image, "ruby_api_version", &symbol))
		parts = image_bytes(planner->image, symbol.address, 2 * sizeof(u32));
	if (!parts)
		return 0;
	planner_set_version(planner, "%u.%u", parts[0], parts[sizeof(u32)]);
	return parts[0] * 100 + parts[sizeof(u32)];
}

/* Build options move fields, so rb_gc_count() must use the offsets that the tested build does. */
static const struct layout *ruby_find_layout(const struct image *image, u32 version)
{
	const void *code = NULL;
	struct symbol count;

	if (image_symbol(image, "rb_gc_count", &count))
		code = image_bytes(image, count.address, count.size);
	for (size_t i = 0; code && i < G_N_ELEMENTS(layouts); i++)
		if (layouts[i].version == version &&
		    memmem(code, count.size, &layouts[i].space, sizeof(s32)) &&
		    memmem(code, count.size, &layouts[i].count, sizeof(s32)))
			return &layouts[i];
	return NULL;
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

/* Up to 3.2, and wherever nothing more is known: each timed stretch is a pause. */
static bool ruby_plan_timed(struct planner *planner, struct function clock,
			    const struct layout *layout, const struct names *names)
{
	const struct value flags =
		layout ? VARIABLE(SPACE, FIELD(layout->flags), .size = 1) : UNKNOWN;
	const struct hook hooks[] = {
		{"pause begins and ends", AT_CLOCK(clock),
		 .steps = {END_IF_ON_THE_STACK(0),
			   WHEN(ANY_BIT(VARIABLE(DISTANCE), OFF_THE_STACK),
				SET(SPACE, ARG(0), .b = CONSTANT(layout ? -layout->start_time : 0)),
				BEGIN(SPAN_PAUSE,
				      layout ? VARIABLE(SPACE, FIELD(layout->flags), .size = 1,
							LABELS(names->steps))
					     : TEXT("collection"),
				      .tag = TAG_CLOCK),
				WHEN(ANY_BIT(flags, CONSTANT(MODE_MARKING)),
				     WHEN(NO_BIT(flags, CONSTANT(MODE_SWEEPING)),
					  BEGIN(SPAN_PHASE, TEXT("mark")))))}},
	};

	return PLANNER_ADD(planner, hooks);
}

/* A phase lasts until the next one, or the end of the pause, which saves the probes for its end. */
static void ruby_plan_probes(struct planner *planner, const struct layout *layout,
			     const struct names *names)
{
	const s32 reason = layout ? layout->reason : 0;
	const struct hook hooks[] = {
		{"cycle, minor or major, mark", .usdt = "ruby:gc__mark__begin",
		 .steps = {RENAME(SPAN_PAUSE, layout ? VARIABLE(SPACE, FIELD(reason), .size = 1,
								LABELS(names->kinds))
						     : TEXT("collection")),
			   WHEN(IS_OPEN(SPAN_PAUSE), BEGIN(SPAN_PHASE, TEXT("mark"))),
			   WHEN(IS_CLOSED(SPAN_PAUSE),
				BEGIN(SPAN_PAUSE, TEXT("part only: GC.measure_total_time is off"),
				      .tag = TAG_PROBE)),
			   COLLECTION(.b = layout ? VARIABLE(SPACE, FIELD(reason + 1), .size = 1,
							     LABELS(names->causes))
						  : UNKNOWN)}},
		{"sweep", .usdt = "ruby:gc__sweep__begin",
		 .steps = {END(SPAN_PHASE, .flags = STEP_OPTIONAL),
			   BEGIN(SPAN_PHASE, TEXT("sweep"), .flags = STEP_OPTIONAL)}},
		{"mark ends", .usdt = "ruby:gc__mark__end",
		 .steps = {END(SPAN_PHASE, .flags = STEP_OPTIONAL),
			   END(SPAN_PAUSE, .tag = TAG_PROBE, .flags = STEP_OPTIONAL)}},
	};

	if (!PLANNER_ADD(planner, hooks))
		g_strlcpy(planner->runtime->caveat,
			  "this Ruby has no USDT probes, so it shows no pauses "
			  "while GC.measure_total_time is false",
			  PLAN_LINE);
}

/* Where the function's call of WRAPPER comes back to, or 0. */
static u64 ruby_find_wrapped_barrier(const struct image *image, const GArray *code)
{
	g_autoptr(GArray) calls = locate_calls(image, code, WRAPPER);
	const struct decoded *call = (struct decoded *)calls->data;

	return calls->len && call->flow == FLOW_CALL ? call->address + call->size : 0;
}

/* These functions often return at once. They have work to do if they call the barrier. */
static struct hook ruby_at_barrier(const struct image *image, const char *function,
				   struct hook hook)
{
	g_autoptr(GArray) code = NULL;
	struct symbol caller, barrier;
	const struct decoded *call;
	u64 comes_back;

	if (!image_symbol(image, function, &caller) ||
	    !image_symbol(image, "rb_vm_barrier", &barrier))
		return hook;
	code = code_function(image, caller.address, caller.size);
	call = code_first_call(code, barrier.address);
	hook.address = call ? call->address : 0;
	comes_back = call ? 0 : ruby_find_wrapped_barrier(image, code);
	if (!comes_back)
		return hook;
	/* The call may be indirect, which is slow to probe. So the wrapper is, for this caller. */
	hook_enclose(&hook, EQUAL(REG("sp", FIELD(0)), ADDRESS(comes_back)));
	hook.symbol = WRAPPER;
	return hook;
}

#define BEGINS_IN(function, ...)                                                        \
	ruby_at_barrier(planner->image, function,                                       \
			(struct hook){"pause begins",                                   \
				      .found_as = "call of rb_vm_barrier in " function, \
				      .steps = {__VA_ARGS__}})
#define ENDS_WITH(function)                                                    \
	((struct hook){"pause ends", .symbol = (function), .at_returns = true, \
		       .steps = {END(SPAN_PAUSE, .flags = STEP_OPTIONAL)}})

static bool ruby_plan_functions(struct planner *planner, struct function clock,
				const struct layout *layout, const struct names *names)
{
	const struct layout at = layout ? *layout : (struct layout){0};
	const struct hook_step find_space = SET(
		SPACE, layout ? GLOBAL("ruby_current_vm_ptr", FIELD(0, at.space)) : CONSTANT(0));
	const struct hook_step begin_step =
		BEGIN(SPAN_PAUSE,
		      layout ? VARIABLE(SPACE, FIELD(at.flags), .size = 1, LABELS(names->steps))
			     : TEXT("step"));
	const struct hook hooks[] = {
		BEGINS_IN("gc_start", find_space, BEGIN(SPAN_PAUSE, TEXT("collection")),
			  COLLECTION(), SET(IS_NEW_CYCLE, CONSTANT(layout != NULL))),
		BEGINS_IN("gc_continue", find_space, begin_step),
		BEGINS_IN("gc_rest", find_space, begin_step),
		ENDS_WITH("gc_start"),
		ENDS_WITH("gc_continue"),
		ENDS_WITH("gc_rest"),
		/* A caller that has inlined one of those gets a pause for each timed stretch. */
		{"mark and sweep, minor or major", AT_CLOCK(clock),
		 .steps = {END_IF_ON_THE_STACK(STEP_OPTIONAL),
			   WHEN(ANY_BIT(VARIABLE(DISTANCE), OFF_THE_STACK),
				WHEN(IS_CLOSED(SPAN_PAUSE),
				     BEGIN(SPAN_PAUSE, TEXT("step"), .tag = TAG_CLOCK)),
				WHEN(PLANNED(layout),
				     WHEN(EQUAL(VARIABLE(IS_NEW_CYCLE), CONSTANT(true)),
					  SET(IS_NEW_CYCLE, CONSTANT(false)),
					  RENAME(SPAN_PAUSE,
						 VARIABLE(SPACE, FIELD(at.reason), .size = 1,
							  LABELS(names->kinds))),
					  CAUSE(VARIABLE(SPACE, FIELD(at.reason + 1), .size = 1,
							 LABELS(names->causes)))),
				     SET(DISTANCE, ARG(0), .b = VARIABLE(SPACE),
					 .flags = STEP_SUBTRACT),
				     BEGIN(SPAN_PHASE,
					   VARIABLE(DISTANCE, .offsets = {-at.start_time},
						    LABELS(phases)))))}},
	};

	return image_has_symbols(planner->image) && PLANNER_ADD(planner, hooks);
}

static void ruby_plan(struct planner *planner)
{
	const u32 version = ruby_read_version(planner);
	const bool times_phases = version >= 303;
	const struct function clock = ruby_find_clock(planner->image);
	const struct layout *layout = ruby_find_layout(planner->image, version);
	struct names names;

	ruby_fill_names(&names);
	if (!times_phases || !ruby_plan_functions(planner, clock, layout, &names)) {
		layout = times_phases ? NULL : layout;
		if (!ruby_plan_timed(planner, clock, layout, &names)) {
			planner_refuse(planner,
				       "its collector's clock cannot be found; use Ruby 3.1 "
				       "or newer, on x86-64");
			return;
		}
		ruby_plan_probes(planner, layout, &names);
		if (times_phases)
			planner_note_unavailable(
				planner, "whole pauses",
				"without symbols, mark and sweep are a pause each");
	}
	if (!layout)
		planner_note_unavailable(planner, "minor or major, cause", UNCHECKED_LAYOUT);
	ruby_sampler_plan(planner, version);
}

static const struct runtime ruby = {
	.name = "ruby",
	.title = "Ruby",
	.works_in_spans = true,
	.recognise = ruby_recognise,
	.plan = ruby_plan,
	.sample = ruby_sampler_run,
};
RUNTIME(ruby);
