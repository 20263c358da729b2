#include "resolve/native.h"

#include "resolve/caller.h"
#include "resolve/code.h"
#include "resolve/registers.h"

#define LARGEST_FRAME (8 << 20)

static struct word native_version(struct walker *w)
{
	return walker_do(w, walker_do(w, WORD(0), WALK_CODE_VERSION, WORD(0)), WALK_AND,
			 WORD(~NATIVE_ROLE_MASK));
}

void native_add_frame(struct walker *w, struct word address, enum native_role role)
{
	WALKER_FRAME(w, address, walker_plus(native_version(w), role)) {
	}
}

static void native_end_as_unknown(struct walker *w)
{
	walker_tell(w, WALK_UNKNOWN_FRAME, WORD(0));
	walker_tell(w, WALK_END, WORD(0));
}

static void native_add_callers(struct walker *w, struct word returns, struct word frame, bool is_go)
{
	const struct word version = native_version(w);
	const struct word below = walker_variable(w, walker_slot(w, registers_stack_pointer()));

	WALKER_LOOP(w) {
		/* arm64 can sign a return address, in its highest bits. */
		if (!is_go && registers_link() >= 0)
			walker_assign(w, returns,
				      walker_do(w, returns, WALK_AND,
						walker_constant(w, (1ULL << 48) - 1)));
		walker_break_if(w, returns, WALK_IF_EQUAL, WORD(0));
		WALKER_FRAME(w, walker_plus(returns, -1), version,
			     is_go ? WORD(0) : walker_load(w, returns, -8, 8)) {
		}
		walker_break_if(w, frame, WALK_IF_EQUAL, WORD(0));
		if (!is_go) {
			WALKER_IF(w, walker_do(w, frame, WALK_SUBTRACT, below), WALK_IF_NOT_BELOW,
				  WORD(LARGEST_FRAME))
				native_end_as_unknown(w);
			walker_assign(w, below, walker_plus(frame, 16));
		}
		walker_assign(w, returns, walker_load(w, frame, 8, 8));
		walker_assign(w, frame, walker_load(w, frame, 0, 8));
	}
}

void native_add_go_callers(struct walker *w, struct word returns, struct word frame)
{
	native_add_callers(w, returns, frame, true);
}

/* A frame's registers, which a rule turns into those of its caller. */
struct position {
	struct word stack, frame, returns;
};

static struct word native_saved_at(struct walker *w, struct word base, struct word rule, int shift)
{
	const struct word offset = walker_do(w, walker_do(w, rule, WALK_SHIFT_RIGHT, WORD(shift)),
					     WALK_AND, WORD(CALLER_OFFSET_MASK));

	return walker_do(w, base, WALK_ADD, walker_plus(offset, -CALLER_ZERO));
}

/* The stack pointer comes out right only where a call pushes its return address. */
static void native_follow_rule(struct walker *w, struct position at, struct word rule)
{
	const struct word base = walker_variable(w, at.stack);

	WALKER_IF(w, rule, WALK_IF_ANY_BIT, WORD(CALLER_BY_FRAME_POINTER))
		walker_assign(w, base, at.frame);
	WALKER_IF(w, rule, WALK_IF_ANY_BIT, WORD(CALLER_SAVED_RETURN)) {
		const struct word saved = native_saved_at(w, base, rule, CALLER_RETURN_SHIFT);

		walker_assign(w, at.returns, walker_load(w, saved, 0, 8));
		walker_assign(w, at.stack, walker_plus(saved, 8));
	}
	WALKER_IF(w, rule, WALK_IF_ANY_BIT, WORD(CALLER_SAVED_FRAME))
		walker_assign(
			w, at.frame,
			walker_load(w, native_saved_at(w, base, rule, CALLER_FRAME_SHIFT), 0, 8));
}

static void native_pass_known_calls(struct walker *w, const struct image *image, struct position at,
				    const GArray *calls)
{
	WALKER_LOOP(w) {
		const struct word address =
			walker_do(w, at.returns, WALK_SUBTRACT, walker_slot(w, SLOT_BIAS));
		const struct word rule = walker_variable(w, WORD(0));

		code_for_each(call, calls) {
			const u64 returns = call->address + call->size;

			if (returns > G_MAXINT32)
				continue;
			WALKER_IF(w, address, WALK_IF_EQUAL, WORD((s32)returns))
				walker_assign(
					w, rule,
					walker_constant(w, caller_rule(image, call->address)));
		}
		walker_break_if(w, rule, WALK_IF_EQUAL, WORD(0));
		native_add_frame(w, walker_plus(at.returns, -1), NATIVE_COLLECTING);
		native_follow_rule(w, at, rule);
	}
}

static struct value native_build(struct walker *w, const struct image *image, const GArray *calls,
				 bool is_go)
{
	const struct position at = {
		walker_slot(w, registers_stack_pointer()),
		walker_slot(w, registers_frame_pointer()),
		walker_slot(w, registers_link() < 0 ? SLOT_ZERO : registers_link())};

	if (!is_go)
		native_add_frame(w, walker_slot(w, SLOT_PROBED), NATIVE_COLLECTING);
	WALKER_IF(w, WALKER_ARGUMENT, WALK_IF_EQUAL, WORD(0))
		native_end_as_unknown(w);
	native_follow_rule(w, at, WALKER_ARGUMENT);
	if (calls && calls->len && registers_link() < 0)
		native_pass_known_calls(w, image, at, calls);
	native_add_callers(w, at.returns, at.frame, is_go);
	return walker_finish(w);
}

struct value native_walk(struct planner *planner, const GArray *calls)
{
	return native_build(walker_new(planner), planner->image, calls, false);
}

struct value native_finish_go(struct walker *w)
{
	return native_build(w, NULL, NULL, true);
}
