#include "runtimes/hotspot_layout.h"

G_STATIC_ASSERT(VM_PARAMETERS <= WALK_PARAMETERS);

#define ARM64_CALL_WRAPPER_SLOT (-8) /* only x86-64 exports its own */

static const char *const names[VM_PARAMETERS] = {
	[VM_THREAD_ANCHOR] = "JavaThread::_anchor",
	[VM_THREAD_STACK_BASE] = "JavaThread::_stack_base Thread::_stack_base",
	[VM_THREAD_STACK_SIZE] = "JavaThread::_stack_size Thread::_stack_size",
	[VM_THREAD_STATE] = "JavaThread::_thread_state",
	[VM_THREAD_POLL_PC] = "JavaThread::_saved_exception_pc",
	[VM_THREAD_NATIVE] = "JavaThread::_osthread Thread::_osthread",
	[VM_NATIVE_ID] = "OSThread::_thread_id",
	[VM_STATE_NEW] = "_thread_new",
	[VM_STATE_NATIVE] = "_thread_in_native",
	[VM_STATE_BLOCKED] = "_thread_blocked",
	[VM_ANCHOR_SP] = "JavaFrameAnchor::_last_Java_sp",
	[VM_ANCHOR_PC] = "JavaFrameAnchor::_last_Java_pc",
	[VM_ANCHOR_FP] = "JavaFrameAnchor::_last_Java_fp",
	[VM_CALL_STUB_RETURN] = "StubRoutines::_call_stub_return_address",
	[VM_CALL_WRAPPER_SLOT] = "frame::entry_frame_call_wrapper_offset",
	[VM_CALL_WRAPPER_ANCHOR] = "JavaCallWrapper::_anchor",
	[VM_INTERPRETER] = "AbstractInterpreter::_code",
	[VM_INTERPRETER_START] = "StubQueue::_stub_buffer",
	[VM_INTERPRETER_SIZE] = "StubQueue::_buffer_limit",
	[VM_ARRAY_LENGTH] = "GrowableArrayBase::_len GenericGrowableArray::_len",
	[VM_ARRAY_ITEMS] = "GrowableArray<int>::_data",
	[VM_HEAP_MEMORY] = "CodeHeap::_memory",
	[VM_HEAP_MAP] = "CodeHeap::_segmap",
	[VM_HEAP_SEGMENT_BITS] = "CodeHeap::_log2_segment_size",
	[VM_SPACE_LOW] = "VirtualSpace::_low",
	[VM_SPACE_HIGH] = "VirtualSpace::_high",
	[VM_BLOCK_HEADER] = "HeapBlock",
	[VM_BLOB_SIZE] = "CodeBlob::_size",
	[VM_BLOB_HEADER_SIZE] = "CodeBlob::_header_size",
	[VM_BLOB_FRAME_WORDS] = "CodeBlob::_frame_size",
	[VM_NMETHOD_SIZE] = "nmethod",
	[VM_NMETHOD_ID] = "nmethod::_compile_id",
	[VM_NMETHOD_METHOD] = "nmethod::_method CompiledMethod::_method",
	[VM_NMETHOD_STUBS] = "nmethod::_stub_offset",
	[VM_NMETHOD_ORIGINAL_PC] = "nmethod::_orig_pc_offset",
	[VM_NMETHOD_PCS] = "nmethod::_scopes_pcs_offset",
	[VM_NMETHOD_PCS_END] = "nmethod::_dependencies_offset nmethod::_scopes_data_offset",
	[VM_PC_SIZE] = "PcDesc",
	[VM_PC_OFFSET] = "PcDesc::_pc_offset",
	[VM_PC_SCOPE] = "PcDesc::_scope_decode_offset",
	[VM_METHOD_CONSTANT] = "Method::_constMethod",
	[VM_CONSTANT_HEADER] = "ConstMethod",
	[VM_CONSTANT_WORDS] = "ConstMethod::_constMethod_size",
	[VM_CONSTANT_POOL] = "ConstMethod::_constants",
	[VM_CONSTANT_FLAGS] = "ConstMethod::_flags._flags ConstMethod::_flags",
	[VM_CONSTANT_HAS_LINES] =
		"ConstMethodFlags::_misc_has_linenumber_table ConstMethod::_has_linenumber_table",
	[VM_CONSTANT_CODE_SIZE] = "ConstMethod::_code_size",
	[VM_CONSTANT_NAME] = "ConstMethod::_name_index",
	[VM_POOL_HEADER] = "ConstantPool",
	[VM_POOL_CLASS] = "ConstantPool::_pool_holder",
	[VM_CLASS_NAME] = "Klass::_name",
	[VM_SYMBOL_LENGTH] = "Symbol::_length Symbol::_length_and_refcount",
	[VM_SYMBOL_BYTES] = "Symbol::_body",
	[VM_THREAD_LIST] = "ThreadsSMRSupport::_java_thread_list",
	[VM_LIST_LENGTH] = "ThreadsList::_length",
	[VM_LIST_THREADS] = "ThreadsList::_threads",
	[VM_FIRST_THREAD] = "Threads::_thread_list",
	[VM_THREAD_NEXT] = "JavaThread::_next",
	[VM_CODE_HEAPS] = "CodeCache::_heaps",
	[VM_CODE_HEAP] = "CodeCache::_heap",
	[VM_BLOB_CODE] = "CodeBlob::_code_begin",
	[VM_BLOB_CODE_OFFSET] = "CodeBlob::_code_offset",
	[VM_BLOB_DATA_OFFSET] = "CodeBlob::_data_offset",
	[VM_BLOB_MUTABLE_DATA] = "CodeBlob::_mutable_data",
	[VM_BLOB_RELOCATIONS_SIZE] = "CodeBlob::_relocation_size",
	[VM_NMETHOD_IMMUTABLE_DATA] = "nmethod::_immutable_data",
	[VM_NMETHOD_SCOPES] = "CompiledMethod::_scopes_data_begin",
	[VM_NMETHOD_SCOPES_OFFSET] = "nmethod::_scopes_data_offset",
	[VM_NMETHOD_METADATA_OFFSET] = "nmethod::_metadata_offset",
	[VM_POOL_FILE] = "ConstantPool::_source_file_name_index",
	[VM_CLASS_FILE] = "InstanceKlass::_source_file_name_index",
};

