/*
 * A late goroutine cannot be asked where it was once it has stopped: by then it has left the code
 * that held it. But the runtime signals it every 100 µs until it does, and the handler is given its
 * registers. So the last signal of a stop tells both who was last, and where.
 */
#include "runtimes/go_stacks.h"

#include <signal.h>

#include "resolve/code.h"
#include "resolve/native.h"
#include "resolve/registers.h"
#include "runtimes/go_sampler.h"

#define SIGNAL_CONTEXT 8 /* in runtime.sigctxt */
#ifdef __x86_64__
#define SAVED(name) ((s32)offsetof(ucontext_t, uc_mcontext.gregs[name]))
#define SAVED_PC SAVED(REG_RIP)
#define SAVED_SP SAVED(REG_RSP)
#define SAVED_FRAME SAVED(REG_RBP)
#define SAVED_LINK 0
#else
#define SAVED(name) ((s32)offsetof(ucontext_t, uc_mcontext.name))
#define SAVED_PC SAVED(pc)
#define SAVED_SP SAVED(sp)
#define SAVED_FRAME SAVED(regs[29])
#define SAVED_LINK SAVED(regs[30])
#endif

/* runtime.findfuncbucket: the index of a function for each 4 KB, and to add for each 256 bytes. */
#define MODULE_BUCKETS (19 * sizeof(u64))
#define BUCKET_BYTES 20

#define PROFILE_RATE_BITS 19 /* MemProfileRate starts as 512 KB */

static struct word go_stacks_add_scaled(struct walker *w, u64 address, struct word index, s32 size)
{
	return walker_do(w, walker_address(w, address), WALK_ADD,
			 walker_do(w, index, WALK_MULTIPLY, WORD(size)));
}

/* The entry of the function that holds an offset in the text, by pages that the runtime reads. */
static struct word go_stacks_find_entry(struct walker *w, const struct gotable *table, u64 buckets,
					struct word offset)
{
	const struct word bucket = go_stacks_add_scaled(
		w, buckets, walker_do(w, offset, WALK_SHIFT_RIGHT, WORD(12)), BUCKET_BYTES);
	const struct word part =
		walker_do(w, walker_do(w, offset, WALK_SHIFT_RIGHT, WORD(8)), WALK_AND, WORD(15));
	const struct word index = walker_do(w, walker_load(w, bucket, 0, 4), WALK_ADD,
					    walker_load_at(w, bucket, walker_plus(part, 4), 1));
	const struct word entry = go_stacks_add_scaled(w, table->functions, index, 8);

	WALKER_LOOP(w) {
		walker_break_if(w, offset, WALK_IF_BELOW, walker_load(w, entry, 8, 4));
		walker_assign(w, entry, walker_plus(entry, 8));
	}
	return entry;
}

/* As gotable_value() on its frame_table. */
static struct word go_stacks_frame_bytes(struct walker *w, const struct gotable *table,
					 struct word entry, struct word offset)
{
	const struct word record =
		go_stacks_add_scaled(w, table->functions, walker_load(w, entry, 4, 4), 1);
	const struct word at = go_stacks_add_scaled(
		w, table->values,
		walker_load(w, record, offsetof(struct go_record, frame_table), 4), 1);
	const struct word end = walker_load(w, entry, 0, 4), bytes = walker_variable(w, WORD(-1));

	WALKER_LOOP(w) {
		const struct word change = walker_load_varint(w, at);
		const struct word sign = walker_do(w, WORD(0), WALK_SUBTRACT,
						   walker_do(w, change, WALK_AND, WORD(1)));
		const struct word half = walker_do(w, change, WALK_SHIFT_RIGHT, WORD(1));
		struct word distance;

		WALKER_IF(w, change, WALK_IF_EQUAL, WORD(0))
			walker_tell(w, WALK_END, WORD(0));
		distance = walker_do(w, walker_load_varint(w, at), WALK_MULTIPLY,
				     WORD(table->quantum));
		walker_assign(w, bytes,
			      walker_do(w, bytes, WALK_ADD, walker_do(w, half, WALK_XOR, sign)));
		walker_assign(w, end, walker_do(w, end, WALK_ADD, distance));
		walker_break_if(w, offset, WALK_IF_BELOW, end);
	}
	return bytes;
}

