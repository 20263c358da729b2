#include "resolve/machine.h"

#include <capstone/capstone.h>
#include <glib.h>
#include <string.h>

#include "resolve/registers.h"

struct machine {
	csh handle;
	cs_insn *instruction;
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
	       memory->base != X86_REG_RBP && instruction->id != X86_INS_CMP;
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
		.if_equal = instruction->id == X86_INS_JE,
	};
	machine_read_operands(machine, decoded);
	return true;
}

#else

struct machine *machine_new(void)
{
	return g_new0(struct machine, 1);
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

	(void)machine;
	if (room < sizeof(word))
		return false;
	memcpy(&word, bytes, sizeof(word));
	*decoded = (struct decoded){.address = address, .size = sizeof(word), .changes = STATE_ALL};
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		int spare = 32 - forms[i].width;

		if ((word & forms[i].mask) != forms[i].bits)
			continue;
		decoded->flow = forms[i].flow;
		if (forms[i].width)
			decoded->target =
				address +
				4 * (s64)((s32)(word >> forms[i].shift << spare) >> spare);
	}
	return true;
}

#endif
