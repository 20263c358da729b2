/*
 * The collector keeps the value in effect of each setting, for GC.GetConfigurationVariables(). The
 * function behind that passes each to a callback, with its key.
 */
#include "runtimes/dotnet_sampler.h"

#include "resolve/locate.h"
#include "resolve/registers.h"
#include "resolve/threads.h"

#define MOST_USERS 8
#define ARGUMENT_KEY 2
#define ARGUMENT_VALUE 4

/* Each fact is the address of a setting's value, or 0. */
enum {
	FACT_SERVER,
	FACT_CONCURRENT,
	FACT_HARD_LIMIT,
	FACT_HEAP_COUNT,
	FACTS,
};

static const struct {
	const char *key, *name;
	u8 size, unit;
} settings[FACTS] = {
	{"System.GC.Server", "gcServer", sizeof(bool), SETTING_NUMBER},
	{"System.GC.Concurrent", "gcConcurrent", sizeof(bool), SETTING_NUMBER},
	{"System.GC.HeapHardLimit", "GCHeapHardLimit", sizeof(s64), SETTING_BYTES},
	{"System.GC.HeapCount", "GCHeapCount", sizeof(s64), SETTING_NUMBER},
};

G_STATIC_ASSERT(sizeof(struct threads) <= SAMPLER_STATE);

static void dotnet_sampler_find_values(const struct image *image, struct function function,
				       u64 *facts)
{
	g_autoptr(GArray) code = code_decode(image, function.address, function.size);

	code_for_each(call, code) {
		const struct decoded *key, *value;

		if (call->flow != FLOW_CALL || call->target)
			continue;
		key = code_setter(code, call, registers_argument(ARGUMENT_KEY));
		value = code_setter(code, call, registers_argument(ARGUMENT_VALUE));
		for (int i = 0; key && value && i < FACTS; i++)
			if (!g_strcmp0(image_string(image, key->reference), settings[i].key))
				facts[i] = value->reference;
	}
}

u64 dotnet_sampler_plan(struct planner *planner)
{
	struct function users[MOST_USERS];
	const u32 count =
		locate_users(planner->image, settings[FACT_SERVER].key, users, MOST_USERS);
	u64 *facts = planner->runtime->facts;

	for (u32 i = 0; i < count; i++)
		dotnet_sampler_find_values(planner->image, users[i], facts);
	for (int i = 0; i < FACTS; i++) {
		if (!facts[i]) {
			planner_note_unavailable(planner,
						 "settings, CPU of the collector's threads",
						 UNCONFIRMED_LAYOUT);
			return facts[FACT_SERVER] = 0;
		}
	}
	return facts[FACT_SERVER];
}

void dotnet_sampler_run(struct sampler *sampler)
{
	static const char *const names[] = {".NET Server GC", ".NET BGC", NULL};
	struct threads *threads = (struct threads *)sampler->state;
	struct vitals *vitals = &sampler->vitals;
	s64 values[FACTS] = {0};

	if (!sampler->facts[FACT_SERVER])
		return;
	threads_add_cpu(threads, sampler->pid, names);
	sampler->gc_cpu_ns = threads->cpu_ns;
	sampler->tells_gc_cpu = true;
	for (int i = 0; i < FACTS; i++)
		if (!sampler_read(sampler->pid, sampler->bias + sampler->facts[i], &values[i],
				  settings[i].size))
			return;
	/* It has yet to start, or a standalone collector runs in its place. */
	if (!values[FACT_HEAP_COUNT])
		return;
	for (int i = 0; i < FACTS; i++)
		if (values[i] || i != FACT_HARD_LIMIT)
			vitals_set(vitals, settings[i].name, values[i], settings[i].unit);
	g_strlcpy(vitals->collector, values[FACT_SERVER] ? "server" : "workstation", VITALS_NAME);
	vitals->heap_limit = MAX(values[FACT_HARD_LIMIT], 0);
	g_strlcpy(vitals->limit_setting, vitals->heap_limit ? settings[FACT_HARD_LIMIT].name : "",
		  VITALS_NAME);
}
