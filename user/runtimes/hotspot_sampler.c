#include "runtimes/hotspot_sampler.h"

#include <math.h>
#include <string.h>

#include "resolve/threads.h"
#include "runtimes/hotspot_layout.h"

#define LONGEST_NAME 32
#define SMALL_HEAP (124 << 20) /* only MinRAMPercentage chooses less */

/* In JVMFlag::_flags. The JVM becomes the origin of a size that it rounds, but keeps a high bit. */
#define ORIGIN_MASK 0xf
#define ORIGIN_ERGONOMIC 5
#define WAS_ON_COMMAND_LINE (~0U << 17)

enum kind {
	KIND_COLLECTOR,
	KIND_HINT,
	/* Settings, which are shown if the user has set them. */
	KIND_BYTES,
	KIND_NUMBER,
	KIND_PERCENTAGE,
};

enum {
	MAX_HEAP,
	INITIAL_HEAP,
	NEW_SIZE,
	MAX_NEW_SIZE,
	Z_GENERATIONAL,
	Z_YOUNG,
	SHENANDOAH_MODE
};
static const struct {
	const char *name;
	enum kind kind;
	const char *collector;
} wanted[] = {
	[MAX_HEAP] = {"MaxHeapSize", KIND_HINT},
	[INITIAL_HEAP] = {"InitialHeapSize", KIND_HINT},
	[NEW_SIZE] = {"NewSize", KIND_BYTES},
	[MAX_NEW_SIZE] = {"MaxNewSize", KIND_BYTES},
	[Z_GENERATIONAL] = {"ZGenerational", KIND_HINT},
	[Z_YOUNG] = {"ZYoungGCThreads", KIND_HINT},
	[SHENANDOAH_MODE] = {"ShenandoahGCMode", KIND_HINT},
	{"MaxRAMPercentage", KIND_PERCENTAGE},
	{"MaxRAM", KIND_BYTES},
	{"SoftMaxHeapSize", KIND_BYTES},
	{"MaxDirectMemorySize", KIND_BYTES},
	{"MetaspaceSize", KIND_BYTES},
	{"MaxMetaspaceSize", KIND_BYTES},
	{"G1HeapRegionSize", KIND_BYTES},
	{"NewRatio", KIND_NUMBER},
	{"SurvivorRatio", KIND_NUMBER},
	{"MaxGCPauseMillis", KIND_NUMBER},
	{"ParallelGCThreads", KIND_NUMBER},
	{"UseParallelGC", KIND_COLLECTOR, "Parallel"},
	{"UseConcMarkSweepGC", KIND_COLLECTOR, "CMS"},
	{"UseG1GC", KIND_COLLECTOR, "G1"},
	{"UseZGC", KIND_COLLECTOR, "ZGC"},
	{"UseShenandoahGC", KIND_COLLECTOR, "Shenandoah"},
	{"UseEpsilonGC", KIND_COLLECTOR, "Epsilon"},
};
#define WANTED G_N_ELEMENTS(wanted)

/* The VM thread does all of Serial's work, and the serial parts of every other pause. */
static const char *const gc_threads[] = {
	"VM Thread",
	"GC Thread#*",
	"ParGC Thread#*",
	"G1 *",
	"CMS *",
	"[XZ]Worker*",
	"[XZ]Driver*",
	"[XZ]Director",
	"[XZ]Stat",
	"[XZ]Unmapper",
	"[XZ]Uncommitter*",
	"Shenandoah *",
	"RuntimeWorker#*",
	"Safepoint Clean",
	"StringDedup*",
	"StrDedup",
	NULL,
};

struct state {
	struct threads threads;
	bool has_searched, has_chosen_threads;
	struct {
		u64 value, origin; /* addresses; 0 if this JVM has no such flag */
	} flags[WANTED];
};

struct flag {
	union {
		u64 bytes;
		u32 number;
		u8 is_on;
		double percentage;
	};
	bool exists, is_set;
};

