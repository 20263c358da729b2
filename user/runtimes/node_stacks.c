/*
 * JavaScript stacks. Frame pointers lead out of V8's C++ to an exit frame, and on through the
 * JavaScript to the entry frame that C++ called. A frame is known by its script, function and
 * return address, since objects move. For the same reason its description is whole before the
 * collection begins.
 */
#include "runtimes/node_stacks.h"

#include "resolve/registers.h"
#include "runtimes/node_walk.h"

#ifdef __x86_64__
#define FRAME_POINTER "rbp"
#else
#define FRAME_POINTER "x29"
#endif

#define MOST_FRAMES 32
#define MOST_NATIVE_FRAMES 48
#define MOST_MARKERS 128
#define FP_EXIT_SP (-16)

static void node_stacks_report(const struct build *build, struct word fp, struct word pc)
{
	struct walker *w = build->w;
	const struct node_layout *at = &build->at;
	const struct word shared = LOAD(LOAD(fp, at->fp_function), at->function_shared);
	const struct word script = LOAD(shared, at->shared_script);
	const struct word script_id = NEW(ZERO), which = NEW(shared);

	/* Only the interpreter has a number here. Optimised code can have anything. */
	IF(node_walk_type(build, script), EQUAL, WORD(at->type_script)) {
		const struct word offset = LOAD(fp, at->fp_bytecode_offset);

		LET(script_id, DO(LOAD(script, at->script_id), XOR, WALKER_ARGUMENT));
		LET(which, walker_load(w, shared, at->shared_literal_id, 4));
		IF(offset, NO_BIT, WORD(1))
			IF(node_walk_type(build, LOAD(fp, at->fp_bytecodes)), EQUAL,
			   WORD(at->type_bytecodes))
				LET(which, DO(which, XOR, offset));
	}
	WALKER_FRAME(w, script_id, which, pc, walker_try_load(w, pc, -8, 8))
		node_places_describe(build, fp, pc, shared, script_id);
}

/* An exit frame has a marker, and saves a stack pointer that lies between it and its callee. */
static void node_stacks_find_exit(const struct build *build, struct word fp)
{
	struct walker *w = build->w;
	const struct word hops = NEW(ZERO);

	WALKER_LOOP(w) {
		const struct word callee = NEW(fp);
		struct word sp;

		LET(fp, walker_try_load(w, callee, 0, 8));
		LET(hops, PLUS(hops, 1));
		IF(callee, NOT_BELOW, fp)
			walker_tell(w, WALK_END, ZERO);
		IF(hops, EQUAL, WORD(MOST_NATIVE_FRAMES))
			walker_tell(w, WALK_END, ZERO);
		CONTINUE_IF(walker_try_load(w, fp, build->at.fp_marker, 8), ANY_BIT,
			    WORD(~(MOST_MARKERS - 2)));
		sp = walker_try_load(w, fp, FP_EXIT_SP, 8);
		CONTINUE_IF(sp, BELOW, callee);
		CONTINUE_IF(sp, NOT_BELOW, fp);
		/* Its callee's return address lies just beneath that stack pointer. */
		BREAK_IF(walker_try_load(w, sp, -8, 8), EQUAL, walker_try_load(w, callee, 8, 8));
	}
}

struct value node_stacks_plan(struct planner *planner, const struct v8_place *places)
{
	struct build build;
	struct word fp, frames;
	struct walker *w;

	if (!node_layout_read(planner->image, places, &build.at)) {
		planner_note_unavailable(planner, "stacks", UNCONFIRMED_LAYOUT);
		return NOTHING;
	}
	if (!build.at.position_flag_bits)
		planner_note_unavailable(planner, "lines and inlined calls", UNCONFIRMED_LAYOUT);
	w = build.w = walker_new(planner);
	fp = NEW(walker_slot(w, registers_named(FRAME_POINTER)));
	frames = NEW(ZERO);
	node_stacks_find_exit(&build, fp);
	WALKER_LOOP(w) {
		const struct word pc = LOAD(fp, 8);
		struct word marker;

		LET(fp, LOAD(fp, 0));
		marker = LOAD(fp, build.at.fp_marker);
		IF(marker, ANY_BIT, WORD(1)) {
			IF(frames, EQUAL, WORD(MOST_FRAMES))
				walker_tell(w, WALK_CUT, ZERO);
			LET(frames, PLUS(frames, 1));
			node_stacks_report(&build, fp, pc);
			CONTINUE_IF(ZERO, EQUAL, ZERO);
		}
		IF(marker, DIFFERENT, WORD(2 * build.at.entry_frame))
			CONTINUE_IF(marker, DIFFERENT, WORD(2 * build.at.construct_entry_frame));
		node_stacks_find_exit(&build, fp);
	}
	return walker_finish(w);
}
