/*
 * CPython. Under the GIL a collection is one pause. A free-threaded one stops the world twice, and
 * the rest of it stalls only the thread that runs it.
 *
 * From 3.13 the collector's function also chooses the generation, and may return with nothing done.
 * So the probes go where it tells gc.callbacks of "start" and "stop", which it does with or without
 * callbacks, and only for a real collection.
 *
 * The callbacks themselves are stalls. Their probes, like the one in the log of gc.DEBUG_STATS, are
 * on paths that other programs never take.
 */
#include <string.h>

#include "model/span.h"
#include "resolve/emulated.h"
#include "resolve/locate.h"
#include "resolve/planner.h"
#include "resolve/registers.h"
#include "runtimes/cpython_sampler.h"
#include "runtimes/cpython_stacks.h"

#define MOST_CALLERS 8
#define MOST_COPIES 4
#define LOG_MESSAGE "gc: collecting generation %d...\n"
#define CALLBACK_INFO "{sisnsn" /* the format of a callback's argument */
#define COLLECT_DOC "collect($module, /, generation=2)"
#define METHOD_FUNCTION 8 /* in PyMethodDef */
#define METHOD_DOC 24
#define TAG_CALLBACK 1
#define OLDEST_GENERATION 2
#define STATS_COLLECTED 24 /* in struct gc_generation_stats */
#define AS_GENERATION .size = 4, LABELS(generations)
#define STAGE SLOT_THREAD_VARIABLE
#define ITS_GENERATION (SLOT_THREAD_VARIABLE + 1)
#define IN_ITS_STOP (SLOT_THREAD_VARIABLE + 2)
#define ASKED_BY (SLOT_THREAD_VARIABLE + 3)
#define ITS_STOPS 2
#define ASKER VARIABLE(ASKED_BY, LABELS(askers))
#define NAME_ASKER WHEN(DIFFERENT(VARIABLE(ASKED_BY), CONSTANT(0)), CAUSE(ASKER))

enum stage {
	IDLE,
	COLLECTING, /* in a free-threaded build */
	STARTING,   /* in the others */
};

enum {
	BY_MODULE = 1,
	BY_C_API
};

static const char *const askers[] = {[BY_MODULE] = "gc.collect()", [BY_C_API] = "PyGC_Collect()"};
static const char *const generations[] = {"generation 0", "generation 1", "generation 2"};

struct build {
	struct cpython_layout layout;
	struct value walk;
	struct value running_thread; /* up to 3.11, where a global holds it */
};

struct collector {
	struct function function;
	u64 start, stop; /* where it calls invoke_gc_callback() */
	struct value collected;
};

static bool cpython_recognise(const struct planner *planner)
{
	return image_exports(planner->image, "PyGC_Collect");
}

/* The collector's function and its clones. Without a symbol, they are known by what they log. */
static u32 cpython_find_functions(const struct image *image, u32 minor, struct function *functions)
{
	g_autoptr(GArray) symbols = locate_functions(image, "gc_collect_main");

	if (!symbols->len && minor >= 14 && locate_symbol(image, "_PyGC_Collect", functions))
		return 1;
	if (!symbols->len || symbols->len > MOST_COPIES)
		return locate_users(image, LOG_MESSAGE, functions, MOST_COPIES);
	for (guint i = 0; i < symbols->len; i++) {
		const struct symbol *symbol = &g_array_index(symbols, struct symbol, i);

		functions[i] = (struct function){symbol->address, symbol->size};
	}
	return symbols->len;
}

static bool cpython_passes_phase(const struct image *image, const GArray *code,
				 const struct decoded *call, int argument, const char *phase)
{
	const struct decoded *setter =
		call->flow == FLOW_CALL ? code_setter(code, call, registers_argument(argument))
					: NULL;

	return setter &&
	       !g_strcmp0(image_string(image, setter->reference ?: (u64)setter->constant), phase);
}

/* The only call whose second argument is `phase`. */
static const struct decoded *cpython_find_callback(const struct image *image, const GArray *code,
						   const char *phase)
{
	const struct decoded *found = NULL;

	code_for_each(call, code) {
		if (!cpython_passes_phase(image, code, call, 1, phase))
			continue;
		if (found)
			return NULL;
		found = call;
	}
	return found;
}