/* The start of the string that a pointer at this address names. */
static bool hotspot_sampler_name(u32 pid, u64 address, char name[LONGEST_NAME])
{
	const bool is_read =
		sampler_read(pid, hotspot_tables_word(pid, address), name, LONGEST_NAME);

	name[is_read ? LONGEST_NAME - 1 : 0] = 0;
	return is_read;
}

/* Its type is JVMFlag, or Flag before JDK 11. */
static void hotspot_sampler_find_flags(u32 pid, GHashTable *tables, struct state *state)
{
	const u64 stride = hotspot_tables_get(tables, "JVMFlag Flag");
	const u64 first = hotspot_tables_get(tables, "JVMFlag::flags Flag::flags");
	const u64 count = hotspot_tables_get(tables, "JVMFlag::numFlags Flag::numFlags");
	const u64 name_at = hotspot_tables_get(tables, "JVMFlag::_name Flag::_name");
	const u64 value_at = hotspot_tables_get(tables, "JVMFlag::_addr Flag::_addr");
	const u64 origin_at = hotspot_tables_get(tables, "JVMFlag::_flags Flag::_flags");
	u64 flag = hotspot_tables_word(pid, first), left = hotspot_tables_word(pid, count);
	char name[LONGEST_NAME];

	for (left = MIN(left, HOTSPOT_MOST_ENTRIES); left--; flag += stride) {
		hotspot_sampler_name(pid, flag + name_at, name);
		for (size_t i = 0; i < WANTED; i++) {
			if (strcmp(name, wanted[i].name) != 0)
				continue;
			state->flags[i].value = hotspot_tables_word(pid, flag + value_at);
			state->flags[i].origin = flag + origin_at;
		}
	}
}

static void hotspot_sampler_search(struct sampler *sampler, struct state *state)
{
	g_autoptr(GHashTable) tables = hotspot_tables_read(sampler);

	state->has_searched = tables;
	sampler->is_starting = !tables;
	if (!tables)
		return;
	hotspot_layout_fill(tables, &sampler->parameters);
	hotspot_sampler_find_flags(sampler->pid, tables, state);
}

/*
 * JDK 8 does not name its threads. It starts all of the collector's after its first Java thread,
 * and before its second. False until there is a second.
 */
static bool hotspot_sampler_choose_threads(const struct sampler *sampler, struct state *state)
{
	const u64 *vm = sampler->parameters.words;
	const u32 pid = sampler->pid;
	u64 thread = hotspot_tables_word(pid, vm[VM_FIRST_THREAD]);
	u32 ids[HOTSPOT_MOST_ENTRIES], count = 0;

	for (; thread && count < G_N_ELEMENTS(ids);
	     thread = hotspot_tables_word(pid, thread + vm[VM_THREAD_NEXT]))
		ids[count++] = (u32)hotspot_tables_word(
			pid,
			hotspot_tables_word(pid, thread + vm[VM_THREAD_NATIVE]) + vm[VM_NATIVE_ID]);
	if (count >= 2 && !thread)
		threads_choose_between(&state->threads, pid, ids, count);
	return count >= 2;
}

/* Each time, since some can be changed while the JVM runs. */
static bool hotspot_sampler_read_flags(u32 pid, const struct state *state, struct flag *flags)
{
	for (size_t i = 0; i < WANTED; i++) {
		u32 origin;

		flags[i] = (struct flag){.exists = state->flags[i].value};
		if (!flags[i].exists)
			continue;
		if (!sampler_read(pid, state->flags[i].value, &flags[i].bytes, sizeof(u64)) ||
		    !sampler_read(pid, state->flags[i].origin, &origin, sizeof(origin)))
			return false;
		flags[i].is_set =
			(origin & WAS_ON_COMMAND_LINE) ||
			((origin & ORIGIN_MASK) && (origin & ORIGIN_MASK) != ORIGIN_ERGONOMIC);
	}
	return flags[MAX_HEAP].exists;
}

