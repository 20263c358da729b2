/*
 * LLVM aligns each function, fills the gap before it with traps, and puts no data among the code.
 * So a trap that is followed by an aligned prologue surely begins one, and decoding from there
 * keeps in step with the instructions. What is left is to tell where one function gives way to the
 * next, if there happens to be no gap.
 */
#include "resolve/bounds.h"

#include <string.h>

#include "resolve/machine.h"

#define ALIGNMENT 16
#define FURTHEST (1 << 17) /* that is searched, each way */

struct sweep {
	struct decoded last;
	u64 start, end; /* of the function so far, without traps at its end */
	u64 reach;	/* the furthest place that it may jump to */
	u64 branch_reach;
};

static bool bounds_is_next_function(const struct sweep *sweep, const struct decoded *next,
				    bool is_prologue)
{
	const struct decoded *last = &sweep->last;

	if (next->address % ALIGNMENT || next->flow == FLOW_TRAP || last->flow == FLOW_NEXT ||
	    last->flow == FLOW_BRANCH)
		return false;
	if (last->is_padding)
		return true;
	/* A function that has a quick way out can make its frame after that. */
	if (is_prologue)
		return sweep->branch_reach < next->address;
	return last->flow != FLOW_CALL && sweep->reach < next->address;
}

static void bounds_take(struct sweep *sweep, const struct decoded *next)
{
	if (next->flow == FLOW_BRANCH)
		sweep->branch_reach = MAX(sweep->branch_reach, next->target);
	if (next->flow == FLOW_BRANCH || (next->flow == FLOW_JUMP && !sweep->last.frees_stack))
		sweep->reach = MAX(sweep->reach, next->target ? next->target : G_MAXUINT64);
	if (!next->is_padding)
		sweep->end = next->address + next->size;
	sweep->last = *next;
}

/* From a sure start. False if it meets something that is no instruction. */
static bool bounds_sweep(struct machine *machine, const struct section *text, u64 address,
			 struct sweep *sweep)
{
	struct decoded next;

	for (u64 at = sweep->start - text->address; at < text->size; at += next.size) {
		const u8 *bytes = text->bytes + at;

		if (text->address + at > address + FURTHEST ||
		    !machine_decode(machine, bytes, text->size - at, text->address + at, &next))
			return false;
		if (bounds_is_next_function(sweep, &next,
					    machine_is_prologue(bytes, text->size - at, false))) {
			if (next.address > address)
				break;
			*sweep = (struct sweep){.start = next.address};
		}
		bounds_take(sweep, &next);
	}
	return true;
}

bool bounds_search(const struct section *text, u64 address, struct function *function)
{
	struct sweep sweep = {.start = address / ALIGNMENT * ALIGNMENT};
	struct machine *machine;
	bool is_whole;

	for (;; sweep.start -= ALIGNMENT) {
		const u64 before = sweep.start - 1 - text->address;

		if (before >= text->size || address - sweep.start > FURTHEST)
			return false;
		if (machine_is_prologue(text->bytes + before, text->size - before, true))
			break;
	}
	machine = machine_new();
	is_whole = bounds_sweep(machine, text, address, &sweep);
	machine_free(machine);
	*function = (struct function){sweep.start, sweep.end - sweep.start};
	return is_whole && address < sweep.end;
}

bool bounds_function_at(const struct image *image, u64 address, struct function *function)
{
	struct section tools, text;

	return image_section(image, ".comment", &tools) &&
	       memmem(tools.bytes, tools.size, " LLD ", strlen(" LLD ")) &&
	       image_section(image, ".text", &text) && bounds_search(&text, address, function);
}
