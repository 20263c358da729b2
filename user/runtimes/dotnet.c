/*
 * .NET. libcoreclr.so has neither probes nor symbols, so its functions are found by the messages
 * that they log.
 *
 * A stop runs from within SuspendEE to within RestartEE, on one thread. Before it stops the
 * threads, SuspendEE waits for the thread store's lock while they run. Before it wakes them,
 * RestartEE sends events and calls profilers. The server collector may begin its collection on
 * another thread, so what is learned there waits in process variables until the restart.
 */
#include <stdio.h>
#include <string.h>

#include "model/span.h"
#include "resolve/emulated.h"
#include "resolve/locate.h"
#include "resolve/planner.h"
#include "resolve/registers.h"
#include "runtimes/dotnet_sampler.h"

#define VERSION_MARK "@(#)Version "

/* ThreadSuspend::SUSPEND_REASON */
#define SUSPEND_REASON SLOT_THREAD_VARIABLE
#define FOR_GC 1
#define FOR_GC_PREPARATION 6

/* In gc_heap::settings, which begins with the count of collections. */
#define AT_GENERATION 0x8
#define AT_CONCURRENT 0x1c
#define AT_REASON 0x3c

/* In last_recorded_gc_info, which is what GC.GetGCMemoryInfo() tells. */
#define RECORD_PROMOTED 0x10
#define RECORD_FINALIZABLE 0x20
#define RECORD_YOUNG_BEFORE 0x40
#define RECORD_YOUNG_FRAGMENTATION 0x48
#define RECORD_HEAP_SIZE 0xe0
#define RECORD_FRAGMENTATION 0xe8
#define RECORD_GENERATION 0xf4
#define RECORD_CONCURRENT 0xf6
#define IN_USE (SLOT_THREAD_VARIABLE + 3)

enum {
	BLOCKING = SLOT_PROCESS_VARIABLE, /* how many collections this pause has held */
	GENERATION,
	REASON,
	BACKGROUND, /* one of the stages below */
};

enum {
	SWEEPING_OR_IDLE,
	STARTING,
	MARKING,
	FINAL_MARK
};

#define SETTING(settings, at, ...) ADDRESS(settings, FIELD(at), .size = 4, __VA_ARGS__)
#define AT_STAGE(stage) EQUAL(VARIABLE(BACKGROUND), CONSTANT(stage))
#define BACKGROUND_BEGIN(name, key) \
	BEGIN(SPAN_CONCURRENT, TEXT(name), .b = CONSTANT(key), .flags = STEP_RESTARTS)
#define BACKGROUND_END(key) END(SPAN_CONCURRENT, .b = CONSTANT(key), .flags = STEP_OPTIONAL)

static const char *const generations[] = {"generation 0", "generation 1", "generation 2"};

/* enum gc_reason */
static const char *const reasons[] = {
	"small allocation",
	"induced",
	"low memory",
	"empty",
	"large allocation",
	"out of small space",
	"out of large space",
	"induced, not forced",
	"stress",
	"low memory, blocking",
	"induced, compacting",
	"host low memory",
	"provisional mode",
	"host low memory, blocking",
	"small heap tuning",
	"large heap tuning",
	"background stepping",
	"induced, aggressive",
};

#define INDUCED_REASONS (1ULL << 1 | 1ULL << 7 | 1ULL << 10 | 1ULL << 17)

struct stop {
	struct function suspend, restart;
	u64 suspending, suspended, resuming;
};

static bool dotnet_recognise(const struct planner *planner)
{
	return image_exports(planner->image, "coreclr_initialize");
}

static void dotnet_read_version(struct planner *planner)
{
	const char *mark = NULL;
	struct section data;

	if (image_section(planner->image, ".data", &data))
		mark = memmem(data.bytes, data.size, VERSION_MARK, strlen(VERSION_MARK));
	if (mark)
		mark = image_string(planner->image, data.address + ((const u8 *)mark - data.bytes) +
							    strlen(VERSION_MARK));
	if (mark)
		planner_set_version(planner, "%.*s", (int)strspn(mark, G_CSET_DIGITS), mark);
}

