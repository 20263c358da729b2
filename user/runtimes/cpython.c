/*
 * CPython. Under the GIL a collection is one pause. A free-threaded one stops the world twice, and
 * the rest of it stalls only the thread that runs it.
 *
 * From 3.13 the collector's function also chooses the generation, and may return with nothing done.
 * So the probes go where it tells gc.callbacks of "start" and "stop", which it does with or without
 * callbacks, and only for a real collection.
 */
#include <string.h>

#include "model/span.h"
#include "resolve/emulated.h"
#include "resolve/planner.h"
#include "resolve/registers.h"

#define MOST_CALLERS 8
#define STATS_COLLECTED 24 /* in struct gc_generation_stats */
#define GENERATION(number) ARG(number, .size = 4, LABELS(generations))
#define COLLECTING SLOT_THREAD_VARIABLE
#define ITS_GENERATION (SLOT_THREAD_VARIABLE + 1)
#define IN_ITS_STOP (SLOT_THREAD_VARIABLE + 2)
#define ITS_STOPS 2

static const char *const generations[] = {"generation 0", "generation 1", "generation 2"};

struct collector {
	struct function function;
	u64 start, stop; /* where it calls invoke_gc_callback() */
	struct value collected;
};

static bool cpython_recognise(const struct planner *planner)
{
	return image_exports(planner->image, "PyGC_Collect");
}

/* In a stripped file: the function that has this debugging message, perhaps in its .cold part. */
static struct function cpython_locate_collector(const struct image *image)
{
	static const char message[] = "gc: collecting generation %d...\n";
	g_autoptr(GArray) uses = code_uses_of(image, image_find(image, message, sizeof(message)));
	g_autoptr(GArray) code = NULL;
	struct function part, whole;

	if (uses->len != 1 ||
	    !unwind_function_at(image, g_array_index(uses, struct decoded, 0).address, &part))
		return (struct function){0};
	if (!part.is_fragment)
		return part;
	code = code_decode(image, part.address, part.size);
	code_for_each(jump, code)
		if (jump->flow == FLOW_JUMP && unwind_function_at(image, jump->target, &whole) &&
		    !whole.is_fragment)
			return whole;
	return (struct function){0};
}

/* The only call whose second argument is `phase`. */
static const struct decoded *cpython_find_callback(const struct image *image, const GArray *code,
						   const char *phase)
{
	const struct decoded *found = NULL;

	code_for_each(call, code) {
		const struct decoded *setter =
			call->flow == FLOW_CALL ? code_setter(code, call, registers_argument(1))
						: NULL;

		if (!setter ||
		    g_strcmp0(image_string(image, setter->reference ? setter->reference
								    : (u64)setter->constant),
			      phase) != 0)
			continue;
		if (found)
			return NULL;
		found = call;
	}
	return found;
}

static struct collector cpython_find_collector(const struct image *image, u32 version)
{
	const u32 minor = version >> 16 & 0xff, micro = version >> 8 & 0xff;
	const bool is_incremental = minor == 14 && micro < 5;
	struct collector collector = {.collected = UNKNOWN};
	const struct decoded *start, *stop;
	g_autoptr(GArray) code = NULL;
	struct symbol symbol;

	if (image_symbol(image, "gc_collect_main", &symbol) ||
	    (minor >= 14 && image_symbol(image, "_PyGC_Collect", &symbol)))
		collector.function = (struct function){symbol.address, symbol.size};
	else
		collector.function = cpython_locate_collector(image);
	if (minor < 13)
		return collector;
	code = code_function(image, collector.function.address, collector.function.size);
	start = cpython_find_callback(image, code, "start");
	stop = cpython_find_callback(image, code, "stop");
	if (!start || !stop || !start->target || start->target != stop->target)
		return collector;
	collector.start = start->address;
	collector.stop = stop->address;
	if (minor <= 14 && !is_incremental)
		collector.collected = ARG(3);
	else if (minor == 15)
		collector.collected = ARG(3, FIELD(STATS_COLLECTED));
	return collector;
}

