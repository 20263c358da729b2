/*
 * Every stop is a safepoint, and the name of its VM operation tells whether it is GC. Operations
 * are renumbered between versions, so their names are read from the file.
 */
#include "runtimes/hotspot_stops.h"

#include <string.h>

#include "model/span.h"
#include "resolve/emulated.h"
#include "resolve/locate.h"
#include "runtimes/hotspot_clock.h"
#include "runtimes/hotspot_pools.h"
#include "runtimes/hotspot_stacks.h"

#define OPERATIONS 128
#define NO_OPERATION "no operation"
#define WIDEST_CLASSES (4 << 20) /* bytes between the first and last table of virtual functions */
#define OPERATION(...) \
	GLOBAL("_ZN16SafepointTracing13_current_typeE", FIELD(0), .size = 4, __VA_ARGS__)

#define RECORDS_BEGIN "_ZN14RuntimeService22record_safepoint_begin*"
#define BEGIN_STOP(name)                                                 \
	BEGIN(SPAN_OTHER_STOP, name), SET(HELD, CONSTANT(HELD_NOTHING)), \
		SET(KNOWS_STOPS, CONSTANT(G_MAXINT32))

/* Before JDK 13 a stop runs all of the operations that wait. */
#define HAS_GC_OPERATION SLOT_PROCESS_VARIABLE
#define OPERATION_CLASS (SLOT_PROCESS_VARIABLE + 1)

/* The first pattern that matches gives a GC operation its name. With none, it keeps its own. */
static const char *const gc_operations[][2] = {
	{"*CollectForAllocation", "young"},
	{"ParallelGCFailedAllocation", "young"},
	{"G1IncCollectionPause", "young"},
	{"GenCollectFullConcurrent", "young"},
	{"G1TryInitiateConcMark", "young"},
	{"CollectFor*Allocation", "young"},
	{"*CollectFull", "full"},
	{"*GCCollect", "full"},
	{"ParallelGCSystemGC", "full"},
	{"G1Concurrent", "remark or cleanup"},
	{"CGC_Operation", "remark or cleanup"},
	{"CMS_Initial_Mark", "initial mark"},
	{"CMS_Final_Remark", "remark"},
	{"G1PauseRemark", "remark"},
	{"G1PauseCleanup", "cleanup"},
	{"?MarkStart", "mark start"},
	{"?MarkEnd", "mark end"},
	{"?RelocateStart", "relocate start"},
	{"ZMarkStartYoung", "young mark start"},
	{"ZMarkStartYoungAndOld", "major mark start"},
	{"ZMarkEndYoung", "young mark end"},
	{"ZMarkEndOld", "old mark end"},
	{"ZRelocateStartYoung", "young relocate start"},
	{"ZRelocateStartOld", "old relocate start"},
	{"ShenandoahInitMark", "init mark"},
	{"ShenandoahFinalMark*", "final mark"},
	{"ShenandoahInitUpdateRefs", "init update refs"},
	{"ShenandoahFinalUpdateRefs", "final update refs"},
	{"ShenandoahFinalRoots", "final roots"},
	{"ShenandoahDegeneratedGC", "degenerated"},
	{"ShenandoahFullGC", "full"},
	{"Shenandoah*"},
	{"G1*"},
	{"ZMark*"},
	{"ZRelocate*"},
	{"Serial*"},
	{"Parallel*"},
	{"ZOperation"},
};

struct operations {
	const char *own_names[OPERATIONS], *names[OPERATIONS];
	u64 is_gc[OPERATIONS / 64];
	u32 cleanup; /* G1's */
};

