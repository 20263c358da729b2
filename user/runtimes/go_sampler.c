/*
 * A stripped Go program names its functions, but no variable or field. So each of those is taken
 * from the instructions of a small function that uses it, and only if other code agrees.
 */
#include "runtimes/go_sampler.h"

#include "resolve/code.h"
#include "resolve/registers.h"
#include "resolve/threads.h"

#define MOST_FIELDS 32

/* Addresses, or 0. */
enum {
	FACT_PERCENT = GO_FACT_PROFILE_RATE + 1,
	FACT_LIMIT,
	FACT_PROCESSORS,
	FACT_HAS_TIMES
};

struct state {
	struct threads threads;
	u64 marking_ns; /* as last read */
};

/* What a function reaches through pointers, in the order of its code. */
struct fields {
	u32 count;
	s32 offsets[MOST_FIELDS];
};

static GArray *go_sampler_decode(const struct gotable *table, const char *name)
{
	const struct function function = gotable_function(table, name);

	return code_decode(table->image, function.address, function.size);
}

static struct fields go_sampler_fields(const struct gotable *table, const char *name, u8 size)
{
	g_autoptr(GArray) code = go_sampler_decode(table, name);
	struct fields fields = {0};

	code_for_each(at, code) {
		/* arm64 has two ways to do each atomic update, one after the other. */
		const bool is_repeated =
			fields.count && fields.offsets[fields.count - 1] == at->field;

		if (at->field_size == size && at->flow == FLOW_NEXT && !is_repeated &&
		    at->field_base != registers_named(GO_GOROUTINE) && fields.count < MOST_FIELDS)
			fields.offsets[fields.count++] = at->field;
	}
	return fields;
}

bool go_sampler_uses(const struct gotable *table, const char *name, u64 address)
{
	g_autoptr(GArray) code = go_sampler_decode(table, name);

	code_for_each(at, code)
		if (at->reference == address)
			return true;
	return false;
}

/* These start as zero, so are not in the file. What a plugin names is, being the loader's table. */
static u64 go_sampler_variable(const struct gotable *table, u64 address)
{
	return image_bytes(table->image, address, 1) ? 0 : address;
}

/* gcinit() calls gcController.init(). */
static u64 go_sampler_find_controller(const struct gotable *table)
{
	g_autoptr(GArray) code = go_sampler_decode(table, "runtime.gcinit");
	const struct decoded *call =
		code_first_call(code, gotable_function(table, GO_CONTROLLER("init")).address);
	const struct decoded *receiver =
		call ? code_setter(code, call, registers_named(GO_ARG_0)) : NULL;

	return receiver ? go_sampler_variable(table, receiver->reference) : 0;
}

/* procresize() begins by reading gomaxprocs. */
static u64 go_sampler_find_processors(const struct gotable *table)
{
	g_autoptr(GArray) code = go_sampler_decode(table, "runtime.procresize");

	code_for_each(at, code)
		if (at->reference)
			return go_sampler_uses(table, "runtime.stopTheWorldWithSema", at->reference)
				       ? go_sampler_variable(table, at->reference)
				       : 0;
	return 0;
}

/* A worker adds to the time of its kind; a dedicated one also to a count. Assists come before. */
static s32 go_sampler_find_times(const struct gotable *table, u64 controller)
{
	const struct fields added = go_sampler_fields(table, GO_CONTROLLER("markWorkerStop"), 8);
	const s32 dedicated = added.offsets[0];

	if (added.count != 4 || dedicated < 8 || dedicated > G_MAXINT16 ||
	    added.offsets[2] != dedicated + 8 || added.offsets[3] != dedicated + 16)
		return 0;
	if (controller &&
	    !go_sampler_uses(table, "runtime.gcAssistAlloc1", controller + dedicated - 8))
		return 0;
	return dedicated - 8;
}

/* resetLive() sets heapMarked and then heapLive. update() adds to that, in 1.19 by its address. */
static s32 go_sampler_find_heap_live(const struct gotable *table, u64 controller)
{
	const s32 live = go_sampler_fields(table, GO_CONTROLLER("resetLive"), 8).offsets[1];
	const struct fields updated = go_sampler_fields(table, GO_CONTROLLER("update"), 8);

	for (u32 i = 0; i < updated.count; i++)
		if (updated.offsets[i] == live)
			return live;
	return go_sampler_uses(table, GO_CONTROLLER("update"), controller + live) ? live : 0;
}

