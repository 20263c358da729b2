#include "base/ticks.h"

#include <glib.h>

#include "base/clock.h"

#define CLOCK_SOURCES "/sys/devices/system/clocksource/clocksource0/available_clocksource"
#define READINGS 8

#ifdef __x86_64__
#define COUNTER_NAME "tsc"
#else
#define COUNTER_NAME "arch_sys_counter"
#endif

struct moment {
	u64 ticks, ns;
};

static struct moment started;
static double tick_ns;

u64 ticks_now(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	u64 ticks;

	__asm__ __volatile__("isb\nmrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
#endif
}

bool ticks_are_steady(void)
{
	g_autofree char *text = NULL;
	g_auto(GStrv) sources = g_strsplit_set(
		g_file_get_contents(CLOCK_SOURCES, &text, NULL, NULL) ? text : "", " \n", 0);

	return g_strv_contains((const char *const *)sources, COUNTER_NAME);
}

/* The quickest of a few readings was not interrupted. */
static struct moment ticks_read_both(void)
{
	struct moment best = {0};
	u64 least = UINT64_MAX;

	for (int i = 0; i < READINGS; i++) {
		const u64 before = ticks_now(), ns = clock_read_ns(CLOCK_MONOTONIC_RAW);
		const u64 took = ticks_now() - before;

		if (took < least) {
			least = took;
			best = (struct moment){before + took / 2, ns};
		}
	}
	return best;
}

void ticks_start_timing(void)
{
	started = ticks_read_both();
}

void ticks_stop_timing(void)
{
	const struct moment now = ticks_read_both();

	tick_ns = (double)(now.ns - started.ns) / (double)MAX(now.ticks - started.ticks, 1);
}

double ticks_to_ns(double ticks)
{
	return ticks * tick_ns;
}

u64 ticks_at(u64 past_ns)
{
	const u64 now = ticks_now();

	return now - (u64)MIN((double)(clock_now_ns() - past_ns) / tick_ns, (double)now);
}
