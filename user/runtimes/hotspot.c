/*
 * HotSpot: what happens in and around its stops, which hotspot_stops.c finds. The collectors report
 * their cycles, phases and heap sizes to a tracer, for Flight Recorder, and that is what is probed.
 */
#include <string.h>

#include "resolve/locate.h"
#include "resolve/planner.h"
#include "resolve/registers.h"
#include "runtimes/hotspot_names.h"
#include "runtimes/hotspot_sampler.h"
#include "runtimes/hotspot_stacks.h"
#include "runtimes/hotspot_stops.h"
#include "runtimes/hotspot_timer.h"

#define VERSION_PREFIX " JRE ("
#define SUMMARY_USED 32 /* in GCHeapSummary, after its three addresses */
#define TRACER_CAUSE 12
#define REPORTS_START "_ZN8GCTracer15report_gc_startE*"
#define REPORTS_HEAP "_ZNK8GCTracer22report_gc_heap_summaryE*"
#define MOST_PHASE_CALLS 32
#define MARKED_SIZE 48 /* of ZStatHeap::ZAtMarkEnd, in ZGC without generations */
#define MARKED_LIVE 24
#define G1_CLEANS_UP (SLOT_PROCESS_VARIABLE + 3)
static const char *const collections[] = {[HELD_GC] = "young", [HELD_FULL_GC] = "full"};

/* Empty if there is no such function. */
static GArray *hotspot_decode(const struct image *image, const char *pattern)
{
	struct symbol function = {0};

	image_symbol(image, pattern, &function);
	return code_function(image, function.address, function.size);
}

static void hotspot_read_version(struct planner *planner)
{
	u64 found = image_find(planner->image, VERSION_PREFIX, strlen(VERSION_PREFIX));
	const char *text = image_string(planner->image, found);
	guint64 major;

	if (!text)
		return;
	text += strlen(VERSION_PREFIX);
	/* A vendor's own number can come first: "JRE (Zulu 8.90.0.19) (1.8.0_472-b08)". */
	if (!g_ascii_isdigit(*text) && strstr(text, ") ("))
		text = strstr(text, ") (") + strlen(") (");
	major = g_ascii_strtoull(text + (g_str_has_prefix(text, "1.") ? 2 : 0), NULL, 10);
	if (!major || major > G_MAXUINT16)
		return;
	planner->runtime->facts[HOTSPOT_FACT_VERSION] = major;
	planner_set_version(planner, "%u", (unsigned int)major);
}

/* These are added together or not at all, so that nothing begins and cannot end. */
static void hotspot_plan_span(struct planner *planner, const char *purpose, const char *begin,
			      const char *end, u8 type)
{
	const struct hook hooks[] = {
		{purpose, .symbol = begin, .steps = {BEGIN(type, ARG(1), .flags = STEP_OPTIONAL)}},
		{purpose, .symbol = end, .steps = {END(type, .flags = STEP_OPTIONAL)}},
	};

	PLANNER_ADD(planner, hooks);
}

/* Appends `hook` at each call of a function, except in callers whose names match an expression. */
static bool hotspot_hook_calls(const struct image *image, const char *callee, const char *except,
			       struct hook hook, GArray *hooks)
{
	struct symbol symbol = {0};
	const bool exists = image_symbol(image, callee, &symbol);
	g_autoptr(GArray) calls = code_uses_of(image, symbol.address);
	struct function caller;

	code_for_each(call, calls) {
		if (call->flow == FLOW_NEXT || !unwind_function_at(image, call->address, &caller) ||
		    !image_function_at(image, caller.address, &symbol))
			return false;
		hook.address = call->address;
		hook.found_as = symbol.name;
		if (!g_regex_match_simple(except, symbol.name, 0, 0))
			g_array_append_val(hooks, hook);
	}
	return exists && calls->len && calls->len <= MOST_PHASE_CALLS;
}

