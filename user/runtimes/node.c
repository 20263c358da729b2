/*
 * V8, in Node.js and Deno. Each worker has a heap of its own, and pauses alone, on its own thread.
 *
 * A pause is a call of Heap::CollectGarbage. What V8 itself times leaves out the callbacks around
 * the collection and the writing of --trace-gc, in which no JavaScript runs either. A callback can
 * call it again. Then each collection has a pause, and one ends where the next begins.
 */
#include "resolve/planner.h"
#include "runtimes/node_functions.h"
#include "runtimes/node_sampler.h"
#include "runtimes/node_stacks.h"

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
#define MARKER_HEAP 8	/* in ConcurrentMarking; if it moves, a pause's helpers count as "mark" */
#define EVENT_BYTES 128 /* of GCTracer, among which are the sizes */
#define MARK_COMPACT 1
#define EXTERNAL_MEMORY 7 /* among the causes */
#define TAG_HELPING 1
#define BEGIN_HELPING BEGIN(SPAN_CONCURRENT, TEXT("helping"), .tag = TAG_HELPING)

/* V8's versions, as node_functions_version() gives them. */
#define MINOR_MARKING_FROM 1006

/* For a build whose code does not show where the heap's sizes are. */
static const struct {
	u32 from, until;
	s32 offset;
} checked_heaps[] = {{1002, 1300, 56}, {1305, 1500, 64}};

