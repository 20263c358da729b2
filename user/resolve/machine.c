#include "resolve/machine.h"

#include <capstone/capstone.h>
#include <glib.h>
#include <string.h>

#include "resolve/registers.h"

struct machine {
	csh handle;
	cs_insn *instruction;
	u64 pages[32]; /* on arm64, what adrp has left in each register */
	s32 added[32]; /* and the constant that each was last given by an addition */
};

void machine_free(struct machine *machine)
{
	if (machine->instruction) {
		cs_free(machine->instruction, 1);
		cs_close(&machine->handle);
	}
	g_free(machine);
}

#ifdef __x86_64__

#define CANARY_OFFSET 0x28
#define PAST_THE_ARGUMENTS 0x100 /* so far up from rbp, that is no frame pointer */

struct machine *machine_new(void)
{
	struct machine *machine = g_new0(struct machine, 1);

	if (cs_open(CS_ARCH_X86, CS_MODE_64, &machine->handle) ||
	    cs_option(machine->handle, CS_OPT_DETAIL, CS_OPT_ON) ||
	    !(machine->instruction = cs_malloc(machine->handle)))
		g_error("cannot start the instruction decoder");
	return machine;
}

static enum flow machine_flow(const struct machine *machine)
{
	switch (machine->instruction->id) {
	case X86_INS_CALL:
	case X86_INS_SYSCALL:
		return FLOW_CALL;
	case X86_INS_JMP:
		return FLOW_JUMP;
	case X86_INS_RET:
		return FLOW_RETURN;
	case X86_INS_INT3:
	case X86_INS_UD2:
	case X86_INS_HLT:
		return FLOW_TRAP;
	case X86_INS_LOOP:
	case X86_INS_LOOPE:
	case X86_INS_LOOPNE:
		return FLOW_BRANCH;
	default:
		return cs_insn_group(machine->handle, machine->instruction, CS_GRP_JUMP)
			       ? FLOW_BRANCH
			       : FLOW_NEXT;
	}
}

static u64 machine_first_operand(const struct machine *machine)
{
	const cs_x86_op *operand = &machine->instruction->detail->x86.operands[0];
	const char *name;

	if (operand->type != X86_OP_REG)
		return STATE_MEMORY;
	name = cs_reg_name(machine->handle, operand->reg);
	if (!name)
		return STATE_ALL;
	if (g_str_has_prefix(name, "xmm"))
		return 0;
	return registers_named(name) < 0 ? STATE_ALL : STATE_REGISTER(registers_named(name));
}

/* A short list, because Capstone's own account of what is written has gaps. */
static u64 machine_changes(const struct machine *machine)
{
	switch (machine->instruction->id) {
	case X86_INS_NOP:
	case X86_INS_ENDBR64:
	case X86_INS_CMP:
	case X86_INS_TEST:
		return 0;
	case X86_INS_POP:
		return machine_first_operand(machine) | STATE_REGISTER(registers_named("rsp"));
	case X86_INS_LEAVE:
		return STATE_REGISTER(registers_named("rbp")) |
		       STATE_REGISTER(registers_named("rsp"));
	case X86_INS_MOV:
	case X86_INS_MOVABS:
	case X86_INS_MOVZX:
	case X86_INS_MOVSX:
	case X86_INS_MOVSXD:
	case X86_INS_INC:
	case X86_INS_DEC:
	case X86_INS_MOVDQU:
	case X86_INS_MOVUPS:
	case X86_INS_MOVAPS:
	case X86_INS_LEA:
	case X86_INS_ADD:
	case X86_INS_SUB:
	case X86_INS_AND:
	case X86_INS_OR:
	case X86_INS_XOR:
	case X86_INS_PXOR:
		return machine_first_operand(machine);
	default:
		return STATE_ALL;
	}
}

/* Longer nops are left out: some kernels turn them into a call, which overwrites the red zone. */
static bool machine_is_emulated(const u8 *code, u8 size)
{
	if (size == 2 && code[0] == 0x41)
		return (code[1] & 0xf8) == 0x50;
	if (code[0] == 0x67) /* the linker's padding of a call that it made direct */
		return code[1] == 0xe8;
	if (code[0] == 0x0f)
		return (code[1] & 0xf0) == 0x80;
	return code[0] == 0x90 || (code[0] & 0xf8) == 0x50 || (code[0] & 0xf0) == 0x70 ||
	       code[0] == 0xe8 || code[0] == 0xe9 || code[0] == 0xeb;
}

