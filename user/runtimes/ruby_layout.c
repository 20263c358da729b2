/* Ruby has no table of its layout, and its options move fields. So exported getters are read. */
#include "runtimes/ruby_layout.h"

#include <pthread.h>
#include <string.h>

#include "resolve/locate.h"

#define MOST_FIRST_ID 4096
#define SMALLEST_FRAME 48
#define LARGEST_FRAME 128
#define VM_LOCK 48
#define MUSL_MUTEX 40

/* With the first function that it calls directly. */
static GArray *ruby_layout_decode(const struct image *image, u64 function)
{
	GArray *code = code_around(image, function);

	code_for_each(call, code) {
		g_autoptr(GArray) callee = NULL;

		if (!call->target || code_at(code, call->target) ||
		    code_in_plt(image, call->target))
			continue;
		callee = code_around(image, call->target);
		return g_array_append_vals(code, callee->data, callee->len);
	}
	return code;
}

bool ruby_layout_is_used(const struct image *image, u64 function, s32 field, u8 size)
{
	g_autoptr(GArray) code = ruby_layout_decode(image, function);

	code_for_each(at, code)
		if (at->field == field && at->field_size == size)
			return true;
	return false;
}

bool ruby_layout_is_read(const struct image *image, const char *function, s32 field)
{
	struct symbol symbol;

	return image_symbol(image, function, &symbol) &&
	       ruby_layout_is_used(image, symbol.address, field, sizeof(u64));
}

static GArray *ruby_layout_read(const struct image *image, const char *name)
{
	struct function function = {0};

	locate_symbol(image, name, &function);
	return code_decode(image, function.address, function.size);
}

/* The largest offset that a function uses. */
static s32 ruby_layout_furthest(const struct image *image, const char *name)
{
	g_autoptr(GArray) code = ruby_layout_read(image, name);
	s32 furthest = 0;

	code_for_each(at, code)
		if (at->field_size)
			furthest = MAX(furthest, at->field);
	return furthest;
}

static s32 ruby_layout_last_field(const struct image *image, const char *name)
{
	g_autoptr(GArray) code = ruby_layout_read(image, name);
	s32 last = 0;

	code_for_each(at, code)
		last = at->field_size ? at->field : last;
	return last;
}

/* The address that an instruction names, or loads from the GOT; or 0. */
static u64 ruby_layout_global(const struct image *image, const struct decoded *at)
{
	return code_in_section(image, ".got", at->reference) ? image_pointer(image, at->reference)
							     : at->reference;
}

/*
 * rb_gc_count() reads the VM's pointer, the object space in that, and the count. From 3.4 it may
 * leave the first two to another function.
 */
static void ruby_layout_find_space(const struct image *image, struct ruby_layout *layout)
{
	const bool is_apart = image_exports(image, "rb_gc_get_objspace");
	const char *getter = is_apart ? "rb_gc_get_objspace" : "rb_gc_count";
	g_autoptr(GArray) code = ruby_layout_read(image, getter);
	s32 counter[3], path[3];
	const u32 reads = locate_fields(image, "rb_gc_count", sizeof(u64), counter, 3);
	const s32 steps = (s32)locate_fields(image, getter, sizeof(u64), path, 3) - !is_apart;
	struct symbol vm = {0};

	if (!reads || steps < 1)
		return;
	code_for_each(at, code)
		vm.address = vm.address ? vm.address : ruby_layout_global(image, at);
	/* On arm64 the pointer can be a field of a block of globals. */
	if (vm.address && steps > 1)
		vm.address += path[0];
	layout->vm = vm.address;
	if (image_symbol(image, "ruby_current_vm_ptr", &vm))
		layout->vm = vm.address;
	layout->flags = ruby_layout_last_field(image, "rb_during_gc");
	layout->count = counter[reads - 1];
	layout->space = layout->vm && layout->flags ? path[steps - 1] : 0;
}

/* It starts as the number of the built-in names, and two null pointers. */
static bool ruby_layout_are_symbols(const struct image *image, u64 address)
{
	const void *bytes = code_in_section(image, ".data", address)
				    ? image_bytes(image, address, 3 * sizeof(u64))
				    : NULL;
	u64 words[3];

	if (!bytes)
		return false;
	memcpy(words, bytes, sizeof(words));
	return words[0] && words[0] < MOST_FIRST_ID && !(words[1] | words[2]);
}

static u64 ruby_layout_find_symbols(const struct image *image)
{
	g_autoptr(GArray) code = NULL;
	struct symbol symbol = {0};

	if (image_symbol(image, "ruby_global_symbols", &symbol))
		return symbol.address;
	image_symbol(image, "rb_id2str", &symbol);
	code = ruby_layout_decode(image, symbol.address);
	code_for_each(at, code) {
		const u64 base = ruby_layout_global(image, at);

		if (ruby_layout_are_symbols(image, base))
			return base;
		code_for_each(use, code)
			if (base && use->field_size == sizeof(u32) &&
			    ruby_layout_are_symbols(image, base + use->field))
				return base + use->field;
	}
	return 0;
}

/* rb_sourceline() steps over the frames of methods in C. */
static s32 ruby_layout_find_frame_size(const struct image *image)
{
	g_autoptr(GArray) code = ruby_layout_read(image, "rb_sourceline");
	s32 size = 0;

	code_for_each(at, code) {
		if (at->addend < SMALLEST_FRAME || at->addend > LARGEST_FRAME || at->frees_stack)
			continue;
		if (size && size != at->addend)
			return 0;
		size = at->addend;
	}
	return size;
}

/* On arm64, glibc's is larger than musl's. */
static s32 ruby_layout_mutex_size(const struct image *image)
{
	static const char glibc[] = "libc.so.6";
	struct section names;

	return image_section(image, ".dynstr", &names) &&
			       !memmem(names.bytes, names.size, glibc, sizeof(glibc))
		       ? MUSL_MUTEX
		       : sizeof(pthread_mutex_t);
}

struct ruby_layout ruby_layout_find(const struct image *image)
{
	/* A Ractor's running context comes right before its main thread. */
	const s32 main_thread = ruby_layout_furthest(image, "rb_thread_main");
	struct ruby_layout layout = {
		.symbols = ruby_layout_find_symbols(image),
		.running_context = main_thread ? main_thread - (s32)sizeof(u64) : 0,
		.lock_owner = VM_LOCK + ruby_layout_mutex_size(image),
		.frame_size = ruby_layout_find_frame_size(image),
		.attached = ruby_layout_furthest(image, "rb_class_attached_object"),
		.label = ruby_layout_furthest(image, "rb_iseq_label"),
	};
	const u8 *parts = NULL;
	struct symbol symbol;

	if (image_symbol(image, "ruby_api_version", &symbol))
		parts = image_bytes(image, symbol.address, 2 * sizeof(u32));
	if (parts)
		layout.version = parts[0] * 100 + parts[sizeof(u32)];
	ruby_layout_find_space(image, &layout);
	return layout;
}
