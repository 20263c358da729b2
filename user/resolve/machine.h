/* One instruction of this machine, reduced to what choosing a probe site needs. */
#ifndef RESOLVE_MACHINE_H
#define RESOLVE_MACHINE_H

#include "types.h"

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

struct decoded {
	u64 address;
	u64 target;    /* of a call, jump or branch; 0 if it is indirect */
	u64 reference; /* the address that a rip-relative operand names, or 0 */
	u64 changes;   /* STATE_ALL unless the instruction is a simple one */
	s64 constant;
	s32 field;     /* the offset of an operand from a pointer, other than to a stack */
	s8 field_base; /* the slot of that pointer */
	u8 field_size; /* or 0 if it has no such operand */
	u8 size;
	u8 flow;
	bool sets_constant; /* it puts `constant` in the one register that it changes */
	bool is_emulated;   /* a uprobe here needs no single step, which is ten times as slow */
	bool frees_stack;
	bool checks_canary; /* it compares the stack protector's value */
	bool if_equal;	    /* a branch that is taken on equality */
};

struct machine *machine_new(void);
void machine_free(struct machine *machine);

/* False if the bytes are not an instruction. On arm64, only `flow` and `target` are told. */
bool machine_decode(struct machine *machine, const u8 *bytes, size_t room, u64 address,
		    struct decoded *decoded);

#endif
