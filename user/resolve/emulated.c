#include "resolve/emulated.h"

#define FURTHEST 24 /* instructions */

static bool emulated_can_cross(const struct decoded *instruction, u64 needs)
{
	return instruction->flow == FLOW_NEXT && !(instruction->changes & needs);
}

static bool emulated_is_jump_target(const GArray *code, u64 address)
{
	code_for_each(jump, code)
		if (jump->target == address && jump->flow != FLOW_CALL)
			return true;
	return false;
}

/* Code, other than padding, that no jump leads to and nothing runs into. */
static bool emulated_has_orphans(const GArray *code)
{
	bool is_reached = true;

	code_for_each(at, code) {
		is_reached = is_reached || emulated_is_jump_target(code, at->address);
		if (!is_reached && (at->flow != FLOW_NEXT || at->changes))
			return true;
		is_reached &= at->flow != FLOW_JUMP && at->flow != FLOW_RETURN;
	}
	return false;
}

/* A switch could jump anywhere. In a short function with no cases, it is a virtual tail call. */
static bool emulated_knows_all_jumps(const GArray *code)
{
	code_for_each(jump, code)
		if (jump->flow == FLOW_JUMP && !jump->target && !code_is_exit(code, jump))
			return code->len <= FURTHEST && !emulated_has_orphans(code);
	return true;
}

u64 emulated_forward(const GArray *code, const struct decoded *from, u64 needs)
{
	const struct decoded *end = (struct decoded *)code->data + code->len;

	if (!emulated_knows_all_jumps(code))
		return from->address;
	for (const struct decoded *at = from; at < end && at - from < FURTHEST; at++) {
		if (at != from && (at[-1].address + at[-1].size != at->address ||
				   emulated_is_jump_target(code, at->address)))
			break;
		if (at->is_emulated)
			return at->address;
		if (!emulated_can_cross(at, needs))
			break;
	}
	return from->address;
}

u64 emulated_after_call(const GArray *code, const struct decoded *call, u64 needs)
{
	if (!call || call->flow != FLOW_CALL ||
	    call + 1 == (struct decoded *)code->data + code->len ||
	    emulated_is_jump_target(code, call[1].address))
		return 0;
	return emulated_forward(code, call + 1, needs);
}

/* The stack protector's branch goes one way in every process that survives it. */
static bool emulated_is_canary_branch(const GArray *code, const struct decoded *branch, bool taken)
{
	return branch->flow == FLOW_BRANCH && branch != (struct decoded *)code->data &&
	       branch[-1].checks_canary && branch->if_equal == taken;
}

/* Collects the jumps to an instruction. False if one of them may also go elsewhere. */
static bool emulated_collect_jumps(const GArray *code, const struct decoded *to, GArray *found)
{
	code_for_each(jump, code) {
		if (jump->target != to->address || jump->flow == FLOW_CALL)
			continue;
		if (!jump->is_emulated ||
		    (jump->flow != FLOW_JUMP && !emulated_is_canary_branch(code, jump, true)))
			return false;
		g_array_append_val(found, jump->address);
	}
	return true;
}

/* Walks back until every path to `at` has an emulated instruction in `found`. */
static bool emulated_cover_paths(const GArray *code, const struct decoded *at, u64 needs,
				 GArray *found)
{
	for (int crossed = 0; crossed < FURTHEST && at != (struct decoded *)code->data; crossed++) {
		const struct decoded *before = at - 1;

		if (before->address + before->size != at->address ||
		    !emulated_collect_jumps(code, at, found))
			return false;
		if (before->flow == FLOW_JUMP || before->flow == FLOW_RETURN)
			return found->len;
		if (emulated_is_canary_branch(code, before, false)) {
			g_array_append_val(found, before->address);
			return true;
		}
		if (!emulated_can_cross(before, needs))
			return false;
		if (before->is_emulated) {
			g_array_append_val(found, before->address);
			return true;
		}
		at = before;
	}
	return false;
}

void emulated_exit(const GArray *code, const struct decoded *exit, u64 needs, GArray *addresses)
{
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(u64));

	if (!exit->is_emulated && emulated_knows_all_jumps(code) &&
	    emulated_cover_paths(code, exit, needs, found))
		g_array_append_vals(addresses, found->data, found->len);
	else
		g_array_append_val(addresses, exit->address);
}
