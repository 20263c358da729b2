#include "resolve/caller.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

#include "resolve/gotable.h"
#include "resolve/registers.h"

/* DWARF's numbers. */
#ifdef __x86_64__
enum {
	FRAME_POINTER = 6,
	STACK_POINTER = 7
};
#else
enum {
	FRAME_POINTER = 29,
	STACK_POINTER = 31
};
#endif

struct rule {
	u8 flags;
	s64 return_offset, frame_offset;
};

/* Sets `flag` if it is on the stack. False if it is neither there nor still in place. */
static bool caller_find_saved(Dwarf_Frame *frame, int number, struct rule *rule, u8 flag,
			      s64 *offset)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, number, room, &ops, &count))
		return false;
	if (!count)
		return true;
	if (ops[0].atom != DW_OP_call_frame_cfa || count > 2 ||
	    (count == 2 && ops[1].atom != DW_OP_plus_uconst))
		return false;
	*offset = (s64)((u64)*offset + (count == 2 ? ops[1].number : 0));
	rule->flags |= flag;
	return true;
}

static struct rule caller_read_frame(Dwarf_Frame *frame)
{
	const int link = dwarf_frame_info(frame, NULL, NULL, NULL);
	struct rule rule = {CALLER_IS_KNOWN};
	Dwarf_Op *base;
	size_t count;

	if (link < 0 || dwarf_frame_cfa(frame, &base, &count) || count != 1 ||
	    base->atom != DW_OP_bregx ||
	    (base->number != FRAME_POINTER && base->number != STACK_POINTER))
		return (struct rule){0};
	rule.flags |= base->number == FRAME_POINTER ? CALLER_BY_FRAME_POINTER : 0;
	rule.return_offset = rule.frame_offset = (s64)base->number2;
	if (!caller_find_saved(frame, link, &rule, CALLER_SAVED_RETURN, &rule.return_offset) ||
	    !caller_find_saved(frame, FRAME_POINTER, &rule, CALLER_SAVED_FRAME,
			       &rule.frame_offset) ||
	    (registers_link() < 0 && !(rule.flags & CALLER_SAVED_RETURN)))
		return (struct rule){0};
	return rule;
}

static struct rule caller_of_native(const struct image *image, u64 address)
{
	Dwarf_CFI *table = dwarf_getcfi_elf(image_elf(image));
	Dwarf_Frame *frame = NULL;
	struct rule rule = {0};

	if (table && !dwarf_cfi_addrframe(table, address, &frame))
		rule = caller_read_frame(frame);
	free(frame);
	if (table)
		dwarf_cfi_end(table);
	return rule;
}

/* The frame pointer is saved just below the return address, by any function that has a frame. */
static struct rule caller_of_go(s32 frame_bytes)
{
	const bool has_link = registers_link() >= 0;
	const s64 at = has_link ? 0 : frame_bytes;

	if (frame_bytes < 0)
		return (struct rule){0};
	return (struct rule){CALLER_IS_KNOWN | (frame_bytes ? CALLER_SAVED_FRAME : 0) |
				     (frame_bytes || !has_link ? CALLER_SAVED_RETURN : 0),
			     at, at - 8};
}

u64 caller_rule(const struct image *image, u64 address)
{
	struct go_function function;
	struct section section;
	struct gotable table;
	struct rule rule;
	u64 returns, frame;

	if (image_section(image, ".go.buildinfo", &section) && gotable_open(image, &table) &&
	    gotable_find(&table, address, &function) && function.record.frame_table)
		rule = caller_of_go(
			gotable_value(&table, &function, function.record.frame_table, address));
	else
		rule = caller_of_native(image, address);
	returns = (u64)rule.return_offset + CALLER_ZERO;
	frame = (u64)rule.frame_offset + CALLER_ZERO;
	if (!rule.flags || (returns | frame) > CALLER_OFFSET_MASK)
		return 0;
	return rule.flags | returns << CALLER_RETURN_SHIFT | frame << CALLER_FRAME_SHIFT;
}

/* On arm64 the tables go by the stack pointer even so, and the saved pair has to tell. */
bool caller_has_frame(const struct image *image, u64 address)
{
	const struct rule rule = caller_of_native(image, address);

	if (!(rule.flags & CALLER_SAVED_FRAME) ||
	    (u64)rule.return_offset - (u64)rule.frame_offset != sizeof(u64))
		return false;
	return rule.flags & CALLER_BY_FRAME_POINTER ? !rule.frame_offset : registers_link() >= 0;
}