static bool hotspot_stops_read_operations(const struct image *image, struct operations *operations)
{
	struct symbol table;

	if (!image_symbol(image, "_ZN12VM_Operation6_namesE", &table))
		return false;
	for (u64 i = 0; i < MIN(table.size / sizeof(u64), OPERATIONS); i++) {
		const char *name = image_string(image, image_pointer(image, table.address + 8 * i));

		if (!name || strnlen(name, NAME_SIZE) == NAME_SIZE)
			continue;
		operations->own_names[i] = operations->names[i] = name;
		for (size_t j = 0; j < G_N_ELEMENTS(gc_operations); j++) {
			if (!g_pattern_match_simple(gc_operations[j][0], name))
				continue;
			operations->names[i] = gc_operations[j][1] ? gc_operations[j][1] : name;
			operations->is_gc[i / 64] |= 1ULL << i % 64;
			if (g_str_has_suffix(operations->names[i], "cleanup"))
				operations->cleanup = i;
			break;
		}
	}
	return operations->is_gc[0] || operations->is_gc[1];
}

/* The return from a function's first call, or 0. */
static u64 hotspot_stops_after_first_call(const struct image *image, struct function function)
{
	g_autoptr(GArray) code = code_function(image, function.address, function.size);

	code_for_each(call, code)
		if (call->flow == FLOW_CALL)
			return emulated_after_call(code, call, 0);
	return 0;
}

/*
 * From JDK 13, SafepointTracing::end() runs once the threads have been woken. It reads the clock,
 * writes the log, and only then fires safepoint__end. Without symbols it is found by its message.
 * Failing that, the stop ends with its operation, just before the threads are woken.
 */
static struct hook hotspot_stops_find_end(const struct image *image)
{
	static const char logged[] = "Safepoint \"%s\", Time since last";
	struct hook end = {"stop ends", .steps = {END(SPAN_PAUSE)}};
	struct function function;

	if (locate_symbol(image, "_ZN16SafepointTracing3endEv", &function) ||
	    locate_users(image, logged, &function, 1)) {
		end.address = hotspot_stops_after_first_call(image, function);
		end.found_as = "located clock reading of SafepointTracing::end";
	}
	if (end.address)
		return end;
	if (!image_find(image, logged, strlen(logged)))
		return (struct hook){end.purpose, .usdt = "hs_private:safepoint__end",
				     .steps = {END(SPAN_PAUSE)}};
	return (struct hook){end.purpose, .usdt = "hotspot:vmops__end",
			     .steps = {END(SPAN_PAUSE, .flags = STEP_OPTIONAL)}};
}

/* An operation's class is VM_ and its name, with few exceptions. The caller frees the symbol. */
static char *hotspot_stops_mangle(const char *before, const char *name, const char *after)
{
	return g_strdup_printf("%s%zuVM_%s%s", before, strlen("VM_") + strlen(name), name, after);
}

/* Before JDK 13 nothing holds an operation's number. Its table of virtual functions names it. */
static void hotspot_stops_plan_naming(struct planner *planner, const struct operations *operations)
{
	u64 classes[OPERATIONS] = {0}, first = G_MAXINT32, last = 0;
	g_autofree const char **names = NULL;
	struct symbol table;

	for (int i = 0; i < OPERATIONS && operations->own_names[i]; i++) {
		g_autofree char *symbol =
			hotspot_stops_mangle("_ZTV", operations->own_names[i], "");

		if (!image_symbol(planner->image, symbol, &table))
			continue;
		classes[i] = table.address + 2 * sizeof(u64);
		first = MIN(first, classes[i]);
		last = MAX(last, classes[i]);
	}
	if (last - first >= WIDEST_CLASSES)
		return;
	names = g_new0(const char *, last - first + 1);
	for (int i = 0; i < OPERATIONS; i++)
		if (classes[i])
			names[classes[i] - first] = operations->names[i];
	const struct hook hook = {
		"operation", .symbol = "_ZN12VM_Operation8evaluateEv",
		.steps = {WHEN(EQUAL(VARIABLE(HELD), CONSTANT(HELD_NOTHING)),
			       SET(GC_OPERATION, ARG(0))),
			  WHEN(EQUAL(VARIABLE(HAS_GC_OPERATION), CONSTANT(false)),
			       SET(OPERATION_CLASS, ARG(0, FIELD(0)), .b = VARIABLE(SLOT_BIAS),
				   .flags = STEP_SUBTRACT),
			       RENAME(SPAN_PAUSE,
				      VARIABLE(OPERATION_CLASS,
					       .labels = {names, last - first + 1, (s32)first})))}};

	planner_add(planner, &hook, 1);
}

