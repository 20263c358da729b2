#include "resolve/walker.h"

#include "resolve/planner.h"

#define DEEPEST_BLOCK 32
#define NO_JUMP 0xffff

enum block_kind {
	BLOCK_IF,
	BLOCK_LOOP,
	BLOCK_FRAME,
};

struct block {
	enum block_kind kind;
	bool is_entered;
	u16 first;
	u16 last_exit; /* the jumps to its end are chained through their targets */
	u32 registers; /* that were in use before it */
};

struct walker {
	struct planner *planner;
	struct plan *plan;
	u16 first;
	u32 registers, depth;
	bool is_too_large;
	struct block blocks[DEEPEST_BLOCK];
};

struct walker *walker_new(struct planner *planner)
{
	struct walker *walker = g_new(struct walker, 1);

	*walker = (struct walker){planner, planner->plan, planner->plan->walk_op_count,
				  WALK_ARGUMENT_REGISTER + 1};
	return walker;
}

static struct walk_op *walker_add(struct walker *walker, enum walk_code code, struct word a,
				  struct word b)
{
	struct plan *plan = walker->plan;

	if (plan->walk_op_count == PLAN_WALK_OPS) {
		walker->is_too_large = true;
		plan->walk_op_count--;
	}
	plan->walk_ops[plan->walk_op_count] = (struct walk_op){
		.code = code, .a = a.reg, .b = b.reg, .a_plus = a.plus, .b_plus = b.plus};
	return &plan->walk_ops[plan->walk_op_count++];
}

struct value walker_finish(struct walker *walker)
{
	const struct value walk = walker->is_too_large ? NOTHING : CONSTANT(walker->first);

	walker_add(walker, WALK_END, WORD(0), WORD(0));
	if (walker->is_too_large)
		planner_note_unavailable(walker->planner, "stacks", "their walk is too large");
	g_free(walker);
	return walk;
}

static struct word walker_result(struct walker *walker, struct walk_op *op, s8 size)
{
	if (walker->registers == WALK_REGISTERS) {
		walker->is_too_large = true;
		walker->registers--;
	}
	op->size = size;
	op->result = walker->registers++;
	return (struct word){op->result};
}

struct word walker_do(struct walker *walker, struct word a, enum walk_code code, struct word b)
{
	return walker_result(walker, walker_add(walker, code, a, b), 0);
}

struct word walker_constant(struct walker *walker, u64 number)
{
	const s32 low = (s32)number;

	if ((u64)(s64)low == number)
		return WORD(low);
	return walker_plus(walker_do(walker, WORD((s32)((number - (u64)(s64)low) >> 32)),
				     WALK_SHIFT_LEFT, WORD(32)),
			   low);
}

struct word walker_slot(struct walker *walker, int slot)
{
	return walker_do(walker, WORD(slot), WALK_SLOT, WORD(0));
}

struct word walker_address(struct walker *walker, u64 address_in_file)
{
	return walker_do(walker, walker_slot(walker, SLOT_BIAS), WALK_ADD,
			 walker_constant(walker, address_in_file));
}

struct word walker_parameter(struct walker *walker, u32 index)
{
	return walker_do(walker, WORD((s32)index), WALK_PARAMETER, WORD(0));
}

struct word walker_load_at(struct walker *walker, struct word base, struct word offset, s8 size)
{
	return walker_result(walker, walker_add(walker, WALK_LOAD, base, offset), size);
}

struct word walker_load(struct walker *walker, struct word base, s32 offset, s8 size)
{
	return walker_load_at(walker, base, WORD(offset), size);
}

struct word walker_try_load(struct walker *walker, struct word base, s32 offset, s8 size)
{
	return walker_result(walker, walker_add(walker, WALK_TRY_LOAD, base, WORD(offset)), size);
}

struct word walker_load_varint(struct walker *walker, struct word cursor)
{
	return walker_result(walker, walker_add(walker, WALK_LOAD_VARINT, cursor, WORD(0)), 0);
}

struct word walker_count_newlines(struct walker *walker, struct word address, struct word size,
				  s8 unit)
{
	return walker_result(walker, walker_add(walker, WALK_COUNT_NEWLINES, address, size), unit);
}

struct word walker_variable(struct walker *walker, struct word first)
{
	return walker_do(walker, first, WALK_ADD, WORD(0));
}