static const u32 v8_of_node[] = {
	[18] = 1002, 1008, 1103, 1108, 1204, 1209, 1306, 1401, 1406,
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

static bool node_recognise_deno(const struct planner *planner)
{
	return image_exports(planner->image, "napi_module_register") &&
	       !image_exports(planner->image, "_ZN4node*") &&
	       node_functions_version(planner->image);
}

/* A span for each call of a function. */
static void node_plan_span(struct planner *planner, u8 type, const char *name,
			   struct v8_place place)
{
	const struct hook hooks[] = {
		{name, V8_PLACE(place),
		 .steps = {WHEN(type == SPAN_PHASE ? IS_OPEN(SPAN_PAUSE) : IS_CLOSED(SPAN_PAUSE),
				BEGIN(type, TEXT(name)))}},
		{name, V8_PLACE(place), .at_returns = true,
		 .steps = {END(type, .flags = STEP_OPTIONAL)}},
	};

	PLANNER_ADD(planner, hooks);
}

/* The threads that mark concurrently help within a pause too: only its CPU time counts. */
static void node_plan_marking(struct planner *planner, struct v8_place place)
{
	const struct value heap = ARG(0, FIELD(MARKER_HEAP));
	const struct hook hooks[] = {
		{"mark", V8_PLACE(place),
		 .steps = {WHEN(IS_CLOSED(SPAN_PAUSE),
				WHEN(DIFFERENT(heap, VARIABLE(STOPPED_HEAP)),
				     BEGIN(SPAN_CONCURRENT, TEXT("mark"))),
				WHEN(IS_CLOSED(SPAN_CONCURRENT), BEGIN_HELPING))}},
		{"mark", V8_PLACE(place), .at_returns = true,
		 .steps = {WHEN(WOULD_END(SPAN_CONCURRENT, 0), END(SPAN_CONCURRENT)),
			   CHARGE(SPAN_CONCURRENT)}},
	};

	PLANNER_ADD(planner, hooks);
}

/* Helpers also compile, so their threads' own CPU time would be too much. */
static void node_plan_job(struct planner *planner, struct v8_place place)
{
	const struct hook hooks[] = {
		{"CPU of helpers", V8_PLACE(place),
		 .steps = {WHEN(IS_CLOSED(SPAN_PAUSE), BEGIN_HELPING)}},
		{"CPU of helpers", V8_PLACE(place), .at_returns = true,
		 .steps = {CHARGE(SPAN_CONCURRENT)}},
	};

	PLANNER_ADD(planner, hooks);
}

/* A mark-compact that ends a marking no longer tells why that began. */
static void node_plan_external_memory(struct planner *planner, struct v8_place place, u32 version)
{
	const struct hook hook = {
		"markings for external memory", V8_PLACE(place),
		.steps = {WHEN(EQUAL(ARG(version < MINOR_MARKING_FROM ? 1 : 2, .size = 4),
				     CONSTANT(EXTERNAL_MEMORY)),
			       COUNT(TEXT("markings for external memory"), CONSTANT(1)))}};

	planner_add(planner, &hook, 1);
}

/* --trace-gc prints the objects' size before and after, and the memory's, from four words. */
static s32 node_find_heap(const struct image *image, struct v8_place print, u32 version)
{
	g_autoptr(GArray) code = node_functions_code(image, print);
	u64 words = 0, starts;

	code_for_each(at, code)
		if (at->field_size >= sizeof(u64) && at->field > 0 && at->field < EVENT_BYTES)
			words |= ((1ULL << at->field_size / sizeof(u64)) - 1)
				 << at->field / sizeof(u64);
	starts = words & words >> 1 & words >> 2 & words >> 3;
	if (__builtin_popcountll(starts) == 1)
		return __builtin_ctzll(starts) * (s32)sizeof(u64);
	for (size_t i = 0; i < G_N_ELEMENTS(checked_heaps); i++)
		if (version >= checked_heaps[i].from && version <= checked_heaps[i].until)
			return checked_heaps[i].offset;
	return 0;
}

/* `heap` is where GCTracer keeps the size before, and then the size after; or 0. */
static bool node_plan_pauses(struct planner *planner, const struct v8_place *places, s32 heap)
{
	const struct value before = heap ? ARG(0, FIELD(heap)) : UNKNOWN;
	const struct value after = heap ? ARG(0, FIELD(heap + 8)) : UNKNOWN;
	const struct value walk = node_stacks_plan(planner, places);
	const struct hook pauses[] = {
		{"pause begins", V8_PLACE(places[V8_COLLECT]),
		 .steps = {WHEN(IS_CLOSED(SPAN_PAUSE), BEGIN(SPAN_PAUSE, UNKNOWN),
				SET(DEPTH, CONSTANT(0)), SET(HAS_COLLECTED, CONSTANT(0))),
			   WHEN(IS_MAIN_THREAD,
				SET(SLOT_PROCESS_VARIABLE + NODE_MAIN_HEAP, ARG(0))),
			   SET(DEPTH, VARIABLE(DEPTH), .b = CONSTANT(1)),
			   SET(IS_EXPLICIT, CONSTANT(false)),
			   WHEN(IN_SET(ARG(2, .size = 4), CONSTANT(EXPLICIT_CAUSES), CONSTANT(0)),
				SET(IS_EXPLICIT, CONSTANT(true)))}},
		{"collector, cause, trigger", V8_PLACE(places[V8_PERFORM]), .optional = true,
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
		 V8_PLACE(places[V8_STOP_PAUSE]),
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
		{"pause ends", V8_PLACE(places[V8_COLLECT]), .at_returns = true,
		 .steps = {SET(DEPTH, VARIABLE(DEPTH), .b = CONSTANT(-1)),
			   WHEN(LESS(VARIABLE(DEPTH), CONSTANT(1)), END(SPAN_PAUSE))}},
	};

	return PLANNER_ADD(planner, pauses);
}

static void node_plan_v8(struct planner *planner)
{
	const u32 version = node_functions_version(planner->image);
	struct v8_place places[V8_FUNCTIONS];
	s32 heap;

	if (version)
		planner_set_version(planner, "with V8 %u.%u", version / 100, version % 100);
	node_functions_find(planner->image, places);
	heap = node_find_heap(planner->image, places[V8_PRINT], version);
	if (!node_plan_pauses(planner, places, heap)) {
		planner_refuse(planner,
			       "V8's collector cannot be found in this build; use Node.js 18 "
			       "or Deno 2 or newer, or install its debug symbols");
		return;
	}
	if (!heap)
		planner_note_unavailable(planner, "heap before and after", UNCONFIRMED_LAYOUT);
	node_plan_span(planner, SPAN_PHASE, "mark", places[V8_MARK]);
	node_plan_span(planner, SPAN_PHASE, "clear", places[V8_CLEAR]);
	node_plan_span(planner, SPAN_PHASE, "sweep", places[V8_SWEEP]);
	node_plan_span(planner, SPAN_PHASE, "evacuate", places[V8_EVACUATE]);
	node_plan_span(planner, SPAN_STALL, "incremental mark", places[V8_MARKING_STEP]);
	node_plan_marking(planner, places[V8_CONCURRENT_MARKING]);
	for (int job = V8_FIRST_JOB; job < V8_FUNCTIONS; job++)
		node_plan_job(planner, places[job]);
	node_plan_external_memory(planner, places[V8_MARKING_START], version);
	node_sampler_plan(planner);
}

static void node_plan(struct planner *planner)
{
	const u32 version = node_functions_version(planner->image);

	node_plan_v8(planner);
	for (u32 node = 0; version && node < G_N_ELEMENTS(v8_of_node); node++)
		if (v8_of_node[node] == version)
			planner_set_version(planner, "%u", node);
	if (!*planner->runtime->problem)
		g_strlcpy(planner->plan->copying_option, "--use-largepages", NAME_SIZE);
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

static const struct runtime deno = {
	.name = "deno",
	.title = "Deno",
	.works_in_spans = true,
	.recognise = node_recognise_deno,
	.plan = node_plan_v8,
	.sample = node_sampler_run,
	.name_frame = node_stacks_name_deno,
};
RUNTIME(deno);