static void hotspot_stops_plan_gc_operations(struct planner *planner,
					     const struct operations *operations)
{
	for (u32 i = 0; i < OPERATIONS; i++) {
		g_autofree char *work = NULL;

		if (!(operations->is_gc[i / 64] >> i % 64 & 1))
			continue;
		work = hotspot_stops_mangle("_ZN", operations->own_names[i], "4doitEv");
		const struct hook hook = {"the stop is GC", .symbol = work,
					  .steps = {RETYPE(SPAN_PAUSE),
						    SET(HAS_GC_OPERATION, CONSTANT(true)),
						    WHEN(PLANNED(i == operations->cleanup),
							 LIVE(LIVE_MARKED, CONSTANT(0)))}};

		if (image_symbol(planner->image, work, NULL))
			planner_add(planner, &hook, 1);
	}
}

static void hotspot_stops_append_operation(struct hook *hook, const struct operations *operations)
{
	HOOK_APPEND(hook, RENAME(SPAN_PAUSE, OPERATION(LABELS(operations->names))),
		    WHEN(IN_SET(OPERATION(), CONSTANT(operations->is_gc[0]),
				CONSTANT(operations->is_gc[1])),
			 RETYPE(SPAN_PAUSE)),
		    /* An undone cycle of G1's has no cleanup, and has marked nothing. */
		    WHEN(EQUAL(OPERATION(), CONSTANT(operations->cleanup)),
			 LIVE(LIVE_MARKED, CONSTANT(0))),
		    SET(GC_OPERATION, GLOBAL("_ZN8VMThread17_cur_vm_operationE", FIELD(0))));
}

/* The call by which the JVM reads its clock for a stop that it has just named, or 0. */
static u64 hotspot_stops_find_first_reading(const struct image *image)
{
	const struct decoded *before = NULL;
	struct symbol clock, records;
	g_autoptr(GArray) code = NULL;
	struct function function;

	if (!locate_symbol(image, "_ZN20SafepointSynchronize5beginEv", &function) ||
	    !image_symbol(image, "_ZN2os13javaTimeNanosEv", &clock) ||
	    !image_symbol(image, RECORDS_BEGIN, &records))
		return 0;
	code = code_function(image, function.address, function.size);
	code_for_each(at, code) {
		if (at->target == records.address)
			return before && before->target == clock.address ? before->address : 0;
		if (at->flow != FLOW_NEXT)
			before = at;
	}
	return 0;
}

/*
 * No probe lies within the stop. One comes before the JVM starts its clock, and one after it has
 * stopped it, where the times are read.
 */
static bool hotspot_stops_plan_timed(struct planner *planner, const struct causes *causes,
				     const struct operations *operations)
{
	const struct image *image = planner->image;
	struct hook stops[] = {
		{"stop begins, operation", .address = hotspot_stops_find_first_reading(image),
		 .found_as = "clock reading of SafepointTracing::begin",
		 .steps = {BEGIN_STOP(UNKNOWN)}},
		hotspot_stops_find_end(image),
	};
	struct stop_times times;

	if (!stops[0].address || !hotspot_clock_find(planner, stops[1].address, &times) ||
	    !hotspot_stacks_plan_wakings(planner))
		return false;
	hotspot_stops_append_operation(&stops[0], operations);
	HOOK_APPEND(&stops[0], SET(LATE_THREAD, CONSTANT(0)));
	stops[1].steps[0] = (struct hook_step){0};
	hotspot_stacks_plan_stop(planner, causes, NULL, &stops[1]);
	hotspot_clock_append(planner->image, &times, &stops[1]);
	HOOK_APPEND(&stops[1], END(SPAN_PAUSE));
	return PLANNER_ADD(planner, stops);
}

