/*
 * A thread that leaves Java notes its last frame in an anchor. From there, the interpreter's frames
 * are chained by the frame pointer. All other code is in a blob of the code cache, which knows the
 * size of its frame. Where the JVM called into Java, the anchor of the frames before it is kept.
 */
#include "runtimes/hotspot_frames.h"

#include "runtimes/hotspot_names.h"

/* From an interpreted frame's pointer. The tables lack the last two. */
#define SLOT_RETURN 8
#define SLOT_CALLER_SP (-8)
#define SLOT_METHOD (-24)
#define SLOT_BYTECODE_IN_8 (-56)
#ifdef __x86_64__
#define SLOT_BYTECODE (-64)
#else
#define SLOT_BYTECODE (-72)
#endif

#define FREE_SEGMENT 0xff

struct frame {
	struct word sp, fp, pc;
};

/* The code heap in which the last blob was. Its map leads from each segment towards the first. */
struct heap {
	struct word low, size, map, segment_bits, block_header;
};

/* What every frame needs is fetched once. */
struct offsets {
	struct word constant, pool, class, name, code_size;
	struct word header_size, nmethod_size, frame_words, stubs, id;
};

static struct heap hotspot_frames_no_heap(struct walker *w)
{
	return (struct heap){walker_variable(w, WORD(0)), walker_variable(w, WORD(0)),
			     walker_variable(w, WORD(0)), walker_variable(w, WORD(0)),
			     PARAMETER(VM_BLOCK_HEADER)};
}

static void hotspot_frames_give_up(struct walker *w)
{
	walker_tell(w, WALK_UNKNOWN_FRAME, WORD(0));
	walker_tell(w, WALK_END, WORD(0));
}

static void hotspot_frames_find_heap(struct walker *w, const struct heap *heap, struct word pc)
{
	const struct word at = PARAMETER(VM_CODE_HEAP),
			  end = walker_variable(w, walker_plus(at, 8));

	WALKER_IF(w, at, WALK_IF_EQUAL, WORD(0)) {
		const struct word heaps = LOAD(WORD(0), VM_CODE_HEAPS, 8);

		walker_assign(w, at, LOAD(heaps, VM_ARRAY_ITEMS, 8));
		walker_assign(w, end, ADD(at, WORDS(LOAD(heaps, VM_ARRAY_LENGTH, 4))));
	}
	WALKER_LOOP(w) {
		WALKER_IF(w, at, WALK_IF_NOT_BELOW, end)
			hotspot_frames_give_up(w);
		const struct word found = walker_load(w, at, 0, 8);
		const struct word memory = ADD(found, PARAMETER(VM_HEAP_MEMORY));

		walker_assign(w, at, walker_plus(at, 8));
		walker_assign(w, heap->low, LOAD(memory, VM_SPACE_LOW, 8));
		walker_assign(w, heap->size, MINUS(LOAD(memory, VM_SPACE_HIGH, 8), heap->low));
		walker_continue_if(w, MINUS(pc, heap->low), WALK_IF_NOT_BELOW, heap->size);
		walker_assign(w, heap->map,
			      LOAD(ADD(found, PARAMETER(VM_HEAP_MAP)), VM_SPACE_LOW, 8));
		walker_assign(w, heap->segment_bits, LOAD(found, VM_HEAP_SEGMENT_BITS, 4));
		walker_break(w);
	}
}

static struct word hotspot_frames_find_blob(struct walker *w, const struct heap *heap,
					    struct word pc)
{
	WALKER_IF(w, MINUS(pc, heap->low), WALK_IF_NOT_BELOW, heap->size)
		hotspot_frames_find_heap(w, heap, pc);
	const struct word segment =
		walker_do(w, MINUS(pc, heap->low), WALK_SHIFT_RIGHT, heap->segment_bits);

	WALKER_LOOP(w) {
		const struct word back = walker_load_at(w, heap->map, segment, 1);

		walker_break_if(w, back, WALK_IF_EQUAL, WORD(0));
		WALKER_IF(w, back, WALK_IF_EQUAL, WORD(FREE_SEGMENT))
			hotspot_frames_give_up(w);
		walker_assign(w, segment, MINUS(segment, back));
	}
	return ADD(ADD(heap->low, heap->block_header),
		   walker_do(w, segment, WALK_SHIFT_LEFT, heap->segment_bits));
}

/* Another method can come to have this address. Its sizes or its class's name will differ. */
static void hotspot_frames_interpreted(struct walker *w, u32 version, const struct offsets *offsets,
				       const struct frame *frame)
{
	const struct word method = walker_load(w, frame->fp, SLOT_METHOD, 8);
	const struct word bytecode =
		walker_load(w, frame->fp, version == 8 ? SLOT_BYTECODE_IN_8 : SLOT_BYTECODE, 8);
	const struct word constant = walker_load_at(w, method, offsets->constant, 8);
	const struct word pool = walker_load_at(w, constant, offsets->pool, 8);
	const struct word class = walker_load_at(w, pool, offsets->class, 8);
	const struct word name = walker_load_at(w, class, offsets->name, 8);

	WALKER_FRAME(w, method, bytecode, walker_load_at(w, constant, offsets->code_size, 8),
		     ADD(name, walker_load(w, name, 0, 8)))
		hotspot_names_interpreted(w, method, bytecode);
	walker_assign(w, frame->sp, walker_load(w, frame->fp, SLOT_CALLER_SP, 8));
	walker_assign(w, frame->pc, walker_load(w, frame->fp, SLOT_RETURN, 8));
	walker_assign(w, frame->fp, walker_load(w, frame->fp, 0, 8));
}

