#include "runtimes/node_layout.h"

#include <string.h>

#include "runtimes/node_explorer.h"

#define TAG 1
#define SLOT 8
#define SMI_LENGTH 11 /* of an array: the upper half of its first slot */
#define LITERALS_AFTER_BYTECODES (5 * SLOT - TAG)
#define ABSOLUTE_FLAG 4
#define VARINT_BITS 7
#define ONE_FLAG_UNTIL 1306
#define TWO_FLAGS_UNTIL 1406

struct constants {
	const struct image *image;
	bool is_complete;
};

static bool node_layout_has(const struct image *image, const char *name, s32 *value)
{
	g_autofree char *symbol = g_strconcat("v8dbg_", name, NULL);

	return image_read_u32(image, symbol, (u32 *)value);
}

/* A field's name ends in its C++ type, which changes. */
static s32 node_layout_get(struct constants *constants, const char *name)
{
	s32 value = 0;

	constants->is_complete &= node_layout_has(constants->image, name, &value);
	return value;
}

static s32 node_layout_field(struct constants *constants, const char *name)
{
	g_autofree char *pattern = g_strconcat("class_", name, "*", NULL);

	return node_layout_get(constants, pattern) - TAG;
}

/* Fields that it does not export lie beside ones that it does. */
static void node_layout_read_code(struct constants *constants, struct node_layout *layout)
{
	const s32 elements = node_layout_field(constants, "FixedArray__data__");
	struct constants kinds = {constants->image, true};
	s32 baseline, wrapper, literals = 2, inlinings = 7;

	layout->stream_is_code =
		!node_layout_has(constants->image, "class_InstructionStream__instruction_start__*",
				 &layout->stream_start);
	if (layout->stream_is_code)
		layout->stream_start =
			node_layout_field(constants, "Code__instruction_start__") + TAG;
	layout->stream_start -= TAG;
	if (node_layout_has(constants->image, "class_Code__wrapper__*", &wrapper)) {
		layout->code_data = wrapper - 2 * SLOT - TAG;
		layout->bytecodes_positions =
			node_layout_field(constants, "BytecodeArray__wrapper__") + SLOT;
	} else {
		layout->code_data = 2 * SLOT - TAG;
		layout->bytecodes_positions = 4 * SLOT - TAG;
	}
	layout->code_positions = layout->code_data + SLOT;
	node_layout_has(constants->image, "DeoptimizationDataLiteralArrayIndex", &literals);
	node_layout_has(constants->image, "DeoptimizationDataInliningPositionsIndex", &inlinings);
	layout->data_literals = elements + literals * SLOT;
	layout->data_inlinings = elements + inlinings * SLOT;
	layout->code_size = node_layout_field(&kinds, "Code__instruction_size__");
	layout->code_flags = node_layout_field(&kinds, "Code__flags__");
	layout->kind_mask = node_layout_get(&kinds, "CodeKindFieldMask");
	baseline = node_layout_get(&kinds, "CodeKindBaseline");
	layout->kind_maglev = kinds.is_complete ? baseline + 1 : 0;
}

/* A stripped file is searched for how the table begins, which reads all of its constants. */
static u64 node_layout_find(const struct image *image, const char *name, const void *start,
			    size_t size)
{
	struct symbol table;
	const void *bytes =
		image_symbol(image, name, &table) ? image_bytes(image, table.address, size) : NULL;

	if (bytes)
		return memcmp(bytes, start, size) ? 0 : table.address;
	return image_find(image, start, size);
}

/* Only for the records of Node.js 24 and later, whose frames name their bytecodes. */
static void node_layout_read_records(const struct image *image, struct node_layout *layout)
{
	static const u32 first[] = {6, 4, 3, 3, 2, 1, 3, 4, 3, 3};
	const s32 most = 2 * sizeof(layout->operand_counts);
	const u64 table = node_layout_find(
		image, "_ZZN2v88internal29TranslationOpcodeOperandCountE*", first, sizeof(first));
	const u32 *counts = table && !(table % sizeof(u32))
				    ? image_bytes(image, table, most * sizeof(u32))
				    : NULL;
	s32 last = G_N_ELEMENTS(first) + 1;

	/* The last two opcodes update feedback, and repeat others. */
	while (counts && last < most && (counts[last - 1] != 2 || counts[last] != 1))
		last++;
	if (!counts || last == most)
		return;
	layout->data_first_entry = layout->data_inlinings + 4 * SLOT;
	layout->opcodes = last + 1;
	for (s32 i = 0; i < layout->opcodes; i++)
		layout->operand_counts[i / 16] |= (u64)(counts[i] & 15) << i % 16 * 4;
}

/* It has a row for each width of operands. */
static void node_layout_read_sizes(const struct image *image, struct node_layout *layout)
{
	static const u8 narrow[] = {1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6};
	static const u8 wide[] = {1, 1, 1, 1, 1, 3, 5, 7, 9, 7, 9};
	const u64 table =
		node_layout_find(image, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
				 narrow, sizeof(narrow));
	const size_t room = G_MAXUINT8 + sizeof(wide);
	const u8 *first = table ? image_bytes(image, table, room) : NULL;
	const u8 *second = first ? memmem(first, room, wide, sizeof(wide)) : NULL;

	if (second) {
		layout->bytecode_sizes = table;
		layout->bytecode_count = second - first;
	}
}