static struct collector cpython_find_collector(const struct image *image, struct function function,
					       const struct cpython_layout *layout)
{
	const u32 minor = layout->minor;
	const bool is_incremental = minor == 14 && layout->micro < 5;
	struct collector collector = {function, .collected = UNKNOWN};
	const struct decoded *start, *stop;
	g_autoptr(GArray) code = NULL;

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

/* The probe gc__start follows the first lines of the log, whose writing can block. */
static void cpython_plan_log(struct planner *planner, const struct function *function)
{
	g_autoptr(GArray) code = code_function(planner->image, function->address, function->size);
	const struct decoded *use = locate_use(planner->image, code, LOG_MESSAGE);
	const struct hook hook = {"pause begins, if it is logged",
				  .address = use ? emulated_forward(code, use, 0) : 0,
				  .found_as = "the log of gc.DEBUG_STATS",
				  .steps = {BEGIN(SPAN_PAUSE, UNKNOWN)}};

	planner_add(planner, &hook, 1);
}

/* gc.collect(), by its entry in the module's table. */
static struct function cpython_find_collect(const struct image *image)
{
	const u64 doc = image_find_pointer(image, ".data",
					   image_find(image, COLLECT_DOC, strlen(COLLECT_DOC)));
	const u64 address = doc ? image_pointer(image, doc - METHOD_DOC + METHOD_FUNCTION) : 0;
	struct function function = {0};

	if (address && unwind_function_at(image, address, &function) && function.address == address)
		return function;
	return locate_symbol(image, "gc_collect", &function) ? function : (struct function){0};
}

/* These may return without collecting. The interpreter also calls the second as it shuts down. */
static void cpython_plan_requests(struct planner *planner, const struct cpython_layout *layout)
{
	const struct function collect = cpython_find_collect(planner->image);
	const struct value finalizing = ADDRESS(layout->runtime + layout->finalizing, FIELD(0));
	const struct hook hooks[] = {
		{"the collection is explicit", LOCATED(collect, "gc.collect"), .optional = true,
		 .steps = {SET(ASKED_BY, CONSTANT(BY_MODULE))}},
		{"the request is over", LOCATED(collect, "gc.collect"), .optional = true,
		 .at_returns = true, .steps = {SET(ASKED_BY, CONSTANT(0))}},
		{"the collection is explicit", .symbol = "PyGC_Collect", .optional = true,
		 .steps = {WHEN(EQUAL(finalizing, CONSTANT(0)),
				SET(ASKED_BY, CONSTANT(BY_C_API)))}},
		{"the request is over", .symbol = "PyGC_Collect", .optional = true,
		 .at_returns = true, .steps = {SET(ASKED_BY, CONSTANT(0))}},
	};

	planner_add(planner, hooks, layout->runtime ? 4 : 2);
}

/* Adds to the hook that starts a collection. `thread` may be its state. */
static void cpython_add_trigger(struct hook *hook, const struct build *build,
				struct value generation, struct value thread)
{
	const struct value asker = VARIABLE(ASKED_BY), oldest = CONSTANT(OLDEST_GENERATION);
	const bool is_known = generation.source != FROM_UNKNOWN;
	const struct hook_step sampled =
		TRIGGER(build->walk, asker, .flags = STEP_SAMPLED,
			.a = build->running_thread.source ? build->running_thread : thread);
	struct hook_step always = sampled;

	always.flags = 0;
	generation.labels = (struct labels){0};
	if (is_known)
		HOOK_APPEND(hook, WHEN(EQUAL(generation, oldest), always),
			    WHEN(DIFFERENT(generation, oldest), sampled));
	else
		HOOK_APPEND(hook, sampled);
	HOOK_APPEND(hook, NAME_ASKER);
}

static bool cpython_plan_probes(struct planner *planner, const struct build *build)
{
	struct hook probes[] = {
		{"pause begins, generation", .usdt = "python:gc__start",
		 .steps = {SET(ITS_GENERATION, ARG(0, .size = 4)),
			   WHEN(IS_CLOSED(SPAN_PAUSE), BEGIN(SPAN_PAUSE, UNKNOWN)),
			   RENAME(SPAN_PAUSE, VARIABLE(ITS_GENERATION, AS_GENERATION)),
			   COLLECTION()}},
		{"pause ends, objects collected", .usdt = "python:gc__done",
		 .steps = {COUNT(TEXT("collected"), ARG(0)), END(SPAN_PAUSE)}},
	};

	cpython_add_trigger(probes, build, VARIABLE(ITS_GENERATION), NOTHING);
	return planner_has_probe(planner, probes->usdt) && PLANNER_ADD(planner, probes);
}

static bool cpython_plan_phases(struct planner *planner, const struct build *build,
				const struct collector *collector)
{
	struct hook hooks[] = {
		{"pause begins, generation", .address = collector->start,
		 .found_as = "the collector's \"start\" callback",
		 .steps = {SET(STAGE, CONSTANT(STARTING)), SET(ITS_GENERATION, ARG(2)),
			   BEGIN(SPAN_PAUSE, ARG(2, AS_GENERATION))}},
		{"pause ends, objects collected", .address = collector->stop,
		 .found_as = "the collector's \"stop\" callback",
		 .steps = {SET(STAGE, CONSTANT(IDLE)), WHEN(IS_OPEN(SPAN_PAUSE), COLLECTION()),
			   COUNT(TEXT("collected"), collector->collected), END(SPAN_PAUSE)}},
	};

	cpython_add_trigger(hooks, build, ARG(2, .size = 4), ARG(0));
	return collector->start && PLANNER_ADD(planner, hooks);
}

/* A pause that began before the "start" callbacks begins again after each. */
static void cpython_plan_callback(struct planner *planner, const GArray *code, u64 call)
{
	const struct hook_step is_starting = EQUAL(VARIABLE(STAGE), CONSTANT(STARTING));
	const struct hook hooks[] = {
		{"callback begins", .address = call, .found_as = "call of one of gc.callbacks",
		 .steps = {WHEN(is_starting, DISCARD(SPAN_PAUSE)),
			   WHEN(IS_CLOSED(SPAN_PAUSE),
				WHEN(IS_CLOSED(SPAN_STALL),
				     BEGIN(SPAN_STALL, TEXT("callback"), .tag = TAG_CALLBACK)))}},
		{"callback ends", .address = emulated_after_call(code, code_at(code, call), 0),
		 .found_as = "return from one of gc.callbacks",
		 .steps = {END(SPAN_STALL, .tag = TAG_CALLBACK, .flags = STEP_OPTIONAL),
			   WHEN(is_starting,
				BEGIN(SPAN_PAUSE, VARIABLE(ITS_GENERATION, AS_GENERATION)),
				NAME_ASKER)}},
	};

	PLANNER_ADD(planner, hooks);
}

/* `invoker` is invoke_gc_callback(), or has it inlined for "start" and "stop". */
static bool cpython_plan_invoker(struct planner *planner, const struct function *invoker)
{
	static const char *const callees[] = {"PyObject_Vectorcall", "PyObject_CallFunction",
					      "_PyObject_CallFunction_SizeT"};
	g_autoptr(GArray) code = code_function(planner->image, invoker->address, invoker->size);
	g_autoptr(GArray) calls = g_array_new(false, false, sizeof(struct decoded));

	for (size_t i = 0; i < G_N_ELEMENTS(callees); i++) {
		g_autoptr(GArray) some = locate_calls(planner->image, code, callees[i]);

		g_array_append_vals(calls, some->data, some->len);
	}
	if (calls->len > 2)
		return false;
	code_for_each(call, calls)
		cpython_plan_callback(planner, code, call->address);
	return calls->len;
}

/* They are known by the format of their argument, which 2.7 lacks. */
static void cpython_plan_callbacks(struct planner *planner)
{
	struct function invokers[MOST_COPIES];
	const u32 count = locate_some_users(planner->image, CALLBACK_INFO, invokers, MOST_COPIES);
	bool is_found = false;

	for (u32 i = 0; i < count; i++)
		is_found |= cpython_plan_invoker(planner, &invokers[i]);
	if (!is_found && image_find(planner->image, CALLBACK_INFO, strlen(CALLBACK_INFO)))
		planner_note_unavailable(planner, "callbacks", "their calls were not found");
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
		addresses[count] = emulated_after_call(code, code_at(code, use->address),
						       STATE_REGISTER(registers_result()));
		if (!addresses[count++])
			return 0;
	}
	return count;
}