static void hotspot_frames_compiled(struct walker *w, u32 version, const struct offsets *offsets,
				    const struct frame *frame, struct word blob)
{
	const struct word words = walker_load_at(w, blob, offsets->frame_words, -4);

	WALKER_IF(w, walker_load_at(w, blob, offsets->header_size, 2), WALK_IF_EQUAL,
		  offsets->nmethod_size) {
		/* A frame that is to be deoptimised returns to a stub, and keeps its real place. */
		WALKER_IF(w, MINUS(frame->pc, blob), WALK_IF_NOT_BELOW,
			  walker_load_at(w, blob, offsets->stubs, 4))
			walker_assign(w, frame->pc,
				      walker_load_at(w, frame->sp,
						     LOAD(blob, VM_NMETHOD_ORIGINAL_PC, -4), 8));
		WALKER_FRAME(w, blob, frame->pc, walker_load_at(w, blob, offsets->id, 4))
			hotspot_names_compiled(w, version, blob, frame->pc);
	}
	WALKER_IF(w, words, WALK_IF_LESS, WORD(1))
		hotspot_frames_give_up(w);
	walker_assign(w, frame->sp, ADD(frame->sp, WORDS(words)));
	walker_assign(w, frame->pc, walker_load(w, frame->sp, -8, 8));
	walker_assign(w, frame->fp, walker_load(w, frame->sp, -16, 8));
}

/* Ends the walk if the anchor has no frame. */
static struct frame hotspot_frames_anchored(struct walker *w, struct word anchor)
{
	const struct frame frame = {LOAD(anchor, VM_ANCHOR_SP, 8), LOAD(anchor, VM_ANCHOR_FP, 8),
				    LOAD(anchor, VM_ANCHOR_PC, 8)};

	WALKER_IF(w, frame.sp, WALK_IF_EQUAL, WORD(0))
		walker_tell(w, WALK_END, WORD(0));
	WALKER_IF(w, frame.pc, WALK_IF_EQUAL, WORD(0))
		walker_assign(w, frame.pc, walker_load(w, frame.sp, -8, 8));
	return frame;
}

void hotspot_frames_walk(struct walker *w, u32 version, struct word thread)
{
	const struct offsets offsets = {
		PARAMETER(VM_METHOD_CONSTANT),	  PARAMETER(VM_CONSTANT_POOL),
		PARAMETER(VM_POOL_CLASS),	  PARAMETER(VM_CLASS_NAME),
		PARAMETER(VM_CONSTANT_CODE_SIZE), PARAMETER(VM_BLOB_HEADER_SIZE),
		PARAMETER(VM_NMETHOD_SIZE),	  PARAMETER(VM_BLOB_FRAME_WORDS),
		PARAMETER(VM_NMETHOD_STUBS),	  PARAMETER(VM_NMETHOD_ID),
	};
	const struct heap heap = hotspot_frames_no_heap(w);
	const struct word interpreter = LOAD(WORD(0), VM_INTERPRETER, 8);
	const struct word start = LOAD(interpreter, VM_INTERPRETER_START, 8);
	const struct word size = LOAD(interpreter, VM_INTERPRETER_SIZE, 4);
	const struct word call_stub = LOAD(WORD(0), VM_CALL_STUB_RETURN, 8);
	const struct word anchor = ADD(thread, PARAMETER(VM_THREAD_ANCHOR));

	WALKER_LOOP(w) {
		const struct frame frame = hotspot_frames_anchored(w, anchor);

		WALKER_LOOP(w) {
			walker_break_if(w, frame.pc, WALK_IF_EQUAL, call_stub);
			WALKER_IF(w, MINUS(frame.pc, start), WALK_IF_BELOW, size) {
				hotspot_frames_interpreted(w, version, &offsets, &frame);
				walker_else(w);
				hotspot_frames_compiled(
					w, version, &offsets, &frame,
					hotspot_frames_find_blob(w, &heap, frame.pc));
			}
		}
		const struct word wrapper =
			walker_load_at(w, frame.fp, WORDS(PARAMETER(VM_CALL_WRAPPER_SLOT)), 8);

		walker_assign(w, anchor, ADD(wrapper, PARAMETER(VM_CALL_WRAPPER_ANCHOR)));
	}
}

void hotspot_frames_tell_returning(struct walker *w, struct word thread, struct word stub)
{
	const struct frame top =
		hotspot_frames_anchored(w, ADD(thread, PARAMETER(VM_THREAD_ANCHOR)));

	WALKER_IF(w, MINUS(top.pc, stub), WALK_IF_BELOW, LOAD(stub, VM_BLOB_SIZE, 4)) {
		const struct heap heap = hotspot_frames_no_heap(w);
		const struct word nmethod =
			hotspot_frames_find_blob(w, &heap, LOAD(thread, VM_THREAD_POLL_PC, 8));

		WALKER_FRAME(w, nmethod, LOAD(nmethod, VM_NMETHOD_ID, 4))
			hotspot_names_returning(w, nmethod);
	}
}
