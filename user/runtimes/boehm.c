/*
 * The Boehm-Demers-Weiser collector. It marks with the world stopped. Then the allocating thread
 * alone queues finalizers and starts the sweep, which is a stall.
 */
#include "model/span.h"
#include "resolve/locate.h"
#include "resolve/planner.h"

static bool boehm_recognise(const struct planner *planner)
{
	return image_symbol(planner->image, "GC_gcollect", NULL);
}

/* GC_stop_world has no symbol in a stripped build, but only these two call it. */
static u64 boehm_locate_stopped(const struct image *image, const struct function *mark)
{
	g_autoptr(GArray) code = NULL;
	struct function external;

	if (!locate_symbol(image, "GC_stop_world_external", &external))
		return 0;
	code = code_decode(image, external.address, external.size);
	code_for_each(call, code) {
		g_autoptr(GArray) uses = NULL;

		if (call->flow != FLOW_CALL || !locate_uses(image, mark, call->target))
			continue;
		uses = code_uses_of(image, call->target);
		return uses->len == 2 ? locate_after_call(image, mark, call->target) : 0;
	}
	return 0;
}

static bool boehm_add(struct planner *planner, struct function mark, struct function finish)
{
	const struct hook pause[] = {
		{"pause begins", LOCATED(mark, "GC_stopped_mark"),
		 .steps = {BEGIN(SPAN_PAUSE, TEXT("mark"))}},
		{"time to safepoint", .address = boehm_locate_stopped(planner->image, &mark),
		 .found_as = "located call of GC_stop_world", .optional = true,
		 .steps = {STOPPED(STOPPING_NAME)}},
		/* In incremental mode it may run out of time, and then it returns false. */
		{"pause ends", LOCATED(mark, "GC_stopped_mark"), .at_returns = true,
		 .steps = {WHEN(DIFFERENT(RESULT(.size = 1), CONSTANT(0)), COLLECTION()),
			   END(SPAN_PAUSE)}},
	};
	const struct hook stall[] = {
		{"stall begins", LOCATED(finish, "GC_finish_collection"),
		 .steps = {BEGIN(SPAN_STALL, TEXT("finalize and start sweep"))}},
		{"stall ends", LOCATED(finish, "GC_finish_collection"), .at_returns = true,
		 .steps = {END(SPAN_STALL)}},
	};

	if (!PLANNER_ADD(planner, pause))
		return false;
	PLANNER_ADD(planner, stall);
	return true;
}

static void boehm_plan(struct planner *planner)
{
	const struct image *image = planner->image;
	struct function mark = {0}, finish = {0};
	s64 version;

	if (locate_returned_constant(image, "GC_get_version", &version))
		planner_set_version(planner, "%u.%u", (u8)(version >> 16), (u8)(version >> 8));
	if (!locate_symbol(image, "GC_stopped_mark", &mark))
		locate_by_strings(image, "--> Marking for collection #",
				  "World-stopped marking took", &mark);
	if (!locate_symbol(image, "GC_finish_collection", &finish))
		locate_by_strings(image, "Finalize and initiate sweep took",
				  "In-use heap: ", &finish);
	if (!boehm_add(planner, mark, finish))
		planner_refuse(planner,
			       "it is stripped, and GC_stopped_mark could not be confirmed "
			       "in it; install its debug symbols");
}

static const struct runtime boehm = {
	.name = "boehm",
	.title = "Boehm GC",
	.recognise = boehm_recognise,
	.plan = boehm_plan,
};
RUNTIME(boehm);
