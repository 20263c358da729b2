/*
 * OCaml, native or bytecode. The runtime's functions are exported, so stripping does no harm. A
 * slice of the major collection is one thread's incremental step, and so a stall.
 */
#include "resolve/emulated.h"
#include "resolve/locate.h"
#include "resolve/registers.h"
#include "resolve/tail.h"

#define MINOR "caml_empty_minor_heap"
#define SLICE "caml_major_collection_slice"
#define STOP_THE_WORLD "caml_try_run_on_all_domains_with_spin_work"

enum {
	TAG_MAJOR = 1,
	TAG_COMPACTION,
	TAG_SLICE
};

static bool ocaml_recognise(const struct planner *planner)
{
	return image_symbol(planner->image, SLICE, NULL);
}

/*
 * A function of OCaml 4 tests for its timing hooks outside its log, and such a branch is ten times
 * as cheap to probe as a return. The hook stays where it is unless there is exactly one test.
 */
static struct hook ocaml_at_test(const struct image *image, struct hook hook, const char *name,
				 const char *global)
{
	const struct decoded *test = NULL;
	g_autoptr(GArray) code = NULL;
	struct function function;
	struct symbol symbol;
	int tests = 0;

	if (!locate_symbol(image, name, &function) || !image_symbol(image, global, &symbol))
		return hook;
	code = code_function(image, function.address, function.size);
	code_for_each(instruction, code) {
		if (instruction->reference == symbol.address) {
			test = instruction;
			tests++;
		}
	}
	if (tests == 1) {
		hook.address = emulated_forward(code, test, 0);
		hook.found_as = global;
		hook.symbol = NULL;
		hook.at_returns = false;
	}
	return hook;
}

static bool ocaml_add_4(struct planner *planner)
{
	/* Only a collection that finds the heap in use calls this. */
	const struct hook minor_begin = {
		"minor begins", .symbol = "caml_oldify_local_roots",
		.steps = {BEGIN(SPAN_PAUSE, TEXT("minor"), .flags = STEP_NESTS),
			  COLLECTION(.a = TEXT("minor"))}};
	const struct hook minor_end = {"minor ends", .symbol = MINOR, .at_returns = true,
				       .steps = {END(SPAN_PAUSE, .flags = STEP_OPTIONAL)}};
	const struct hook slice_end = {"major slice ends", .symbol = SLICE, .at_returns = true,
				       .steps = {END(SPAN_STALL)}};
	const struct hook hooks[] = {
		ocaml_at_test(planner->image, minor_begin, MINOR, "caml_minor_gc_begin_hook"),
		ocaml_at_test(planner->image, minor_end, MINOR, "caml_minor_gc_end_hook"),
		{"major slice begins", .symbol = SLICE,
		 .steps = {BEGIN(SPAN_STALL, TEXT("major slice"))}},
		ocaml_at_test(planner->image, slice_end, SLICE, "caml_major_slice_end_hook"),
		{"major cycles", .symbol = "caml_darken_all_roots_start", .optional = true,
		 .steps = {COLLECTION(.a = TEXT("major"))}},
	};

	planner_set_version(planner, "4");
	return PLANNER_ADD(planner, hooks) &&
	       tail_add_span(planner, "caml_finish_major_cycle", SPAN_PAUSE, "major", TAG_MAJOR) &&
	       tail_add_span(planner, "caml_compact_heap", SPAN_PAUSE, "compaction",
			     TAG_COMPACTION);
}

/* The call just before a return of a constant, or NULL. */
static const struct decoded *ocaml_last_call(const GArray *code, const struct decoded *exit,
					     bool *result)
{
	const struct decoded *at = code_setter(code, exit, registers_result());

	if (exit->flow != FLOW_RETURN || !at || !at->sets_constant)
		return NULL;
	*result = at->constant;
	while (at > (struct decoded *)code->data && at->flow == FLOW_NEXT)
		at--;
	return at->flow == FLOW_CALL ? at : NULL;
}

/*
 * A call is ten times as cheap to probe as a return. The leader's last one only logs the end, and
 * any other domain has lost by its last. A build of another shape is hooked at the returns.
 */
static bool ocaml_add_end_5(struct planner *planner)
{
	const struct hook returns = {
		"pause ends", .symbol = STOP_THE_WORLD, .at_returns = true,
		.steps = {WHEN(EQUAL(RESULT(.size = 4), CONSTANT(0)), DISCARD(SPAN_PAUSE)),
			  END(SPAN_PAUSE, .flags = STEP_OPTIONAL)}};
	struct hook calls[] = {
		{"another domain leads", .found_as = "a loser's last call",
		 .steps = {DISCARD(SPAN_PAUSE)}},
		{"pause ends", .found_as = "the leader's last call",
		 .steps = {END(SPAN_PAUSE, .flags = STEP_OPTIONAL)}},
	};
	g_autoptr(GArray) code = NULL;
	struct function function;
	struct symbol log_end;

	if (!locate_symbol(planner->image, STOP_THE_WORLD, &function) ||
	    !image_symbol(planner->image, "caml_ev_end", &log_end))
		return planner_add(planner, &returns, 1);
	code = code_function(planner->image, function.address, function.size);
	code_for_each(exit, code) {
		const struct decoded *call;
		bool led;

		if (!code_is_exit(code, exit))
			continue;
		call = ocaml_last_call(code, exit, &led);
		if (!call || calls[led].address || (led && call->target != log_end.address))
			return planner_add(planner, &returns, 1);
		calls[led].address = call->address;
	}
	return calls[0].address && calls[1].address ? PLANNER_ADD(planner, calls)
						    : planner_add(planner, &returns, 1);
}