/*
 * An entry in a table of source positions has flags in its low bits, and no constant tells them.
 * The function that steps to the next entry reads the table's length, and shifts them out.
 */
static bool node_layout_read_step(const struct image *image, u64 function,
				  struct node_layout *layout)
{
	g_autoptr(GArray) code = code_around(image, function);
	s32 length = 0, bits = 0, shifts = 0, varints = 0;
	u64 tested = 0;

	code_for_each(at, code) {
		if (!length && at->field_size == sizeof(u32) && at->field % SLOT % 2)
			length = at->field;
		varints += !bits && at->addend == VARINT_BITS;
		shifts += at->shift != 0;
		bits = at->shift ? at->shift : bits;
		tested |= bits ? at->tested_bits : 0;
	}
	if (varints != 2 || shifts != 1 || (length != SMI_LENGTH && length != SLOT - TAG) ||
	    bits != (tested & ABSOLUTE_FLAG ? 3 : 2))
		return false;
	layout->array_length = length;
	layout->position_flag_bits = bits;
	layout->absolute_flag = (s32)tested & ABSOLUTE_FLAG;
	return true;
}

static void node_layout_read_positions(const struct image *image, const struct v8_place *places,
				       struct node_layout *layout)
{
	const u32 version = node_functions_version(image);
	g_autoptr(GArray) code = NULL;

	layout->array_length = SMI_LENGTH;
	if (version && version <= TWO_FLAGS_UNTIL)
		layout->position_flag_bits = version <= ONE_FLAG_UNTIL ? 1 : 2;
	if (layout->position_flag_bits)
		return;
	code = node_functions_code(image, places[V8_DISASSEMBLE]);
	code_for_each(call, code)
		if (call->flow == FLOW_CALL && call->target &&
		    code_first_call(code, call->target) == call &&
		    node_layout_read_step(image, call->target, layout))
			return;
}

static bool node_layout_read_constants(const struct image *image, struct node_layout *layout)
{
	struct constants all = {image, true}, *constants = &all;

	/* Pointers must be whole words, as they are in every release of Node.js. */
	if (node_layout_get(constants, "TaggedSize") != SLOT)
		return false;
	*layout = (struct node_layout){
		.fp_marker = node_layout_get(constants, "off_fp_context_or_frame_type"),
		.fp_function = node_layout_get(constants, "off_fp_function"),
		.fp_bytecodes = node_layout_get(constants, "off_fp_bytecode_array"),
		.fp_bytecode_offset = node_layout_get(constants, "off_fp_bytecode_offset"),
		.entry_frame = node_layout_get(constants, "frametype_EntryFrame"),
		.construct_entry_frame =
			node_layout_get(constants, "frametype_ConstructEntryFrame"),
		.map_type = node_layout_field(constants, "Map__instance_type__"),
		.type_script = node_layout_get(constants, "type_Script__*"),
		.type_scope = node_layout_get(constants, "type_ScopeInfo__*"),
		.type_bytecodes = node_layout_get(constants, "type_BytecodeArray__*"),
		.type_code = node_layout_get(constants, "type_Code__*"),
		.type_shared = node_layout_get(constants, "type_SharedFunctionInfo__*"),
		.function_shared = node_layout_field(constants, "JSFunction__shared__"),
		.shared_name =
			node_layout_field(constants, "SharedFunctionInfo__name_or_scope_info__"),
		.shared_script = node_layout_field(constants, "SharedFunctionInfo__script_"),
		.shared_literal_id =
			node_layout_field(constants, "SharedFunctionInfo__flags__") + 4,
		.script_source = node_layout_field(constants, "Script__source__"),
		.script_name = node_layout_field(constants, "Script__name__"),
		.script_first_line = node_layout_field(constants, "Script__name__") + SLOT,
		.script_id = node_layout_field(constants, "Script__line_ends__") + SLOT,
		.scope_local_count =
			(1 + node_layout_get(constants, "scopeinfo_idx_ncontextlocals")) * SLOT -
			TAG,
		.scope_locals =
			(1 + node_layout_get(constants, "scopeinfo_idx_first_vars")) * SLOT - TAG,
		.bytecodes_data = node_layout_field(constants, "BytecodeArray__data__"),
	};
	node_layout_read_code(constants, layout);
	return constants->is_complete;
}

bool node_layout_read(const struct image *image, const struct v8_place *places,
		      struct node_layout *layout)
{
	if (!node_layout_read_constants(image, layout) &&
	    !node_explorer_read(image, places, layout))
		return false;
	if (layout->kind_maglev && layout->data_literals == LITERALS_AFTER_BYTECODES)
		node_layout_read_records(image, layout);
	node_layout_read_positions(image, places, layout);
	node_layout_read_sizes(image, layout);
	return true;
}
