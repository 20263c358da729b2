#include <stdlib.h>

#include "resolve/usdt.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	g_autofree char *arguments = g_strndup(size ? (const char *)data : "", size);

	for (int number = 0; number < 3; number++) {
		struct operand operand = usdt_argument(NULL, arguments, number);

		if (operand.form == FORM_NUMBER &&
		    (operand.base >= SLOTS || operand.index >= SLOTS || abs(operand.size) > 8))
			abort();
	}
	return 0;
}