/* Assembly may have no frame, or use the frame pointer for data, so the first step is by table. */
static struct value go_stacks_walk_interrupted(struct planner *planner, const struct gotable *table,
					       u64 buckets)
{
	const u64 first = gotable_start(table, 0);
	struct walker *w = walker_new(planner);
	const struct word context = walker_load(w, WALKER_ARGUMENT, SIGNAL_CONTEXT, 8);
	const struct word pc = walker_load(w, context, SAVED_PC, 8);
	const struct word frame = walker_load(w, context, SAVED_FRAME, 8);
	const struct word offset = walker_do(w, pc, WALK_SUBTRACT, walker_address(w, first));
	struct word saved = walker_load(w, context, SAVED_SP, 8), bytes, returns;

	native_add_frame(w, pc, NATIVE_INTERRUPTED);
	WALKER_IF(w, offset, WALK_IF_NOT_BELOW,
		  walker_constant(w, gotable_start(table, table->count) - first)) {
		walker_tell(w, WALK_UNKNOWN_FRAME, WORD(0));
		walker_tell(w, WALK_END, WORD(0));
	}
	bytes = go_stacks_frame_bytes(w, table, go_stacks_find_entry(w, table, buckets, offset),
				      offset);
	if (!SAVED_LINK)
		saved = walker_do(w, saved, WALK_ADD, bytes);
	returns = SAVED_LINK ? walker_load(w, context, SAVED_LINK, 8) : walker_load(w, saved, 0, 8);
	WALKER_IF(w, bytes, WALK_IF_DIFFERENT, WORD(0)) {
		walker_assign(w, frame, walker_load(w, saved, -8, 8));
		walker_assign(w, returns, walker_load(w, saved, 0, 8));
	}
	native_add_go_callers(w, returns, frame);
	return walker_finish(w);
}

void go_stacks_plan_late(struct planner *planner, const struct gotable *table)
{
	const struct function handler = gotable_function(table, "runtime.doSigPreempt");
	const u64 module = gotable_module(table);
	const u64 buckets = module ? image_pointer(table->image, module + MODULE_BUCKETS) : 0;
	struct hook hook = {"late goroutine", GO_AT(handler, "runtime.doSigPreempt")};

	if (gotable_argument_bytes(table, handler) != 16 ||
	    gotable_start(table, 0) != table->text || !buckets ||
	    image_pointer(table->image, module + MODULE_BUCKETS + 8) != table->text) {
		planner_note_unavailable(planner, hook.purpose, UNCONFIRMED_LAYOUT);
		return;
	}
	HOOK_APPEND(&hook, WHEN(DIFFERENT(VARIABLE(GO_LATE_FROM), CONSTANT(0)),
				WHEN(LESS(VARIABLE(GO_LATE_FROM), VARIABLE(SLOT_NOW)),
				     LATE(go_stacks_walk_interrupted(planner, table, buckets),
					  .a = REG(GO_ARG_1), .flags = STEP_SHARED))));
	planner_add(planner, &hook, 1);
}

/* The address of MemProfileRate, or 0. The linker turns the profile off if nothing can read it. */
static u64 go_stacks_find_rate(const struct gotable *table, struct function sample)
{
	const struct function next = gotable_function(table, "runtime.nextSample");
	g_autoptr(GArray) code = code_decode(table->image, next.address, next.size);
	g_autoptr(GArray) own = code_decode(table->image, sample.address, sample.size);
	const struct decoded *draw;
	u64 rate = 0, value;

	if (gotable_argument_bytes(table, sample) != 24 ||
	    (!gotable_function(table, "runtime.memProfileInternal").address &&
	     !gotable_function(table, "runtime.MemProfile").address))
		return 0;
	g_array_append_vals(code, own->data, own->len);
	draw = code_first_call(code, gotable_function(table, "runtime.fastexprand").address);
	code_for_each(at, code)
		if (draw && at < draw && at->reference)
			rate = at->reference;
	if (image_read(table->image, rate, &value, sizeof(value)))
		return value == 1 << PROFILE_RATE_BITS ? rate : 0;
	/* Before 1.20 it is set as the program starts. */
	return table->is_before_1_20 && go_sampler_uses(table, "runtime.mallocgc", rate) ? rate : 0;
}

