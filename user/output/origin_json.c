#include "output/origin_json.h"

#include "base/array.h"
#include "output/json.h"

/* For each kind. Within one process the totals are whole. */
#define CALLS_OF_TOTALS (4 * ORIGIN_LIMIT * CALLSTACK_DEPTH)
#define SHORT_STACK 12
#define FEWEST_CALLS (5 * SHORT_STACK) /* which is all that an interval gets */
#define CALLS_FOR_WHOLE_STACKS (8 * CALLSTACK_DEPTH)

static void origin_json_add_calls(json_object *object, const struct callstack *stack, u32 depth)
{
	json_object *calls = json_put_array(object, "stack");

	for (u32 i = 0; i < depth; i++) {
		json_object *call = json_object_new_object();

		json_put_text(call, "function", stack->calls[i].function);
		json_put_text(call, "file", stack->calls[i].file);
		if (stack->calls[i].line)
			json_put_number(call, "line", stack->calls[i].line);
		json_object_array_add(calls, call);
	}
	if (depth)
		json_put_number(object, "culprit", callstack_culprit(stack));
	if (stack && (stack->is_cut || depth < stack->depth))
		json_put_boolean(object, "stack_is_cut", true);
}

static u32 origin_json_depth(const struct callstack *stack, bool is_short)
{
	if (!stack || !is_short)
		return stack ? stack->depth : 0;
	return MIN(stack->depth, MAX(callstack_culprit(stack) + 1, SHORT_STACK));
}

void origin_json_add_stack(json_object *object, const struct callstack *stack)
{
	origin_json_add_calls(object, stack, origin_json_depth(stack, false));
}

static json_object *origin_json_to_depth(const struct origin *origin, u32 depth)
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
	origin_json_add_calls(object, origin->stack, depth);
	return object;
}

json_object *origin_json_of(const struct origin *origin)
{
	return origin_json_to_depth(origin, origin_json_depth(origin->stack, false));
}

/* Past `most_calls`, the rest are summed, with explicit triggers apart. */
static void origin_json_fill(json_object *array, const GPtrArray *ranked, u32 most_calls)
{
	struct origin others[2] = {0};
	u32 calls = 0;

	array_for_each(struct origin, origin, ranked) {
		const u32 depth =
			origin_json_depth(origin->stack, most_calls < CALLS_FOR_WHOLE_STACKS);
		struct origin *other = &others[origin->is_explicit], sum;

		if (calls < most_calls && !origin_is_other(origin)) {
			json_object_array_add(array, origin_json_to_depth(origin, depth));
			calls += MAX(depth, SHORT_STACK);
			continue;
		}
		sum = origin_as_other(origin);
		origin_add_sums(&sum.sums, &other->sums);
		*other = sum;
	}
	for (int is_explicit = 1; is_explicit >= 0; is_explicit--)
		if (others[is_explicit].name)
			json_object_array_add(array, origin_json_of(&others[is_explicit]));
}

void origin_json_add_all(json_object *object, const struct origins *origins, bool final,
			 guint processes)
{
	static const char *const keys[ORIGIN_KINDS] = {"triggers", "late", "allocation_stacks"};
	const u32 most_calls = MAX(final ? CALLS_OF_TOTALS / MAX(processes, 1) : 0, FEWEST_CALLS);

	for (int kind = 0; origins && kind < ORIGIN_KINDS; kind++) {
		g_autoptr(GPtrArray) ranked = origins_ranked(origins, kind);

		if (ranked->len)
			origin_json_fill(json_put_array(object, keys[kind]), ranked, most_calls);
	}
}

void origin_json_add_of_span(json_object *object, const struct gc_event *span)
{
	static const char *const keys[SPAN_ORIGINS] = {"trigger", "late"};

	for (int kind = 0; kind < SPAN_ORIGINS; kind++)
		if (span->span.origins[kind])
			json_object_object_add(object, keys[kind],
					       origin_json_of(span->span.origins[kind]));
}
