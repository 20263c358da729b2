#include "runtimes/node_functions.h"

#include <string.h>

#define V8(name) "_ZN2v88internal" name
#define COMPACTOR(method) V8("20MarkCompactCollector" method)
#define LONGEST_VERSION 20

/* Symbols are from the newest. Most strings name the function's scope in a trace. */
static const struct {
	const char *name, *symbols[3], *text;
} known[V8_FUNCTIONS] = {
	{"Heap::CollectGarbage", {V8("4Heap14CollectGarbageE*")}, "GC during deserialization"},
	{"Heap::PerformGarbageCollection",
	 {V8("4Heap24PerformGarbageCollectionE*")},
	 "V8.GC_HEAP_EMBEDDER_TRACING_EPILOGUE"},
	{"GCTracer::StopObservablePause",
	 {V8("8GCTracer19StopObservablePauseE*")},
	 "V8.GC_HEAP_DUMP_STATISTICS"},
	{"MarkLiveObjects", {COMPACTOR("15MarkLiveObjectsEv")}, "V8.GC_MC_MARK_RETAIN_MAPS"},
	{"ClearNonLiveReferences",
	 {COMPACTOR("22ClearNonLiveReferencesEv")},
	 "ClearStringTableJob started"},
	{"MarkCompactCollector::Sweep", {COMPACTOR("5SweepEv")}, "V8.GC_MC_SWEEP"},
	{"MarkCompactCollector::Evacuate",
	 {COMPACTOR("8EvacuateEv")},
	 "V8.GC_MC_EVACUATE_CLEAN_UP"},
	{"IncrementalMarking::Start",
	 {V8("18IncrementalMarking5StartE*")},
	 "V8.GC_MC_INCREMENTAL_START"},
	{"IncrementalMarking::Step", {V8("18IncrementalMarking4StepE*")}, "V8.GC_MC_INCREMENTAL"},
	{"ConcurrentMarking::RunMajor",
	 {V8("17ConcurrentMarking8RunMajorE*"), V8("17ConcurrentMarking3RunE*")},
	 "major concurrent marking task %d\n"},
	{"the scavenger's job",
	 {V8("16ScavengerJobTask3RunE*"), V8("18ScavengerCollector7JobTask3RunE*")},
	 "V8.GC_SCAVENGER_SCAVENGE_PARALLEL"},
	{"PageEvacuationJob", {V8("17PageEvacuationJob3RunE*")}, "V8.GC_MC_EVACUATE_COPY_PARALLEL"},
	{"PointersUpdatingJob",
	 {V8("19PointersUpdatingJob3RunE*")},
	 "V8.GC_MC_EVACUATE_UPDATE_POINTERS_PARALLEL"},
	{"the sweeper's job",
	 {V8("7Sweeper15MajorSweeperJob7RunImplE*"), V8("7Sweeper10SweeperJob7RunImplE*"),
	  V8("7Sweeper10SweeperJob3RunE*")},
	 "V8.GC_MC_BACKGROUND_SWEEPING"},
};

/* Of the functions that use its string, it alone also uses this one, or alone does not. */
static const struct {
	enum v8_function function;
	bool uses;
	const char *text;
} marks[] = {
	{V8_COLLECT, true, "isolate_->IsOnCentralStack()"},
	{V8_SWEEP, false, "V8.GC_MC_FINISH"},
};

/*
 * A function that uses the strings of two has inlined one, and lost its arguments. Or it is the one
 * that names every scope.
 */
static bool node_functions_fits(const struct located *user, enum v8_function function)
{
	bool fits = (user->texts & ((1U << V8_FUNCTIONS) - 1)) == 1U << function;

	for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
		if (marks[i].function == function)
			fits &= (user->texts >> (V8_FUNCTIONS + i) & 1) == marks[i].uses;
	return fits;
}

static void node_functions_locate(const struct image *image, struct v8_place *places)
{
	const char *texts[V8_FUNCTIONS + G_N_ELEMENTS(marks)];
	g_autoptr(GArray) users = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		texts[i] = i < V8_FUNCTIONS ? known[i].text : marks[i - V8_FUNCTIONS].text;
	users = locate_all_users(image, texts, G_N_ELEMENTS(texts));
	for (int function = 0; function < V8_FUNCTIONS; function++) {
		const struct located *only = NULL;
		int count = 0;

		for (guint i = 0; i < users->len; i++) {
			if (node_functions_fits(&g_array_index(users, struct located, i),
						function)) {
				only = &g_array_index(users, struct located, i);
				count++;
			}
		}
		if (count == 1)
			places[function] =
				(struct v8_place){NULL, only->function, known[function].name};
	}
}

void node_functions_find(const struct image *image, struct v8_place places[V8_FUNCTIONS])
{
	for (int i = 0; i < V8_FUNCTIONS; i++) {
		const char *const *symbols = known[i].symbols;

		places[i] = (struct v8_place){symbols[0]};
		for (size_t j = 1; j < G_N_ELEMENTS(known[i].symbols) && symbols[j]; j++)
			if (!image_symbol(image, places[i].symbol, NULL))
				places[i].symbol = symbols[j];
	}
	if (!image_symbol(image, places[V8_COLLECT].symbol, NULL))
		node_functions_locate(image, places);
}

/* Deno's V8 has no symbols, and a version such as "14.9.207.2-rusty". */
u32 node_functions_version(const struct image *image)
{
	static const char suffix[] = "-rusty";
	struct section all;
	u32 major, minor;

	if (image_read_u32(image, V8("7Version6major_E"), &major) &&
	    image_read_u32(image, V8("7Version6minor_E"), &minor))
		return major * 100 + minor;
	if (!image_constants(image, &all))
		return 0;
	for (const u8 *at = all.bytes, *end = all.bytes + all.size;
	     (at = memmem(at, end - at, suffix, sizeof(suffix))); at++) {
		const u8 *start = at;
		char *rest;

		while (start > all.bytes && at - start < LONGEST_VERSION &&
		       (g_ascii_isdigit(start[-1]) || start[-1] == '.'))
			start--;
		major = g_ascii_strtoull((const char *)start, &rest, 10);
		if (major && *rest == '.')
			return major * 100 + g_ascii_strtoull(rest + 1, NULL, 10);
	}
	return 0;
}