bool hotspot_stops_plan_symbols(struct planner *planner, const struct causes *causes)
{
	const bool is_numbered = image_symbol(planner->image, OPERATION().text, NULL);
	struct operations operations = {.cleanup = OPERATIONS};

	if (!hotspot_stops_read_operations(planner->image, &operations))
		return false;
	if (is_numbered && hotspot_stops_plan_timed(planner, causes, &operations))
		return true;
	struct hook stops[] = {
		{"stop begins", .symbol = RECORDS_BEGIN,
		 .steps = {BEGIN_STOP(is_numbered ? UNKNOWN : TEXT(NO_OPERATION)),
			   WHEN(PLANNED(!is_numbered), SET(HAS_GC_OPERATION, CONSTANT(false)))}},
		{"time to safepoint, operation",
		 .symbol = "_ZN14RuntimeService29record_safepoint_synchronized*",
		 .steps = {STOPPED(STOPPING_NAME, .b = is_numbered ? ARG(0) : NOTHING)}},
		is_numbered ? hotspot_stops_find_end(planner->image)
			    : (struct hook){"stop ends",
					    .symbol = "_ZN14RuntimeService20record_safepoint_endEv",
					    .steps = {END(SPAN_PAUSE)}},
	};
	const struct hook_step end = stops[2].steps[0];

	stops[2].steps[0] = (struct hook_step){0};
	if (is_numbered)
		hotspot_stops_append_operation(&stops[1], &operations);
	hotspot_stacks_plan_stop(planner, causes, &stops[1], &stops[2]);
	HOOK_APPEND(&stops[2], end);
	if (!PLANNER_ADD(planner, stops))
		return false;
	if (!is_numbered) {
		hotspot_stops_plan_naming(planner, &operations);
		hotspot_stops_plan_gc_operations(planner, &operations);
	}
	return true;
}

bool hotspot_stops_plan_probes(struct planner *planner)
{
	/* In JDK 8, G1's cleanup fires no gc__begin. The NUL keeps out VM_CGC_Operation. */
	static const char remark_or_cleanup[] = "\0CGC_Operation";
	const u64 found = image_find(planner->image, remark_or_cleanup, sizeof(remark_or_cleanup));
	struct hook probes[] = {
		{"stop begins", .usdt = "hs_private:safepoint__begin",
		 .steps = {BEGIN(SPAN_OTHER_STOP, TEXT(NO_OPERATION)),
			   SET(HELD, CONSTANT(HELD_NOTHING))}},
		{"time to safepoint, operation", .usdt = "hotspot:vmops__begin",
		 .steps = {WHEN(EQUAL(VARIABLE(HELD), CONSTANT(HELD_NOTHING)),
				STOPPED(STOPPING_NAME), SET(HELD, CONSTANT(HELD_OTHER))),
			   WHEN(EQUAL(VARIABLE(HELD), CONSTANT(HELD_OTHER)),
				RENAME(SPAN_PAUSE, ARG(0))),
			   WHEN(EQUAL(ARG(0), found ? ADDRESS(found + 1) : UNKNOWN),
				RETYPE(SPAN_PAUSE), SET(HELD, CONSTANT(HELD_GC)))}},
		{"the stop is GC", .usdt = "hotspot:gc__begin",
		 .steps = {RETYPE(SPAN_PAUSE), SET(HELD, CONSTANT(HELD_GC))}},
		hotspot_stops_find_end(planner->image),
	};
	struct hook *end = &probes[G_N_ELEMENTS(probes) - 1];
	const struct hook_step last = end->steps[0];
	struct pool_names names = {0};
	struct stop_times times;
	bool has_pools;

	if (!planner_has_probe(planner, probes->usdt))
		return false;
	end->steps[0] = (struct hook_step){0};
	has_pools = hotspot_pools_plan(planner, &names, probes, end);
	if (hotspot_clock_find(planner, end->address, &times))
		hotspot_clock_append(planner->image, &times, end);
	HOOK_APPEND(end, last);
	hotspot_stacks_plan_probes(planner, end);
	if (!PLANNER_ADD(planner, probes))
		return false;
	planner_note_unavailable(
		planner, has_pools ? "concurrent cycles, phases" : "cycles, causes, phases, heap",
		"these need the symbols of libjvm.so");
	return true;
}
