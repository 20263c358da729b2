/* Where a build of Ruby keeps its collector's state and its stacks, as its own code shows. */
#ifndef RUNTIMES_RUBY_LAYOUT_H
#define RUNTIMES_RUBY_LAYOUT_H

#include "resolve/image.h"

/* What is not known is 0. */
struct ruby_layout {
	u32 version;	     /* 301 for 3.1 */
	u64 vm, symbols;     /* the addresses of ruby_current_vm_ptr and ruby_global_symbols */
	s32 space;	     /* in rb_vm_t */
	s32 flags, count;    /* in rb_objspace_t */
	s32 running_context; /* in rb_ractor_t */
	s32 lock_owner;	     /* in rb_vm_t; it is set once there are other Ractors */
	s32 frame_size;
	s32 attached; /* in a singleton class */
	s32 label;    /* in the body of an instruction sequence */
};

struct ruby_layout ruby_layout_find(const struct image *image);

/* Whether a function, or the one to which it leaves its work, has an operand of that size there. */
bool ruby_layout_is_used(const struct image *image, u64 function, s32 field, u8 size);
bool ruby_layout_is_read(const struct image *image, const char *function, s32 field);

#endif