/* A sample stands for size / (1 - exp(-size / rate)) bytes. Its series gives that within 5%. */
static struct value go_stacks_walk_profiled(struct planner *planner, u64 rate_address)
{
	struct walker *w = walker_new(planner);
	const struct word rate = walker_load(w, walker_address(w, rate_address), 0, 8);
	const struct word size = walker_slot(w, registers_named(GO_ARG_2));
	const struct word bytes = walker_variable(w, size);

	WALKER_IF(w, rate, WALK_IF_LESS, WORD(1))
		walker_tell(w, WALK_CANCEL, WORD(0));
	WALKER_IF(w, size, WALK_IF_BELOW, walker_do(w, rate, WALK_MULTIPLY, WORD(3))) {
		const struct word twelfth = walker_do(w, walker_do(w, size, WALK_MULTIPLY, size),
						      WALK_MULTIPLY, WORD(1024 / 12));
		const struct word half = walker_do(w, size, WALK_SHIFT_RIGHT, WORD(1));

		walker_assign(w, bytes, walker_do(w, rate, WALK_ADD, half));
		/* Walks cannot divide, so at another rate this term is left out. */
		WALKER_IF(w, rate, WALK_IF_EQUAL, WORD(1 << PROFILE_RATE_BITS))
			walker_assign(w, bytes,
				      walker_do(w, bytes, WALK_ADD,
						walker_do(w, twelfth, WALK_SHIFT_RIGHT,
							  WORD(10 + PROFILE_RATE_BITS))));
	}
	walker_tell(w, WALK_SET_AMOUNT, bytes);
	return native_finish_go(w);
}

/* Go's own heap profile draws its samples with no trap, and 64 times as seldom as it refills. */
static bool go_stacks_follow_profile(struct planner *planner, const struct gotable *table)
{
	const struct function sample = gotable_function(table, "runtime.profilealloc");
	const u64 rate = go_stacks_find_rate(table, sample);
	struct hook hook = {"allocations", GO_AT(sample, "runtime.profilealloc"),
			    .classes = CLASS_ALLOCATORS};

	if (!rate)
		return false;
	HOOK_APPEND(&hook, ALLOCATION(go_stacks_walk_profiled(planner, rate), NOTHING, NATIVE_PLACE,
				      .flags = STEP_SAMPLED));
	if (planner->classes & CLASS_ALLOCATORS)
		planner->runtime->facts[GO_FACT_PROFILE_RATE] = rate;
	return planner_add(planner, &hook, 1);
}

/* Both tell the pacer how many bytes they have taken. */
static void go_stacks_follow_spans(struct planner *planner, const struct gotable *table,
				   struct value walk)
{
	static const char *const takers[][2] = {
		{"small allocations", "runtime.(*mcache).refill"},
		{"large allocations", "runtime.(*mcache).allocLarge"}};
	const struct function update = gotable_function(table, GO_CONTROLLER("update"));

	for (size_t i = 0; i < G_N_ELEMENTS(takers); i++) {
		const struct function taker = gotable_function(table, takers[i][1]);
		g_autoptr(GArray) code = code_decode(table->image, taker.address, taker.size);
		const struct decoded *call = gotable_argument_bytes(table, update) == 24
						     ? code_first_call(code, update.address)
						     : NULL;
		const struct hook hook = {takers[i][0], .address = call ? call->address : 0,
					  .found_as = takers[i][1], .classes = CLASS_ALLOCATORS,
					  .steps = {ALLOCATION(walk, REG(GO_ARG_1), NATIVE_PLACE,
							       .flags = STEP_SAMPLED)}};

		planner_add(planner, &hook, 1);
	}
}

void go_stacks_plan_allocations(struct planner *planner, const struct gotable *table,
				struct value walk)
{
	if (!go_stacks_follow_profile(planner, table))
		go_stacks_follow_spans(planner, table, walk);
}