static const char *hotspot_sampler_collector(u32 pid, const struct state *state,
					     const struct flag *flags)
{
	const char *collector = "Serial";
	char mode[LONGEST_NAME];

	for (size_t i = 0; i < WANTED; i++)
		if (wanted[i].kind == KIND_COLLECTOR && flags[i].is_on)
			collector = wanted[i].collector;
	/* JDK 21 to 23 have both kinds of ZGC. */
	if (!strcmp(collector, "ZGC") &&
	    (flags[Z_GENERATIONAL].exists ? flags[Z_GENERATIONAL].is_on : flags[Z_YOUNG].exists))
		return "Generational ZGC";
	if (!strcmp(collector, "Shenandoah") &&
	    hotspot_sampler_name(pid, state->flags[SHENANDOAH_MODE].value, mode) &&
	    !strcmp(mode, "generational"))
		return "Generational Shenandoah";
	return collector;
}

static const char *hotspot_sampler_limit_setting(const struct flag *flags)
{
	if (flags[MAX_HEAP].is_set)
		return "-Xmx";
	if (flags[INITIAL_HEAP].is_set && flags[INITIAL_HEAP].bytes == flags[MAX_HEAP].bytes)
		return "-Xms";
	return flags[MAX_HEAP].bytes < SMALL_HEAP ? "MinRAMPercentage" : "MaxRAMPercentage";
}

static void hotspot_sampler_tell_settings(struct vitals *vitals, struct flag *flags)
{
	vitals->setting_count = 0;
	vitals_set(vitals, "-Xmx", (s64)flags[MAX_HEAP].bytes, SETTING_BYTES);
	vitals_set(vitals, "-Xms", (s64)flags[INITIAL_HEAP].bytes, SETTING_BYTES);
	if (flags[NEW_SIZE].is_set && flags[NEW_SIZE].bytes == flags[MAX_NEW_SIZE].bytes) {
		vitals_set(vitals, "-Xmn", (s64)flags[NEW_SIZE].bytes, SETTING_BYTES);
		flags[NEW_SIZE].is_set = flags[MAX_NEW_SIZE].is_set = false;
	}
	for (size_t i = 0; i < WANTED; i++) {
		const struct flag *flag = &flags[i];

		if (!flag->is_set)
			continue;
		if (wanted[i].kind == KIND_BYTES)
			vitals_set(vitals, wanted[i].name, (s64)flag->bytes, SETTING_BYTES);
		if (wanted[i].kind == KIND_NUMBER)
			vitals_set(vitals, wanted[i].name, flag->number, SETTING_NUMBER);
		if (wanted[i].kind == KIND_PERCENTAGE && flag->percentage >= 0 &&
		    flag->percentage <= 100)
			vitals_set(vitals, wanted[i].name, lround(flag->percentage),
				   SETTING_NUMBER);
	}
	vitals->heap_limit = flags[MAX_HEAP].bytes;
	g_strlcpy(vitals->limit_setting, hotspot_sampler_limit_setting(flags), VITALS_NAME);
}

void hotspot_sampler_run(struct sampler *sampler)
{
	struct state *state = sampler_state(sampler, sizeof(*state));
	const u64 safepoint = sampler->facts[HOTSPOT_FACT_SAFEPOINT];
	struct flag flags[WANTED];

	sampler->is_stopped =
		safepoint && (u32)hotspot_tables_word(sampler->pid, sampler->bias + safepoint);
	if (!state->has_searched)
		hotspot_sampler_search(sampler, state);
	if (sampler->facts[HOTSPOT_FACT_VERSION] == 8 && !state->has_chosen_threads)
		state->has_chosen_threads = hotspot_sampler_choose_threads(sampler, state);
	sampler->tells_gc_cpu |= threads_add_cpu(&state->threads, sampler->pid, gc_threads);
	sampler->gc_cpu_ns = state->threads.cpu_ns;
	sampler->running_share = state->threads.running_share;
	if (!hotspot_sampler_read_flags(sampler->pid, state, flags))
		return;
	g_strlcpy(sampler->vitals.collector, hotspot_sampler_collector(sampler->pid, state, flags),
		  VITALS_NAME);
	hotspot_sampler_tell_settings(&sampler->vitals, flags);
}
