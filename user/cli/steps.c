#include "cli/steps.h"

#include "base/text.h"
#include "model/span.h"
#include "resolve/registers.h"
#include "row.h"

#define MARGIN 16

/* In a phrase, A, B and C are the operands, T the type of span, and S the slot that is set. */
struct wording {
	const char *phrase;
	const char *optional[3]; /* what to call each operand that the phrase leaves out */
};

static const struct wording actions[] = {
	[ACTION_BEGIN] = {"begin T A", {NULL, "key", "and"}},
	[ACTION_END] = {"end T", {NULL, "key", "and"}},
	[ACTION_DECLINE] = {"if no T began, ignore this call's end"},
	[ACTION_RENAME] = {"rename T to A"},
	[ACTION_RETYPE] = {"retype the stop to T"},
	[ACTION_DISCARD] = {"discard T"},
	[ACTION_CHARGE] = {"keep only the CPU time of T"},
	[ACTION_EXEMPT] = {"leave out the CPU time of T"},
	[ACTION_STOPPED] = {"stopped A", {NULL, "after", "of"}},
	[ACTION_COLLECTION] = {"collection", {"name", "cause"}},
	[ACTION_CYCLE_BEGIN] = {"begin cycle A", {NULL, "cause"}},
	[ACTION_CYCLE_END] = {"end cycle"},
	[ACTION_CAUSE] = {"cause A"},
	[ACTION_HEAP] = {"heap", {"before", "after"}},
	[ACTION_LIVE] = {"live heap B"},
	[ACTION_COUNT] = {"count A by B"},
	[ACTION_SET] = {"set S to A", {NULL, "plus"}},
	[ACTION_VALUE] = {"value A", {NULL, "from", "length"}},
	[ACTION_OBJECT] = {"object A", {NULL, "bytes"}},
	[ACTION_REGISTRY_OPEN] = {"open the counters at A"},
	[ACTION_REGISTRY_CLOSE] = {"close the counters at A"},
	[ACTION_ORIGIN] = {"take the trigger", {"from", "explicit"}},
	[ACTION_LOADED] = {"look for new libraries"},
	[ACTION_PAST] = {"read each T that the runtime timed", {"from"}},
	[ACTION_HANDOVER] = {"replay what the thread has timed"},
	[ACTION_LAST_ENTRY] = {"take its last entry from registers"},
};

static const struct wording conditions[] = {
	[IF_EQUAL] = {"when A == B"},
	[IF_DIFFERENT] = {"when A != B"},
	[IF_LESS] = {"when A < B"},
	[IF_ANY_BIT] = {"when A & B"},
	[IF_NO_BIT] = {"unless A & B"},
	[IF_IN_SET] = {"when bit A is set in C:B"},
	[IF_OPEN] = {"when in a T"},
	[IF_CLOSED] = {"when in no T"},
	[IF_OUTERMOST] = {"when the T is not nested"},
	[IF_ENDS] = {"when a T with tag B would end"},
	[IF_MAIN_THREAD] = {"when on the main thread"},
};

/* In the order of enum step_flag. The gap is STEP_SUBTRACT, which reads as "minus". */
static const char *const flags[] = {
	"nests",	   "reentrant",	    "restarts",		"optional", NULL,
	"before the stop", "unless nested", "the thread's own", "sampled",  "for another thread"};

static void steps_append_number(GString *out, s64 number)
{
	const unsigned long long size = number < 0 ? -(u64)number : (u64)number;

	g_string_append_printf(out, size < 1024 ? "%s%llu" : "%s%#llx", number < 0 ? "-" : "",
			       size);
}

static void steps_append_slot(GString *out, u8 slot)
{
	if (slot >= SLOT_PROCESS_VARIABLE)
		g_string_append_printf(out, "process%d", slot - SLOT_PROCESS_VARIABLE);
	else if (slot >= SLOT_THREAD_VARIABLE)
		g_string_append_printf(out, "thread%d", slot - SLOT_THREAD_VARIABLE);
	else if (slot == SLOT_NOW)
		g_string_append(out, "now");
	else if (slot >= SLOT_ZERO)
		g_string_append(out, slot == SLOT_ZERO ? "0" : slot == SLOT_BIAS ? "file" : "tls");
	else
		registers_append_name(out, slot);
}

