/* HotSpot. Every stop is a safepoint, and the name of its VM operation tells whether it is GC. */
#include <string.h>

#include "resolve/planner.h"

#define OPERATIONS 128
#define CURRENT_OPERATION "_ZN16SafepointTracing13_current_typeE"

static const char *const gc_operations[][2] = {
	{"GenCollectForAllocation", "young"},
	{"GenCollectFull", "full"},
	{"ParallelGCFailedAllocation", "young"},
	{"ParallelGCSystemGC", "full"},
	{"CollectForMetadataAllocation", "metadata"},
	{"G1CollectForAllocation", "young"},
	{"G1TryInitiateConcMark", "young"},
	{"G1CollectFull", "full"},
	{"G1Concurrent", "remark or cleanup"},
	{"G1PauseRemark", "remark"},
	{"G1PauseCleanup", "cleanup"},
};

struct operations {
	const char *names[OPERATIONS];
	u64 is_gc[OPERATIONS / 64];
};

static void hotspot_read_operations(const struct image *image, struct operations *operations)
{
	struct symbol table;

	if (!image_symbol(image, "_ZN12VM_Operation6_namesE", &table))
		return;
	for (u64 i = 0; i < MIN(table.size / sizeof(u64), OPERATIONS); i++) {
		const char *name = image_string(image, image_pointer(image, table.address + 8 * i));

		operations->names[i] = name;
		for (size_t j = 0; name && j < G_N_ELEMENTS(gc_operations); j++) {
			if (strcmp(name, gc_operations[j][0]) != 0)
				continue;
			operations->names[i] = gc_operations[j][1];
			operations->is_gc[i / 64] |= 1ULL << i % 64;
		}
	}
}

static bool hotspot_recognise(const struct planner *planner)
{
	return image_exports(planner->image, "gHotSpotVMStructs");
}

static void hotspot_plan(struct planner *planner)
{
	struct operations operations = {0};
	struct symbol symbol;
	const u8 *major = NULL;

	if (image_symbol(planner->image, "_ZN19Abstract_VM_Version17_vm_major_versionE", &symbol))
		major = image_bytes(planner->image, symbol.address, 1);
	if (major)
		planner_set_version(planner, "%u", *major);
	hotspot_read_operations(planner->image, &operations);

	const struct hook hooks[] = {
		{"stop begins", .symbol = "_ZN14RuntimeService22record_safepoint_begin*",
		 .steps = {BEGIN(SPAN_OTHER_STOP, UNKNOWN)}},
		{"time to safepoint, operation",
		 .symbol = "_ZN14RuntimeService29record_safepoint_synchronized*",
		 .steps = {STOPPED("time to safepoint"),
			   RENAME(SPAN_PAUSE, GLOBAL(CURRENT_OPERATION, FIELD(0), .size = 4,
						     LABELS(operations.names))),
			   WHEN(1, GLOBAL(CURRENT_OPERATION, FIELD(0), .size = 4), IF_IN_SET,
				.b = CONSTANT(operations.is_gc[0]),
				.c = CONSTANT(operations.is_gc[1])),
			   RETYPE(SPAN_PAUSE)}},
		{"stop ends", .symbol = "_ZN14RuntimeService20record_safepoint_end*",
		 .steps = {END(SPAN_PAUSE)}},
	};

	if (!PLANNER_ADD(planner, hooks))
		planner_refuse(planner, "libjvm.so is stripped; install its debug symbols");
}

static const struct runtime hotspot = {
	.name = "hotspot",
	.title = "HotSpot",
	.recognise = hotspot_recognise,
	.plan = hotspot_plan,
};
RUNTIME(hotspot);
