/* A program that holds gcbpf's tables to the headers of the CPython that it is compiled with. */
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_pystate.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "runtimes/cpython_layout.c"

#define SAME(ours, theirs) g_assert_cmpint(ours, ==, theirs)
#define AT(ours, type, field) SAME(ours, offsetof(type, field))
#define WORD_AT(ours, field) AT((ours) * sizeof(u64), _Py_DebugOffsets, field)

int main(void)
{
#if PY_MINOR_VERSION >= FIRST_DESCRIBED
	const struct shape *at = &shapes[PY_MINOR_VERSION - FIRST_DESCRIBED];

	WORD_AT(at->gc, interpreter_state.gc);
	WORD_AT(at->thread + 4, thread_state.current_frame);
	WORD_AT(at->thread_id, thread_state.thread_id);
	WORD_AT(at->thread_id + 3, thread_state.status);
	WORD_AT(at->frame + 5, interpreter_frame.owner);
	WORD_AT(at->code + 9, code_object.co_code_adaptive);
	WORD_AT(at->bytes + 6, unicode_object.asciiobject_size);
	AT(offsetof(PyCodeObject, co_localsplusnames) - sizeof(u32), PyCodeObject, co_version);
#else
	const struct cpython_layout *at = &fixed_layouts[PY_MINOR_VERSION - FIRST_FIXED];

	AT(at->interpreters, _PyRuntimeState, interpreters.head);
	AT(at->interpreter.next, PyInterpreterState, next);
	AT(at->thread.next, PyThreadState, next);
	AT(at->thread.id, PyThreadState, thread_id);
	AT(at->code.file, PyCodeObject, co_filename);
	AT(at->code.first_line, PyCodeObject, co_firstlineno);
	AT(at->bytes.data, PyBytesObject, ob_sval);
	AT(at->text.state, PyASCIIObject, state);
	SAME(at->text.ascii_data, sizeof(PyASCIIObject));
#if PY_MINOR_VERSION == 8
	AT(at->finalizing, _PyRuntimeState, finalizing);
#else
	AT(at->finalizing, _PyRuntimeState, _finalizing);
	AT(at->interpreter.gc, PyInterpreterState, gc);
#endif
#if PY_MINOR_VERSION <= 10
	AT(at->interpreter.threads, PyInterpreterState, tstate_head);
	AT(at->thread.frame, PyThreadState, frame);
	AT(at->frame.previous, PyFrameObject, f_back);
	AT(at->frame.code, PyFrameObject, f_code);
	AT(at->frame.position, PyFrameObject, f_lasti);
	AT(at->code.name, PyCodeObject, co_name);
#else
	AT(at->interpreter.threads, PyInterpreterState, threads.head);
	AT(at->thread.frame, PyThreadState, cframe);
	AT(at->cframe_frame, _PyCFrame, current_frame);
	AT(at->frame.previous, _PyInterpreterFrame, previous);
	AT(at->frame.code, _PyInterpreterFrame, f_code);
	AT(at->frame.position, _PyInterpreterFrame, prev_instr);
	AT(at->frame.owner, _PyInterpreterFrame, owner);
	AT(at->code.name, PyCodeObject, co_qualname);
	AT(at->code.lines, PyCodeObject, co_linetable);
	AT(at->code.basic_size, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 12
	AT(at->thread.status, PyThreadState, _status);
	AT(at->code.version, PyCodeObject, co_version);
#endif
#endif
	return 0;
}