static void steps_append_value(GString *out, const struct operand *operand)
{
	if (operand->size != sizeof(u64))
		g_string_append_printf(out, "%c%d ", operand->size < 0 ? 's' : 'u',
				       8 * ABS(operand->size));
	if (operand->base == SLOT_ZERO && !operand->scale && !operand->loads) {
		steps_append_number(out, operand->offset);
		return;
	}
	steps_append_slot(out, operand->base);
	if (operand->scale) {
		g_string_append_printf(out, "+%u*", operand->scale);
		steps_append_slot(out, operand->index);
	}
	if (operand->loads)
		steps_append_number(g_string_append(out, "->"), operand->offset);
	else if (operand->offset)
		steps_append_number(g_string_append(out, operand->offset > 0 ? "+" : ""),
				    operand->offset);
	for (int load = 1; load < MIN(operand->loads, OPERAND_LOADS); load++)
		steps_append_number(g_string_append(out, "->"), operand->then[load - 1]);
}

static void steps_append_operand(GString *out, const struct plan *plan,
				 const struct operand *operand)
{
	const bool is_fixed =
		operand->form == FORM_LABEL && operand->base == SLOT_ZERO && !operand->loads;
	const char *label = is_fixed ? plan_label(plan, operand->label, operand->offset) : NULL;
	g_autofree char *text = label ? text_clean(label, NAME_SIZE) : NULL;

	if (text) {
		g_string_append_printf(out, "\"%s\"", text);
	} else if (operand->form < FORM_NUMBER) {
		g_string_append(out, "unknown");
	} else if (operand->form == FORM_LABEL) {
		steps_append_value(g_string_append(out, "names["), operand);
		g_string_append_c(out, ']');
	} else {
		steps_append_value(out, operand);
	}
}

static struct wording steps_wording(const struct step *step)
{
	struct wording wording = {0};

	if (step->action == ACTION_IF && step->type < G_N_ELEMENTS(conditions))
		wording = conditions[step->type];
	else if (step->action < G_N_ELEMENTS(actions))
		wording = actions[step->action];
	if (step->action == ACTION_LIVE && step->type == LIVE_MARKED)
		wording.phrase = "the whole heap has been marked";
	if (step->action == ACTION_ORIGIN && step->type == ORIGIN_LATE)
		wording = (struct wording){"take the late thread", {"from"}};
	if (step->action == ACTION_ORIGIN && step->type == ORIGIN_ALLOCATION)
		wording = (struct wording){"take the allocating stack", {"from", "bytes"}};
	/* A constant means something to its walk alone. */
	if (step->action == ACTION_ORIGIN && step->a.form == FORM_NUMBER &&
	    step->a.base == SLOT_ZERO)
		wording.optional[0] = NULL;
	if (step->flags & STEP_SUBTRACT)
		wording.optional[1] = "minus";
	return wording;
}

static void steps_append_one(GString *out, const struct plan *plan, const struct step *step)
{
	const struct operand *operands[] = {&step->a, &step->b, &step->c};
	const struct wording wording = steps_wording(step);
	const u64 type = step->action == ACTION_IF ? (u64)step->a.offset : step->type;

	for (const char *at = wording.phrase; at && *at; at++) {
		if (*at >= 'A' && *at <= 'C' && !g_ascii_isalpha(at[1]))
			steps_append_operand(out, plan, operands[*at - 'A']);
		else if (*at == 'T')
			g_string_append(out, type < SPAN_TYPES ? span_type_name(type) : "phase");
		else if (*at == 'S')
			steps_append_slot(out, step->slot);
		else
			g_string_append_c(out, *at);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(operands); i++) {
		if (!wording.optional[i] || operands[i]->form == FORM_ABSENT)
			continue;
		g_string_append_printf(out, " %s ", wording.optional[i]);
		steps_append_operand(out, plan, operands[i]);
	}
	if (step->action != ACTION_IF && step->action != ACTION_SET && step->tag)
		g_string_append_printf(out, ", tag %u", step->tag);
	for (size_t bit = 0; bit < G_N_ELEMENTS(flags); bit++)
		if (flags[bit] && (step->flags >> bit & 1))
			g_string_append_printf(out, ", %s", flags[bit]);
}

void steps_append(GString *out, const struct plan *plan, const struct plan_hook *hook)
{
	const u32 end = MIN(hook->first_step + hook->step_count, SITE_STEPS);
	const struct step *steps;

	/* A runtime that is refused loses its sites. */
	if (hook->first_site >= plan->site_count ||
	    plan->sites[hook->first_site].runtime != hook->runtime)
		return;
	steps = plan->sites[hook->first_site].steps;
	for (u32 i = hook->first_step; i < end; i++) {
		int depth = 0;

		for (u32 j = hook->first_step; j < i; j++)
			depth += steps[j].action == ACTION_IF && j + steps[j].skip >= i;
		g_string_append_printf(out, "%*s", MARGIN + 2 * depth, "");
		steps_append_one(out, plan, &steps[i]);
		g_string_append_c(out, '\n');
	}
}
