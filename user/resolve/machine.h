/* One instruction of this machine, reduced to what choosing a probe site needs. */
#ifndef RESOLVE_MACHINE_H
#define RESOLVE_MACHINE_H

#include "types.h"

#define MACHINE_SETTER_BYTES 5

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_BRANCH, /* a jump with a condition */
	FLOW_RETURN,
	FLOW_TRAP,
};

/* A set of what an instruction changes or a hook reads: bit N is the register in slot N. */
#define STATE_REGISTER(slot) ((slot) < 0 ? 0 : 1ULL << (slot))
#define STATE_MEMORY (1ULL << 32)
#define STATE_ALL UINT64_MAX

/* Instructions are aligned to MACHINE_CODE_UNIT, and jump tables count in it. */
#ifdef __x86_64__
#define MACHINE_CODE_UNIT 1
#else
#define MACHINE_CODE_UNIT 4
#endif

/* A quick test of whether four bytes of code may name what lies `distance` after their start. */
static inline bool machine_may_name(const u8 *bytes, u32 distance)
{
	u32 word;

	__builtin_memcpy(&word, bytes, sizeof(word));
#ifdef __x86_64__
	return word == (u32)(distance - sizeof(word));
#else
	return (word & 0x7fffffff) == (0x14000000 | (distance / 4 & 0x3ffffff)); /* b, bl */
#endif
}

struct decoded {
	u64 address;
	u64 target;    /* of a call, jump or branch; 0 if it is indirect */
	u64 reference; /* the address that it names relative to the code, or 0 */
	u64 changes;   /* STATE_ALL unless the instruction is a simple one */
	s64 constant;
	u64 copies; /* the STATE_REGISTER whose value it puts in the one that it changes, or 0 */
	u64 tested_bits; /* of a test with a constant; in memory, of the aligned 32 bits around */
	s32 field;	 /* the offset of an operand from a pointer, other than to a stack */
	s32 addend;	 /* the constant that it adds to something */
	u8 shift;	 /* on x86-64, by which it shifts a signed 32-bit register right */
	s8 field_base;	 /* the slot of that pointer */
	u8 field_size;	 /* or 0 if it has no such operand */
	u8 item_size;	 /* of an operand in an array, or 0 */
	u8 size;
	u8 flow;
	bool sets_constant; /* it puts `constant` in the one register that it changes */
	bool is_emulated;   /* a uprobe here needs no single step, which is ten times as slow */
	bool is_padding;    /* the trap that fills the gaps between functions */
	bool frees_stack;
	bool checks_canary; /* it compares the stack protector's value */
	bool if_equal;	    /* a branch that is taken on equality */
};

struct machine *machine_new(void);
void machine_free(struct machine *machine);

/* A quick filter: whether the bytes may be an instruction that puts one bit in a register. */
bool machine_may_set_bit(const u8 bytes[MACHINE_SETTER_BYTES], u32 bit);

/*
 * A quick filter for arm64: whether the instruction at `here` may complete an address, whose page
 * was set within the `behind` bytes before it.
 */
bool machine_may_complete(const u8 *bytes, u64 behind, u64 here, u64 address);

/* Whether the bytes set up a frame pointer, perhaps after padding. Never on arm64. */
bool machine_is_prologue(const u8 *bytes, size_t room, bool after_padding);

/*
 * False if the bytes are not an instruction. Decode a function in order: arm64 makes an address
 * with two instructions, and the second gets the reference. It tells none of the last five flags.
 */
bool machine_decode(struct machine *machine, const u8 *bytes, size_t room, u64 address,
		    struct decoded *decoded);

#endif
