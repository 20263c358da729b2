/*
 * Node.js. Each worker has a heap of its own, and pauses alone, on its own thread.
 *
 * A pause is a call of Heap::CollectGarbage. What V8 itself times leaves out the callbacks around
 * the collection and the writing of --trace-gc, in which no JavaScript runs either. A callback can
 * call it again. Then each collection has a pause, and one ends where the next begins.
 */
#include "resolve/planner.h"
#include "runtimes/node_sampler.h"
#include "runtimes/node_stacks.h"

#define V8(name) "_ZN2v88internal" name
#define COLLECT V8("4Heap14CollectGarbageE*")
#define COMPACTOR(method) V8("20MarkCompactCollector" method)

/*
 * The heap that is stopped for a mark-compact, if any: its helpers have no pause to go by. A .NET
 * in the same process shares the variables, and keeps only a cause in this one.
 */
#define STOPPED_HEAP (SLOT_PROCESS_VARIABLE + 2)
#define OWN_HEAP SLOT_THREAD_VARIABLE	 /* during a mark-compact */
#define DEPTH (SLOT_THREAD_VARIABLE + 1) /* of calls of Heap::CollectGarbage */
#define HAS_COLLECTED (SLOT_THREAD_VARIABLE + 2)
#define IS_EXPLICIT (SLOT_THREAD_VARIABLE + 3)
/* The causes "debugger", "heap profiler", "low memory notification", "testing" and "measure
 * memory". */
#define EXPLICIT_CAUSES (1 << 5 | 1 << 11 | 1 << 14 | 1 << 21 | 1 << 24)
#define MARKER_HEAP 8 /* in ConcurrentMarking */
#define MARK_COMPACT 1
#define EXTERNAL_MEMORY 7 /* among the causes */
#define TAG_HELPING 1
#define BEGIN_HELPING BEGIN(SPAN_CONCURRENT, TEXT("helping"), .tag = TAG_HELPING)

struct release {
	u32 v8_major, v8_minor, node;
	s32 heap_before; /* in GCTracer; the size after follows it */
};

static const struct release releases[] = {
	{10, 2, 18, 56}, {11, 3, 20, 56}, {12, 4, 22, 56}, {13, 6, 24, 64}, {14, 6, 26, 64},
};

static const char *const collectors[] = {"scavenge", "mark-compact", "minor mark-sweep"};

/* V8 promises not to renumber these. They are spelled as --trace-gc has them. */
static const char *const causes[] = {
	[1] = "allocation failure",
	"allocation limit",
	"context disposal",
	"counters extension",
	"debugger",
	"deserialize",
	"external memory pressure",
	"finalize incremental marking via stack guard",
	"finalize incremental marking via task",
	"full hash-table",
	"heap profiler",
	"task",
	"last resort",
	"low memory notification",
	"make heap iterable",
	"memory pressure",
	"memory reducer",
	"runtime",
	"sampling profiler",
	"snapshot creator",
	"testing",
	"external finalize",
	"global allocation limit",
	"measure memory",
	"background allocation failure",
};

static bool node_recognise(const struct planner *planner)
{
	/* Other runtimes that load its addons export node_module_register too. */
	return image_exports(planner->image, "node_module_register") &&
	       image_exports(planner->image, "_ZN4node17CreateEnvironmentE*");
}

/* NULL for one that no test has checked. */
static const struct release *node_read_release(struct planner *planner)
{
	u32 major, minor;

	if (!image_read_u32(planner->image, V8("7Version6major_E"), &major) ||
	    !image_read_u32(planner->image, V8("7Version6minor_E"), &minor))
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(releases); i++) {
		if (releases[i].v8_major == major && releases[i].v8_minor == minor) {
			planner_set_version(planner, "%u", releases[i].node);
			return OFFSETS_ARE_CHECKED ? &releases[i] : NULL;
		}
	}
	planner_set_version(planner, "with V8 %u.%u", major, minor);
	return NULL;
}

/* A span for each call of a function. */
static void node_plan_span(struct planner *planner, u8 type, const char *name, const char *symbol)
{
	const struct hook hooks[] = {
		{name, .symbol = symbol,
		 .steps = {WHEN(type == SPAN_PHASE ? IS_OPEN(SPAN_PAUSE) : IS_CLOSED(SPAN_PAUSE),
				BEGIN(type, TEXT(name)))}},
		{name, .symbol = symbol, .at_returns = true,
		 .steps = {END(type, .flags = STEP_OPTIONAL)}},
	};

	PLANNER_ADD(planner, hooks);
}

