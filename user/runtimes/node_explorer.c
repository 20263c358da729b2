/*
 * Every V8 can write a heap snapshot, and the code for that passes each field's name beside its
 * offset. The numbers of types and of kinds of code come from the functions that name them. The
 * slots of a frame are a calling convention, which no code names; the walk checks the type of what
 * it finds through them.
 */
#include "runtimes/node_explorer.h"

#include <string.h>

#include "resolve/registers.h"
#include "runtimes/node_walk.h"

#define TAG 1
#define SLOT 8
#define OBJECT_ARGUMENT 1 /* of V8HeapExplorer::TagObject */
#define OFFSET_ARGUMENT 4 /* of V8HeapExplorer::SetInternalReference */
#define MOST_TYPES 512
#define KIND_MASK 15

/* These are not passed anywhere, so they are only checked against the code that uses them. */
#define MAP_TYPE 11
#define SCOPE_LOCAL_COUNT 23
#define SCOPE_LOCALS 48
#define BYTECODES_DATA 64
#define STREAM_START 32

struct explorer {
	const struct image *image;
	const struct v8_place *places;
	bool is_confirmed;
};

static GArray *node_explorer_code(const struct explorer *explorer, enum v8_function function)
{
	return node_functions_code(explorer->image, explorer->places[function]);
}

static bool node_explorer_is_text(const struct image *image, u64 address, const char *text)
{
	return address && !g_strcmp0(image_string(image, address), text);
}

/* What sets an argument in the last call that is given `text`, but for `skipped` later ones. */
static struct decoded node_explorer_argument(const struct explorer *explorer, const GArray *code,
					     const char *text, int argument, int skipped)
{
	for (guint i = code->len; i-- > 0;) {
		const struct decoded *call = &g_array_index(code, struct decoded, i), *setter;

		if (!node_explorer_is_text(explorer->image, call->reference, text) || skipped--)
			continue;
		while (call->flow == FLOW_NEXT && ++i < code->len)
			call++;
		setter = code_setter(code, call, registers_argument(argument));
		return setter ? *setter : (struct decoded){0};
	}
	return (struct decoded){0};
}

static s32 node_explorer_field(struct explorer *explorer, enum v8_function function,
			       const char *name)
{
	g_autoptr(GArray) code = node_explorer_code(explorer, function);
	const struct decoded offset =
		node_explorer_argument(explorer, code, name, OFFSET_ARGUMENT, 0);

	explorer->is_confirmed &= offset.sets_constant && offset.constant > 0 &&
				  offset.constant <= G_MAXUINT8 && offset.constant % SLOT == 0;
	return (offset.constant & G_MAXUINT8) - TAG;
}

/* The field from which an object is read, to be given a tag. */
static s32 node_explorer_tagged(struct explorer *explorer, enum v8_function function,
				const char *tag, int skipped)
{
	g_autoptr(GArray) code = node_explorer_code(explorer, function);
	const struct decoded load =
		node_explorer_argument(explorer, code, tag, OBJECT_ARGUMENT, skipped);

	explorer->is_confirmed &= load.field_size == SLOT && load.field > 0;
	return (load.field & G_MAXUINT8) / SLOT * SLOT + (load.field % SLOT ? SLOT : 0) - TAG;
}

/* Code can go by a pointer with its tag or without. A size of 0 is for taking the address. */
static bool node_explorer_uses(const struct explorer *explorer, enum v8_function function,
			       s32 field, u8 size)
{
	g_autoptr(GArray) code = node_explorer_code(explorer, function);

	code_for_each(at, code) {
		const s32 used = size ? at->field : at->addend;

		if ((!size || at->field_size == size) && (used == field || used == field + TAG))
			return true;
	}
	return false;
}