/* The only caller of the function that logs `old`, as .NET 8 does, or `new`. */
static bool dotnet_locate_caller(const struct image *image, const char *old, const char *new,
				 struct function *callee, struct function *caller)
{
	return (locate_users(image, new, callee, 1) || locate_users(image, old, callee, 1)) &&
	       locate_only_caller(image, callee, caller);
}

/* The last thing that SuspendEE does is to set a flag, and RestartEE clears it. */
static bool dotnet_share_flag(const struct image *image, const struct stop *stop)
{
	g_autoptr(GArray) code = code_decode(image, stop->suspend.address, stop->suspend.size);
	u64 flag = 0;

	code_for_each(instruction, code) {
		if (instruction->flow == FLOW_RETURN)
			return locate_uses(image, &stop->restart, flag);
		if (instruction->reference)
			flag = instruction->reference;
	}
	return false;
}

static u64 dotnet_locate_call(const struct image *image, const struct function *caller, u64 callee)
{
	g_autoptr(GArray) code = code_function(image, caller->address, caller->size);
	const struct decoded *call = code_first_call(code, callee);

	return call ? call->address : 0;
}

/*
 * The last virtual call before `callee` lets the threads go, and they may then preempt this one.
 * The probe goes on the emulated instruction before it, if every path leads through both.
 */
static u64 dotnet_locate_release(const struct image *image, const struct function *restart,
				 u64 callee)
{
	g_autoptr(GArray) code = code_function(image, restart->address, restart->size);
	const struct decoded *resume = code_first_call(code, callee), *release = NULL;
	const struct decoded *emulated = NULL, *probe = NULL;

	code_for_each(at, code) {
		if (!resume || at == resume)
			break;
		if (at->flow == FLOW_CALL && !at->target) {
			release = at;
			probe = emulated;
		}
		emulated = at->is_emulated ? at : emulated;
	}
	if (!probe)
		return 0;
	code_for_each(jump, code) {
		bool lands_between =
			jump->target > probe->address && jump->target <= release->address;

		if (jump->flow != FLOW_CALL && jump->target && lands_between != (jump == probe))
			return release->address;
	}
	return probe->address;
}

/* Returns what could not be confirmed, or NULL. */
static const char *dotnet_locate_stop(const struct image *image, struct stop *stop)
{
	struct function callee;

	if (!dotnet_locate_caller(image, "Thread::SuspendRuntime() - Success",
				  "Thread::SuspendAllThreads() - Success", &callee, &stop->suspend))
		return "SuspendEE";
	stop->suspending = dotnet_locate_call(image, &stop->suspend, callee.address);
	stop->suspended = locate_after_call(image, &stop->suspend, callee.address);
	if (!dotnet_locate_caller(image, "Thread::ResumeRuntime(finishedGC",
				  "ResumeAllThreads(SuspendSucceeded", &callee, &stop->restart))
		return "RestartEE";
	stop->resuming = dotnet_locate_release(image, &stop->restart, callee.address);
	if (!stop->suspending || !stop->resuming ||
	    stop->suspend.address == stop->restart.address || !dotnet_share_flag(image, stop))
		return "SuspendEE and RestartEE";
	return NULL;
}

/* The one global of which a function reads the first field and the three that are needed here. */
static u64 dotnet_locate_settings(const struct image *image, const struct function *function)
{
	g_autoptr(GArray) code = code_decode(image, function->address, function->size);
	g_autoptr(GHashTable) read = g_hash_table_new(NULL, NULL);
	u64 settings = 0;

	code_for_each(instruction, code)
		g_hash_table_add(read, GSIZE_TO_POINTER(instruction->reference));
	code_for_each(instruction, code) {
		u64 base = instruction->reference;

		if (!base || base == settings ||
		    !g_hash_table_contains(read, GSIZE_TO_POINTER(base + AT_GENERATION)) ||
		    !g_hash_table_contains(read, GSIZE_TO_POINTER(base + AT_CONCURRENT)) ||
		    !g_hash_table_contains(read, GSIZE_TO_POINTER(base + AT_REASON)))
			continue;
		if (settings)
			return 0;
		settings = base;
	}
	return settings;
}

