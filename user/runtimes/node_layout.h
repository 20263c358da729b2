/* Where V8 keeps what names a frame, from its constants for debuggers, or else its code. */
#ifndef RUNTIMES_NODE_LAYOUT_H
#define RUNTIMES_NODE_LAYOUT_H

#include "runtimes/node_functions.h"

/* Offsets are from a tagged pointer. */
struct node_layout {
	s32 fp_marker, fp_function, fp_bytecodes, fp_bytecode_offset;
	s32 entry_frame, construct_entry_frame;
	s32 map_type;
	s32 type_script, type_scope, type_bytecodes, type_code, type_shared;
	s32 function_shared;
	s32 shared_name, shared_script, shared_literal_id;
	s32 script_source, script_name, script_first_line, script_id;
	s32 scope_local_count, scope_locals;
	s32 bytecodes_data, bytecodes_positions;
	s32 stream_start; /* from the object that holds instructions to the first of them */
	bool stream_is_code;
	s32 code_start; /* where Code has that first one's address, if the above needs checking */
	s32 code_data, code_positions;
	s32 data_literals, data_inlinings;
	s32 data_first_entry, code_size, code_flags, kind_mask, kind_maglev;
	s32 opcodes;	       /* of deoptimisation records; 0 if those cannot be read */
	u64 operand_counts[4]; /* four bits for each */
	u64 bytecode_sizes, bytecode_count; /* an address in the file; or 0 */
	s32 array_length;
	s32 absolute_flag;	/* of a position that is not relative to the last; or 0 */
	s32 position_flag_bits; /* 0 if that is not known, and then lines are not */
};

bool node_layout_read(const struct image *image, const struct v8_place *places,
		      struct node_layout *layout);

#endif