struct go_offsets go_sampler_plan(struct planner *planner, const struct gotable *table)
{
	const u64 controller = go_sampler_find_controller(table);
	/* init() ends by storing gcPercent, its only 32-bit field, and then memoryLimit. */
	const struct fields narrow = go_sampler_fields(table, GO_CONTROLLER("init"), 4);
	const struct fields wide = go_sampler_fields(table, GO_CONTROLLER("init"), 8);

	const struct go_offsets offsets = {
		.heap_live = go_sampler_find_heap_live(table, controller),
		.times = go_sampler_find_times(table, controller),
	};
	u64 *facts = planner->runtime->facts;

	if (controller && narrow.count && wide.count &&
	    wide.offsets[wide.count - 1] - 8LL == narrow.offsets[0]) {
		facts[FACT_PERCENT] = controller + narrow.offsets[0];
		facts[FACT_LIMIT] = controller + wide.offsets[wide.count - 1];
	} else {
		planner_note_unavailable(planner, "GOGC, GOMEMLIMIT", UNCONFIRMED_LAYOUT);
	}
	facts[FACT_PROCESSORS] = go_sampler_find_processors(table);
	facts[FACT_HAS_TIMES] = offsets.times;
	if (!offsets.times)
		planner_note_unavailable(planner, "GC CPU", UNCONFIRMED_LAYOUT);
	return offsets;
}

static bool go_sampler_read(const struct sampler *sampler, int fact, void *into, size_t size)
{
	return sampler->facts[fact] &&
	       sampler_read(sampler->pid, sampler->bias + sampler->facts[fact], into, size);
}

/* Go times its markers by the wall clock, which runs on while they wait for a CPU. */
static void go_sampler_tell_cpu(struct sampler *sampler)
{
	static const char *const all[] = {"*", NULL};
	struct state *state = sampler_state(sampler, sizeof(*state));
	const u64 marking_ns = sampler->variables[GO_MARKING_NS];
	const u64 added_ns = marking_ns - MIN(state->marking_ns, marking_ns);

	state->marking_ns = marking_ns;
	if (sampler->tells_gc_cpu && !added_ns)
		return;
	if (threads_add_cpu(&state->threads, sampler->pid, all) && added_ns < G_MAXINT64)
		sampler->gc_cpu_ns += (u64)((double)added_ns * state->threads.running_share);
	sampler->running_share = state->threads.running_share;
	sampler->tells_gc_cpu = true;
}

void go_sampler_run(struct sampler *sampler)
{
	struct vitals *vitals = &sampler->vitals;
	s32 percent, processors;
	s64 limit, rate;

	g_strlcpy(vitals->collector, "mark and sweep", VITALS_NAME);
	if (sampler->facts[FACT_HAS_TIMES])
		go_sampler_tell_cpu(sampler);
	/* The runtime sets this once it has read its environment. */
	if (!go_sampler_read(sampler, FACT_PROCESSORS, &processors, sizeof(processors)) ||
	    processors <= 0)
		return;
	if (go_sampler_read(sampler, FACT_PERCENT, &percent, sizeof(percent)) &&
	    go_sampler_read(sampler, FACT_LIMIT, &limit, sizeof(limit))) {
		const bool has_limit = limit >= 0 && limit < G_MAXINT64;

		vitals->setting_count = 0;
		vitals_set(vitals, "GOGC", percent, SETTING_NUMBER);
		if (has_limit)
			vitals_set(vitals, "GOMEMLIMIT", limit, SETTING_BYTES);
		vitals->heap_limit = has_limit ? limit : 0;
		g_strlcpy(vitals->limit_setting, has_limit ? "GOMEMLIMIT" : "", VITALS_NAME);
	}
	vitals_set(vitals, "GOMAXPROCS", processors, SETTING_NUMBER);
	if (go_sampler_read(sampler, GO_FACT_PROFILE_RATE, &rate, sizeof(rate)))
		vitals_set(vitals, "MemProfileRate", rate, SETTING_BYTES);
}
