#include "runtimes/hotspot_clock.h"

#include "model/span.h"
#include "resolve/code.h"
#include "resolve/registers.h"
#include "runtimes/hotspot_stacks.h"

#define STOP_TIME(when) "_ZN16SafepointTracing" when "_time_nsE"

static u64 hotspot_clock_symbol(const struct image *image, const char *name)
{
	struct symbol symbol;

	return image_symbol(image, name, &symbol) ? symbol.address : 0;
}

/*
 * SafepointTracing::end() reads the clock and stores that, and takes the begin from the time of
 * synchronizing. Those two are also declared together.
 */
static bool hotspot_clock_locate(const struct image *image, u64 end, struct stop_times *times)
{
	g_autoptr(GArray) code = code_around(image, end);
	bool has_read_clock = false;

	*times = (struct stop_times){0};
	code_for_each(at, code) {
		u64 *time = at->changes == STATE_MEMORY ? &times->ended
			    : times->synchronized	? &times->began
							: &times->synchronized;

		if (at->flow != FLOW_NEXT && has_read_clock)
			break;
		if (has_read_clock && !*time)
			*time = at->reference;
		has_read_clock |= at->flow == FLOW_CALL;
	}
	return times->ended && (times->began == times->synchronized + sizeof(u64) ||
				times->synchronized == times->began + sizeof(u64));
}

bool hotspot_clock_find(const struct planner *planner, u64 end, struct stop_times *times)
{
	const struct image *image = planner->image;

	if (!end || (planner->classes & CLASS_EXPLAINED))
		return false;
	times->began = hotspot_clock_symbol(image, STOP_TIME("29_last_safepoint_begin"));
	times->synchronized = hotspot_clock_symbol(image, STOP_TIME("28_last_safepoint_sync"));
	times->ended = hotspot_clock_symbol(image, STOP_TIME("27_last_safepoint_end"));
	return (times->began && times->synchronized && times->ended) ||
	       hotspot_clock_locate(image, end, times);
}

/* What the clock read just before `address`. By then it is stored, or still the result. */
static struct value hotspot_clock_last_reading(const struct image *image, u64 address, u64 stored)
{
	g_autoptr(GArray) code = code_around(image, address);
	bool is_result = false;

	code_for_each(at, code)
		if (at->address < address)
			is_result =
				at->flow == FLOW_CALL ||
				(is_result && !(at->changes & STATE_REGISTER(registers_result())));
	return is_result ? RESULT() : ADDRESS(stored, FIELD(0));
}

void hotspot_clock_append(const struct image *image, const struct stop_times *times,
			  struct hook *end)
{
	const struct value began = ADDRESS(times->began, FIELD(0));
	const int stopping = CAUSE_SO_FAR, length = GC_OPERATION;

	end->purpose = "stop ends, time to safepoint";
	HOOK_APPEND(end,
		    SET(stopping, ADDRESS(times->synchronized, FIELD(0)), .b = began,
			.flags = STEP_SUBTRACT),
		    SET(length, hotspot_clock_last_reading(image, end->address, times->ended),
			.b = began, .flags = STEP_SUBTRACT),
		    STOPPED(STOPPING_NAME, .b = VARIABLE(stopping), .c = VARIABLE(length)));
}
