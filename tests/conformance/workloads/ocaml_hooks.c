/* The account of ocaml4.ml. */
#define CAML_INTERNALS
#include <caml/compact.h>
#include <caml/major_gc.h>
#include <caml/mlvalues.h>
#include <caml/signals.h>

#include "timing.h"

static struct series pauses, slices;
static long start_ns, minors;

value account_start(value unit);
value account_major(value unit);
value account_print(value unit);

static void on_begin(void)
{
	start_ns = timing_now_ns();
}

static void on_minor_end(void)
{
	timing_add_since(&pauses, start_ns);
	minors++;
}

static void on_slice_end(void)
{
	timing_add_since(&slices, start_ns);
}

value account_start(value unit)
{
	caml_minor_gc_begin_hook = caml_major_slice_begin_hook = on_begin;
	caml_minor_gc_end_hook = on_minor_end;
	caml_major_slice_end_hook = on_slice_end;
	minors = pauses.count = slices.count = 0;
	return unit;
}

/* What Gc.compact calls. These have no timing hook. */
value account_major(value unit)
{
	on_begin();
	caml_finish_major_cycle();
	timing_add_since(&pauses, start_ns);
	on_begin();
	caml_compact_heap(-1);
	timing_add_since(&pauses, start_ns);
	return unit;
}

value account_print(value unit)
{
	caml_process_pending_actions(); /* or a slice would run after the answer */
	timing_print("{", "pauses_ns", &pauses);
	timing_print(", ", "stalls_ns", &slices);
	printf(", \"minors\": %ld}\n", minors);
	fflush(stdout);
	return unit;
}