/* What sets the generation for the "start" callbacks, right before a call of the collector. */
static const struct decoded *cpython_find_told(const struct image *image, const GArray *code,
					       const struct decoded *call)
{
	while (call > (struct decoded *)code->data && (--call)->flow == FLOW_NEXT)
		;
	for (int argument = 0; argument < 2; argument++)
		if (cpython_passes_phase(image, code, call, argument, "start"))
			return code_setter(code, call, registers_argument(argument + 1));
	return NULL;
}

/* For a compiler's copies of the collector: one may be for the oldest, and one for the rest. */
static struct value cpython_ask_callers(const struct image *image, u64 function)
{
	g_autoptr(GArray) uses = code_uses_of(image, function);
	bool is_oldest = false, varies = false;

	code_for_each(use, uses) {
		g_autoptr(GArray) code = code_around(image, use->address);
		const struct decoded *call = code_at(code, use->address);
		const struct decoded *told = call ? cpython_find_told(image, code, call) : NULL;

		if (!told)
			continue;
		for (int argument = 0; told->copies && argument < 2; argument++) {
			const struct decoded *setter =
				code_setter(code, call, registers_argument(argument));

			if (setter && setter->copies == told->copies)
				return REG(registers_argument_name(argument), AS_GENERATION);
		}
		if (told->sets_constant && told->constant == OLDEST_GENERATION)
			is_oldest = true;
		else
			varies = true;
	}
	return is_oldest && !varies ? CONSTANT(OLDEST_GENERATION, AS_GENERATION) : UNKNOWN;
}

