/* A Ruby extension that times the collector's entries, which Ruby tells only to C code. */
#include "timing.h"

#define EVENT_FREE 0x200000
#define EVENT_GC_ENTER 0x2000000
#define EVENT_GC_EXIT 0x4000000

typedef unsigned long value;

void rb_add_event_hook(void (*hook)(void), unsigned int events, value data);
void rb_define_global_function(const char *name, void (*function)(void), int arguments);
void Init_gc_entries(void);

static struct series pauses;
static long start_ns;

static void on_enter(void)
{
	start_ns = timing_now_ns();
}

static void on_leave(void)
{
	timing_add_since(&pauses, start_ns);
}

static void on_free(void)
{
	for (const long until_ns = timing_now_ns() + 100; timing_now_ns() < until_ns;)
		;
}

/* Where gcbpf's two traps lie outside these events, a step must be long for them to be small. */
static value slow_down_sweeping(value self)
{
	rb_add_event_hook(on_free, EVENT_FREE, 0);
	return self;
}

static value tick(value self)
{
	timing_tick();
	return self;
}

/* Begins the answer's line. */
static value print_pauses(value self)
{
	timing_write_gaps();
	timing_print("{", "pauses_ns", &pauses);
	fflush(stdout);
	return self;
}

void Init_gc_entries(void)
{
	rb_add_event_hook(on_enter, EVENT_GC_ENTER, 0);
	rb_add_event_hook(on_leave, EVENT_GC_EXIT, 0);
	rb_define_global_function("slow_down_sweeping", (void (*)(void))slow_down_sweeping, 0);
	rb_define_global_function("tick", (void (*)(void))tick, 0);
	rb_define_global_function("print_pauses", (void (*)(void))print_pauses, 0);
}
