/*
 * The Boehm-Demers-Weiser collector. It marks with the world stopped. Before and after that, the
 * allocating thread works alone and writes most of the log, and those are stalls.
 */
#include "model/span.h"
#include "resolve/locate.h"
#include "resolve/native.h"
#include "resolve/planner.h"

#define MOST_RESTARTS 4
#define MOST_CALLS 96
#define MOST_CALLERS 64
#define SEARCHED_BYTES (256 << 20) /* each caller is looked for in all of the file's code */

enum {
	NUMBER_BEFORE = SLOT_THREAD_VARIABLE,
	HAS_MARKED, /* an incremental collection may run out of time instead */
	PROGRESS,
	IS_REQUESTED,
};

/* Of GC_try_to_collect_inner, which holds all of a collection that is not incremental. */
enum {
	OUTSIDE,
	ENTERED,
	HAS_STOPPED
};

#define AUTOMATIC(walk) TRIGGER(walk, NOTHING, NATIVE_PLACE, .flags = STEP_SAMPLED)

static bool boehm_recognise(const struct planner *planner)
{
	return image_symbol(planner->image, "GC_gcollect", NULL);
}

/* A function with no symbol is known as the one that only `mark` and its exported wrapper call. */
static u64 boehm_locate_callee(const struct image *image, const GArray *mark, const char *name)
{
	g_autofree char *wrapper = g_strconcat(name, "_external", NULL);
	g_autoptr(GArray) code = NULL;
	struct function function;

	if (locate_symbol(image, name, &function) && code_first_call(mark, function.address))
		return function.address;
	if (!locate_symbol(image, wrapper, &function))
		return 0;
	code = code_function(image, function.address, function.size);
	code_for_each(call, code) {
		g_autoptr(GArray) uses = NULL;
		bool is_shared = false;

		if (call->flow != FLOW_CALL || !code_first_call(mark, call->target))
			continue;
		uses = code_uses_of(image, call->target);
		code_for_each(use, uses)
			is_shared |= !code_at(mark, use->address) && !code_at(code, use->address);
		if (uses->len && !is_shared)
			return call->target;
	}
	return 0;
}

/* A program that names this variable has the only live copy of it. */
static struct value boehm_collection_number(const struct image *image)
{
	const u64 slot = image_import_slot(image, "GC_gc_no");

	return slot ? ADDRESS(slot, FIELD(0, 0)) : GLOBAL("GC_gc_no", FIELD(0));
}

static void boehm_add_caller(GArray *callers, u64 address)
{
	for (guint i = 0; i < callers->len; i++)
		if (g_array_index(callers, u64, i) == address)
			return;
	g_array_append_val(callers, address);
}

/* The calls within the collector that lead to a function. Distributions omit frame pointers. */
static GArray *boehm_find_calls(const struct image *image, u64 function)
{
	g_autoptr(GArray) callers = g_array_new(false, false, sizeof(u64));
	GArray *calls = g_array_new(false, false, sizeof(struct decoded));
	const struct segment *code = image_segment_at(image_segments(image), function);
	const u64 most = code ? MIN(MOST_CALLERS, SEARCHED_BYTES / code->size) : 0;

	boehm_add_caller(callers, function);
	for (guint i = 0; i < MIN(callers->len, most); i++) {
		g_autoptr(GArray) uses = code_uses_of(image, g_array_index(callers, u64, i));
		g_autoptr(GArray) imported = NULL;
		struct function caller;
		struct symbol symbol;

		if (image_function_at(image, g_array_index(callers, u64, i), &symbol)) {
			imported = code_calls_of_import(image, symbol.name);
			g_array_append_vals(uses, imported->data, imported->len);
		}
		code_for_each(use, uses) {
			if (use->flow == FLOW_NEXT ||
			    !unwind_function_at(image, use->address, &caller) ||
			    (image_function_at(image, caller.address, &symbol) &&
			     !g_str_has_prefix(symbol.name, "GC_")))
				continue;
			boehm_add_caller(callers, caller.address);
			if (use->flow == FLOW_CALL && calls->len < MOST_CALLS)
				g_array_append_vals(calls, use, 1);
		}
	}
	return calls;
}

/* From the call that stops the world to the one that restarts it, or else all of the function. */
static bool boehm_add_pause(struct planner *planner, struct function mark, bool has_stall,
			    struct value walk)
{
	g_autoptr(GArray) code = code_function(planner->image, mark.address, mark.size);
	const u64 stop = boehm_locate_callee(planner->image, code, "GC_stop_world");
	const u64 restart = boehm_locate_callee(planner->image, code, "GC_start_world");
	const struct value number = boehm_collection_number(planner->image);
	struct hook hooks[2 + MOST_RESTARTS] = {
		{"pause begins", LOCATED(mark, "GC_stopped_mark"),
		 .steps = {END(SPAN_STALL, .flags = STEP_OPTIONAL), SET(NUMBER_BEFORE, number),
			   WHEN(EQUAL(VARIABLE(PROGRESS), CONSTANT(ENTERED)),
				SET(PROGRESS, CONSTANT(HAS_STOPPED))),
			   WHEN(EQUAL(VARIABLE(PROGRESS), CONSTANT(OUTSIDE)), AUTOMATIC(walk)),
			   BEGIN(SPAN_PAUSE, TEXT("mark"))}},
		{"time to safepoint", .address = locate_after_call(planner->image, &mark, stop),
		 .found_as = "return from GC_stop_world", .optional = true,
		 .steps = {STOPPED(STOPPING_NAME)}},
		{"pause ends", LOCATED(mark, "GC_stopped_mark"), .at_returns = true,
		 .steps = {SET(HAS_MARKED, CONSTANT(true)),
			   WHEN(EQUAL(number, VARIABLE(NUMBER_BEFORE)),
				SET(HAS_MARKED, CONSTANT(false))),
			   WHEN(EQUAL(VARIABLE(HAS_MARKED), CONSTANT(true)), COLLECTION()),
			   END(SPAN_PAUSE),
			   WHEN(PLANNED(has_stall),
				WHEN(EQUAL(VARIABLE(HAS_MARKED), CONSTANT(true)),
				     BEGIN(SPAN_STALL, TEXT("finalize and start sweep"))))}},
	};
	size_t count = 2;