/* G1 reports no step of a young pause as a phase. Here each ends where the next begins. */
static void hotspot_plan_evacuation(struct planner *planner, const char *owner)
{
	g_autofree char *pre = g_strdup_printf("_ZN%s27pre_evacuate_collection_setE*", owner);
	g_autofree char *copy = g_strdup_printf("_ZN%s31evacuate_initial_collection_setE*", owner);
	g_autofree char *post = g_strdup_printf("_ZN%s28post_evacuate_collection_setE*", owner);
	const struct hook_step end = END(SPAN_PHASE, .flags = STEP_OPTIONAL);
	const struct hook hooks[] = {
		{"G1 prepares", .symbol = pre,
		 .steps = {BEGIN(SPAN_PHASE, TEXT("pre evacuate"), .flags = STEP_OPTIONAL)}},
		{"G1 evacuates", .symbol = copy,
		 .steps = {end, BEGIN(SPAN_PHASE, TEXT("evacuate"), .flags = STEP_OPTIONAL)}},
		{"G1 cleans up", .symbol = post,
		 .steps = {end, BEGIN(SPAN_PHASE, TEXT("post evacuate"), .flags = STEP_OPTIONAL),
			   SET(G1_CLEANS_UP, CONSTANT(true))}},
		{"G1 has cleaned up", .symbol = post, .at_returns = true,
		 .steps = {end, SET(G1_CLEANS_UP, CONSTANT(false))}},
	};

	if (image_symbol(planner->image, copy, NULL))
		PLANNER_ADD(planner, hooks);
}

/* A task runs only for a kind of reference that was found, so most pauses pay for no trap. */
static void hotspot_plan_references(struct planner *planner, struct hook_step wanted)
{
	static const char task[] = "_ZN18ReferenceProcessor8run_taskE*";
	const struct hook hooks[] = {
		{"references are processed", .symbol = task,
		 .steps = {WHEN(wanted,
				BEGIN(SPAN_PHASE, TEXT("references"), .flags = STEP_OPTIONAL))}},
		{"references have been processed", .symbol = task, .at_returns = true,
		 .steps = {END(SPAN_PHASE, .flags = STEP_OPTIONAL)}},
	};

	if (image_symbol(planner->image, task, NULL))
		PLANNER_ADD(planner, hooks);
}

static void hotspot_plan_unreported_phases(struct planner *planner, struct hook_step has_references)
{
	hotspot_plan_references(planner, has_references);
	hotspot_plan_evacuation(planner, "15G1CollectedHeap"); /* JDK 17 */
	hotspot_plan_evacuation(planner, "16G1YoungCollector");
}

/*
 * Every pause reports three or four steps of reference processing, which mostly last a microsecond
 * and are within a larger phase. Probing the other callers of the timer saves their traps.
 */
static void hotspot_plan_live_phases(struct planner *planner)
{
	static const char begin[] = "_ZN7GCTimer23register_gc_phase_startE*";
	static const char end[] = "_ZN7GCTimer21register_gc_phase_endE*";
	const struct hook begins = {"phase begins",
				    .steps = {BEGIN(SPAN_PHASE, ARG(1), .flags = STEP_OPTIONAL)}};
	const struct hook ends = {"phase ends", .steps = {END(SPAN_PHASE, .flags = STEP_OPTIONAL)}};
	g_autoptr(GArray) hooks = g_array_new(false, false, sizeof(struct hook));

	hotspot_plan_span(planner, "concurrent phases",
			  "_ZN17ConcurrentGCTimer28register_gc_concurrent_startE*",
			  "_ZN17ConcurrentGCTimer26register_gc_concurrent_endE*", SPAN_CONCURRENT);
	if (!hotspot_hook_calls(planner->image, begin, "RefProc", begins, hooks) ||
	    !hotspot_hook_calls(planner->image, end, "RefProc", ends, hooks) ||
	    !planner_add(planner, (struct hook *)hooks->data, hooks->len)) {
		hotspot_plan_span(planner, "phases", begin, end, SPAN_PHASE);
		return;
	}
	hotspot_plan_unreported_phases(planner, PLANNED(true));
}

/* An operation that begins as a young collection can turn into a full one. */
static void hotspot_plan_full_collections(struct planner *planner)
{
	static const char *const collectors[] = {
		"_ZN12GenMarkSweep19invoke_at_safepoint*",
		"_ZN12SerialFullGC19invoke_at_safepoint*",
		"_ZN17PSParallelCompact11pre_compact*",
		"_ZN11PSMarkSweep17mark_sweep_phase1*",
		"_ZN11G1MarkSweep19invoke_at_safepoint*",
		"_ZN15G1FullCollector18prepare_collection*",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(collectors); i++) {
		const struct hook hook = {"full collection", .symbol = collectors[i],
					  .steps = {RENAME(SPAN_PAUSE, TEXT("full")),
						    SET(HELD, CONSTANT(HELD_FULL_GC))}};

		if (image_symbol(planner->image, hook.symbol, NULL))
			planner_add(planner, &hook, 1);
	}
}

