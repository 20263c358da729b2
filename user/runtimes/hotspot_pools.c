/*
 * For JMX, a collector's manager notes the use of every memory pool before and after a collection,
 * and a probe fires for each. The function that fires the later ones is also given the cause. Only
 * collections within a stop are taken: a concurrent one ends on a thread that knows nothing of it.
 */
#include "runtimes/hotspot_pools.h"

#include "resolve/code.h"
#include "resolve/usdt.h"
#include "runtimes/hotspot_stacks.h"
#include "runtimes/hotspot_tables.h"

#define AFTER_PROBE "hotspot:mem__pool__gc__end"
#define POOL_NAME 2 /* arguments of both probes */
#define POOL_USED 5
#define CAUSE_ARGUMENT 5 /* of GCMemoryManager::gc_end */
#define NEWEST_CHECKED 25

#define USED GC_OPERATION   /* the sum so far */
#define MANAGER LATE_THREAD /* of a collection that has ended and is not yet counted, or 0 */

/* Names are told apart by a letter or two. The pools outside the heap are of code and classes. */
#define LETTERS(first, second) CONSTANT((first) | (second) << 8)
#define POOL ARG(POOL_NAME, FIELD(0), .size = 2)
#define IN_HEAP(...)                                                       \
	WHEN(IS_OPEN(SPAN_PAUSE), WHEN(DIFFERENT(POOL, LETTERS('C', 'o')), \
				       WHEN(DIFFERENT(POOL, LETTERS('M', 'e')), __VA_ARGS__)))
#define KIND_LETTER 3

static const char *const young_managers[] = {"Copy", "ParNew", "PS Scavenge", "G1 Young Generation",
					     NULL};
static const char *const full_managers[] = {"MarkSweepCompact", "ConcurrentMarkSweep",
					    "PS MarkSweep", "G1 Old Generation", NULL};

/* Names them in `kinds`, and returns the set of their letters, all of which are above 63. */
static u64 hotspot_pools_name(const char **kinds, const char *const *managers, const char *kind)
{
	u64 set = 0;

	for (; *managers; managers++) {
		kinds[(u8)(*managers)[KIND_LETTER]] = kind;
		set |= 1ULL << (*managers)[KIND_LETTER] % 64;
	}
	return set;
}

static bool hotspot_pools_find_end(const struct planner *planner, struct function *function)
{
	u32 count = 0;

	for (guint i = 0; i < planner->probes->len; i++) {
		const struct usdt_probe *probe =
			&g_array_index(planner->probes, struct usdt_probe, i);

		if (usdt_is_named(probe, AFTER_PROBE) &&
		    (count++ || !unwind_function_at(planner->image, probe->address, function)))
			return false;
	}
	return count && !function->is_fragment;
}

/* It passes the name of the cause on to its listeners. */
static void hotspot_pools_read_causes(const struct image *image, struct function end,
				      struct causes *causes)
{
	g_autoptr(GArray) code = code_function(image, end.address, end.size);

	code_for_each(call, code)
		if (call->flow == FLOW_CALL && call->target && !causes->explicit)
			hotspot_causes_read_at(image, call->target, causes);
}

bool hotspot_pools_plan(struct planner *planner, struct pool_names *names, struct hook *begin,
			struct hook *end)
{
	const u64 full = hotspot_pools_name(names->kinds, full_managers, "full");
	const u64 known = full | hotspot_pools_name(names->kinds, young_managers, "young");
	const struct hook_step has_collected =
		IN_SET(VARIABLE(MANAGER), CONSTANT(0), CONSTANT(known));
	const struct hook_step add = SET(USED, VARIABLE(USED), .b = ARG(POOL_USED));
	const struct hook_step has_sum = DIFFERENT(VARIABLE(USED), CONSTANT(0));
	const struct value kind = VARIABLE(MANAGER, LABELS(names->kinds));
	struct function function;

	if (!hotspot_pools_find_end(planner, &function))
		return false;
	if (planner->runtime->facts[HOTSPOT_FACT_VERSION] <= NEWEST_CHECKED)
		hotspot_pools_read_causes(planner->image, function, &names->causes);
	const struct value cause = names->causes.explicit
					   ? VARIABLE(CAUSE_SO_FAR, LABELS(names->causes.names))
					   : UNKNOWN;
	/* The pause is its last collection's cycle. An earlier one is a cycle of no length. */
	const struct hook hooks[] = {
		{"a pool's use before", .usdt = "hotspot:mem__pool__gc__begin",
		 .steps = {IN_HEAP(WHEN(has_collected, CYCLE_BEGIN(kind, cause), CYCLE_END()),
				   SET(MANAGER, CONSTANT(0)), add)}},
		{"heap before, cause", .address = function.address, .size = function.size,
		 .found_as = "located GCMemoryManager::gc_end",
		 .steps = {WHEN(IS_OPEN(SPAN_PAUSE), WHEN(has_sum, HEAP(VARIABLE(USED), NOTHING)),
				SET(USED, CONSTANT(0)),
				SET(CAUSE_SO_FAR, ARG(CAUSE_ARGUMENT, .size = 4)))}},
		{"a pool's use after", .usdt = AFTER_PROBE,
		 .steps = {IN_HEAP(SET(MANAGER, ARG(0, FIELD(KIND_LETTER), .size = 1)), add)}},
		{"heap after", .address = function.address, .size = function.size,
		 .found_as = "located GCMemoryManager::gc_end", .at_returns = true,
		 .steps = {WHEN(IS_OPEN(SPAN_PAUSE),
				WHEN(has_sum, RETYPE(SPAN_PAUSE),
				     HEAP(NOTHING, VARIABLE(USED), .type = LIVE_PARTIAL),
				     WHEN(IN_SET(VARIABLE(MANAGER), CONSTANT(0), CONSTANT(full)),
					  LIVE(LIVE_WHOLE, VARIABLE(USED)))),
				SET(USED, CONSTANT(0)))}},
	};

	if (!PLANNER_ADD(planner, hooks))
		return false;
	if (!names->causes.explicit)
		planner_note_unavailable(planner, "cause", UNCONFIRMED_LAYOUT);
	HOOK_APPEND(begin, SET(USED, CONSTANT(0)), SET(MANAGER, CONSTANT(0)));
	HOOK_APPEND(end, WHEN(has_collected, COLLECTION(.a = kind, .b = cause)));
	return true;
}