static bool cpython_plan_probes(struct planner *planner)
{
	const struct hook probes[] = {
		{"pause begins, generation", .usdt = "python:gc__start",
		 .steps = {BEGIN(SPAN_PAUSE, GENERATION(0)), COLLECTION()}},
		{"pause ends, objects collected", .usdt = "python:gc__done",
		 .steps = {COUNT(TEXT("collected"), ARG(0)), END(SPAN_PAUSE)}},
	};

	return planner_has_probe(planner, probes->usdt) && PLANNER_ADD(planner, probes);
}

static bool cpython_plan_callbacks(struct planner *planner, const struct collector *collector)
{
	const struct hook hooks[] = {
		{"pause begins, generation", .address = collector->start,
		 .found_as = "the collector's \"start\" callback",
		 .steps = {BEGIN(SPAN_PAUSE, GENERATION(2)), COLLECTION()}},
		{"pause ends, objects collected", .address = collector->stop,
		 .found_as = "the collector's \"stop\" callback",
		 .steps = {COUNT(TEXT("collected"), collector->collected), END(SPAN_PAUSE)}},
	};

	return collector->start && PLANNER_ADD(planner, hooks);
}

/* Where each call of the function comes back, which is cheaper to probe than its return. */
static size_t cpython_find_returns(const struct image *image, u64 function, u64 *addresses)
{
	g_autoptr(GArray) uses = code_uses_of(image, function);
	size_t count = 0;

	code_for_each(use, uses) {
		g_autoptr(GArray) code = NULL;
		struct function caller;

		if (count == MOST_CALLERS || !unwind_function_at(image, use->address, &caller))
			return 0;
		code = code_function(image, caller.address, caller.size);
		addresses[count] = 0;
		code_for_each(call, code)
			if (call->address == use->address)
				addresses[count] = emulated_after_call(
					code, call, STATE_REGISTER(registers_result()));
		if (!addresses[count++])
			return 0;
	}
	return count;
}

static bool cpython_plan_function(struct planner *planner, struct function function, u32 minor)
{
	u64 returns[MOST_CALLERS];
	size_t count =
		minor < 13 ? cpython_find_returns(planner->image, function.address, returns) : 0;
	struct hook hooks[1 + MOST_CALLERS] = {
		{"pause begins, generation", .address = function.address, .size = function.size,
		 .found_as = "the collector's function",
		 .steps = {BEGIN(SPAN_PAUSE, GENERATION(1), .flags = count ? 0 : STEP_REENTRANT),
			   COLLECTION()}},
		{"pause ends, objects collected", .address = function.address,
		 .size = function.size, .found_as = "the collector's function", .at_returns = true,
		 .steps = {COUNT(TEXT("collected"), RESULT()), END(SPAN_PAUSE)}},
	};

	for (size_t i = 0; i < count; i++) {
		hooks[1 + i] = hooks[1];
		hooks[1 + i].address = returns[i];
		hooks[1 + i].size = hooks[1 + i].at_returns = 0;
		hooks[1 + i].found_as = "a return from the collector's function";
	}
	if (!planner_add(planner, hooks, 1 + MAX(count, 1)))
		return false;
	if (minor >= 13)
		planner_note_unavailable(planner, "generation of automatic collections",
					 "this build has inlined the call that tells it");
	return true;
}

/* Marks the collector's own calls to stop the world, since a finalizer may make others. */
static bool cpython_plan_own_stops(struct planner *planner, struct function function)
{
	g_autoptr(GArray) code = NULL;
	struct hook hooks[ITS_STOPS];
	struct symbol inner, stop = {0}, wrapper = {0};
	size_t count = 0;

	if (image_symbol(planner->image, "gc_collect_internal", &inner))
		function = (struct function){inner.address, inner.size};
	image_symbol(planner->image, "stop_the_world", &stop);
	image_symbol(planner->image, "_PyEval_StopTheWorld", &wrapper);
	code = code_function(planner->image, function.address, function.size);
	code_for_each(call, code) {
		if (call->flow != FLOW_CALL || !call->target ||
		    (call->target != stop.address && call->target != wrapper.address))
			continue;
		if (count == ITS_STOPS)
			return false;
		hooks[count++] = (struct hook){"the stop is a pause", .address = call->address,
					       .found_as = "the collector's call to stop the world",
					       .steps = {SET(IN_ITS_STOP, VARIABLE(COLLECTING))}};
	}
	return count == ITS_STOPS && PLANNER_ADD(planner, hooks);
}