void walker_assign(struct walker *walker, struct word variable, struct word value)
{
	walker_add(walker, WALK_ADD, value, WORD(-variable.plus))->result = variable.reg;
}

static struct block *walker_open(struct walker *walker, enum block_kind kind)
{
	g_assert(walker->depth < DEEPEST_BLOCK);
	walker->blocks[walker->depth] = (struct block){kind, false, walker->plan->walk_op_count,
						       NO_JUMP, walker->registers};
	return &walker->blocks[walker->depth++];
}

static void walker_exit(struct walker *walker, struct block *block, struct walk_op *jump)
{
	if (walker->is_too_large)
		return;
	jump->jump = block->last_exit;
	block->last_exit = jump - walker->plan->walk_ops;
}

static void walker_land(struct walker *walker, u16 last_exit)
{
	while (last_exit != NO_JUMP && !walker->is_too_large) {
		struct walk_op *jump = &walker->plan->walk_ops[last_exit];

		last_exit = jump->jump;
		jump->jump = walker->plan->walk_op_count;
	}
}

static struct walk_op *walker_add_jump(struct walker *walker)
{
	return walker_add(walker, WALK_IF_EQUAL, WORD(0), WORD(0));
}

void walker_open_if(struct walker *walker, struct word a, enum walk_code test, struct word b)
{
	walker_exit(walker, walker_open(walker, BLOCK_IF),
		    walker_add(walker, WALK_NEGATED(test), a, b));
}

void walker_else(struct walker *walker)
{
	struct block *block = &walker->blocks[walker->depth - 1];
	const u16 otherwise = block->last_exit;

	block->last_exit = NO_JUMP;
	walker_exit(walker, block, walker_add_jump(walker));
	walker_land(walker, otherwise);
}

void walker_open_loop(struct walker *walker)
{
	walker_open(walker, BLOCK_LOOP);
}

void walker_open_frame(struct walker *walker, const struct word words[WALK_WORDS])
{
	if (words[2].reg || words[2].plus || words[3].reg || words[3].plus)
		walker_add(walker, WALK_MORE_WORDS, words[2], words[3]);
	walker_exit(walker, walker_open(walker, BLOCK_FRAME),
		    walker_add(walker, WALK_FRAME, words[0], words[1]));
}

void walker_past_span(struct walker *walker, struct word name, struct word start, struct word end)
{
	walker_add(walker, WALK_MORE_WORDS, start, end);
	walker_add(walker, WALK_PAST_SPAN, name, WORD(0));
}

bool walker_in(struct walker *walker)
{
	struct block *block = &walker->blocks[walker->depth - 1];

	if (!block->is_entered)
		return block->is_entered = true;
	if (block->kind == BLOCK_LOOP)
		walker_add_jump(walker)->jump = block->first;
	else if (block->kind == BLOCK_FRAME)
		walker_add(walker, WALK_DESCRIBED, WORD(0), WORD(0));
	walker_land(walker, block->last_exit);
	walker->registers = block->registers;
	walker->depth--;
	return false;
}

static struct block *walker_loop(struct walker *walker)
{
	struct block *block = &walker->blocks[walker->depth - 1];

	while (block > walker->blocks && block->kind == BLOCK_IF)
		block--;
	g_assert(block->kind == BLOCK_LOOP);
	return block;
}

void walker_break_if(struct walker *walker, struct word a, enum walk_code test, struct word b)
{
	walker_exit(walker, walker_loop(walker), walker_add(walker, test, a, b));
}

void walker_continue_if(struct walker *walker, struct word a, enum walk_code test, struct word b)
{
	walker_add(walker, test, a, b)->jump = walker_loop(walker)->first;
}

void walker_break(struct walker *walker)
{
	walker_break_if(walker, WORD(0), WALK_IF_EQUAL, WORD(0));
}

void walker_number(struct walker *walker, struct word number)
{
	walker_add(walker, WALK_NUMBER, number, WORD(0));
}

void walker_bytes(struct walker *walker, struct word address, struct word size)
{
	walker_add(walker, WALK_BYTES, address, size);
}

void walker_tell(struct walker *walker, enum walk_code code, struct word value)
{
	walker_add(walker, code, value, WORD(0));
}

void walker_keep(struct walker *walker, int slot, struct word value)
{
	walker_add(walker, WALK_SET_SLOT, WORD(slot), value);
}