/* Comparisons are left out, since each function of Go's begins with one of its stack's limit. */
static bool machine_is_field(const cs_insn *instruction, const x86_op_mem *memory)
{
	return instruction->id != X86_INS_NOP && instruction->id != X86_INS_LEA &&
	       memory->index == X86_REG_INVALID && memory->base != X86_REG_INVALID &&
	       memory->base != X86_REG_RIP && memory->base != X86_REG_RSP &&
	       (memory->base != X86_REG_RBP || memory->disp >= PAST_THE_ARGUMENTS) &&
	       instruction->id != X86_INS_CMP;
}

bool machine_may_set_bit(const u8 bytes[MACHINE_SETTER_BYTES], u32 bit)
{
	return (bytes[0] & 0xf8) == 0xb8 && !memcmp(bytes + 1, &bit, sizeof(bit));
}

bool machine_may_complete(const u8 *bytes, u64 behind, u64 here, u64 address)
{
	(void)bytes, (void)behind, (void)here, (void)address;
	return false;
}

bool machine_is_prologue(const u8 *bytes, size_t room, bool after_padding)
{
	static const u8 padded[] = {0xcc, 0x55, 0x48, 0x89, 0xe5};
	const size_t size = sizeof(padded) - !after_padding;

	return room >= size && !memcmp(bytes, padded + !after_padding, size);
}

static u64 machine_tested_bits(const cs_insn *instruction)
{
	const cs_x86_op *first = &instruction->detail->x86.operands[0], *second = first + 1;

	if (instruction->id != X86_INS_TEST || second->type != X86_OP_IMM)
		return 0;
	if (first->size != 1)
		return second->imm;
	return (u64)(u8)second->imm << (first->type == X86_OP_MEM ? (first->mem.disp & 3) * 8 : 0);
}

static void machine_read_operands(const struct machine *machine, struct decoded *decoded)
{
	const cs_insn *instruction = machine->instruction;
	const cs_x86 *x86 = &instruction->detail->x86;
	const cs_x86_op *first = &x86->operands[0], *second = &x86->operands[1];
	bool to_register = x86->op_count == 2 && first->type == X86_OP_REG;
	unsigned int id = instruction->id;

	for (const cs_x86_op *operand = first; operand < first + x86->op_count; operand++) {
		if (operand->type != X86_OP_MEM)
			continue;
		if (operand->mem.base == X86_REG_RIP)
			decoded->reference = decoded->address + decoded->size + operand->mem.disp;
		if (operand->mem.index != X86_REG_INVALID && id != X86_INS_LEA && id != X86_INS_NOP)
			decoded->item_size = operand->size;
		if (machine_is_field(instruction, &operand->mem)) {
			decoded->field = (s32)operand->mem.disp;
			decoded->field_base = (s8)registers_named(
				cs_reg_name(machine->handle, operand->mem.base));
			decoded->field_size = operand->size;
		}
		decoded->checks_canary =
			operand->mem.segment == X86_REG_FS && operand->mem.disp == CANARY_OFFSET &&
			(id == X86_INS_SUB || id == X86_INS_XOR || id == X86_INS_CMP);
	}
	if (decoded->flow != FLOW_NEXT && decoded->flow != FLOW_RETURN && x86->op_count &&
	    first->type == X86_OP_IMM)
		decoded->target = first->imm;
	if (to_register && id == X86_INS_MOV && second->type == X86_OP_IMM) {
		decoded->sets_constant = true;
		decoded->constant = second->imm;
	}
	if (to_register && id == X86_INS_MOV && second->type == X86_OP_REG)
		decoded->copies =
			STATE_REGISTER(registers_named(cs_reg_name(machine->handle, second->reg)));
	if (id == X86_INS_ADD && second->type == X86_OP_IMM)
		decoded->addend = (s32)second->imm;
	if (id == X86_INS_LEA && !decoded->reference)
		decoded->addend = (s32)second->mem.disp;
	if (to_register && id == X86_INS_SAR && second->type == X86_OP_IMM &&
	    first->size == sizeof(s32))
		decoded->shift = second->imm;
	decoded->sets_constant |= to_register && id == X86_INS_XOR && second->type == X86_OP_REG &&
				  first->reg == second->reg;
	decoded->frees_stack = id == X86_INS_POP || id == X86_INS_LEAVE ||
			       (to_register && id == X86_INS_ADD && first->reg == X86_REG_RSP);
}

bool machine_decode(struct machine *machine, const u8 *bytes, size_t room, u64 address,
		    struct decoded *decoded)
{
	const cs_insn *instruction = machine->instruction;

