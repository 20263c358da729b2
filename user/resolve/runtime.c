#include "resolve/runtime.h"

REGISTERED(runtime);

static const struct runtime *added[RUNTIMES_ADDED];
static unsigned int added_count;

void runtime_add(const struct runtime *runtime)
{
	g_assert(added_count < RUNTIMES_ADDED);
	added[added_count++] = runtime;
}

bool runtime_has_added(void)
{
	return added_count;
}

const struct runtime *runtime_at(unsigned int index)
{
	registry_for_each(runtime, runtime)
		if (!--index)
			return runtime;
	return index - 1 < added_count ? added[index - 1] : NULL;
}

u8 runtime_index(const char *name)
{
	const struct runtime *runtime;

	for (u8 index = 1; (runtime = runtime_at(index)); index++)
		if (!g_strcmp0(runtime->name, name))
			return index;
	return 0;
}

bool runtime_is_added(unsigned int index)
{
	return !runtime_at(index + added_count);
}
