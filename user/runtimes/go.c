/*
 * Go. A cycle stops the world twice, and marks concurrently between. A stop is known to be GC by
 * what runs inside it, which needs nothing that changes between versions.
 *
 * Pauses last some microseconds, so every probe inside one is on an emulated instruction. Sweep
 * termination ends where the runtime reads its clock, after waking the threads. For mark
 * termination it reads the clock early, so that ends when the processors have been released.
 */
#include <string.h>

#include "model/span.h"
#include "resolve/emulated.h"
#include "resolve/gotable.h"
#include "resolve/native.h"
#include "runtimes/go_sampler.h"
#include "runtimes/go_stacks.h"

#define BUILD_INFO ".go.buildinfo"
#define BUILD_INFO_VERSION 32 /* a length, and then text such as "go1.24.3" */
#define MOST_CLOSURES 9
#define LONGEST_EPILOGUE 16 /* instructions */

#define STOP_KIND SLOT_THREAD_VARIABLE
#define REASON (SLOT_THREAD_VARIABLE + 2)
/* Tells runtimes apart: a c-shared library has its own, and a plugin shares its host's. */
#define CONTROLLER (SLOT_THREAD_VARIABLE + 3)
enum {
	OTHER,
	SWEEP_TERMINATION,
	MARK_TERMINATION
};

/* A call can nest, go on in another thread, and have its stack moved. Its depth stays the same. */
#define DEPTH (SLOT_THREAD_VARIABLE + 1)
#define STACK_TOP 8 /* in a goroutine; cgo depends on it */
#define FIND_DEPTH \
	SET(DEPTH, REG(GO_GOROUTINE, FIELD(STACK_TOP)), .b = REG("sp"), .flags = STEP_SUBTRACT)
#define THIS_CALL .b = REG(GO_GOROUTINE), .c = VARIABLE(DEPTH)

/* Of startCycle(now, procs, trigger) and resetLive(bytesMarked), with their receiver. */
#define CYCLE_ARGUMENT_BYTES 48
#define MARKED_ARGUMENT_BYTES 16
#define MOST_REASONS 64
#define MARKING (SLOT_PROCESS_VARIABLE + GO_MARKING_NS)
#define ADD_TIME(offset) SET(MARKING, VARIABLE(MARKING), .b = REG(GO_ARG_0, FIELD(offset)))

#define FORCED 2 /* by runtime.GC, which debug.FreeOSMemory calls too */
static const char *const causes[] = {"heap goal", "timer", [FORCED] = "forced"};

static bool go_recognise(const struct planner *planner)
{
	struct section section;

	/* A plugin may have neither section, and starts cycles in its own copy of the code. */
	return image_section(planner->image, BUILD_INFO, &section) ||
	       image_section(planner->image, ".gopclntab", &section) ||
	       image_exports(planner->image, "runtime.gcController");
}

static void go_read_version(struct planner *planner)
{
	struct section info;
	guint64 minor;
	char text[16];

	if (!image_section(planner->image, BUILD_INFO, &info) ||
	    info.size < BUILD_INFO_VERSION + sizeof(text))
		return;
	memcpy(text, info.bytes + BUILD_INFO_VERSION + 1, sizeof(text) - 1);
	text[MIN(info.bytes[BUILD_INFO_VERSION], sizeof(text) - 1)] = 0;
	if (!g_str_has_prefix(text, "go1."))
		return;
	minor = MIN(g_ascii_strtoull(text + strlen("go1."), NULL, 10), G_MAXUINT16);
	planner_set_version(planner, "1.%u", (unsigned int)minor);
}

static GArray *go_decode(const struct gotable *table, struct function function)
{
	return code_decode(table->image, function.address, function.size);
}

/* The function's only call of `callee`, or NULL. */
static const struct decoded *go_only_call(const struct gotable *table, const GArray *code,
					  const char *callee)
{
	const struct decoded *found = NULL;

	code_for_each(call, code) {
		if (call->flow != FLOW_CALL ||
		    g_strcmp0(gotable_name_at(table, call->target), callee) != 0)
			continue;
		if (found)
			return NULL;
		found = call;
	}
	return found;
}