	if (!stop || !restart) {
		if (stop || image_symbol(planner->image, "GC_pthread_create", NULL))
			planner_note_unavailable(planner, "the pause without its log",
						 "the calls of GC_start_world were not found");
		return planner_add(planner, hooks, count + 1);
	}
	hooks[0].address = code_first_call(code, stop)->address;
	hooks[0].found_as = "call of GC_stop_world";
	hooks[2].found_as = "call of GC_start_world";
	hooks[0].size = hooks[2].size = hooks[2].at_returns = 0;
	code_for_each(call, code) {
		if (call->target != restart)
			continue;
		if (count == G_N_ELEMENTS(hooks))
			return false;
		hooks[count] = hooks[2];
		hooks[count++].address = call->address;
	}
	return planner_add(planner, hooks, count);
}

static void boehm_add_requests(struct planner *planner, struct value walk)
{
	static const char *const requests[] = {"GC_gcollect", "GC_gcollect_and_unmap",
					       "GC_try_to_collect"};

	for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
		const struct hook hook = {"explicit trigger", .symbol = requests[i],
					  .steps = {TRIGGER(walk, CONSTANT(true), NATIVE_PLACE),
						    SET(IS_REQUESTED, CONSTANT(true))}};

		planner_add(planner, &hook, 1);
	}
}

static bool boehm_add(struct planner *planner, struct function collect, struct function mark,
		      struct function finish)
{
	g_autoptr(GArray) calls = boehm_find_calls(planner->image, mark.address);
	const struct value walk = native_walk(planner, calls);
	const struct hook whole[] = {
		{"stall begins", LOCATED(collect, "GC_try_to_collect_inner"),
		 .steps = {SET(PROGRESS, CONSTANT(ENTERED)),
			   WHEN(EQUAL(VARIABLE(IS_REQUESTED), CONSTANT(false)), AUTOMATIC(walk)),
			   SET(IS_REQUESTED, CONSTANT(false)),
			   BEGIN(SPAN_STALL, TEXT("clear marks"))}},
		{"stall ends", LOCATED(collect, "GC_try_to_collect_inner"), .at_returns = true,
		 .steps = {WHEN(EQUAL(VARIABLE(PROGRESS), CONSTANT(ENTERED)), DISCARD(SPAN_STALL)),
			   SET(PROGRESS, CONSTANT(OUTSIDE)),
			   END(SPAN_STALL, .flags = STEP_OPTIONAL)}},
	};
	const struct hook incremental = {
		"stall ends, if incremental", LOCATED(finish, "GC_finish_collection"),
		.at_returns = true,
		.steps = {WHEN(EQUAL(VARIABLE(PROGRESS), CONSTANT(OUTSIDE)),
			       END(SPAN_STALL, .flags = STEP_OPTIONAL))}};

	if (!mark.address)
		return false;
	if (PLANNER_ADD(planner, whole))
		boehm_add_requests(planner, walk);
	return boehm_add_pause(planner, mark, planner_add(planner, &incremental, 1), walk);
}

static void boehm_plan(struct planner *planner)
{
	const struct image *image = planner->image;
	struct function collect = {0}, mark = {0}, finish = {0};
	s64 version;

	if (locate_returned_constant(image, "GC_get_version", &version))
		planner_set_version(planner, "%u.%u", (u8)(version >> 16), (u8)(version >> 8));
	if (!locate_symbol(image, "GC_try_to_collect_inner", &collect))
		locate_by_strings(image, "Initiating full world-stop collection!",
				  "Complete collection took", &collect);
	if (!locate_symbol(image, "GC_stopped_mark", &mark))
		locate_by_strings(image, "--> Marking for collection #",
				  "World-stopped marking took", &mark);
	if (!locate_symbol(image, "GC_finish_collection", &finish))
		locate_by_strings(image, "Finalize and initiate sweep took",
				  "In-use heap: ", &finish);
	if (!boehm_add(planner, collect, mark, finish))
		planner_refuse(planner,
			       "it is stripped, and GC_stopped_mark could not be confirmed "
			       "in it; install its debug symbols");
}

static const struct runtime boehm = {
	.name = "boehm",
	.title = "Boehm GC",
	.has_native_frames = true,
	.recognise = boehm_recognise,
	.plan = boehm_plan,
};
RUNTIME(boehm);