static bool cpython_plan_free_threaded(struct planner *planner, const struct collector *collector)
{
	const struct value generation = VARIABLE(ITS_GENERATION, .size = 4, LABELS(generations));
	const bool knows_stops = cpython_plan_own_stops(planner, collector->function);
	const struct value is_pause = VARIABLE(knows_stops ? IN_ITS_STOP : COLLECTING);
	const struct hook hooks[] = {
		{"cycle begins, generation", .address = collector->start,
		 .found_as = "the collector's \"start\" callback",
		 .steps = {SET(COLLECTING, CONSTANT(true)), SET(ITS_GENERATION, ARG(2)),
			   CYCLE_BEGIN(generation, UNKNOWN), BEGIN(SPAN_STALL, generation)}},
		{"stop begins", .symbol = "stop_the_world",
		 .steps = {BEGIN(SPAN_OTHER_STOP, TEXT("stop the world")),
			   WHEN(EQUAL(is_pause, CONSTANT(true)), END(SPAN_STALL),
				RETYPE(SPAN_PAUSE), RENAME(SPAN_PAUSE, generation))}},
		{"time to safepoint", .symbol = "stop_the_world", .at_returns = true,
		 .optional = true, .steps = {STOPPED(STOPPING_NAME)}},
		{"stop ends", .symbol = "start_the_world", .at_returns = true,
		 .steps = {END(SPAN_PAUSE),
			   WHEN(EQUAL(is_pause, CONSTANT(true)), SET(IN_ITS_STOP, CONSTANT(false)),
				BEGIN(SPAN_STALL, generation))}},
		{"cycle ends, objects collected", .address = collector->stop,
		 .found_as = "the collector's \"stop\" callback",
		 .steps = {SET(COLLECTING, CONSTANT(false)),
			   COUNT(TEXT("collected"), collector->collected), END(SPAN_STALL),
			   CYCLE_END()}},
	};

	if (!knows_stops)
		planner_note_unavailable(planner, "finalizers' stops apart",
					 "the collector's own two calls were not found");
	return PLANNER_ADD(planner, hooks);
}

static void cpython_plan(struct planner *planner)
{
	const bool is_free_threaded = image_exports(planner->image, "_Py_MergeZeroLocalRefcount");
	struct collector collector;
	u32 version = 0, minor;

	if (image_read_u32(planner->image, "Py_Version", &version))
		planner_set_version(planner, "%u.%u%s", version >> 24, version >> 16 & 0xff,
				    is_free_threaded ? ", free-threaded" : "");
	if (!is_free_threaded && cpython_plan_probes(planner))
		return;
	minor = version >> 16 & 0xff;
	collector = cpython_find_collector(planner->image, version);
	if (is_free_threaded ? !cpython_plan_free_threaded(planner, &collector)
			     : !cpython_plan_callbacks(planner, &collector) &&
				       !cpython_plan_function(planner, collector.function, minor))
		planner_refuse(planner, "its collector cannot be found in this build; install its "
					"debug symbols, or build it --with-dtrace");
	else if (collector.start && collector.collected.source == FROM_UNKNOWN)
		planner_note_unavailable(planner, "objects collected", UNCHECKED_LAYOUT);
}

static const struct runtime cpython = {
	.name = "cpython",
	.title = "CPython",
	.recognise = cpython_recognise,
	.plan = cpython_plan,
};
RUNTIME(cpython);
