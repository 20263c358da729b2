/*
 * An ELF file, as its addresses will be in a process, less the load bias.
 *
 * Any user can make this file. So it is opened only in the child that inspect.h starts, where a
 * crash or a hang does no harm, and all of its numbers are checked before use.
 */
#ifndef RESOLVE_IMAGE_H
#define RESOLVE_IMAGE_H

#include <glib.h>

#include "types.h"

#define IMAGE_SEGMENTS 16
#define IMAGE_DEBUG_FOLDER "/usr/lib/debug/.build-id"

struct image;

struct segment {
	u64 address, offset, size; /* the part that is in the file */
	bool writable, executable;
};

struct segments {
	u32 count;
	struct segment items[IMAGE_SEGMENTS];
};

struct symbol {
	const char *name;
	u64 address, size;
	u8 type; /* STT_* */
};

struct section {
	const u8 *bytes;
	u64 address, size;
};

/* NULL unless it is a 64-bit file for this machine. `debug_folder` is a target's own, or "". */
struct image *image_new(int fd, const char *debug_folder);
void image_free(struct image *image);

const struct segments *image_segments(const struct image *image);
const struct segment *image_segment_at(const struct segments *segments, u64 address);

/* NULL unless all of it is in the file. */
const void *image_bytes(const struct image *image, u64 address, u64 size);
bool image_read(const struct image *image, u64 address, void *into, size_t size);
const char *image_string(const struct image *image, u64 address);

/* The pointer that the loader will leave at an address, or 0. */
u64 image_pointer(const struct image *image, u64 address);

/* The first place in a section that will hold this pointer, or 0. */
u64 image_find_pointer(const struct image *image, const char *section, u64 pointer);

bool image_section(const struct image *image, const char *name, struct section *section);

/* Calls `visit` for each note in a section. */
typedef void image_note_visitor(void *context, const char *owner, u32 type, const u8 *data,
				size_t size);
void image_notes(const struct image *image, const char *section, image_note_visitor *visit,
		 void *context);

/*
 * The defined symbols that match, each address once, as a GArray of struct symbol. A pattern is a
 * whole name, or a prefix and "*". The compiler's copies of a function (suffix.h) follow it, and
 * its fragments never match.
 */
GArray *image_symbols(const struct image *image, const char *pattern);
bool image_symbol(const struct image *image, const char *pattern, struct symbol *symbol);

/* The function that starts at an address, by the name with the least suffix. */
bool image_function_at(const struct image *image, u64 address, struct symbol *symbol);

/* Reads a 32-bit variable as the file initialises it. */
bool image_read_u32(const struct image *image, const char *name, u32 *value);

/* Calls `visit` for each defined symbol. */
typedef void image_symbol_visitor(void *context, const struct symbol *symbol);
void image_each_symbol(const struct image *image, image_symbol_visitor *visit, void *context);

/* Looks only at the dynamic symbols, which is quicker and works on stripped files. */
bool image_exports(const struct image *image, const char *pattern);
bool image_imports(const struct image *image, const char *pattern);

/* Where the loader puts the address of an imported function, or 0. */
u64 image_import_slot(const struct image *image, const char *name);

/* Its .rodata. */
bool image_constants(const struct image *image, struct section *section);

/* The address of the first copy of some bytes in .rodata, or 0. */
u64 image_find(const struct image *image, const void *bytes, size_t size);

/* Whether it, or its debug file, has a full symbol table. */
bool image_has_symbols(const struct image *image);

/* From the thread pointer to the start of an executable's TLS block. */
bool image_tls_offset(const struct image *image, s64 *offset);

/* For libdw: the file itself, and the one that has its debugging information. */
struct Elf *image_elf(const struct image *image);
const struct image *image_debug(const struct image *image);

/* Reads the debug file from now on, if one is installed under the file's build ID. */
void image_load_debug_symbols(struct image *image);

#endif