/* The offset of a ZStatPhase's name, which it passes to its log after the format; or 0. */
static s32 hotspot_find_phase_name(const struct image *image, char prefix)
{
	g_autofree char *logs = g_strdup_printf("_ZNK10%cStatPhase7log_endE*", prefix);
	g_autoptr(GArray) code = hotspot_decode(image, logs);
	const struct decoded *format = locate_use(image, code, "%s (%s) %.3fms"), *name;

	code_for_each(call, code) {
		if (!format || call < format || call->flow == FLOW_NEXT)
			continue;
		name = code_setter(code, call, registers_argument(2));
		if (name && name->field_size == sizeof(u64))
			return name->field;
		break;
	}
	/* The compiler may read it early. It is the only field of the phase that is read. */
	code_for_each(load, code) {
		if (!format || load->flow == FLOW_CALL)
			break;
		if (load->field_size == sizeof(u64) && load->field_base == registers_argument(0))
			return load->field;
	}
	return 0;
}

/* `prefix` is Z, or X for the older ZGC that JDK 21 has as well. */
static void hotspot_plan_stalls(struct planner *planner, char prefix)
{
	static const char driver_waits[] = "GC Locker Stall"; /* not an application thread */
	g_autofree char *begin =
		g_strdup_printf("_ZNK18%cStatCriticalPhase14register_start*", prefix);
	g_autofree char *end = g_strdup_printf("_ZNK18%cStatCriticalPhase12register_end*", prefix);
	const s32 offset = hotspot_find_phase_name(planner->image, prefix);
	const struct value name = offset ? ARG(0, FIELD(offset)) : TEXT("stall");
	const struct hook hooks[] = {
		{"ZGC stall begins", .symbol = begin,
		 .steps = {WHEN(DIFFERENT(name, ADDRESS(image_find(planner->image, driver_waits,
								   sizeof(driver_waits)))),
				BEGIN(SPAN_STALL, name, .flags = STEP_NESTS))}},
		{"ZGC stall ends", .symbol = end,
		 .steps = {END(SPAN_STALL, .flags = STEP_OPTIONAL)}},
	};

	if (prefix == 'Z' || image_symbol(planner->image, begin, NULL))
		PLANNER_ADD(planner, hooks);
}

/* What the first word of an object holds, if its class has this table of virtual functions. */
static struct value hotspot_class(const struct image *image, const char *table)
{
	struct symbol symbol;

	return image_symbol(image, table, &symbol) ? ADDRESS(symbol.address + 2 * sizeof(u64))
						   : UNKNOWN;
}

#define IS_TRACER(table) EQUAL(ARG(0, FIELD(0)), hotspot_class(planner->image, table))
#define SAFEPOINT_STATE "_ZN20SafepointSynchronize6_stateE"
#define G1_MARKING "_ZTV11G1OldTracer"
#define CMS_MARKING "_ZTV9CMSTracer"

/* Leaves a hook's steps out for one kind of tracer, if this JVM has it. */
static void hotspot_exclude_tracer(const struct image *image, struct hook *hook, const char *table)
{
	if (image_symbol(image, table, NULL))
		hook_enclose(hook, DIFFERENT(ARG(0, FIELD(0)), hotspot_class(image, table)));
}

/* The exported tables lack GCHeapSummary. Flight Recorder's event begins by reading all of it. */
static bool hotspot_confirms_summary(const struct image *image)
{
	g_autoptr(GArray) code =
		hotspot_decode(image, "_ZNK24GCHeapSummaryEventSender5visitEPK13GCHeapSummary");
	const u64 expected = 1ULL << 8 | 1ULL << 16 | 1ULL << 24 | 1ULL << SUMMARY_USED;
	u64 read[SLOT_ZERO] = {0}; /* through each register; bit 0 if it was another object */

	code_for_each(at, code) {
		if (at->field_size < sizeof(u64) || !at->field || at->field_base < 0)
			continue;
		for (s64 word = at->field; word < (s64)at->field + at->field_size;
		     word += sizeof(u64))
			read[at->field_base] |= word > 0 && word <= SUMMARY_USED ? 1ULL << word : 1;
		if (read[at->field_base] == expected)
			return true;
	}
	return false;
}

