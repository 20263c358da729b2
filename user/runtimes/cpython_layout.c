/*
 * From 3.13 the offsets are in _Py_DebugOffsets, and only that table's shape goes by the version.
 * Either way they count only if the sizes in the build's own type objects agree with them.
 */
#include "runtimes/cpython_layout.h"

#include <string.h>

#define FIRST_FIXED 8
#define FIRST_DESCRIBED 13
#define DEBUG_WORDS 96
#define SIZE_TO_BASIC_SIZE 16 /* in a type object */

static const struct cpython_layout fixed_layouts[] = {
	{8,
	 .finalizing = 16,
	 32,
	 {0, 8},
	 {8, 176, 0, 24},
	 .frame = {24, 32, 104},
	 {104, 112, 120, 40, 0, 176},
	 {16, 32},
	 {16, 32, 48}},
	{9,
	 .finalizing = 16,
	 32,
	 {0, 8, 616},
	 {8, 176, 0, 24},
	 .frame = {24, 32, 104},
	 {104, 112, 120, 40, 0, 176},
	 {16, 32},
	 {16, 32, 48}},
	{10,
	 .finalizing = 16,
	 32,
	 {0, 8, 616},
	 {8, 176, 0, 24},
	 .frame = {24, 32, 96},
	 {104, 112, 120, 40, 0, 176},
	 {16, 32},
	 {16, 32, 48}},
	{11,
	 .finalizing = 24,
	 40,
	 {0, 16, 648},
	 {8, 152, 0, 56},
	 8,
	 {48, 32, 56, 69},
	 {112, 128, 136, 72, 0, 184},
	 {16, 32},
	 {16, 32, 48}},
	{12,
	 .finalizing = 24,
	 40,
	 {0, 72, 112},
	 {8, 136, 24, 56},
	 0,
	 {8, 0, 56, 70},
	 {112, 128, 136, 68, 92, 192},
	 {16, 32},
	 {16, 32, 40}},
};

/* The words at which the table's parts and two of its entries lie. The last serves newer ones. */
static const struct shape {
	u8 gc, thread, thread_id, frame, code, bytes;
	bool tells_copies;
} shapes[] = {
	{10, 19, 24, 28, 34, 64},
	{11, 22, 27, 31, 39, 74, true},
	{11, 22, 30, 39, 47, 86, true},
};

/* Py_Version came with 3.11. An older version is known by a function that it added. */
static void cpython_layout_read_version(const struct image *image, struct cpython_layout *layout)
{
	static const char *const added[] = {[6] = "PyOS_FSPath",
					    "PyContext_New",
					    "PyConfig_Clear",
					    "PyFrame_GetCode",
					    "PyGC_Enable"};
	u32 version;

	if (image_read_u32(image, "Py_Version", &version)) {
		layout->minor = version >> 16 & 0xff;
		layout->micro = version >> 8 & 0xff;
		return;
	}
	for (u32 minor = 0; minor < G_N_ELEMENTS(added); minor++)
		if (added[minor] && image_exports(image, added[minor]))
			layout->minor = minor;
}

static bool cpython_layout_ask_table(const struct image *image, u64 runtime,
				     struct cpython_layout *layout)
{
	const struct shape *at =
		&shapes[MIN(layout->minor - FIRST_DESCRIBED, G_N_ELEMENTS(shapes) - 1)];
	const u8 *table = image_bytes(image, runtime, DEBUG_WORDS * sizeof(u64));
	s32 words[DEBUG_WORDS];
	const s32 *thread = words + at->thread, *frame = words + at->frame;
	const s32 *code = words + at->code, *bytes = words + at->bytes;

	if (!table || memcmp(table, "xdebugpy", sizeof(u64)) != 0)
		return false;
	for (size_t i = 0; i < DEBUG_WORDS; i++) {
		memcpy(&words[i], table + i * sizeof(u64), sizeof(*words));
		words[i] &= 0xffffff; /* so that no sum of them overflows */
	}
	layout->finalizing = words[4];
	layout->interpreters = words[5];
	layout->interpreter = (typeof(layout->interpreter)){words[8], words[9], words[at->gc]};
	layout->thread = (typeof(layout->thread)){thread[2], words[at->thread_id],
						  words[at->thread_id + 3], thread[4]};
	layout->frame = (typeof(layout->frame)){frame[1], frame[2], frame[3], frame[5],
						at->tells_copies ? frame[7] : 0};
	/* co_version is not told, and comes right before co_localsplusnames. */
	layout->code = (typeof(layout->code)){code[1],
					      code[3],
					      code[4],
					      code[5],
					      code[7] - (s32)sizeof(u32),
					      code[9],
					      at->tells_copies ? code[10] : 0};
	layout->bytes = (typeof(layout->bytes)){bytes[1], bytes[2]};
	layout->text = (typeof(layout->text)){bytes[5], bytes[4], bytes[6]};
	return true;
}

static bool cpython_layout_has_size(const struct image *image, const struct cpython_layout *layout,
				    const char *type, s64 size)
{
	const void *told = NULL;
	struct symbol symbol;

	if (image_symbol(image, type, &symbol))
		told = image_bytes(image, symbol.address + layout->bytes.size + SIZE_TO_BASIC_SIZE,
				   sizeof(size));
	return told && !memcmp(told, &size, sizeof(size));
}

struct cpython_layout cpython_layout_find(const struct image *image)
{
	struct cpython_layout version = {0}, layout;
	struct symbol runtime;

	cpython_layout_read_version(image, &version);
	version.is_free_threaded = image_exports(image, "_Py_MergeZeroLocalRefcount");
	if (version.minor < FIRST_FIXED || !image_symbol(image, "_PyRuntime", &runtime))
		return version;
	layout = version;
	if (version.minor < FIRST_DESCRIBED)
		layout = fixed_layouts[version.minor - FIRST_FIXED];
	else if (!cpython_layout_ask_table(image, runtime.address, &layout))
		return version;
	layout.runtime = runtime.address;
	return cpython_layout_has_size(image, &layout, "PyCode_Type", layout.code.basic_size) &&
			       cpython_layout_has_size(image, &layout, "PyBytes_Type",
						       layout.bytes.data + 1)
		       ? layout
		       : version;
}
