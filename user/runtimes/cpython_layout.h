/* Where a build of CPython keeps its threads, frames and names. */
#ifndef RUNTIMES_CPYTHON_LAYOUT_H
#define RUNTIMES_CPYTHON_LAYOUT_H

#include "resolve/image.h"

/* Offsets, each group in one struct. One that a version lacks is 0. */
struct cpython_layout {
	u32 minor, micro; /* of version 3, or 0 */
	u64 runtime;	  /* the address of _PyRuntime; 0 if the offsets are unknown */
	s32 finalizing, interpreters;
	struct {
		s32 next, threads, gc;
	} interpreter;
	struct {
		s32 next, id, status, frame;
	} thread;
	s32 cframe_frame; /* 3.11 and 3.12 have a _PyCFrame between a thread and its frame */
	struct {
		s32 previous, code, position, owner, copy_index;
	} frame;
	struct {
		s32 file, name, lines, first_line, version, basic_size, copies;
	} code;
	struct {
		s32 size, data;
	} bytes;
	struct {
		s32 length, state, ascii_data;
	} text;
	bool is_free_threaded;
};

struct cpython_layout cpython_layout_find(const struct image *image);

#endif