	/* clang's checks end in `ud1 n(%eax), %eax`, which Capstone 4 takes to have no operand. */
	if (room >= 5 && !memcmp(bytes, "\x67\x0f\xb9", 3) && !(bytes[3] & ~0x40)) {
		*decoded = (struct decoded){address, .changes = STATE_ALL, .size = bytes[3] ? 5 : 4,
					    .flow = FLOW_TRAP};
		return true;
	}
	if (!cs_disasm_iter(machine->handle, &bytes, &room, &address, machine->instruction))
		return false;
	*decoded = (struct decoded){
		.address = instruction->address,
		.size = instruction->size,
		.flow = machine_flow(machine),
		.changes = machine_changes(machine),
		.is_emulated = machine_is_emulated(instruction->bytes, instruction->size),
		.is_padding = instruction->id == X86_INS_INT3,
		.tested_bits = machine_tested_bits(instruction),
		.if_equal = instruction->id == X86_INS_JE,
	};
	machine_read_operands(machine, decoded);
	return true;
}

#else

#define FURTHEST_PAGE 1024 /* bytes from adrp to the addition that completes an address */
#define FRAME_POINTER 29
#define STACK_POINTER 31 /* or the zero register */

struct machine *machine_new(void)
{
	return g_new0(struct machine, 1);
}

static u32 machine_bits(u32 word, int shift, int width)
{
	return word >> shift & ((1U << width) - 1);
}

static s64 machine_signed(u32 word, int shift, int width)
{
	return (s32)(word >> shift << (32 - width)) >> (32 - width);
}

/* Of adr in bytes, and of adrp in pages. */
static u64 machine_distance(u32 word)
{
	return (u64)machine_signed(word, 5, 19) * 4 + machine_bits(word, 29, 2);
}

static void machine_note_field(const struct machine *machine, u32 word, s64 offset, u8 size,
			       struct decoded *decoded)
{
	const u32 base = machine_bits(word, 5, 5);

	if (machine->pages[base]) {
		decoded->reference = machine->pages[base] + offset;
	} else if (base != FRAME_POINTER && base != STACK_POINTER) {
		decoded->field = (s32)offset + machine->added[base];
		decoded->field_base = (s8)base;
		decoded->field_size = size;
	}
}

/* Loads and stores that leave their base as it is. A pair is one field of twice the size. */
static void machine_read_access(const struct machine *machine, u32 word, struct decoded *decoded)
{
	const bool is_vector = machine_bits(word, 26, 1);
	const bool is_wide = is_vector && machine_bits(word, 23, 1);
	const u8 size = is_wide ? 16 : 1 << machine_bits(word, 30, 2);
	bool loads = machine_bits(word, 22, is_vector ? 1 : 2);
	u64 loaded = STATE_REGISTER((int)machine_bits(word, 0, 5));

	if ((word & 0x3b000000) == 0x39000000) { /* ldr, str */
		machine_note_field(machine, word, (s64)machine_bits(word, 10, 12) * size, size,
				   decoded);
	} else if ((word & 0x3b200c00) == 0x38000000) { /* ldur, stur */
		machine_note_field(machine, word, machine_signed(word, 12, 9), size, decoded);
	} else if ((word & 0x3b200c00) == 0x38200800) { /* with an index */
		decoded->item_size = size;
	} else if ((word & 0x3b800000) == 0x29000000) { /* ldp, stp */
		const u8 half = 4 << (is_vector ? machine_bits(word, 30, 2) : word >> 31);

		machine_note_field(machine, word, machine_signed(word, 15, 7) * half, 2 * half,
				   decoded);
		loads = machine_bits(word, 22, 1);
		loaded |= STATE_REGISTER((int)machine_bits(word, 10, 5));
	} else {
		return;
	}
	decoded->changes = !loads ? STATE_MEMORY : is_vector ? 0 : loaded;
}

/* An atomic access takes no offset, so that has been added to its base beforehand. */
static void machine_read_atomic(const struct machine *machine, u32 word, struct decoded *decoded)
{
	const bool is_ordered = (word & 0x3f000000) == 0x08000000; /* ldar, stlr, ldaxr, cas */
	const bool is_update = (word & 0x3f200c00) == 0x38200000;  /* ldadd, swp */

	if (is_ordered || is_update)
		machine_note_field(machine, word, 0, 1 << machine_bits(word, 30, 2), decoded);
}

