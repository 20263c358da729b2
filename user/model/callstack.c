#include "model/callstack.h"

#include <string.h>

#include "model/span.h"

static GHashTable *all;

static guint callstack_hash(const void *stack)
{
	return ((const struct callstack *)stack)->hash;
}

static int callstack_compare_text(const char *left, const char *right)
{
	return left == right ? 0 : strcmp(left, right);
}

int callstack_compare(const struct callstack *left, const struct callstack *right)
{
	int order = 0;

	if (left == right || !left || !right)
		return !left - !right;
	for (u32 i = 0; !order && i < MIN(left->depth, right->depth); i++) {
		const struct call *a = &left->calls[i], *b = &right->calls[i];

		order = callstack_compare_text(a->function, b->function);
		order = order ? order : callstack_compare_text(a->file, b->file);
		order = order ? order : (a->line > b->line) - (a->line < b->line);
		order = order ? order : a->is_library - b->is_library;
	}
	order = order ? order : (int)left->depth - (int)right->depth;
	order = order ? order : left->is_cut - right->is_cut;
	return order ? order : callstack_compare_text(left->object_class, right->object_class);
}

static gboolean callstack_is_equal(const void *left, const void *right)
{
	return !callstack_compare(left, right);
}

struct callstack *callstack_of_interned(const struct call *calls, u32 depth, bool is_cut,
					const char *object_class)
{
	const u32 kept = MIN(depth, CALLSTACK_DEPTH);
	struct callstack *stack = g_malloc(sizeof(*stack) + kept * sizeof(*calls)), *known;

	*stack = (struct callstack){1, g_direct_hash(object_class), object_class,
				    is_cut || kept < depth, kept};
	for (u32 i = 0; i < kept; i++) {
		stack->calls[i] = calls[i];
		stack->hash =
			(stack->hash * 31 + g_direct_hash(calls[i].function)) * 31 + calls[i].line;
		stack->hash = stack->hash * 31 + g_direct_hash(calls[i].file);
	}
	if (!all)
		all = g_hash_table_new(callstack_hash, callstack_is_equal);
	known = g_hash_table_lookup(all, stack);
	if (known) {
		g_free(stack);
		return callstack_hold(known);
	}
	g_ref_string_acquire((char *)object_class);
	for (u32 i = 0; i < kept; i++) {
		g_ref_string_acquire((char *)calls[i].function);
		g_ref_string_acquire((char *)calls[i].file);
	}
	g_hash_table_add(all, stack);
	return stack;
}

static void callstack_release_text(const struct call *calls, u32 depth, const char *object_class)
{
	for (u32 i = 0; i < depth; i++) {
		g_ref_string_release((char *)calls[i].function);
		g_ref_string_release((char *)calls[i].file);
	}
	g_ref_string_release((char *)object_class);
}

struct callstack *callstack_new(const struct call *calls, u32 depth, bool is_cut,
				const char *object_class)
{
	const char *class = g_ref_string_new_intern(object_class);
	const u32 kept = MIN(depth, CALLSTACK_DEPTH);
	struct call interned[CALLSTACK_DEPTH] = {0};
	struct callstack *stack;

	for (u32 i = 0; i < kept; i++) {
		interned[i] = calls[i];
		interned[i].function = g_ref_string_new_intern(calls[i].function);
		interned[i].file = g_ref_string_new_intern(calls[i].file);
	}
	stack = callstack_of_interned(interned, kept, is_cut || kept < depth, class);
	callstack_release_text(interned, kept, class);
	return stack;
}

struct callstack *callstack_hold(struct callstack *stack)
{
	if (stack)
		stack->references++;
	return stack;
}

void callstack_release(struct callstack *stack)
{
	if (!stack || --stack->references)
		return;
	g_hash_table_remove(all, stack);
	callstack_release_text(stack->calls, stack->depth, stack->object_class);
	callstack_release(stack->head);
	g_free(stack);
}

u32 callstack_culprit(const struct callstack *stack)
{
	for (u32 i = 0; i < stack->depth; i++)
		if (!stack->calls[i].is_library &&
		    strcmp(stack->calls[i].function, UNKNOWN_NAME) != 0)
			return i;
	return 0;
}

struct callstack *callstack_head(struct callstack *stack)
{
	const u32 depth = stack->head ? 0 : callstack_culprit(stack) + 1;

	if (depth == stack->depth)
		return stack;
	if (!stack->head)
		stack->head = callstack_of_interned(stack->calls, depth, true, stack->object_class);
	return stack->head;
}
