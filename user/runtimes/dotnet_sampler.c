/*
 * The collector keeps the value in effect of each setting, for GC.GetConfigurationVariables(). The
 * function behind that passes each to a callback, with its name. .NET 6 has only the values that
 * were given, whose addresses it passes with their keys when it reads them in.
 */
#include "runtimes/dotnet_sampler.h"

#include "resolve/locate.h"
#include "resolve/registers.h"
#include "resolve/threads.h"

#define MOST_USERS 8

/* Each fact is an address, or 0. The first are of the settings' values. */
enum {
	FACT_SERVER,
	FACT_CONCURRENT,
	FACT_HARD_LIMIT,
	FACT_HEAP_COUNT,
	FACT_YOUNG_SIZE,
	FACT_YOUNG_LIMIT,
	FACT_LARGE_SIZE,
	SETTINGS,
	FACT_COLLECTIONS = SETTINGS, /* these two are in each collector */
	FACT_OWN_LIMIT = FACT_COLLECTIONS + DOTNET_COLLECTORS,
};

static const struct {
	const char *name, *key; /* with no name, the given value is read */
	u8 size, unit;
} settings[SETTINGS] = {
	{"ServerGC", "gcServer", sizeof(bool), SETTING_NUMBER},
	{"ConcurrentGC", "gcConcurrent", sizeof(bool), SETTING_NUMBER},
	{"GCHeapHardLimit", "GCHeapHardLimit", sizeof(s64), SETTING_BYTES},
	{"HeapCount", "GCHeapCount", sizeof(s64), SETTING_NUMBER},
	{NULL, "GCgen0size", sizeof(s64), SETTING_BYTES},
	{NULL, "GCGen0MaxBudget", sizeof(s64), SETTING_BYTES},
	{NULL, "GCLOHThreshold", sizeof(s64), SETTING_BYTES},
};

static void dotnet_sampler_take_values(const struct image *image, struct function function,
				       bool in_effect, u64 *facts)
{
	g_autoptr(GArray) code = code_decode(image, function.address, function.size);

	code_for_each(call, code) {
		const struct decoded *argument, *value;
		const char *text;

		if (call->flow != FLOW_CALL || (call->target == 0) != in_effect)
			continue;
		argument = code_setter(code, call, registers_argument(in_effect ? 1 : 0));
		value = code_setter(code, call, registers_argument(in_effect ? 4 : 2));
		text = argument ? image_string(image, argument->reference) : NULL;
		for (int i = 0; text && value && i < SETTINGS; i++)
			if (!g_strcmp0(text, in_effect ? settings[i].name : settings[i].key))
				facts[i] = value->reference;
	}
}

static bool dotnet_sampler_find_values(const struct image *image, bool in_effect, u64 *facts)
{
	struct function users[MOST_USERS];
	const u32 count = locate_users(image, in_effect ? "System.GC.Server" : "GCgen0size", users,
				       MOST_USERS);

	for (u32 i = 0; i < count; i++)
		dotnet_sampler_take_values(image, users[i], in_effect, facts);
	return count;
}

/* Each collector copies the given limit from its getter, and may then work out another. */
static bool dotnet_sampler_find_own_limits(const struct image *image, u64 *facts)
{
	g_autoptr(GArray) uses = code_uses_of(image, facts[FACT_HARD_LIMIT]);
	u32 count = 0;

	code_for_each(getter, uses) {
		g_autoptr(GArray) calls = NULL;

		if (getter->changes != STATE_REGISTER(registers_result()))
			continue;
		calls = code_uses_of(image, getter->address);
		code_for_each(call, calls) {
			g_autoptr(GArray) code = code_around(image, call->address);
			const struct decoded *copy = code_at(code, call->address + call->size);

			if (count == DOTNET_COLLECTORS || !copy || copy->changes != STATE_MEMORY)
				return false;
			facts[FACT_OWN_LIMIT + count++] = copy->reference;
		}
	}
	return count;
}

u64 dotnet_sampler_plan(struct planner *planner, const u64 collectors[DOTNET_COLLECTORS])
{
	const struct image *image = planner->image;
	u64 *facts = planner->runtime->facts;
	bool is_found = dotnet_sampler_find_values(image, false, facts);

	is_found = dotnet_sampler_find_values(image, true, facts) ||
		   (is_found && dotnet_sampler_find_own_limits(image, facts));
	for (int i = 0; i <= FACT_HEAP_COUNT; i++)
		is_found &= facts[i] != 0;
	for (int i = 0; i < DOTNET_COLLECTORS; i++)
		facts[FACT_COLLECTIONS + i] = collectors[i];
	if (is_found)
		return facts[FACT_SERVER];
	planner_note_unavailable(planner, "settings, CPU of the collector's threads",
				 UNCONFIRMED_LAYOUT);
	return facts[FACT_SERVER] = 0;
}

/* 0 if it cannot be read. */
static s64 dotnet_sampler_read(const struct sampler *sampler, int fact, size_t size)
{
	const u64 address = sampler->facts[fact];
	s64 value = 0;

	return address && sampler_read(sampler->pid, sampler->bias + address, &value, size) ? value
											    : 0;
}

/* Only the collector in use has set its copy. */
static s64 dotnet_sampler_read_either(const struct sampler *sampler, int fact)
{
	return dotnet_sampler_read(sampler, fact, sizeof(s64)) |
	       dotnet_sampler_read(sampler, fact + 1, sizeof(s64));
}

void dotnet_sampler_run(struct sampler *sampler)
{
	static const char *const names[] = {".NET Server GC", ".NET BGC", NULL};
	struct threads *threads = sampler_state(sampler, sizeof(*threads));
	struct vitals *vitals = &sampler->vitals;
	s64 values[SETTINGS];

	if (!sampler->facts[FACT_SERVER])
		return;
	threads_add_cpu(threads, sampler->pid, names);
	sampler->gc_cpu_ns = threads->cpu_ns;
	sampler->tells_gc_cpu = true;
	for (int i = 0; i < SETTINGS; i++)
		values[i] = dotnet_sampler_read(sampler, i, settings[i].size);
	if (sampler->facts[FACT_OWN_LIMIT])
		values[FACT_HARD_LIMIT] = dotnet_sampler_read_either(sampler, FACT_OWN_LIMIT);
	/* It has yet to start, it has exited, or a standalone collector runs in its place. */
	if (!dotnet_sampler_read_either(sampler, FACT_COLLECTIONS) && !values[FACT_HEAP_COUNT])
		return;
	for (int i = 0; i < SETTINGS; i++)
		if (values[i] || settings[i].size == sizeof(bool))
			vitals_set(vitals, settings[i].key, values[i], settings[i].unit);
	g_strlcpy(vitals->collector, values[FACT_SERVER] ? "server" : "workstation", VITALS_NAME);
	vitals->heap_limit = MAX(values[FACT_HARD_LIMIT], 0);
	g_strlcpy(vitals->limit_setting, vitals->heap_limit ? settings[FACT_HARD_LIMIT].key : "",
		  VITALS_NAME);
}