/* A slice ends in a return, with nothing cheaper before it. Its few callers all go on to a call. */
static bool ocaml_add_slice_5(struct planner *planner)
{
	g_autoptr(GArray) hooks = g_array_new(false, false, sizeof(struct hook));
	g_autoptr(GArray) calls = NULL;
	struct symbol slice = {0};

	image_symbol(planner->image, SLICE, &slice);
	calls = code_uses_of(planner->image, slice.address);
	code_for_each(call, calls) {
		g_autoptr(GArray) code = code_around(planner->image, call->address);
		const struct hook pair[] = {
			{"major slice begins", .address = call->address,
			 .found_as = "call of " SLICE,
			 .steps = {BEGIN(SPAN_STALL, TEXT("major slice"), .flags = STEP_NESTS,
					 .tag = TAG_SLICE)}},
			{"major slice ends",
			 .address = emulated_after_call(code, code_at(code, call->address), 0),
			 .found_as = "return from " SLICE,
			 .steps = {END(SPAN_STALL, .tag = TAG_SLICE)}},
		};

		if (!pair[1].address) {
			g_array_set_size(hooks, 0);
			break;
		}
		g_array_append_vals(hooks, pair, G_N_ELEMENTS(pair));
	}
	return (hooks->len && planner_add(planner, (struct hook *)hooks->data, hooks->len)) ||
	       tail_add_span(planner, SLICE, SPAN_STALL, "major slice", TAG_SLICE);
}

/* A stop that collects nothing is known by its handler, which only a build with symbols names. */
static void ocaml_add_other_stops(const struct image *image, struct hook *begin, int argument)
{
	static const char *const handlers[][2] = {
		{"stw_register_frametables", "loading code"},
		{"stw_create_runtime_events", "starting events"},
		{"stw_teardown_runtime_events", "ending events"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(handlers); i++)
		if (image_symbol(image, handlers[i][0], NULL))
			HOOK_APPEND(begin, WHEN(EQUAL(ARG(argument), GLOBAL(handlers[i][0])),
						RETYPE(SPAN_OTHER_STOP),
						RENAME(SPAN_OTHER_STOP, TEXT(handlers[i][1]))));
}

/*
 * Every domain may ask to stop the world, and the call returns true to the one that led it. One
 * that lost may ask again from inside the call. Builds with the async call have an argument in
 * front, which is false if the others need not wait.
 */
static bool ocaml_add_5(struct planner *planner)
{
	bool may_be_async = image_symbol(planner->image, "caml_try_run_on_all_domains_async", NULL);
	struct hook hooks[] = {
		{"pause begins, kind", .symbol = STOP_THE_WORLD,
		 .steps = {DISCARD(SPAN_PAUSE),
			   WHEN(DIFFERENT(may_be_async ? ARG(0, .size = 4) : CONSTANT(1),
					  CONSTANT(0)),
				BEGIN(SPAN_PAUSE, TEXT("major")),
				WHEN(EQUAL(ARG(2 + may_be_async),
					   GLOBAL("caml_empty_minor_heap_setup")),
				     RENAME(SPAN_PAUSE, TEXT("minor")), COLLECTION()))}},
		/* It ends in "stw" before 5.2, and then in "from_stw_single". */
		{"major cycles", .symbol = "caml_cycle_heap_*", .optional = true,
		 .steps = {COLLECTION(.a = TEXT("major"))}},
	};

	ocaml_add_other_stops(planner->image, &hooks[0], may_be_async);
	planner_set_version(planner, "5");
	return PLANNER_ADD(planner, hooks) && ocaml_add_end_5(planner) &&
	       ocaml_add_slice_5(planner);
}

static void ocaml_plan(struct planner *planner)
{
	bool has_domains = image_symbol(planner->image, STOP_THE_WORLD, NULL);

	if (!(has_domains ? ocaml_add_5(planner) : ocaml_add_4(planner)))
		planner_refuse(planner,
			       "some of its runtime's symbols are missing; link it without "
			       "stripping");
}

static const struct runtime ocaml = {
	.name = "ocaml",
	.title = "OCaml",
	.works_in_spans = true,
	.recognise = ocaml_recognise,
	.plan = ocaml_plan,
};
RUNTIME(ocaml);