/* report_gc_end() has no instruction that is cheap to probe, but it leads to a function that has.
 */
static const char *hotspot_find_cycle_end(const struct image *image)
{
	static const char sends[] = "_ZNK8GCTracer29send_garbage_collection_eventEv";
	g_autoptr(GArray) code = hotspot_decode(image, "_ZN8GCTracer18report_gc_end_implE*");
	g_autoptr(GArray) calls = locate_calls(image, code, sends);

	return calls->len ? sends : "_ZN8GCTracer13report_gc_endE*";
}

/*
 * All of a cycle's phases are read from its timer, by the hit that ends it. Those of a pause within
 * a concurrent cycle cannot wait that long. ZGC's pauses and G1's young ones report none.
 */
static bool hotspot_plan_timed_ends(struct planner *planner)
{
	g_autoptr(GArray) hooks = g_array_new(false, false, sizeof(struct hook));

	if ((planner->classes & (CLASS_EXPLAINED | CLASS_STREAMED | CLASS_DETAIL)) ||
	    !hotspot_timer_is_known(planner))
		return false;
	const struct value phases = hotspot_timer_pause_walk(planner);
	const struct hook pause = {
		"a pause's phases",
		.steps = {PAST(SPAN_PHASE, phases,
			       .a = ARG(0, .offsets = {HOTSPOT_TIMER_PARTITIONS}))}};
	const struct hook cycle = {
		"cycle ends, phases",
		.steps = {WHEN(IS_OPEN(SPAN_PAUSE),
			       PAST(SPAN_PHASE, phases, .a = ARG(2), .b = ARG(1))),
			  WHEN(IS_CLOSED(SPAN_PAUSE),
			       PAST(SPAN_CONCURRENT, hotspot_timer_concurrent_walk(planner),
				    .a = ARG(2), .b = ARG(1)),
			       CYCLE_END(.flags = STEP_OPTIONAL))}};

	/* All of G1's cycles can end at one call. The young ones have no need to come this far. */
	struct hook g1_cycle = cycle;

	g1_cycle.symbol = "_ZN11OldGCTracer18report_gc_end_implE*";
	hotspot_exclude_tracer(planner->image, &g1_cycle, "_ZTV15SerialOldTracer");
	hotspot_exclude_tracer(planner->image, &g1_cycle, "_ZTV17ParallelOldTracer");
	g_array_append_val(hooks, g1_cycle);
	return hotspot_hook_calls(planner->image, HOTSPOT_TIMER_PAUSE_END, "StatPhasePause|GCTimer",
				  pause, hooks) &&
	       hotspot_hook_calls(planner->image, "_ZN8GCTracer13report_gc_endE*", "G1", cycle,
				  hooks) &&
	       planner_add(planner, (struct hook *)hooks->data, hooks->len);
}

static struct value hotspot_name_cause(const struct causes *causes, struct value number)
{
	number.labels = (struct labels){causes->names, CAUSES};
	return causes->explicit ? number : UNKNOWN;
}

/* The pause is its last collection's cycle. An earlier one is a cycle of no length. */
#define COLLECTION_BEGINS(causes, number)                                               \
	WHEN(DIFFERENT(VARIABLE(HELD), CONSTANT(HELD_NOTHING)),                         \
	     CYCLE_BEGIN(VARIABLE(HELD, LABELS(collections)),                           \
			 hotspot_name_cause(causes, VARIABLE(CAUSE_SO_FAR))),           \
	     CYCLE_END(), CAUSE(hotspot_name_cause(causes, number))),                   \
		WHEN(EQUAL(VARIABLE(HELD), CONSTANT(HELD_NOTHING)), RETYPE(SPAN_PAUSE), \
		     COLLECTION(.b = hotspot_name_cause(causes, number))),              \
		SET(HELD, CONSTANT(HELD_GC)), SET(CAUSE_SO_FAR, number)

