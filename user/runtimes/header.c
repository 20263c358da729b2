/* Any program with the probes of probes/gcbpf.h. */
#include <string.h>

#define GCBPF_LAYOUT_ONLY
#include "gcbpf.h"
#include "resolve/native.h"
#include "resolve/planner.h"
#include "resolve/usdt.h"
#include "runtimes/header_timing.h"

#define TAG_GC GCBPF_ENTRY_GC
#define CLASS_COUNTED (CLASS_CHUNKS | CLASS_TYPES)

#define PROBE(name, class, ...)                                                   \
	((struct hook){name, "gcbpf:" name, .classes = (class), .optional = true, \
		       .steps = {__VA_ARGS__}})
#define SPAN_PROBES(name, type, ...)                                                             \
	PROBE(name "_begin", CLASS_SPANS, __VA_ARGS__ BEGIN(type, ARG(0), .flags = STEP_NESTS)), \
		PROBE(name "_end", CLASS_SPANS, END(type)),                                      \
		PROBE(name "_begin_for", CLASS_SPANS, BEGIN(type, ARG(1), .b = ARG(0))),         \
		PROBE(name "_end_for", CLASS_SPANS, END(type, .b = ARG(0)))
#define VALUE_PROBES(name, kind)                                                                 \
	PROBE(name, CLASS_VALUES, STEP(ACTION_VALUE, .type = (kind), .a = ARG(0), .b = ARG(1))), \
		PROBE(name "s", CLASS_VALUES,                                                    \
		      STEP(ACTION_VALUE, .type = (kind), .a = ARG(0), .b = ARG(1), .c = ARG(2)))
#define OBJECT_PROBE(name, event) \
	PROBE(name, CLASS_OBJECTS, STEP(ACTION_OBJECT, .type = (event), .a = ARG(0), .b = ARG(1)))

static bool header_recognise(const struct planner *planner)
{
	for (guint i = 0; i < planner->probes->len; i++)
		if (!strcmp(g_array_index(planner->probes, struct usdt_probe, i).provider, "gcbpf"))
			return true;
	return false;
}

/* A switch never runs. Attaching to it raises the semaphore for counting its event. */
static void header_switch_on_counting(struct planner *planner)
{
	static const char *const events[GCBPF_EVENTS + GCBPF_TYPE_EVENTS] = {
		"alloc",       "chunk_new",    "chunk_reused",	"chunk_marked", "chunk_swept",
		"chunk_freed", "heap_created", "heap_disposed", "object_new",	"object_freed",
		"array_new",   "array_freed",  "weak_new",	"weak_freed",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
		g_autofree char *probe = g_strconcat("gcbpf:", events[i], NULL);
		g_autofree char *its_switch = g_strconcat("gcbpf:count_", events[i], NULL);
		const struct hook hook = {strchr(its_switch, ':') + 1, its_switch,
					  .classes = i < GCBPF_EVENTS ? CLASS_CHUNKS : CLASS_TYPES};

		/* Older kernels take a tenth of a second to remove each probe. */
		if (planner_has_probe(planner, probe))
			planner_add(planner, &hook, 1);
	}
}

