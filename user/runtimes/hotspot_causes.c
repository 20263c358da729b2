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

/* The first string in the straight run of code from an instruction, which may be NULL. */
static const char *hotspot_causes_loaded(const struct image *image, const GArray *code,
					 const struct decoded *at)
{
	while (at && at->flow == FLOW_NEXT && !at->reference)
		at = code_at(code, at->address + at->size);
	return at ? image_string(image, at->reference) : NULL;
}

/* GCCause::to_string() is a jump table, and each case loads a string. */
void hotspot_causes_read_at(const struct image *image, u64 function, struct causes *causes)
{
	g_autoptr(GArray) code = code_around(image, function);

	for (u64 i = 0; i < CAUSES; i++) {
		const char *name = hotspot_causes_loaded(image, code, code_case(image, code, i));

		if (name && g_str_has_prefix(name, "ILLEGAL VALUE")) /* the last */
			break;
		if (!name || !strcmp(name, "No GC"))
			continue;
		causes->names[i] = name;
		causes->explicit |= (u64)g_strv_contains(explicit_causes, name) << i;
	}
	if (g_strcmp0(causes->names[0], explicit_causes[0]) != 0)
		*causes = (struct causes){0};
}

void hotspot_causes_read(const struct image *image, struct causes *causes)
{
	struct symbol function;

	if (image_symbol(image, "_ZN7GCCause9to_stringENS_5CauseE", &function))
		hotspot_causes_read_at(image, function.address, causes);
}

s32 hotspot_causes_find(const struct causes *causes, const char *name)
{
	s32 number = 0;

	while (number < CAUSES && g_strcmp0(causes->names[number], name) != 0)
		number++;
	return number;
}