#define IS_BEFORE EQUAL(ARG(1, .size = 4), CONSTANT(0))
#define IS_AFTER EQUAL(ARG(1, .size = 4), CONSTANT(1))
#define USED ARG(2, FIELD(SUMMARY_USED))
#define HEAP_AFTER                                 \
	HEAP(NOTHING, USED, .type = LIVE_PARTIAL), \
		WHEN(EQUAL(VARIABLE(HELD), CONSTANT(HELD_FULL_GC)), LIVE(LIVE_WHOLE, USED))

static struct hook hotspot_heap_hook(const struct planner *planner)
{
	/* The size after a concurrent cycle has what was allocated meanwhile. ZGC knows better. */
	const bool is_x = image_symbol(planner->image, "_ZN9XStatHeap12_at_mark_endE", NULL);
	const char *marked = is_x ? "_ZN9XStatHeap12_at_mark_endE" : "_ZN9ZStatHeap12_at_mark_endE";
	struct symbol totals;
	const bool has_z =
		image_symbol(planner->image, marked, &totals) && totals.size == MARKED_SIZE;
	struct hook heap = {
		"heap before and after", .symbol = REPORTS_HEAP,
		.steps = {
			WHEN(IS_BEFORE, HEAP(USED, NOTHING)),
			WHEN(IS_AFTER, HEAP_AFTER,
			     WHEN(IS_TRACER("_ZTV12ZMajorTracer"), LIVE(LIVE_MARKED, CONSTANT(0))),
			     WHEN(IS_TRACER("_ZTV16ShenandoahTracer"),
				  LIVE(LIVE_MARKED, CONSTANT(0))),
			     WHEN(PLANNED(has_z),
				  WHEN(IS_TRACER(is_x ? "_ZTV7XTracer" : "_ZTV7ZTracer"),
				       LIVE(LIVE_WHOLE, GLOBAL(marked, FIELD(MARKED_LIVE))))))}};

	/* CMS reports sizes that it noted earlier, even after a full collection. */
	hotspot_exclude_tracer(planner->image, &heap, CMS_MARKING);
	return heap;
}

/* G1 reports the heap right after a collection's start, and its tracer has the cause by then. */
static bool hotspot_plan_joined_starts(struct planner *planner, const struct causes *causes,
				       struct hook start, struct hook heap)
{
	const struct image *image = planner->image;
	const struct hook both = {
		"G1's collection begins, cause, heap",
		.steps = {WHEN(IS_BEFORE,
			       WHEN(IS_OPEN(SPAN_PAUSE),
				    COLLECTION_BEGINS(causes,
						      ARG(0, FIELD(TRACER_CAUSE), .size = 4))),
			       HEAP(USED, NOTHING)),
			  WHEN(IS_AFTER, HEAP_AFTER)}};
	g_autoptr(GArray) hooks = g_array_new(false, false, sizeof(struct hook));
	s32 cause = 0;

	start.symbol = heap.symbol = NULL;
	locate_fields(image, "_ZN8GCTracer20report_gc_start_implE*", sizeof(u32), &cause, 1);
	return cause == TRACER_CAUSE &&
	       image_symbol(image, "_ZN15G1CollectedHeap10trace_heapE*", NULL) &&
	       hotspot_hook_calls(image, REPORTS_START, "G1(?!ConcurrentMark)", start, hooks) &&
	       hotspot_hook_calls(image, REPORTS_HEAP, "G1CollectedHeap", heap, hooks) &&
	       hotspot_hook_calls(image, REPORTS_HEAP, "^(?!.*G1CollectedHeap)", both, hooks) &&
	       planner_add(planner, (struct hook *)hooks->data, hooks->len);
}

