#include "runtimes/node_layout.h"

#define TAG 1
#define SLOT 8
#define OPERAND_SCALES 3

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
	s32 wrapper, literals = 2, inlinings = 7;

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
}

/* Only for the records of Node.js 24 and later, whose frames name their bytecodes. */
static void node_layout_read_records(const struct image *image, struct node_layout *layout)
{
	struct constants own = {image, true};
	struct symbol table = {0};
	const u32 *counts;

	image_symbol(
		image,
		"_ZZN2v88internal29TranslationOpcodeOperandCountENS0_17TranslationOpcodeEE6counts",
		&table);
	counts = image_bytes(image, table.address, table.size);
	if (!counts || table.size < 2 * sizeof(u32) ||
	    table.size > 2 * sizeof(layout->operand_counts) * sizeof(u32) || counts[0] != 6)
		return;
	layout->data_first_entry = layout->data_inlinings + 4 * SLOT;
	layout->code_size = node_layout_field(&own, "Code__instruction_size__");
	layout->code_flags = node_layout_field(&own, "Code__flags__");
	layout->kind_mask = node_layout_get(&own, "CodeKindFieldMask");
	layout->kind_maglev = node_layout_get(&own, "CodeKindBaseline") + 1;
	layout->opcodes = own.is_complete ? (s32)(table.size / sizeof(u32)) : 0;
	for (s32 i = 0; i < layout->opcodes; i++)
		layout->operand_counts[i / 16] |= (u64)(counts[i] & 15) << i % 16 * 4;
}

/* The low bits of an entry in a table of source positions. No constant tells them. */
static s32 node_layout_position_flag_bits(const struct image *image)
{
	u32 major, minor;

	if (!image_read_u32(image, "_ZN2v88internal7Version6major_E", &major) ||
	    !image_read_u32(image, "_ZN2v88internal7Version6minor_E", &minor))
		return 0;
	if (major < 13 || (major == 13 && minor <= 6))
		return 1;
	return major == 14 && minor >= 1 && minor <= 6 ? 2 : 0;
}

bool node_layout_read(const struct image *image, struct node_layout *layout)
{
	struct constants all = {image, true}, *constants = &all;
	struct symbol sizes = {0};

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
		.position_flag_bits = node_layout_position_flag_bits(image),
	};
	node_layout_read_code(constants, layout);
	node_layout_read_records(image, layout);
	image_symbol(image, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE", &sizes);
	layout->bytecode_sizes = sizes.address;
	layout->bytecode_count = sizes.size / OPERAND_SCALES;
	/* Pointers must be whole words, as they are in every release of Node.js. */
	return node_layout_get(constants, "TaggedSize") == SLOT && constants->is_complete;
}