/* The only instruction to write the record's last field, if its pointer serves for the others. */
static const struct decoded *dotnet_locate_record(const GArray *code)
{
	const struct decoded *last = NULL;
	bool has_size = false, has_fragmentation = false, has_generation = false;

	code_for_each(at, code) {
		if (at->field != RECORD_CONCURRENT || at->field_size != sizeof(bool))
			continue;
		if (last)
			return NULL;
		last = at;
	}
	code_for_each(at, code) {
		if (!last || at->field_base != last->field_base)
			continue;
		has_size |= at->field == RECORD_HEAP_SIZE && at->field_size == sizeof(u64);
		has_fragmentation |=
			at->field == RECORD_FRAGMENTATION && at->field_size == sizeof(u64);
		has_generation |= at->field == RECORD_GENERATION && at->field_size == sizeof(u8);
	}
	return has_size && has_fragmentation && has_generation && last->field_base >= 0 ? last
											: NULL;
}

static void dotnet_add_record(struct planner *planner, u64 address, const char *record)
{
	const struct hook hook = {
		"heap after", .address = address,
		.found_as = "located record in gc_heap::do_post_gc",
		.steps = {
			SET(IN_USE, REG(record, FIELD(RECORD_HEAP_SIZE)),
			    .b = REG(record, FIELD(RECORD_FRAGMENTATION)), .flags = STEP_SUBTRACT),
			HEAP(UNKNOWN, VARIABLE(IN_USE), .type = LIVE_PARTIAL),
			WHEN(EQUAL(REG(record, FIELD(RECORD_CONCURRENT), .size = 1),
				   CONSTANT(false)),
			     WHEN(EQUAL(REG(record, FIELD(RECORD_GENERATION), .size = 1),
					CONSTANT(2)),
				  LIVE(LIVE_WHOLE, VARIABLE(IN_USE))),
			     SET(IN_USE, REG(record, FIELD(RECORD_YOUNG_BEFORE)),
				 .b = REG(record, FIELD(RECORD_YOUNG_FRAGMENTATION)),
				 .flags = STEP_SUBTRACT),
			     COUNT(TEXT("young bytes"), VARIABLE(IN_USE)),
			     COUNT(TEXT("survived bytes"), REG(record, FIELD(RECORD_PROMOTED))),
			     COUNT(TEXT("finalizable"), REG(record, FIELD(RECORD_FINALIZABLE))))}};

	planner_add(planner, &hook, 1);
}

static void dotnet_add_heap(struct planner *planner, struct function after)
{
	g_autoptr(GArray) code = code_function(planner->image, after.address, after.size);
	const struct decoded *write = dotnet_locate_record(code);
	const struct decoded *next = write ? code_at(code, write->address + write->size) : NULL;
	g_autoptr(GString) record = g_string_new(NULL);

	if (!next) {
		planner_note_unavailable(planner, "heap after", UNCONFIRMED_LAYOUT);
		return;
	}
	registers_append_name(record, write->field_base);
	dotnet_add_record(
		planner,
		emulated_forward(code, next, STATE_REGISTER(write->field_base) | STATE_MEMORY),
		record->str + strlen("%"));
}

/*
 * The thread that asks for a collection writes gc_trigger_reason, once it holds the collector's
 * lock. The only other use of that global copies it to the settings. Returns the write's address.
 */
static u64 dotnet_locate_request(const struct image *image, u64 settings, u64 *reason)
{
	g_autoptr(GArray) copies = code_uses_of(image, settings + AT_REASON);

	code_for_each(copy, copies) {
		g_autoptr(GArray) code = NULL, uses = NULL;
		const struct decoded *load;

		if (copy->changes != STATE_MEMORY)
			continue;
		code = code_around(image, copy->address);
		load = code_at(code, copy->address - 1);
		if (!load || !load->reference || (load->changes & STATE_MEMORY))
			continue;
		*reason = load->reference;
		uses = code_uses_of(image, *reason);
		code_for_each(write, uses)
			if (uses->len == 2 && write->changes == STATE_MEMORY)
				return write->address;
	}
	return 0;
}

