#include "runtimes/header_timing.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include "resolve/code.h"
#include "resolve/registers.h"
#include "resolve/usdt.h"

#define TIMED "gcbpf_timed:"

/* Whether it calls a function, imported or its own, with either number as the first argument. */
static bool header_timing_calls(const struct image *image, const char *name, s64 one, s64 other)
{
	g_autoptr(GArray) calls = NULL;
	struct symbol own;

	if (image_imports(image, name))
		calls = code_calls_of_import(image, name);
	else if (image_symbol(image, name, &own))
		calls = code_uses_of(image, own.address);
	else
		return false;
	code_for_each(use, calls) {
		g_autoptr(GArray) code = code_around(image, use->address);
		const struct decoded *call = code_at(code, use->address);
		const struct decoded *setter =
			call ? code_setter(code, call, registers_argument(0)) : NULL;

		if (setter && setter->sets_constant &&
		    (setter->constant == one || setter->constant == other))
			return true;
	}
	return false;
}

/* Strict seccomp forbids the processor's counter too, and a thread that then read it would die. */
static bool header_timing_may_be_forbidden(const struct image *image)
{
	return header_timing_calls(image, "prctl", PR_SET_SECCOMP, PR_SET_TSC) ||
	       header_timing_calls(image, "syscall", SYS_seccomp, SYS_prctl);
}

bool header_timing_switch_on(struct planner *planner)
{
	const struct hook its_switch = {"timing", TIMED "switch"};

	if (!(planner->classes & CLASS_CLOCK) || !planner_has_probe(planner, TIMED "plain") ||
	    header_timing_may_be_forbidden(planner->image))
		return false;
	planner->plan->reads_clock = planner_add(planner, &its_switch, 1);
	return planner->plan->reads_clock && !(planner->classes & CLASS_EXPLAINED);
}

GArray *header_timing_other_probes(const GArray *probes)
{
	GArray *others = g_array_new(false, false, sizeof(struct usdt_probe));
	g_autoptr(GHashTable) twinned = g_hash_table_new(NULL, NULL);
	const struct usdt_probe *all = (const void *)probes->data;

	for (guint i = 0; i < probes->len; i++)
		if (usdt_is_named(&all[i], TIMED "plain"))
			g_hash_table_add(twinned, GSIZE_TO_POINTER(all[i].address));
	for (guint i = 0; i < probes->len; i++)
		if (!g_hash_table_contains(twinned, GSIZE_TO_POINTER(all[i].address)))
			g_array_append_val(others, all[i]);
	return others;
}

void header_timing_add(struct planner *planner, const struct hook *plain,
		       const struct hook_step *end_trigger)
{
	g_autofree char *name = g_strconcat(TIMED, plain->purpose, NULL);
	struct hook hook = {
		plain->purpose, name, .optional = true,
		.steps = {STEP(ACTION_HANDOVER, .a = ARG(2), .b = ARG(3), .c = ARG(4))}};

	if (!planner_has_probe(planner, name))
		return;
	if (plain->steps[0].action == ACTION_END && plain->steps[0].type != SPAN_PHASE)
		HOOK_APPEND(&hook, STEP(ACTION_LAST_ENTRY, .a = ARG(0), .b = ARG(1), .c = ARG(5)));
	if (end_trigger)
		HOOK_APPEND(&hook, *end_trigger);
	for (const struct hook_step *step = plain->steps; step->action; step++) {
		if (step->action == ACTION_BEGIN && step->type != SPAN_PHASE)
			hook.steps[0].type = step->type + 1;
		if (step->action != ACTION_ORIGIN && step->action < MARKER_BLOCK_END)
			HOOK_APPEND(&hook, *step);
	}
	planner_add(planner, &hook, 1);
}