/*
 * The generation is the first argument up to 3.7, and then the second, unless the compiler has
 * dropped the first. Every version has a caller that asks for the oldest, which shows its place.
 */
static struct value cpython_find_generation(struct planner *planner, u64 function)
{
	const char *place = locate_argument(planner->image, function, 2, OLDEST_GENERATION);
	struct value told;

	if (place)
		return REG(place, AS_GENERATION);
	if (image_symbol(planner->image, "gc_collect_main", NULL))
		return ARG(1, AS_GENERATION);
	told = cpython_ask_callers(planner->image, function);
	if (told.source == FROM_UNKNOWN)
		planner_note_unavailable(planner, "generation",
					 "no caller shows which argument it is");
	return told;
}

static bool cpython_plan_function(struct planner *planner, const struct build *build,
				  struct function function)
{
	const u32 minor = build->layout.minor;
	const struct value generation = cpython_find_generation(planner, function.address);
	u64 returns[MOST_CALLERS];
	size_t count =
		minor < 13 ? cpython_find_returns(planner->image, function.address, returns) : 0;
	struct hook hooks[1 + MOST_CALLERS] = {
		{"pause begins, generation", .address = function.address, .size = function.size,
		 .found_as = "the collector's function",
		 .steps = {BEGIN(SPAN_PAUSE, generation, .flags = count ? 0 : STEP_REENTRANT),
			   COLLECTION()}},
		{"pause ends, objects collected", .address = function.address,
		 .size = function.size, .found_as = "the collector's function", .at_returns = true,
		 .steps = {COUNT(TEXT("collected"), RESULT()), END(SPAN_PAUSE)}},
	};

	cpython_add_trigger(hooks, build, generation, REG(registers_argument_name(0)));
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
					       .steps = {SET(IN_ITS_STOP, VARIABLE(STAGE))}};
	}
	return count == ITS_STOPS && PLANNER_ADD(planner, hooks);
}