static void node_explorer_read_types(struct explorer *explorer, struct node_layout *layout)
{
	g_autoptr(GArray) code = node_explorer_code(explorer, V8_TYPE_NAME);
	s32 symbol = 0;
	const struct {
		const char *name;
		s32 *number;
	} types[] = {
		{"SYMBOL_TYPE", &symbol},
		{"SCRIPT_TYPE", &layout->type_script},
		{"SCOPE_INFO_TYPE", &layout->type_scope},
		{"BYTECODE_ARRAY_TYPE", &layout->type_bytecodes},
		{"CODE_TYPE", &layout->type_code},
		{"SHARED_FUNCTION_INFO_TYPE", &layout->type_shared},
	};

	for (s32 number = STRING_TYPES; number < MOST_TYPES; number++) {
		const struct decoded *name = code_case(explorer->image, code, number);

		for (size_t i = 0; name && i < G_N_ELEMENTS(types); i++)
			if (!*types[i].number &&
			    node_explorer_is_text(explorer->image, name->reference, types[i].name))
				*types[i].number = number;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
		explorer->is_confirmed &= *types[i].number != 0;
	/* It is the first after the strings, so the switch counts from zero. */
	explorer->is_confirmed &= symbol == STRING_TYPES;
}

/* CodeKindToString has a table of names, which are relative to it. */
static s32 node_explorer_find_maglev(const struct image *image, u64 function)
{
	g_autoptr(GArray) code = code_around(image, function);
	s32 name;

	code_for_each(at, code)
		for (s32 kind = 0; at->reference && kind <= KIND_MASK; kind++)
			if (image_read(image, at->reference + kind * sizeof(name), &name,
				       sizeof(name)) &&
			    node_explorer_is_text(image, at->reference + name, "MAGLEV"))
				return kind;
	return 0;
}

/* A function's code is labelled with its kind, which is in the low bits of its flags. */
static void node_explorer_read_kinds(const struct explorer *explorer, struct node_layout *layout)
{
	g_autoptr(GArray) code = node_explorer_code(explorer, V8_EXPLORE_FUNCTION);
	s32 flags = 0;

	code_for_each(at, code) {
		if (at->field_size == sizeof(u32) && !flags)
			flags = at->field & G_MAXUINT8;
		if (at->flow != FLOW_CALL || !flags)
			continue;
		layout->code_flags = flags;
		layout->code_size = flags + (s32)sizeof(u32);
		layout->kind_mask = KIND_MASK;
		layout->kind_maglev = node_explorer_find_maglev(explorer->image, at->target);
		return;
	}
}

static void node_explorer_read_code(struct explorer *explorer, struct node_layout *layout)
{
	static const char data[] = "(code deopt data)";

	layout->stream_start = STREAM_START - TAG;
	layout->code_start =
		node_explorer_field(explorer, V8_EXPLORE_CODE, "instruction_stream") + SLOT;
	layout->code_data = node_explorer_field(explorer, V8_EXPLORE_CODE, "deoptimization_data");
	layout->code_positions = layout->code_data + SLOT;
	layout->data_literals = node_explorer_tagged(explorer, V8_EXPLORE_CODE, data, 1);
	layout->data_inlinings = node_explorer_tagged(explorer, V8_EXPLORE_CODE, data, 0);
	layout->bytecodes_data = BYTECODES_DATA - TAG;
	layout->bytecodes_positions =
		node_explorer_tagged(explorer, V8_EXPLORE_BYTECODES, "(source position table)", 0);
	explorer->is_confirmed &=
		node_explorer_uses(explorer, V8_EXPLORE_CODE, layout->code_positions, SLOT) &&
		node_explorer_uses(explorer, V8_DISASSEMBLE, layout->bytecodes_data, 0);
	node_explorer_read_kinds(explorer, layout);
}

bool node_explorer_read(const struct image *image, const struct v8_place *places,
			struct node_layout *layout)
{
	struct explorer all = {image, places, true}, *explorer = &all;

	*layout = (struct node_layout){
		.fp_marker = -SLOT,
		.fp_function = -2 * SLOT,
		.fp_bytecodes = -4 * SLOT,
		.fp_bytecode_offset = -5 * SLOT,
		.entry_frame = 1,
		.construct_entry_frame = 2,
		.map_type = MAP_TYPE,
		.function_shared = node_explorer_field(explorer, V8_EXPLORE_OBJECT, "shared"),
		.shared_name =
			node_explorer_field(explorer, V8_EXPLORE_FUNCTION, "name_or_scope_info"),
		.shared_script = node_explorer_field(explorer, V8_EXPLORE_FUNCTION, "script"),
		.script_source = node_explorer_field(explorer, V8_EXPLORE_SCRIPT, "source"),
		.script_name = node_explorer_field(explorer, V8_EXPLORE_SCRIPT, "name"),
		.script_id = node_explorer_field(explorer, V8_EXPLORE_SCRIPT, "line_ends") + SLOT,
		.scope_local_count = SCOPE_LOCAL_COUNT,
		.scope_locals = SCOPE_LOCALS - TAG,
	};
	layout->script_first_line = layout->script_name + SLOT;
	layout->shared_literal_id = layout->shared_script + 2 * SLOT + (s32)sizeof(u32);
	node_explorer_read_types(explorer, layout);
	node_explorer_read_code(explorer, layout);
	return explorer->is_confirmed &&
	       node_explorer_uses(explorer, V8_EXPLORE_FUNCTION, MAP_TYPE, sizeof(u16)) &&
	       node_explorer_uses(explorer, V8_EXPLORE_SCOPE, layout->scope_locals, 0) &&
	       (node_explorer_uses(explorer, V8_EXPLORE_SCOPE, SCOPE_LOCAL_COUNT, SLOT) ||
		node_explorer_uses(explorer, V8_EXPLORE_SCOPE, SCOPE_LOCAL_COUNT + SMI,
				   sizeof(u32)));
}
