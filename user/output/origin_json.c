#include "output/origin_json.h"

#include "base/array.h"
#include "output/json.h"

static void origin_json_add_stack(json_object *object, const struct callstack *stack)
{
	json_object *calls = json_put_array(object, "stack");

	for (u32 i = 0; stack && i < stack->depth; i++) {
		json_object *call = json_object_new_object();

		json_put_text(call, "function", stack->calls[i].function);
		json_put_text(call, "file", stack->calls[i].file);
		if (stack->calls[i].line)
			json_put_number(call, "line", stack->calls[i].line);
		json_object_array_add(calls, call);
	}
	if (stack && stack->is_cut)
		json_put_boolean(object, "stack_is_cut", true);
}

json_object *origin_json_of(const struct origin *origin)
{
	json_object *object = json_object_new_object();

	json_put_text(object, "name", origin->name);
	json_put_text(object, "cause", origin->cause);
	if (origin->kind == ORIGIN_TRIGGER)
		json_put_boolean(object, "explicit", origin->is_explicit);
	json_put_text(object, "thread", origin->thread);
	json_put_number(object, "count", origin->sums.count);
	json_put_number(object, "samples", origin->sums.samples);
	if (origin->kind != ORIGIN_ALLOCATION)
		json_put_number(object, "sum_ns", origin->sums.sum_ns);
	if (origin->kind == ORIGIN_TRIGGER)
		json_put_number(object, "paused_ns", origin->sums.paused_ns);
	if (origin->sums.bytes)
		json_put_number(object, "bytes", origin->sums.bytes);
	if (origin->stack)
		json_put_text(object, "class", origin->stack->object_class);
	origin_json_add_stack(object, origin->stack);
	return object;
}

void origin_json_add_all(json_object *object, const struct origins *origins)
{
	static const char *const keys[ORIGIN_KINDS] = {"triggers", "late", "allocation_stacks"};

	for (int kind = 0; kind < ORIGIN_KINDS; kind++) {
		g_autoptr(GPtrArray) ranked = origins_ranked(origins, kind);
		json_object *array = ranked->len ? json_put_array(object, keys[kind]) : NULL;

		array_for_each(struct origin, origin, ranked)
			json_object_array_add(array, origin_json_of(origin));
	}
}