static bool cpython_plan_free_threaded(struct planner *planner, const struct build *build,
				       const struct collector *collector)
{
	const struct value generation = VARIABLE(ITS_GENERATION, AS_GENERATION);
	const bool knows_stops = cpython_plan_own_stops(planner, collector->function);
	const struct value is_pause = VARIABLE(knows_stops ? IN_ITS_STOP : STAGE);
	const struct hook hooks[] = {
		{"cycle begins, generation", .address = collector->start,
		 .found_as = "the collector's \"start\" callback",
		 .steps = {SET(STAGE, CONSTANT(COLLECTING)), SET(ITS_GENERATION, ARG(2)),
			   TRIGGER(build->walk, VARIABLE(ASKED_BY), .a = ARG(0)),
			   CYCLE_BEGIN(generation, ASKER), BEGIN(SPAN_STALL, generation)}},
		{"stop begins", .symbol = "stop_the_world",
		 .steps = {BEGIN(SPAN_OTHER_STOP, TEXT("stop the world")),
			   WHEN(EQUAL(is_pause, CONSTANT(COLLECTING)), END(SPAN_STALL),
				RETYPE(SPAN_PAUSE), RENAME(SPAN_PAUSE, generation))}},
		{"time to safepoint", .symbol = "stop_the_world", .at_returns = true,
		 .optional = true, .steps = {STOPPED(STOPPING_NAME)}},
		{"stop ends", .symbol = "start_the_world", .at_returns = true,
		 .steps = {END(SPAN_PAUSE),
			   WHEN(EQUAL(is_pause, CONSTANT(COLLECTING)),
				SET(IN_ITS_STOP, CONSTANT(IDLE)), BEGIN(SPAN_STALL, generation))}},
		{"cycle ends, objects collected", .address = collector->stop,
		 .found_as = "the collector's \"stop\" callback",
		 .steps = {SET(STAGE, CONSTANT(IDLE)),
			   COUNT(TEXT("collected"), collector->collected), END(SPAN_STALL),
			   CYCLE_END()}},
	};

	if (!knows_stops)
		planner_note_unavailable(planner, "finalizers' stops apart",
					 "the collector's own two calls were not found");
	return PLANNER_ADD(planner, hooks);
}

static bool cpython_plan_collector(struct planner *planner, const struct build *build,
				   struct function function)
{
	const struct collector collector =
		cpython_find_collector(planner->image, function, &build->layout);

	if (collector.start && collector.collected.source == FROM_UNKNOWN)
		planner_note_unavailable(planner, "objects collected", UNCHECKED_LAYOUT);
	if (build->layout.is_free_threaded)
		return cpython_plan_free_threaded(planner, build, &collector);
	return cpython_plan_phases(planner, build, &collector) ||
	       cpython_plan_function(planner, build, function);
}

static struct value cpython_find_running_thread(const struct image *image,
						const struct cpython_layout *layout)
{
	static const char getter[] = "_PyThreadState_UncheckedGet";
	u64 address;
	s32 field;

	if (!layout->runtime || layout->minor >= 12)
		return NOTHING;
	/* A library reaches _PyRuntime through a pointer. */
	address = locate_fields(image, getter, sizeof(u64), &field, 1)
			  ? layout->runtime + field
			  : locate_returned_global(image, getter);
	return address ? ADDRESS(address, FIELD(0)) : NOTHING;
}

static void cpython_plan(struct planner *planner)
{
	const struct cpython_layout layout = cpython_layout_find(planner->image);
	const bool is_free_threaded = layout.is_free_threaded;
	const struct build build = {layout, cpython_stacks_walk(planner, &layout),
				    cpython_find_running_thread(planner->image, &layout)};
	struct function functions[MOST_COPIES];
	bool has_probes, is_found;
	u32 count;

	if (layout.minor)
		planner_set_version(planner, "3.%u%s", layout.minor,
				    is_free_threaded ? ", free-threaded" : "");
	has_probes = !is_free_threaded && cpython_plan_probes(planner, &build);
	count = cpython_find_functions(planner->image, layout.minor, functions);
	is_found = has_probes || count == 1 || (count && !is_free_threaded);
	for (u32 i = 0; is_found && i < count; i++)
		if (has_probes)
			cpython_plan_log(planner, &functions[i]);
		else
			is_found = cpython_plan_collector(planner, &build, functions[i]);
	if (!is_found) {
		planner_refuse(planner, "its collector cannot be found in this build; install its "
					"debug symbols, or build it --with-dtrace");
		return;
	}
	cpython_plan_callbacks(planner);
	cpython_plan_requests(planner, &layout);
	cpython_sampler_plan(planner, &layout);
}

static const struct runtime cpython = {
	.name = "cpython",
	.title = "CPython",
	.works_in_spans = true,
	.recognise = cpython_recognise,
	.plan = cpython_plan,
	.sample = cpython_sampler_run,
	.name_frame = cpython_stacks_name,
};
RUNTIME(cpython);