/* The threads that mark concurrently help within a pause too: only its CPU time counts. */
static void node_plan_marking(struct planner *planner, bool is_checked)
{
	const char *major = V8("17ConcurrentMarking8RunMajorE*");
	const char *symbol =
		image_symbol(planner->image, major, NULL) ? major : V8("17ConcurrentMarking3RunE*");
	const struct value heap = is_checked ? ARG(0, FIELD(MARKER_HEAP)) : CONSTANT(-1);
	const struct hook hooks[] = {
		{"mark", .symbol = symbol,
		 .steps = {WHEN(IS_CLOSED(SPAN_PAUSE),
				WHEN(DIFFERENT(heap, VARIABLE(STOPPED_HEAP)),
				     BEGIN(SPAN_CONCURRENT, TEXT("mark"))),
				WHEN(IS_CLOSED(SPAN_CONCURRENT), BEGIN_HELPING))}},
		{"mark", .symbol = symbol, .at_returns = true,
		 .steps = {WHEN(WOULD_END(SPAN_CONCURRENT, 0), END(SPAN_CONCURRENT)),
			   CHARGE(SPAN_CONCURRENT)}},
	};

	PLANNER_ADD(planner, hooks);
}

/*
 * The other jobs of the collector's helpers, each by its names from the newest. Their threads also
 * compile, so the threads' own CPU time would be too much.
 */
static void node_plan_helpers(struct planner *planner)
{
	static const char *const jobs[][3] = {
		{V8("16ScavengerJobTask3RunE*"), V8("18ScavengerCollector7JobTask3RunE*")},
		{V8("17PageEvacuationJob3RunE*")},
		{V8("19PointersUpdatingJob3RunE*")},
		{V8("7Sweeper15MajorSweeperJob7RunImplE*"), V8("7Sweeper10SweeperJob7RunImplE*"),
		 V8("7Sweeper10SweeperJob3RunE*")},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(jobs); i++) {
		const char *symbol = jobs[i][0];

		for (size_t j = 1; j < G_N_ELEMENTS(jobs[i]) && jobs[i][j]; j++)
			if (!image_symbol(planner->image, symbol, NULL))
				symbol = jobs[i][j];
		planner_add(planner,
			    (struct hook[]){
				    {"CPU of helpers", .symbol = symbol,
				     .steps = {WHEN(IS_CLOSED(SPAN_PAUSE), BEGIN_HELPING)}},
				    {"CPU of helpers", .symbol = symbol, .at_returns = true,
				     .steps = {CHARGE(SPAN_CONCURRENT)}},
			    },
			    2);
	}
}

/* A mark-compact that ends a marking no longer tells why that began. */
static void node_plan_external_memory(struct planner *planner)
{
	const bool has_collector = image_symbol(
		planner->image, V8("18IncrementalMarking5StartENS0_16GarbageCollector*"), NULL);
	const struct hook hook = {
		"markings for external memory", .symbol = V8("18IncrementalMarking5StartE*"),
		.steps = {WHEN(
			EQUAL(ARG(has_collector ? 2 : 1, .size = 4), CONSTANT(EXTERNAL_MEMORY)),
			COUNT(TEXT("markings for external memory"), CONSTANT(1)))}};

	planner_add(planner, &hook, 1);
}

