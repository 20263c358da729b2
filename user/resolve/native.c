#include "resolve/native.h"

#include "resolve/caller.h"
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

static void native_restore(struct walker *w, struct word variable, struct word base,
			   enum caller_flag flag, int shift)
{
	WALKER_IF(w, WALKER_ARGUMENT, WALK_IF_ANY_BIT, WORD(flag)) {
		const struct word offset =
			walker_do(w, walker_do(w, WALKER_ARGUMENT, WALK_SHIFT_RIGHT, WORD(shift)),
				  WALK_AND, WORD(CALLER_OFFSET_MASK));

		walker_assign(w, variable,
			      walker_load_at(w, base, walker_plus(offset, -CALLER_ZERO), 8));
	}
}

static struct value native_build(struct planner *planner, bool is_go)
{
	struct walker *w = walker_new(planner);
	const struct word base = walker_slot(w, registers_stack_pointer());
	const struct word frame = walker_slot(w, registers_frame_pointer());
	const struct word returns =
		walker_slot(w, registers_link() < 0 ? SLOT_ZERO : registers_link());

	if (!is_go)
		native_add_frame(w, walker_slot(w, SLOT_PROBED), NATIVE_PROBED);
	WALKER_IF(w, WALKER_ARGUMENT, WALK_IF_EQUAL, WORD(0))
		native_end_as_unknown(w);
	WALKER_IF(w, WALKER_ARGUMENT, WALK_IF_ANY_BIT, WORD(CALLER_BY_FRAME_POINTER))
		walker_assign(w, base, frame);
	native_restore(w, returns, base, CALLER_SAVED_RETURN, CALLER_RETURN_SHIFT);
	native_restore(w, frame, base, CALLER_SAVED_FRAME, CALLER_FRAME_SHIFT);
	native_add_callers(w, returns, frame, is_go);
	return walker_finish(w);
}

struct value native_walk(struct planner *planner)
{
	return native_build(planner, false);
}

struct value native_walk_go(struct planner *planner)
{
	return native_build(planner, true);
}