static void dotnet_add_trigger(struct planner *planner, u64 settings)
{
	u64 global = 0;
	const u64 write = dotnet_locate_request(planner->image, settings, &global);
	g_autoptr(GArray) code = code_around(planner->image, write);
	const struct decoded *at = code_at(code, write);
	const struct decoded *next = at ? code_at(code, write + at->size) : NULL;
	const struct value reason = SETTING(global, 0);
	const struct hook hook = {
		"trigger", .address = next ? emulated_forward(code, next, 0) : 0,
		.found_as = "located GCHeap::GarbageCollectGeneration",
		.steps = {WHEN(IN_SET(reason, CONSTANT(INDUCED_REASONS), CONSTANT(0)),
			       TRIGGER(NOTHING, CONSTANT(true), .flags = STEP_SHARED)),
			  WHEN(IN_SET(reason, CONSTANT(~INDUCED_REASONS), CONSTANT(0)),
			       TRIGGER(NOTHING, CONSTANT(false), .flags = STEP_SHARED))}};

	if (!planner_add(planner, &hook, 1))
		planner_note_unavailable(planner, "trigger", UNCONFIRMED_LAYOUT);
}

static void dotnet_add_collector(struct planner *planner, struct function before,
				 struct function after, u64 settings)
{
	const struct hook hooks[] = {
		{"generation, cause", LOCATED(before, "gc_heap::do_pre_gc"),
		 .steps = {WHEN(EQUAL(SETTING(settings, AT_CONCURRENT), CONSTANT(0)),
				SET(BLOCKING, VARIABLE(BLOCKING), .b = CONSTANT(1)),
				SET(GENERATION, SETTING(settings, AT_GENERATION)),
				SET(REASON, SETTING(settings, AT_REASON))),
			   WHEN(DIFFERENT(SETTING(settings, AT_CONCURRENT), CONSTANT(0)),
				SET(BACKGROUND, CONSTANT(STARTING)),
				CYCLE_BEGIN(TEXT("background"),
					    SETTING(settings, AT_REASON, LABELS(reasons))))}},
		{"background cycle ends", LOCATED(after, "gc_heap::do_post_gc"),
		 .steps = {WHEN(DIFFERENT(SETTING(settings, AT_CONCURRENT), CONSTANT(0)),
				BACKGROUND_END(FINAL_MARK), CYCLE_END(.flags = STEP_OPTIONAL),
				LIVE(LIVE_MARKED, CONSTANT(0))),
			   /* One that cannot get its thread or memory runs as a blocking one. */
			   WHEN(AT_STAGE(STARTING),
				WHEN(EQUAL(SETTING(settings, AT_GENERATION), CONSTANT(2)),
				     RENAME(SPAN_PAUSE, TEXT(generations[2])), CYCLE_END(),
				     SET(BACKGROUND, CONSTANT(SWEEPING_OR_IDLE))))}},
	};

	PLANNER_ADD(planner, hooks);
	dotnet_add_heap(planner, after);
	dotnet_add_trigger(planner, settings);
}

static bool dotnet_add_collectors(struct planner *planner, u64 settings[DOTNET_COLLECTORS])
{
	const struct image *image = planner->image;
	struct function before[DOTNET_COLLECTORS], after[DOTNET_COLLECTORS];
	u32 count = locate_users(image, "= BEGINGC %d", before, DOTNET_COLLECTORS);

	if (!count || locate_users(image, "= ENDGC %d", after, DOTNET_COLLECTORS) != count)
		return false;
	for (u32 i = 0; i < count; i++) {
		settings[i] = dotnet_locate_settings(image, &before[i]);
		if (!settings[i] || !locate_uses(image, &after[i], settings[i] + AT_CONCURRENT))
			return false;
	}
	for (u32 i = 0; i < count; i++)
		dotnet_add_collector(planner, before[i], after[i], settings[i]);
	return true;
}