static void hotspot_plan_cycles(struct planner *planner, const struct causes *causes, bool has_ends)
{
	const struct value number = ARG(1, .size = 4);
	const struct hook heap = hotspot_heap_hook(planner);
	const bool has_heap = hotspot_confirms_summary(planner->image);
	/* JDK 8's G1 begins its concurrent cycle within a pause. Until 13, pauses can abort one. */
	const struct hook g1_begins = {
		"G1's cycle begins",
		.symbol = "_ZN15G1CollectedHeap31register_concurrent_cycle_startE*",
		.steps = {CYCLE_BEGIN(TEXT("concurrent"), UNKNOWN)}};
	const bool has_cms = image_symbol(planner->image, CMS_MARKING, NULL);
	const struct hook_step end = CYCLE_END(.flags = STEP_OPTIONAL);
	/* Serial and Parallel give the GCLocker a young collection, by System.gc()'s operation. */
	const s32 locker = hotspot_causes_find(causes, "GCLocker Initiated GC");
	/* In a stop that began before the probes were in, a collection would pass for concurrent.
	 */
	const struct hook_step missed_no_stop =
		image_symbol(planner->image, SAFEPOINT_STATE, NULL)
			? LESS(GLOBAL(SAFEPOINT_STATE, FIELD(0), .size = 4),
			       VARIABLE(KNOWS_STOPS, .offsets = {1}))
			: PLANNED(true);
	struct hook cycles[] = {
		{"cycle begins, cause", .symbol = REPORTS_START,
		 .steps = {WHEN(IS_OPEN(SPAN_PAUSE), COLLECTION_BEGINS(causes, number),
				WHEN(EQUAL(number, CONSTANT(locker)),
				     RENAME(SPAN_PAUSE, TEXT("young")))),
			   WHEN(IS_CLOSED(SPAN_PAUSE),
				WHEN(missed_no_stop,
				     CYCLE_BEGIN(TEXT("concurrent"),
						 hotspot_name_cause(causes, number))))}},
		{"cycle ends", .symbol = hotspot_find_cycle_end(planner->image),
		 .steps = {WHEN(IS_CLOSED(SPAN_PAUSE), end,
				WHEN(PLANNED(has_cms),
				     WHEN(IS_TRACER(CMS_MARKING), LIVE(LIVE_MARKED, CONSTANT(0))))),
			   WHEN(PLANNED(has_cms),
				WHEN(IS_OPEN(SPAN_PAUSE), WHEN(IS_TRACER(CMS_MARKING), end),
				     WHEN(IS_TRACER(G1_MARKING), end)))}},
	};

	if (image_symbol(planner->image, g1_begins.symbol, NULL) &&
	    planner_add(planner, &g1_begins, 1))
		hotspot_exclude_tracer(planner->image, &cycles[0], G1_MARKING);
	if (!causes->explicit)
		planner_note_unavailable(planner, "cause",
					 "the names cannot be read from this build");
	if (has_ends && has_heap && hotspot_plan_joined_starts(planner, causes, cycles[0], heap))
		return;
	planner_add(planner, cycles, G_N_ELEMENTS(cycles) - has_ends);
	if (has_heap)
		planner_add(planner, &heap, 1);
	else
		planner_note_unavailable(planner, heap.purpose, UNCONFIRMED_LAYOUT);
}

static bool hotspot_plan_symbols(struct planner *planner)
{
	struct causes causes = {0};
	bool is_timed;

	hotspot_causes_read(planner->image, &causes);
	if (!hotspot_stops_plan_symbols(planner, &causes))
		return false;
	hotspot_stacks_plan(planner, &causes);
	is_timed = hotspot_plan_timed_ends(planner);
	hotspot_plan_cycles(planner, &causes, is_timed);
	hotspot_plan_full_collections(planner);
	if (is_timed)
		hotspot_plan_unreported_phases(planner,
					       EQUAL(VARIABLE(G1_CLEANS_UP), CONSTANT(true)));
	else
		hotspot_plan_live_phases(planner);
	hotspot_plan_stalls(planner, 'Z');
	hotspot_plan_stalls(planner, 'X');
	return true;
}

static bool hotspot_recognise(const struct planner *planner)
{
	return image_exports(planner->image, "gHotSpotVMStructs");
}

static void hotspot_plan(struct planner *planner)
{
	hotspot_read_version(planner);
	hotspot_tables_plan(planner);
	if (hotspot_plan_symbols(planner) || hotspot_stops_plan_probes(planner))
		return;
	if (image_has_symbols(planner->image))
		planner_refuse(planner, "this libjvm.so has neither USDT probes nor the functions "
					"that gcbpf knows; use JDK 8 or newer");
	else
		planner_refuse(planner, "libjvm.so is stripped and has no USDT probes; install its "
					"debug symbols");
}

static const struct runtime hotspot = {
	.name = "hotspot",
	.title = "HotSpot",
	.samples_allocations = true,
	.recognise = hotspot_recognise,
	.plan = hotspot_plan,
	.sample = hotspot_sampler_run,
	.name_frame = hotspot_names_name_frame,
};
RUNTIME(hotspot);
