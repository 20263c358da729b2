#include "resolve/runtime.h"

REGISTERED(runtime);

const struct runtime *runtime_at(unsigned int index)
{
	registry_for_each(runtime, runtime)
		if (!--index)
			return runtime;
	return NULL;
}

u8 runtime_index(const char *name)
{
	const struct runtime *runtime;

	for (u8 index = 1; (runtime = runtime_at(index)); index++)
		if (!g_strcmp0(runtime->name, name))
			return index;
	return 0;
}