static void dotnet_add_stop(struct planner *planner, const struct stop *stop)
{
	u64 settings[DOTNET_COLLECTORS] = {0};
	const bool has_collectors = dotnet_add_collectors(planner, settings);
	static const char resuming[] = "located resuming in ThreadSuspend::RestartEE";
	const struct value reason = VARIABLE(SUSPEND_REASON);
	/* The sampler counts the server's threads, and the background one that prepares. */
	const u64 is_server = dotnet_sampler_plan(planner, settings);
	const struct hook hooks[] = {
		{"reason for a stop", LOCATED(stop->suspend, "ThreadSuspend::SuspendEE"),
		 .steps = {SET(SUSPEND_REASON, ARG(0, .size = 4))}},
		{"stop begins", .address = stop->suspending,
		 .found_as = "located start of the suspending",
		 .steps = {BEGIN(SPAN_OTHER_STOP, TEXT("suspension")),
			   WHEN(PLANNED(is_server),
				WHEN(DIFFERENT(ADDRESS(is_server, FIELD(0), .size = 1),
					       CONSTANT(0)),
				     EXEMPT(SPAN_PAUSE)),
				WHEN(EQUAL(reason, CONSTANT(FOR_GC_PREPARATION)),
				     EXEMPT(SPAN_PAUSE))),
			   WHEN(EQUAL(reason, CONSTANT(FOR_GC)), RETYPE(SPAN_PAUSE),
				RENAME(SPAN_PAUSE, TEXT("collection"))),
			   WHEN(EQUAL(reason, CONSTANT(FOR_GC_PREPARATION)), RETYPE(SPAN_PAUSE),
				RENAME(SPAN_PAUSE, TEXT("preparation")),
				WHEN(AT_STAGE(MARKING),
				     RENAME(SPAN_PAUSE, TEXT("background final mark")),
				     BACKGROUND_END(MARKING),
				     SET(BACKGROUND, CONSTANT(FINAL_MARK))))}},
		{"time to safepoint", .address = stop->suspended, .optional = true,
		 .found_as = "located end of the suspending", .steps = {STOPPED(STOPPING_NAME)}},
	};
	const struct hook collections[] = {
		{"collections in the stop", .address = stop->resuming, .found_as = resuming,
		 .steps = {WHEN(AT_STAGE(STARTING), RENAME(SPAN_PAUSE, TEXT("background start")),
				BACKGROUND_BEGIN("background mark", MARKING),
				SET(BACKGROUND, CONSTANT(MARKING))),
			   WHEN(AT_STAGE(FINAL_MARK),
				BACKGROUND_BEGIN("background sweep", FINAL_MARK),
				SET(BACKGROUND, CONSTANT(SWEEPING_OR_IDLE))),
			   WHEN(DIFFERENT(VARIABLE(BLOCKING), CONSTANT(0)),
				RENAME(SPAN_PAUSE, VARIABLE(GENERATION, LABELS(generations))),
				COLLECTION(.b = VARIABLE(REASON, LABELS(reasons))),
				WHEN(LESS(CONSTANT(1), VARIABLE(BLOCKING)), COLLECTION()),
				SET(BLOCKING, CONSTANT(0)))}},
	};
	const struct hook end[] = {
		{"stop ends", .address = stop->resuming, .found_as = resuming,
		 .steps = {END(SPAN_PAUSE)}},
	};

	PLANNER_ADD(planner, hooks);
	if (has_collectors)
		PLANNER_ADD(planner, collections);
	else
		planner_note_unavailable(planner, "generation, cause",
					 "gc_heap::settings could not be confirmed in this build");
	PLANNER_ADD(planner, end);
}

static void dotnet_plan(struct planner *planner)
{
	struct stop stop;
	const char *unconfirmed = dotnet_locate_stop(planner->image, &stop);

	dotnet_read_version(planner);
	if (unconfirmed)
		planner_refuse(
			planner,
			"%s could not be confirmed in this build, and gcbpf probes no guess; "
			"it knows .NET 6 to 10 on x86-64. With debug symbols, use --begin "
			"ThreadSuspend::SuspendEE --end ThreadSuspend::RestartEE",
			unconfirmed);
	else
		dotnet_add_stop(planner, &stop);
}

static const struct runtime dotnet = {
	.name = "dotnet",
	.title = ".NET",
	.works_in_spans = true,
	.recognise = dotnet_recognise,
	.plan = dotnet_plan,
	.sample = dotnet_sampler_run,
};
RUNTIME(dotnet);
