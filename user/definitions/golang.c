#include "definitions/golang.h"

#include <string.h>

#include "resolve/code.h"
#include "resolve/gotable.h"

/* A GArray of struct function. */
static GArray *golang_find(const struct image *image, const char *pattern)
{
	GArray *functions = g_array_new(false, false, sizeof(struct function));
	g_autoptr(GArray) symbols = NULL;
	struct function function;
	struct section section;
	struct gotable table;

	if (!image_section(image, ".go.buildinfo", &section) || !gotable_open(image, &table))
		return functions;
	symbols = image_symbols(image, pattern);
	for (guint i = 0; i < symbols->len; i++) {
		const struct symbol *symbol = &g_array_index(symbols, struct symbol, i);

		/* Assembly and C follow other conventions, and C's names have no package. */
		function = (struct function){symbol->address, symbol->size};
		if (gotable_name_at(&table, symbol->address) && strchr(symbol->name, '.') &&
		    !g_str_has_suffix(symbol->name, ".abi0"))
			g_array_append_val(functions, function);
	}
	function = symbols->len ? (struct function){0} : gotable_function(&table, pattern);
	if (function.address)
		g_array_append_val(functions, function);
	return functions;
}

bool golang_has(const struct image *image, const char *pattern)
{
	g_autoptr(GArray) functions = golang_find(image, pattern);

	return functions->len;
}

const char *golang_argument(int number)
{
#ifdef __x86_64__
	static const char *const order[] = {"rax", "rbx", "rcx", "rdi", "rsi",
					    "r8",  "r9",  "r10", "r11"};
#else
	static const char *const order[] = {"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8"};
#endif

	return (size_t)number < G_N_ELEMENTS(order) ? order[number] : NULL;
}

/* Whether the code at `address` makes one call, to grow the stack, and starts the function again.
 */
static bool golang_restarts(const GArray *code, u64 address)
{
	int calls = 0;

	code_for_each(at, code)
		if (at->address >= address && at->flow != FLOW_NEXT &&
		    (at->flow != FLOW_CALL || calls++))
			return calls == 1 && at->flow == FLOW_JUMP &&
			       at->target == g_array_index(code, struct decoded, 0).address;
	return false;
}

/* The bytes of its stack check, which runs again each time that it grows or is preempted there. */
static u64 golang_check_size(const GArray *code)
{
	u64 size = 0;

	code_for_each(at, code) {
		if (at->flow == FLOW_NEXT)
			continue;
		if (at->flow != FLOW_BRANCH || !golang_restarts(code, at->target))
			break;
		size = at->address + at->size - g_array_index(code, struct decoded, 0).address;
	}
	return size;
}

static void golang_move_argument(struct value *value)
{
	if (value->source != FROM_ARGUMENT)
		return;
	value->text = golang_argument((int)value->number);
	value->source = value->text ? FROM_REGISTER : FROM_UNKNOWN;
}

bool golang_add(struct planner *planner, const struct hook *hook, bool *is_early)
{
	g_autoptr(GArray) functions = golang_find(planner->image, hook->symbol);
	g_autofree char *found_as = g_strconcat("Go function ", hook->symbol, NULL);
	struct hook own = *hook;
	bool has_any = false;

	own.symbol = NULL;
	own.found_as = found_as;
	for (struct hook_step *step = own.steps; step < own.steps + HOOK_STEPS; step++) {
		golang_move_argument(&step->a);
		golang_move_argument(&step->b);
	}
	*is_early = false;
	for (guint i = 0; i < functions->len; i++) {
		const struct function *function = &g_array_index(functions, struct function, i);
		g_autoptr(GArray) code =
			code_function(planner->image, function->address, function->size);
		u64 skipped = own.at_returns ? 0 : golang_check_size(code);

		code_for_each(exit, code)
			*is_early |= own.at_returns && exit->flow == FLOW_JUMP &&
				     code_is_exit(code, exit);
		own.address = function->address + skipped;
		own.size = function->size - skipped;
		has_any |= planner_add(planner, &own, 1);
	}
	return has_any;
}
