#include "runtimes/hotspot_causes.h"

#include <string.h>

#include "resolve/code.h"

static const char *const explicit_causes[] = {
	"System.gc()",
	"Diagnostic Command",
	"JvmtiEnv ForceGarbageCollection",
	"Heap Inspection Initiated GC",
	"Heap Dump Initiated GC",
	NULL,
};

/* GCCause::to_string() is a jump table, and each case loads a string. */
void hotspot_causes_read(const struct image *image, struct causes *causes)
{
	struct symbol function = {0};
	g_autoptr(GArray) code = NULL;
	u64 table = 0;

	image_symbol(image, "_ZN7GCCause9to_stringENS_5CauseE", &function);
	code = code_function(image, function.address, function.size);
	code_for_each(instruction, code)
		table = table ? table : instruction->reference;
	for (u64 i = 0; table && i < CAUSES; i++) {
		const void *entry = image_bytes(image, table + i * sizeof(s32), sizeof(s32));
		const char *name = NULL;
		s32 distance;

		if (!entry)
			break;
		memcpy(&distance, entry, sizeof(distance));
		code_for_each(load, code)
			if (load->address == table + distance && load[0].flow == FLOW_NEXT)
				name = image_string(image, load->reference);
		if (!name || !strcmp(name, "No GC"))
			continue;
		causes->names[i] = name;
		causes->explicit |= (u64)g_strv_contains(explicit_causes, name) << i;
	}
	if (g_strcmp0(causes->names[0], explicit_causes[0]) != 0)
		*causes = (struct causes){0};
}

s32 hotspot_causes_find(const struct causes *causes, const char *name)
{
	s32 number = 0;

	while (number < CAUSES && g_strcmp0(causes->names[number], name) != 0)
		number++;
	return number;
}