static void machine_read_operands(struct machine *machine, u32 word, struct decoded *decoded)
{
	const int result = (int)machine_bits(word, 0, 5);
	const u64 distance = machine_distance(word);
	const u64 source_page = machine->pages[machine_bits(word, 5, 5)];

	machine_read_access(machine, word, decoded);
	machine_read_atomic(machine, word, decoded);
	if ((word & 0x9f000000) == 0x10000000) /* adr */
		decoded->reference = decoded->address + distance;
	if ((word & 0xffc00000) == 0x91000000 && source_page) /* add */
		decoded->reference = source_page + machine_bits(word, 10, 12);
	if ((word & 0x7f800000) == 0x52800000) { /* movz */
		decoded->sets_constant = true;
		decoded->constant =
			(s64)((u64)machine_bits(word, 5, 16) << 16 * machine_bits(word, 21, 2));
	}
	/* Arithmetic with a constant, or on registers. A comparison's result is the zero register.
	 */
	if (((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000) &&
	    result != STACK_POINTER)
		decoded->changes = STATE_REGISTER(result);
	for (int i = 0; i < STACK_POINTER; i++)
		if (decoded->changes == STATE_ALL ? i == result && decoded->flow == FLOW_NEXT
						  : (decoded->changes & STATE_REGISTER(i)) != 0)
			machine->pages[i] = machine->added[i] = 0;
	if ((word & 0xffc00000) == 0x91000000 && !source_page)
		machine->added[result] = decoded->addend = (s32)machine_bits(word, 10, 12);
	if (decoded->flow == FLOW_JUMP || decoded->flow == FLOW_RETURN)
		memset(machine->pages, 0, sizeof(machine->pages));
	if (decoded->flow == FLOW_RETURN || decoded->flow == FLOW_CALL)
		memset(machine->added, 0, sizeof(machine->added));
	if (decoded->flow == FLOW_CALL) /* which may change x0 to x18 */
		memset(machine->pages, 0, 19 * sizeof(*machine->pages));
	if ((word & 0x9f000000) == 0x90000000 && result != STACK_POINTER) /* adrp */
		machine->pages[result] = (decoded->address & ~0xfffULL) + (distance << 12);
}

bool machine_may_complete(const u8 *bytes, u64 behind, u64 here, u64 address)
{
	u32 add, word;

	memcpy(&add, bytes, sizeof(add));
	if ((add & 0xfffffc00) != (0x91000000 | (address & 0xfff) << 10))
		return false;
	for (u64 back = sizeof(word); back <= MIN(behind, FURTHEST_PAGE); back += sizeof(word)) {
		memcpy(&word, bytes - back, sizeof(word));
		if ((word & 0x9f00001f) == (0x90000000 | machine_bits(add, 5, 5))) /* adrp */
			return ((here - back) >> 12) + machine_distance(word) == address >> 12;
	}
	return false;
}

bool machine_is_prologue(const u8 *bytes, size_t room, bool after_padding)
{
	(void)bytes, (void)room, (void)after_padding;
	return false;
}

/* movz, into any register of either width. */
bool machine_may_set_bit(const u8 bytes[MACHINE_SETTER_BYTES], u32 bit)
{
	const u32 operand = bit > 0xffff ? 1 << 21 | bit >> 16 << 5 : bit << 5;
	u32 word;

	memcpy(&word, bytes, sizeof(word));
	return (word & 0x7fffffe0) == (0x52800000 | operand);
}

bool machine_decode(struct machine *machine, const u8 *bytes, size_t room, u64 address,
		    struct decoded *decoded)
{
	static const struct {
		u32 mask, bits;
		u8 flow, shift, width; /* of the signed distance in words */
	} forms[] = {
		{0xfffffc1f, 0xd65f0000, FLOW_RETURN},	      /* ret */
		{0xfffffbff, 0xd65f0bff, FLOW_RETURN},	      /* retaa, retab */
		{0xfffffc1f, 0xd61f0000, FLOW_JUMP},	      /* br */
		{0xfffffc1f, 0xd63f0000, FLOW_CALL},	      /* blr */
		{0xffe0001f, 0xd4200000, FLOW_TRAP},	      /* brk */
		{0xfc000000, 0x14000000, FLOW_JUMP, 0, 26},   /* b */
		{0xfc000000, 0x94000000, FLOW_CALL, 0, 26},   /* bl */
		{0xff000000, 0x54000000, FLOW_BRANCH, 5, 19}, /* b.cond */
		{0x7e000000, 0x34000000, FLOW_BRANCH, 5, 19}, /* cbz, cbnz */
		{0x7e000000, 0x36000000, FLOW_BRANCH, 5, 14}, /* tbz, tbnz */
	};
	u32 word;

	if (room < sizeof(word))
		return false;
	memcpy(&word, bytes, sizeof(word));
	*decoded = (struct decoded){.address = address, .size = sizeof(word), .changes = STATE_ALL};
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		if ((word & forms[i].mask) != forms[i].bits)
			continue;
		decoded->flow = forms[i].flow;
		if (forms[i].width)
			decoded->target =
				address + 4 * machine_signed(word, forms[i].shift, forms[i].width);
	}
	machine_read_operands(machine, word, decoded);
	if ((word & 0x7fe0ffe0) == 0x2a0003e0) /* mov */
		decoded->copies = STATE_REGISTER((int)machine_bits(word, 16, 5));
	if ((word & 0x7e000000) == 0x36000000) /* tbz, tbnz */
		decoded->tested_bits = 1ULL << (word >> 31 << 5 | (word >> 19 & 31));
	return true;
}

#endif
