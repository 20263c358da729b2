#include "runtimes/node_functions.h"

#include <string.h>

#include "resolve/registers.h"

#define V8(name) "_ZN2v88internal" name
#define COMPACTOR(method) V8("20MarkCompactCollector" method)
#define EXPLORER(method) V8("14V8HeapExplorer" method "ReferencesE*")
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
	{"GCTracer::Print", {"_ZNK2v88internal8GCTracer5PrintEv"}, "current mu = %.3f) %s; %s\n"},
	{"BytecodeArray::Disassemble",
	 {V8("13BytecodeArray11DisassembleENS0_6Handle*")},
	 "Source Position Table (size = "},
	{"ToString",
	 {V8("8ToStringENS0_12InstanceTypeE"),
	  V8("lsERNSt4__Cr13basic_ostreamIcNS1_11char_traitsIcEEEENS0_12InstanceTypeE")},
	 "[unknown instance type "},
	{"ExtractJSObjectReferences", {EXPLORER("25ExtractJSObject")}, "bound_this"},
	{"ExtractSharedFunctionInfoReferences",
	 {EXPLORER("35ExtractSharedFunctionInfo")},
	 "name_or_scope_info"},
	{"ExtractScriptReferences", {EXPLORER("23ExtractScript")}, "(script line ends)"},
	{"ExtractScopeInfoReferences", {EXPLORER("26ExtractScopeInfo")}, "(context local names)"},
	{"ExtractCodeReferences", {EXPLORER("21ExtractCode")}, "(code deopt data)"},
	{"ExtractBytecodeArrayReferences", {EXPLORER("30ExtractBytecodeArray")}, "(constant pool)"},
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

G_STATIC_ASSERT(V8_FUNCTIONS + G_N_ELEMENTS(marks) <= 32);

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

/*
 * A V8 that was built without tracing has no names of scopes. One function collects and then stops
 * the tracer, which prints the log. The one to collect is its callee that checks the heap's state.
 */
static void node_functions_locate_untraced(const struct image *image, struct v8_place *places)
{
	struct function stop, perform, both, caller;
	g_autoptr(GArray) code = NULL;

	if (!locate_only_caller(image, &places[V8_PRINT].function, &stop) ||
	    !locate_only_caller(image, &stop, &both) ||
	    !locate_users(image, "NOT_IN_GC == gc_state()", &perform, 1) ||
	    !locate_only_caller(image, &perform, &caller) || caller.address != both.address)
		return;
	code = code_function(image, both.address, both.size);
	/* It must still be given the collector and the cause. */
	for (int argument = 1; argument <= 2; argument++) {
		const struct decoded *load = code_setter(
			code, code_first_call(code, perform.address), registers_argument(argument));

		if (!load || load->field_size != sizeof(u32))
			return;
	}
	places[V8_PERFORM] = (struct v8_place){NULL, perform, known[V8_PERFORM].name};
	places[V8_STOP_PAUSE] = (struct v8_place){NULL, stop, known[V8_STOP_PAUSE].name};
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
	if (!places[V8_PRINT].symbol && places[V8_STOP_PAUSE].symbol)
		node_functions_locate_untraced(image, places);
}

GArray *node_functions_code(const struct image *image, struct v8_place place)
{
	if (place.symbol)
		locate_symbol(image, place.symbol, &place.function);
	return code_decode(image, place.function.address, place.function.size);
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
