/* Any bytes give a definition or a mistake that names the file. */
#include <stdlib.h>

#include "definitions/reader.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct definition *definition = reader_parse("fuzz.ini", (const char *)data, size);

	if (definition->mistake ? !g_str_has_prefix(definition->mistake, "fuzz.ini:")
				: !definition->section_count)
		abort();
	definition_free(definition);
	return 0;
}