/* The last emulated instruction on the way to the function's return, or else the return. */
static u64 go_near_return(const struct gotable *table, struct function function)
{
	g_autoptr(GArray) code = go_decode(table, function);
	const struct decoded *exit = NULL, *first = (struct decoded *)code->data;

	code_for_each(instruction, code)
		if (instruction->flow == FLOW_RETURN)
			exit = instruction;
	if (!exit)
		return 0;
	for (const struct decoded *at = exit; at > first && exit - at < LONGEST_EPILOGUE; at--) {
		if (at->is_emulated)
			return at->address;
		if (code_first_call(code, at->address))
			break;
	}
	return exit->address;
}

/*
 * From 1.22 the runtime leaves out its wait for the scheduler's lock, in which all threads still
 * run: it reads its clock, and goes straight on to preempt them. 0 if the function is not like
 * that.
 */
static u64 go_find_request(const struct gotable *table, struct function stop)
{
	g_autoptr(GArray) code = go_decode(table, stop);
	bool has_read_clock = false;

	code_for_each(at, code) {
		const char *callee =
			at->flow == FLOW_CALL ? gotable_name_at(table, at->target) : NULL;

		if (!g_strcmp0(callee, "runtime.preemptall"))
			return has_read_clock ? at->address : 0;
		if (at->flow != FLOW_NEXT)
			has_read_clock = !g_strcmp0(callee, "runtime.nanotime1");
	}
	return 0;
}

/* Mark termination starts the world again, from a closure, if it finds that work is left. */
static struct function go_find_restart(const struct gotable *table)
{
	for (int i = 1; i <= MOST_CLOSURES; i++) {
		g_autofree char *name = g_strdup_printf("runtime.gcMarkDone.func%d", i);
		struct function closure = gotable_function(table, name);
		g_autoptr(GArray) code = go_decode(table, closure);

		if (go_only_call(table, code, "runtime.startTheWorldWithSema"))
			return closure;
	}
	return (struct function){0};
}

/* The text of the Go string at an address, or NULL. */
static char *go_read_string(const struct image *image, u64 address)
{
	const char *text;
	u64 size;

	if (!image_read(image, address + sizeof(u64), &size, sizeof(size)) || !size ||
	    size >= NAME_SIZE)
		return NULL;
	text = image_bytes(image, image_pointer(image, address), size);
	return text ? g_strndup(text, size) : NULL;
}

/* The address of runtime.stwReasonStrings, which is known by its second entry; or 0. */
static u64 go_find_reasons(const struct image *image)
{
	static const char second[] = "GC mark termination";
	const u64 size = strlen(second);
	struct section data;

	if (!image_section(image, ".data", &data))
		return 0;
	for (u64 at = 0; at + 4 * sizeof(u64) <= data.size; at += sizeof(u64)) {
		g_autofree char *text =
			memcmp(data.bytes + at + 3 * sizeof(u64), &size, sizeof(size))
				? NULL
				: go_read_string(image, data.address + at + 16);

		if (!g_strcmp0(text, second))
			return data.address + at;
	}
	return 0;
}

/* Why the world is stopped, in the runtime's words but for those that have better known ones. */
static GPtrArray *go_read_reasons(const struct image *image)
{
	static const char *const better[][2] = {{"write heap dump", "heap dump"},
						{"all goroutines stack trace", "stack trace"},
						{"read mem stats", "ReadMemStats"}};
	GPtrArray *reasons = g_ptr_array_new_with_free_func(g_free);
	const u64 first = go_find_reasons(image);
	char *text;

	while (first && reasons->len < MOST_REASONS &&
	       (text = go_read_string(image, first + 16ULL * reasons->len))) {
		for (size_t i = 0; i < G_N_ELEMENTS(better); i++) {
			if (strcmp(text, better[i][0]) != 0)
				continue;
			g_free(text);
			text = g_strdup(better[i][1]);
		}
		g_ptr_array_add(reasons, text);
	}
	return reasons;
}

/*
 * The goroutine that has won the right to start a cycle sees to the workers, and only then stops
 * the world. It was forced if it returns to runtime.GC. Has no address if the code is not like
 * that.
 */
static struct hook go_find_early_trigger(struct planner *planner, const struct gotable *table)
{
	struct walker *w = walker_new(planner);

