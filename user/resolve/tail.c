#include "resolve/tail.h"

#include <elf.h>
#include <string.h>

#include "resolve/emulated.h"
#include "resolve/locate.h"

#define MOST_CALLEES 16
/* A callee with more callers is likely a hot one, such as an unlock, and too costly to probe. */
#define MOST_CALLERS 4
#define STUB_BYTES 16

struct tail {
	struct planner *planner;
	const struct hook *hook;
	u8 slot;
	bool is_early;
	u32 callee_count;
	struct function callees[MOST_CALLEES];
};

/* A library calls its own exported functions through the PLT. 0 if `stub` is not such a call. */
static u64 tail_through_stub(const struct image *image, u64 stub)
{
	g_autoptr(GArray) code = code_decode(image, stub, STUB_BYTES);
	struct section relocations, symbols;
	Elf64_Rela relocation;
	Elf64_Sym symbol;
	u64 slot = 0;

	code_for_each(jump, code)
		if (!slot && jump->flow == FLOW_JUMP)
			slot = jump->reference;
	if (!slot || !image_section(image, ".rela.plt", &relocations) ||
	    !image_section(image, ".dynsym", &symbols))
		return 0;
	for (u64 at = 0; at + sizeof(relocation) <= relocations.size; at += sizeof(relocation)) {
		memcpy(&relocation, relocations.bytes + at, sizeof(relocation));
		if (relocation.r_offset != slot ||
		    ELF64_R_SYM(relocation.r_info) >= symbols.size / sizeof(symbol))
			continue;
		memcpy(&symbol, symbols.bytes + ELF64_R_SYM(relocation.r_info) * sizeof(symbol),
		       sizeof(symbol));
		return symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value;
	}
	return 0;
}

/* Whether an exit leads to a callee whose returns will be hooked. */
static bool tail_follow(struct tail *tail, const struct decoded *exit)
{
	const struct image *image = tail->planner->image;
	g_autoptr(GArray) callers = NULL;
	g_autoptr(GArray) code = NULL;
	struct function callee;
	u64 start = exit->target;

	if (code_in_plt(image, start))
		start = tail_through_stub(image, start);
	if (!start || !unwind_function_at(image, start, &callee) || callee.address != start)
		return false;
	for (u32 i = 0; i < tail->callee_count; i++)
		if (tail->callees[i].address == callee.address)
			return true;
	if (tail->callee_count == MOST_CALLEES)
		return false;
	callers = code_uses_of(image, exit->target);
	code = code_function(image, callee.address, callee.size);
	if (!callers->len || callers->len > MOST_CALLERS || !code->len)
		return false;
	tail->callees[tail->callee_count++] = callee;
	return true;
}

static struct hook tail_hook(const struct tail *tail, bool in_callee)
{
	struct hook hook = *tail->hook;

	hook.symbol = NULL;
	hook.at_returns = false;
	if (in_callee) {
		memset(hook.steps, 0, sizeof(hook.steps));
		hook.steps[0] = SET(tail->slot, CONSTANT(0));
		hook_append(&hook, tail->hook->steps, HOOK_STEPS);
		hook_enclose(&hook, EQUAL(REG("sp"), VARIABLE(tail->slot)));
	}
	return hook;
}

static bool tail_reads_target(const struct value *value)
{
	return value->loads || value->source == FROM_ARGUMENT || value->source == FROM_RESULT ||
	       value->source == FROM_REGISTER;
}

/* A hook that reads nothing can move to where it is cheaper. */
static void tail_add_exit(struct tail *tail, const GArray *code, const struct decoded *exit,
			  struct hook *hook)
{
	g_autoptr(GArray) addresses = g_array_new(false, false, sizeof(u64));
	u64 needs = 0;

	for (const struct hook_step *step = hook->steps; step < hook->steps + HOOK_STEPS; step++)
		if (tail_reads_target(&step->a) || tail_reads_target(&step->b))
			needs = STATE_ALL;
	emulated_exit(code, exit, needs, addresses);
	for (guint i = 0; i < addresses->len; i++) {
		hook->address = g_array_index(addresses, u64, i);
		planner_add(tail->planner, hook, 1);
	}
}

static void tail_add_exits(struct tail *tail, u64 address, u64 size, bool in_callee)
{
	g_autoptr(GArray) code = code_function(tail->planner->image, address, size);

	code_for_each(exit, code) {
		struct hook hook = tail_hook(tail, in_callee);

		if (!code_is_exit(code, exit))
			continue;
		hook.found_as = in_callee ? "a return of what it tail-calls" : "one of its returns";
		if (exit->flow == FLOW_JUMP && tail_follow(tail, exit)) {
			if (in_callee)
				continue;
			memset(hook.steps, 0, sizeof(hook.steps));
			hook.steps[0] = SET(tail->slot, REG("sp"));
			hook.found_as = "its tail call";
		} else if (exit->flow == FLOW_JUMP) {
			tail->is_early = true;
			/* The result is not there yet. */
			for (struct hook_step *step = hook.steps; step < hook.steps + HOOK_STEPS;
			     step++)
				if (step->b.source == FROM_RESULT)
					step->b = UNKNOWN;
		}
		tail_add_exit(tail, code, exit, &hook);
	}
}

static bool tail_is_in(const struct image *image, const GArray *functions)
{
	for (guint i = 0; i < functions->len; i++) {
		const struct symbol *function = &g_array_index(functions, struct symbol, i);
		g_autoptr(GArray) code = code_function(image, function->address, function->size);

		code_for_each(exit, code)
			if (exit->flow == FLOW_JUMP && code_is_exit(code, exit))
				return true;
	}
	return false;
}

bool tail_add(struct planner *planner, const struct hook *hook, u8 slot, bool *is_early)
{
	g_autoptr(GArray) functions = locate_functions(planner->image, hook->symbol);
	struct tail tail = {planner, hook, slot};

	*is_early = false;
	if (!tail_is_in(planner->image, functions))
		return planner_add(planner, hook, 1);
	for (guint i = 0; i < functions->len; i++) {
		const struct symbol *function = &g_array_index(functions, struct symbol, i);

		if (function->type == STT_FUNC)
			tail_add_exits(&tail, function->address, function->size, false);
	}
	for (u32 i = 0; i < tail.callee_count; i++)
		tail_add_exits(&tail, tail.callees[i].address, tail.callees[i].size, true);
	*is_early = tail.is_early;
	return true;
}

bool tail_add_span(struct planner *planner, const char *symbol, u8 type, const char *name, u8 tag)
{
	g_autofree char *begins = g_strconcat(name, " begins", NULL);
	g_autofree char *ends = g_strconcat(name, " ends", NULL);
	const struct hook begin = {
		begins, .symbol = symbol,
		.steps = {BEGIN(type, TEXT(name), .flags = STEP_NESTS, .tag = tag)}};
	const struct hook end = {ends, .symbol = symbol, .at_returns = true,
				 .steps = {END(type, .tag = tag)}};
	bool is_early;

	return planner_add(planner, &begin, 1) &&
	       tail_add(planner, &end, SLOT_THREAD_VARIABLE + tag, &is_early);
}