static void node_plan(struct planner *planner)
{
	const struct release *release = node_read_release(planner);
	const s32 heap = release ? release->heap_before : 0;
	const struct value before = heap ? ARG(0, FIELD(heap)) : UNKNOWN;
	const struct value after = heap ? ARG(0, FIELD(heap + 8)) : UNKNOWN;
	const struct value walk = node_stacks_plan(planner);
	const struct hook pauses[] = {
		{"pause begins", .symbol = COLLECT,
		 .steps = {WHEN(IS_CLOSED(SPAN_PAUSE), BEGIN(SPAN_PAUSE, UNKNOWN),
				SET(DEPTH, CONSTANT(0)), SET(HAS_COLLECTED, CONSTANT(0))),
			   WHEN(IS_MAIN_THREAD,
				SET(SLOT_PROCESS_VARIABLE + NODE_MAIN_HEAP, ARG(0))),
			   SET(DEPTH, VARIABLE(DEPTH), .b = CONSTANT(1)),
			   SET(IS_EXPLICIT, CONSTANT(false)),
			   WHEN(IN_SET(ARG(2, .size = 4), CONSTANT(EXPLICIT_CAUSES), CONSTANT(0)),
				SET(IS_EXPLICIT, CONSTANT(true)))}},
		{"collector, cause, trigger", .symbol = V8("4Heap24PerformGarbageCollectionE*"),
		 .optional = true,
		 .steps = {WHEN(IS_OPEN(SPAN_PAUSE),
				WHEN(EQUAL(VARIABLE(HAS_COLLECTED), CONSTANT(true)),
				     END(SPAN_PAUSE), BEGIN(SPAN_PAUSE, UNKNOWN)),
				SET(HAS_COLLECTED, CONSTANT(true)),
				RENAME(SPAN_PAUSE, ARG(1, .size = 4, LABELS(collectors))),
				COLLECTION(.b = ARG(2, .size = 4, LABELS(causes)))),
			   WHEN(EQUAL(ARG(1, .size = 4), CONSTANT(MARK_COMPACT)),
				SET(OWN_HEAP, ARG(0)), SET(STOPPED_HEAP, ARG(0)),
				TRIGGER(walk, VARIABLE(IS_EXPLICIT), .a = ARG(0))),
			   WHEN(DIFFERENT(ARG(1, .size = 4), CONSTANT(MARK_COMPACT)),
				TRIGGER(walk, VARIABLE(IS_EXPLICIT), .a = ARG(0),
					.flags = STEP_SAMPLED))}},
		{heap ? "collection ends, heap before and after" : "collection ends",
		 .symbol = V8("8GCTracer19StopObservablePauseE*"),
		 .steps = {HEAP(before, after, .type = LIVE_PARTIAL, .flags = STEP_OWN_HEAP),
			   WHEN(DIFFERENT(VARIABLE(OWN_HEAP), CONSTANT(0)),
				LIVE(LIVE_WHOLE, after, .flags = STEP_OWN_HEAP),
				WHEN(EQUAL(VARIABLE(STOPPED_HEAP), VARIABLE(OWN_HEAP)),
				     SET(STOPPED_HEAP, CONSTANT(0))),
				WHEN(LESS(after, before),
				     SET(OWN_HEAP, before, .b = after, .flags = STEP_SUBTRACT),
				     COUNT(TEXT("bytes freed by mark-compacts"),
					   VARIABLE(OWN_HEAP))),
				SET(OWN_HEAP, CONSTANT(0)))}},
		{"pause ends", .symbol = COLLECT, .at_returns = true,
		 .steps = {SET(DEPTH, VARIABLE(DEPTH), .b = CONSTANT(-1)),
			   WHEN(LESS(VARIABLE(DEPTH), CONSTANT(1)), END(SPAN_PAUSE))}},
	};

	if (!PLANNER_ADD(planner, pauses)) {
		planner_refuse(planner,
			       "V8's collector has no symbols that gcbpf knows; use Node.js "
			       "18 or newer, unstripped or with its debug symbols installed");
		return;
	}
	g_strlcpy(planner->plan->copying_option, "--use-largepages", NAME_SIZE);
	if (!heap)
		planner_note_unavailable(planner, "heap before and after", UNCHECKED_LAYOUT);
	node_plan_span(planner, SPAN_PHASE, "mark", COMPACTOR("15MarkLiveObjectsEv"));
	node_plan_span(planner, SPAN_PHASE, "clear", COMPACTOR("22ClearNonLiveReferencesEv"));
	node_plan_span(planner, SPAN_PHASE, "sweep", COMPACTOR("5SweepEv"));
	node_plan_span(planner, SPAN_PHASE, "evacuate", COMPACTOR("8EvacuateEv"));
	node_plan_span(planner, SPAN_STALL, "incremental mark", V8("18IncrementalMarking4StepE*"));
	node_plan_marking(planner, release != NULL);
	node_plan_helpers(planner);
	node_plan_external_memory(planner);
	node_sampler_plan(planner, release != NULL);
}

static const struct runtime node = {
	.name = "node",
	.title = "Node.js",
	.works_in_spans = true,
	.recognise = node_recognise,
	.plan = node_plan,
	.sample = node_sampler_run,
	.name_frame = node_stacks_name,
};
RUNTIME(node);