	native_add_frame(w, walker_slot(w, SLOT_PROBED), NATIVE_CALLING);
	const struct value walk = native_finish_go(w);
	g_autoptr(GArray) start = go_decode(table, gotable_function(table, "runtime.gcStart"));
	g_autoptr(GArray) force = go_decode(table, gotable_function(table, "runtime.GC"));
	const struct decoded *call = go_only_call(table, start, "runtime.gcBgMarkStartWorkers");
	const struct decoded *forces = go_only_call(table, force, "runtime.gcStart");
	const struct value returns = REG(GO_FRAME, FIELD(sizeof(u64)));
	const struct value forced = forces ? ADDRESS(forces->address + forces->size) : CONSTANT(0);

	return (struct hook){
		"trigger", .address = call && (forces || !force->len) ? call->address : 0,
		.found_as = "call of runtime.gcBgMarkStartWorkers",
		.steps = {WHEN(EQUAL(returns, forced),
			       TRIGGER(walk, CONSTANT(true), NATIVE_PLACE, .flags = STEP_SHARED)),
			  WHEN(DIFFERENT(returns, forced),
			       TRIGGER(walk, CONSTANT(false), NATIVE_PLACE,
				       .flags = STEP_SHARED | STEP_SAMPLED))}};
}

static bool go_plan_hooks(struct planner *planner, const struct gotable *table)
{
	const struct go_offsets offsets = go_sampler_plan(planner, table);
	const s32 live = offsets.heap_live, times = offsets.times;
	const struct function stop = gotable_function(table, "runtime.stopTheWorldWithSema");
	const struct function cycle =
		gotable_function(table, "runtime.(*gcControllerState).startCycle");
	const struct function marked =
		gotable_function(table, "runtime.(*gcControllerState).resetLive");
	const struct function assist = gotable_function(table, "runtime.gcAssistAlloc");
	const u64 request = go_find_request(table, stop);
	const struct function restart = go_find_restart(table);
	g_autoptr(GArray) start =
		go_decode(table, gotable_function(table, "runtime.startTheWorldWithSema"));
	const u64 released =
		emulated_after_call(start, go_only_call(table, start, "runtime.procresize"), 0);
	const u64 woken =
		emulated_after_call(start, go_only_call(table, start, "runtime.nanotime1"), 0);
	const bool has_cause = gotable_argument_bytes(table, cycle) == CYCLE_ARGUMENT_BYTES;
	const bool has_heap = gotable_argument_bytes(table, marked) == MARKED_ARGUMENT_BYTES;
	g_autoptr(GPtrArray) reasons = go_read_reasons(table->image);
	const bool has_reason = reasons->len && gotable_argument_bytes(table, stop) == 8;
	const struct value cause = has_cause ? REG(GO_ARG_3) : UNKNOWN;
	const struct value walk = native_finish_go(walker_new(planner));
	const struct hook early = go_find_early_trigger(planner, table);
	const struct hook hooks[] = {
		{"reason for a stop", GO_AT(stop, "runtime.stopTheWorldWithSema"),
		 .steps = {SET(REASON, REG(GO_ARG_0, .size = 1)), SET(STOP_KIND, CONSTANT(OTHER))}},
		{"stop begins", .address = request ? request : stop.address,
		 .size = request ? 0 : stop.size,
		 .found_as =
			 request ? "call of runtime.preemptall" : "runtime.stopTheWorldWithSema",
		 .steps = {BEGIN(SPAN_OTHER_STOP,
				 has_reason ? VARIABLE(REASON,
						       .labels = {(const char **)reasons->pdata,
								  reasons->len})
					    : TEXT("stop the world"),
				 .flags = STEP_RESTARTS),
			   GO_AWAIT_THREADS}},
		{"time to stop", .address = go_near_return(table, stop),
		 .found_as = "end of runtime.stopTheWorldWithSema", .optional = true,
		 .steps = {STOPPED(STOPPING_NAME), GO_THREADS_STOPPED}},
		/* Growing the stack runs a function's entry again. */
		{early.address ? "sweep termination" : "sweep termination, trigger",
		 GO_AT(cycle, "runtime.(*gcControllerState).startCycle"),
		 .steps = {WHEN(DIFFERENT(VARIABLE(STOP_KIND), CONSTANT(SWEEP_TERMINATION)),
				SET(CONTROLLER, REG(GO_ARG_0)),
				SET(STOP_KIND, CONSTANT(SWEEP_TERMINATION)), RETYPE(SPAN_PAUSE),
				RENAME(SPAN_PAUSE, TEXT("sweep termination")),
				WHEN(PLANNED(!early.address),
				     WHEN(EQUAL(cause, CONSTANT(FORCED)),
					  TRIGGER(walk, CONSTANT(true), NATIVE_PLACE)),
				     WHEN(DIFFERENT(cause, CONSTANT(FORCED)),
					  TRIGGER(walk, CONSTANT(false), NATIVE_PLACE,
						  .flags = STEP_SAMPLED))),
				CYCLE_BEGIN(TEXT("mark and sweep"),
					    has_cause ? REG(GO_ARG_3, LABELS(causes)) : UNKNOWN))}},
		{"mark termination, live heap, GC CPU",
		 GO_AT(marked, "runtime.(*gcControllerState).resetLive"),
		 .steps = {SET(STOP_KIND, CONSTANT(MARK_TERMINATION)), RETYPE(SPAN_PAUSE),
			   RENAME(SPAN_PAUSE, TEXT("mark termination")),
			   HEAP(live ? REG(GO_ARG_0, FIELD(live)) : UNKNOWN,
				has_heap ? REG(GO_ARG_1) : UNKNOWN, .type = LIVE_WHOLE),
			   END(SPAN_CONCURRENT, .b = REG(GO_ARG_0),
			       .flags = STEP_BEFORE_STOP | STEP_OPTIONAL),
			   WHEN(PLANNED(times), ADD_TIME(times), ADD_TIME(times + 8),
				ADD_TIME(times + 16), ADD_TIME(times + 24))}},
		{"mark termination gives up", GO_AT(restart, "closure of runtime.gcMarkDone"),
		 .optional = true,
		 .steps = {RETYPE(SPAN_PAUSE), RENAME(SPAN_PAUSE, TEXT("mark termination"))}},
		{"mark termination ends", .address = released,
		 .found_as = "return from runtime.procresize",
		 .steps = {WHEN(EQUAL(VARIABLE(STOP_KIND), CONSTANT(MARK_TERMINATION)),
				END(SPAN_PAUSE), CYCLE_END(.flags = STEP_OPTIONAL))}},
		{"other stops end, concurrent mark", .address = woken ? woken : released,
		 .found_as = "end of runtime.startTheWorldWithSema",
		 .steps = {END(SPAN_PAUSE, .flags = STEP_OPTIONAL),
			   WHEN(EQUAL(VARIABLE(STOP_KIND), CONSTANT(SWEEP_TERMINATION)),
				BEGIN(SPAN_CONCURRENT, TEXT("mark"), .b = VARIABLE(CONTROLLER)))}},
		{"assist begins", GO_AT(assist, "runtime.gcAssistAlloc"), .classes = CLASS_DETAIL,
		 .optional = true,
		 .steps = {FIND_DEPTH,
			   BEGIN(SPAN_STALL, TEXT("assist"), THIS_CALL, .flags = STEP_RESTARTS)}},
		{"assist ends", GO_AT(assist, "runtime.gcAssistAlloc"), .at_returns = true,
		 .classes = CLASS_DETAIL, .optional = true,
		 .steps = {FIND_DEPTH, END(SPAN_STALL, THIS_CALL)}},
	};

	if (!PLANNER_ADD(planner, hooks))
		return false;
	if (early.address)
		planner_add(planner, &early, 1);
	go_stacks_plan_late(planner, table);
	go_stacks_plan_allocations(planner, table, walk);
	if (!has_cause)
		planner_note_unavailable(planner, early.address ? "cause" : "cause, trigger",
					 UNCONFIRMED_LAYOUT);
	if (!live || !has_heap)
		planner_note_unavailable(planner, has_heap ? "heap before" : "heap",
					 UNCONFIRMED_LAYOUT);
	return true;
}

static void go_plan(struct planner *planner)
{
	struct gotable table;

	go_read_version(planner);
	if (!gotable_open(planner->image, &table))
		planner_refuse(planner, "its table of functions cannot be read; build it with Go "
					"1.18 or newer, and do not obfuscate it");
	else if (!go_plan_hooks(planner, &table))
		planner_refuse(planner,
			       "its runtime lacks a function that gcbpf probes; "
			       "`gcbpf list` names it, and a newer gcbpf may know this Go");
}

static const struct runtime go = {
	.name = "go",
	.title = "Go",
	.recognise = go_recognise,
	.plan = go_plan,
	.sample = go_sampler_run,
	.works_in_spans = true,
	.works_mostly_elsewhere = true,
	.samples_allocations = true,
	.has_native_frames = true,
};
RUNTIME(go);