/* A version has one of each pair. */
static const u8 alternatives[][2] = {
	{VM_THREAD_LIST, VM_FIRST_THREAD},
	{VM_CODE_HEAPS, VM_CODE_HEAP},
	{VM_BLOB_CODE, VM_BLOB_CODE_OFFSET},
	{VM_NMETHOD_SCOPES, VM_NMETHOD_SCOPES_OFFSET},
	{VM_NMETHOD_METADATA_OFFSET, VM_BLOB_MUTABLE_DATA},
	{VM_POOL_FILE, VM_CLASS_FILE},
};

void hotspot_layout_fill(GHashTable *tables, struct walk_parameters *parameters)
{
	struct walk_parameters found = {0};
	u64 *words = found.words, unused;

	for (int i = 0; i < VM_PARAMETERS; i++) {
		if (hotspot_tables_find(tables, names[i], &words[i]) || i >= VM_FIRST_OPTIONAL)
			continue;
		if (i != VM_CALL_WRAPPER_SLOT)
			return;
		words[i] = (u64)ARM64_CALL_WRAPPER_SLOT;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(alternatives); i++)
		if (!words[alternatives[i][0]] && !words[alternatives[i][1]])
			return;
	if (!hotspot_tables_find(tables, "Symbol::_length", &unused))
		words[VM_SYMBOL_LENGTH] += sizeof(u16); /* the upper half, in JDK 12 to 14 */
	*parameters = found;
}