static void header_plan(struct planner *planner)
{
	const struct value walk = native_walk(planner, NULL);
	/* Otherwise its pauses are parts of a cycle, which has a trigger already. */
	const bool pause_collects = !planner_has_probe(planner, "gcbpf:cycle_begin");
	const struct hook_step end_trigger = TRIGGER(
		walk, NOTHING, NATIVE_PLACE, .flags = STEP_SAMPLED | STEP_IMPLIED | STEP_AT_END);
	const bool is_timed = header_timing_switch_on(planner);
	GArray *all = planner->probes;
	g_autoptr(GArray) used = is_timed ? header_timing_other_probes(all) : g_array_ref(all);
	const struct hook hooks[] = {
		PROBE("requested", CLASS_SPANS, NATIVE_REQUEST(walk)),
		PROBE("gc_begin", CLASS_SPANS, NATIVE_SAMPLE(walk),
		      BEGIN(SPAN_PAUSE, ARG(0), .flags = STEP_NESTS, .tag = TAG_GC),
		      COLLECTION(.a = ARG(0), .b = ARG(1), .flags = STEP_UNLESS_NESTED)),
		PROBE("gc_end", CLASS_SPANS, END(SPAN_PAUSE, .tag = TAG_GC)),
		PROBE("cycle_begin", CLASS_SPANS, NATIVE_SAMPLE(walk), CYCLE_BEGIN(ARG(0), ARG(1))),
		PROBE("cycle_end", CLASS_SPANS, CYCLE_END()),
		SPAN_PROBES("pause", SPAN_PAUSE,
			    WHEN(PLANNED(pause_collects), NATIVE_SAMPLE(walk)), ),
		SPAN_PROBES("concurrent", SPAN_CONCURRENT),
		SPAN_PROBES("stall", SPAN_STALL),
		PROBE("phase_begin", CLASS_SPANS, BEGIN(SPAN_PHASE, ARG(0))),
		PROBE("phase_end", CLASS_SPANS, END(SPAN_PHASE)),
		PROBE("world_stopped", CLASS_SPANS, STOPPED(GCBPF_STOPPING_NAME)),
		PROBE("heap", CLASS_SPANS, HEAP(ARG(0), ARG(1))),
		PROBE("live", CLASS_SPANS, LIVE(LIVE_WHOLE, ARG(0))),
		PROBE("count", CLASS_SPANS, COUNT(ARG(0), ARG(1))),

		PROBE("mark", CLASS_VALUES, STEP(ACTION_VALUE, .type = VALUE_MARK, .a = ARG(0))),
		VALUE_PROBES("int", VALUE_INT),
		VALUE_PROBES("float", VALUE_FLOAT),
		VALUE_PROBES("bool", VALUE_BOOL),
		VALUE_PROBES("string", VALUE_STRING),

		PROBE("registry_open", CLASS_COUNTED, STEP(ACTION_REGISTRY_OPEN, .a = ARG(0))),
		PROBE("registry_close", CLASS_COUNTED, STEP(ACTION_REGISTRY_CLOSE, .a = ARG(0))),

		OBJECT_PROBE("alloc", GCBPF_EVENT_ALLOC),
		OBJECT_PROBE("chunk_new", GCBPF_EVENT_CHUNK_NEW),
		OBJECT_PROBE("chunk_reused", GCBPF_EVENT_CHUNK_REUSED),
		OBJECT_PROBE("chunk_marked", GCBPF_EVENT_CHUNK_MARKED),
		OBJECT_PROBE("chunk_swept", GCBPF_EVENT_CHUNK_SWEPT),
		OBJECT_PROBE("chunk_freed", GCBPF_EVENT_CHUNK_FREED),
		OBJECT_PROBE("heap_created", GCBPF_EVENT_HEAP_CREATED),
		OBJECT_PROBE("heap_disposed", GCBPF_EVENT_HEAP_DISPOSED),
	};

	/* A program uses a few of the macros, and the others are not worth a line each. */
	planner->probes = used;
	for (const struct hook *hook = hooks; hook < hooks + G_N_ELEMENTS(hooks); hook++) {
		const bool ends_collection =
			!strcmp(hook->purpose, "gc_end") ||
			(pause_collects && !strcmp(hook->purpose, "pause_end"));

		if (planner_has_probe(planner, hook->usdt))
			planner_add(planner, hook, 1);
		if (is_timed)
			header_timing_add(planner, hook, ends_collection ? &end_trigger : NULL);
	}
	planner->probes = all;
	header_switch_on_counting(planner);
}

static const struct runtime header = {
	.name = "gcbpf",
	.title = "gcbpf.h probes",
	.works_in_spans = true,
	.has_native_frames = true,
	.recognise = header_recognise,
	.plan = header_plan,
};
RUNTIME(header);
