#include "resolve/image.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "resolve/suffix.h"

#ifdef __x86_64__
#define MACHINE EM_X86_64
#define RELOCATION_RELATIVE R_X86_64_RELATIVE
#else
#define MACHINE EM_AARCH64
#define RELOCATION_RELATIVE R_AARCH64_RELATIVE
#endif

#define BUILD_ID_LIMIT 64
#define MOST_MATCHES 256

struct symbol_table {
	const Elf64_Sym *symbols;
	size_t count;
	const char *names;
	size_t names_size;
};

struct image {
	char *bytes;
	size_t size;
	Elf *elf;
	char *debug_folder;
	struct segments segments;
	struct symbol_table dynamic, full;
	u64 tls_size;
	struct image *debug;
};

static const void *image_range(const struct image *image, u64 offset, u64 size)
{
	return offset <= image->size && size <= image->size - offset ? image->bytes + offset : NULL;
}

static void image_read_table(struct image *image, const GElf_Shdr *header,
			     struct symbol_table *table)
{
	GElf_Shdr names;

	if (!gelf_getshdr(elf_getscn(image->elf, header->sh_link), &names) || !names.sh_size ||
	    header->sh_offset % _Alignof(Elf64_Sym))
		return;
	table->count = 0;
	table->symbols = image_range(image, header->sh_offset, header->sh_size);
	table->names = image_range(image, names.sh_offset, names.sh_size);
	table->names_size = names.sh_size;
	if (table->symbols && table->names && !table->names[names.sh_size - 1])
		table->count = header->sh_size / sizeof(Elf64_Sym);
}

static void image_read_headers(struct image *image)
{
	struct segments *segments = &image->segments;
	GElf_Phdr program;
	GElf_Shdr header;

	for (int i = 0; gelf_getphdr(image->elf, i, &program); i++) {
		if (program.p_type == PT_TLS && program.p_align)
			image->tls_size = (program.p_memsz + program.p_align - 1) /
					  program.p_align * program.p_align;
		if (program.p_type != PT_LOAD || segments->count == IMAGE_SEGMENTS ||
		    !image_range(image, program.p_offset, program.p_filesz))
			continue;
		segments->items[segments->count++] = (struct segment){
			program.p_vaddr,	program.p_offset,	program.p_filesz,
			program.p_flags & PF_W, program.p_flags & PF_X,
		};
	}
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		if (!gelf_getshdr(section, &header))
			continue;
		if (header.sh_type == SHT_DYNSYM)
			image_read_table(image, &header, &image->dynamic);
		else if (header.sh_type == SHT_SYMTAB)
			image_read_table(image, &header, &image->full);
	}
}

struct image *image_new(int fd, const char *debug_folder)
{
	struct image *image;
	struct stat status;
	GElf_Ehdr header;
	void *bytes;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) ||
	    status.st_size < (off_t)sizeof(header))
		return NULL;
	/* A private mapping would be given the breakpoints of whoever traces this file. */
	bytes = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, fd, 0);
	if (bytes == MAP_FAILED)
		return NULL;
	elf_version(EV_CURRENT);
	image = g_new0(struct image, 1);
	image->bytes = bytes;
	image->size = status.st_size;
	image->debug_folder = g_strdup(debug_folder);
	image->elf = elf_memory(bytes, image->size);
	if (!image->elf || gelf_getclass(image->elf) != ELFCLASS64 ||
	    !gelf_getehdr(image->elf, &header) || header.e_machine != MACHINE ||
	    header.e_ident[EI_DATA] != ELFDATA2LSB) {
		image_free(image);
		return NULL;
	}
	image_read_headers(image);
	return image;
}

void image_free(struct image *image)
{
	if (!image)
		return;
	image_free(image->debug);
	elf_end(image->elf);
	munmap(image->bytes, image->size);
	g_free(image->debug_folder);
	g_free(image);
}

const struct segments *image_segments(const struct image *image)
{
	return &image->segments;
}

const struct segment *image_segment_at(const struct segments *segments, u64 address)
{
	for (u32 i = 0; i < segments->count; i++)
		if (address - segments->items[i].address < segments->items[i].size)
			return &segments->items[i];
	return NULL;
}

const void *image_bytes(const struct image *image, u64 address, u64 size)
{
	const struct segment *segment = image_segment_at(&image->segments, address);

	if (!segment || size > segment->size - (address - segment->address))
		return NULL;
	return image->bytes + segment->offset + (address - segment->address);
}

bool image_read(const struct image *image, u64 address, void *into, size_t size)
{
	const void *bytes = image_bytes(image, address, size);

	if (bytes)
		memcpy(into, bytes, size);
	return bytes;
}

const char *image_string(const struct image *image, u64 address)
{
	const char *string = address ? image_bytes(image, address, 1) : NULL;

	return string && memchr(string, 0, image->bytes + image->size - string) ? string : NULL;
}

static bool image_find_header(const struct image *image, const char *name, GElf_Shdr *header,
			      Elf_Scn **found)
{
	size_t names;

	if (elf_getshdrstrndx(image->elf, &names))
		return false;
	for (*found = NULL; (*found = elf_nextscn(image->elf, *found));)
		if (gelf_getshdr(*found, header) && header->sh_type != SHT_NOBITS &&
		    !g_strcmp0(elf_strptr(image->elf, names, header->sh_name), name))
			return true;
	return false;
}

bool image_section(const struct image *image, const char *name, struct section *section)
{
	GElf_Shdr header;
	Elf_Scn *found;

	if (!image_find_header(image, name, &header, &found))
		return false;
	*section = (struct section){image_range(image, header.sh_offset, header.sh_size),
				    header.sh_addr, header.sh_size};
	return section->bytes != NULL;
}

u64 image_pointer(const struct image *image, u64 address)
{
	struct section relocations;
	Elf64_Rela relocation;
	u64 pointer = 0;

	image_read(image, address, &pointer, sizeof(pointer));
	if (pointer || !image_section(image, ".rela.dyn", &relocations))
		return pointer;
	for (u64 at = 0; at + sizeof(relocation) <= relocations.size; at += sizeof(relocation)) {
		memcpy(&relocation, relocations.bytes + at, sizeof(relocation));
		if (relocation.r_offset == address && relocation.r_info == RELOCATION_RELATIVE)
			return relocation.r_addend;
	}
	return 0;
}

u64 image_find_pointer(const struct image *image, const char *section, u64 pointer)
{
	struct section data, relocations;
	Elf64_Rela relocation;

	if (!pointer || !image_section(image, section, &data))
		return 0;
	for (u64 at = 0; at + sizeof(pointer) <= data.size; at += sizeof(pointer))
		if (!memcmp(data.bytes + at, &pointer, sizeof(pointer)))
			return data.address + at;
	if (!image_section(image, ".rela.dyn", &relocations))
		return 0;
	for (u64 at = 0; at + sizeof(relocation) <= relocations.size; at += sizeof(relocation)) {
		memcpy(&relocation, relocations.bytes + at, sizeof(relocation));
		if ((u64)relocation.r_addend == pointer &&
		    relocation.r_info == RELOCATION_RELATIVE &&
		    relocation.r_offset - data.address < data.size)
			return relocation.r_offset;
	}
	return 0;
}

void image_notes(const struct image *image, const char *section, image_note_visitor *visit,
		 void *context)
{
	size_t next = 0, owner, description;
	GElf_Shdr header;
	Elf_Scn *found;
	Elf_Data *data;
	GElf_Nhdr note;

	if (!image_find_header(image, section, &header, &found))
		return;
	data = elf_getdata(found, NULL);
	while (data && (next = gelf_getnote(data, next, &note, &owner, &description))) {
		const char *bytes = data->d_buf;

		if (note.n_namesz && !bytes[owner + note.n_namesz - 1])
			visit(context, bytes + owner, note.n_type, (const u8 *)bytes + description,
			      note.n_descsz);
	}
}

static bool image_name_matches(const struct symbol *symbol, const char *pattern, size_t length)
{
	const char *rest = symbol->name + length;

	if (length && (*symbol->name != *pattern || strncmp(symbol->name, pattern, length) != 0))
		return false;
	if (pattern[length] == '*')
		return suffix_parse(rest).kind != SUFFIX_FRAGMENT;
	/* A function's static variable is numbered. */
	if (symbol->type == STT_OBJECT && *rest == '.' && g_ascii_isdigit(rest[1]))
		return true;
	return !suffix_parse(rest).stem && suffix_parse(rest).kind != SUFFIX_FRAGMENT;
}

/* Keeps the symbols that are nearest to the function in the source first. */
static void image_insert(GArray *found, const struct symbol *symbol)
{
	guint at = 0;

	for (guint i = 0; i < found->len; i++) {
		const struct symbol *other = &g_array_index(found, struct symbol, i);

		if (other->address == symbol->address)
			return;
		at += suffix_parse(other->name).kind <= suffix_parse(symbol->name).kind;
	}
	g_array_insert_vals(found, at, symbol, 1);
}

static void image_search(const struct symbol_table *table, const char *pattern, bool defined,
			 GArray *found)
{
	size_t length = strlen(pattern) - g_str_has_suffix(pattern, "*");

	for (size_t i = 0; i < table->count && found->len < MOST_MATCHES; i++) {
		const Elf64_Sym *entry = &table->symbols[i];
		struct symbol symbol = {table->names + entry->st_name, entry->st_value,
					entry->st_size, ELF64_ST_TYPE(entry->st_info)};

		/* Names in C++ and Go start alike, so the last byte rules out the most. */
		if (entry->st_name + length >= table->names_size ||
		    (length && symbol.name[length - 1] != pattern[length - 1]))
			continue;
		if ((entry->st_shndx != SHN_UNDEF) == defined && symbol.type != STT_FILE &&
		    image_name_matches(&symbol, pattern, length))
			image_insert(found, &symbol);
	}
}

GArray *image_symbols(const struct image *image, const char *pattern)
{
	const struct symbol_table *full = image->debug ? &image->debug->full : &image->full;
	GArray *found = g_array_new(false, false, sizeof(struct symbol));

	image_search(full, pattern, true, found);
	if (!found->len)
		image_search(&image->dynamic, pattern, true, found);
	return found;
}

bool image_symbol(const struct image *image, const char *pattern, struct symbol *symbol)
{
	g_autoptr(GArray) found = image_symbols(image, pattern);

	if (found->len && symbol)
		*symbol = g_array_index(found, struct symbol, 0);
	return found->len;
}

bool image_read_u32(const struct image *image, const char *name, u32 *value)
{
	struct symbol symbol;

	return image_symbol(image, name, &symbol) &&
	       image_read(image, symbol.address, value, sizeof(*value));
}

void image_each_symbol(const struct image *image, image_symbol_visitor *visit, void *context)
{
	const struct symbol_table *full = image->debug ? &image->debug->full : &image->full;
	const struct symbol_table *table = full->count ? full : &image->dynamic;

	for (size_t i = 0; i < table->count; i++) {
		const Elf64_Sym *entry = &table->symbols[i];

		if (entry->st_name < table->names_size && entry->st_shndx != SHN_UNDEF)
			visit(context,
			      &(struct symbol){table->names + entry->st_name, entry->st_value,
					       entry->st_size, ELF64_ST_TYPE(entry->st_info)});
	}
}

static void image_consider_function(void *context, const struct symbol *symbol)
{
	struct symbol *best = context;

	if (symbol->address == best->address && symbol->type == STT_FUNC &&
	    (!best->name || suffix_parse(symbol->name).kind < suffix_parse(best->name).kind))
		*best = *symbol;
}

bool image_function_at(const struct image *image, u64 address, struct symbol *symbol)
{
	*symbol = (struct symbol){.address = address};
	image_each_symbol(image, image_consider_function, symbol);
	return symbol->name;
}

static bool image_has_dynamic(const struct image *image, const char *pattern, bool defined)
{
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct symbol));

	image_search(&image->dynamic, pattern, defined, found);
	return found->len;
}

bool image_exports(const struct image *image, const char *pattern)
{
	return image_has_dynamic(image, pattern, true);
}

bool image_imports(const struct image *image, const char *pattern)
{
	return image_has_dynamic(image, pattern, false);
}

u64 image_import_slot(const struct image *image, const char *name)
{
	static const char *const sections[] = {".rela.plt", ".rela.dyn"};
	const struct symbol_table *table = &image->dynamic;
	struct section relocations;
	Elf64_Rela relocation;

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
		if (!image_section(image, sections[i], &relocations))
			continue;
		for (u64 at = 0; at + sizeof(relocation) <= relocations.size;
		     at += sizeof(relocation)) {
			u64 index;

			memcpy(&relocation, relocations.bytes + at, sizeof(relocation));
			index = ELF64_R_SYM(relocation.r_info);
			if (index < table->count &&
			    table->symbols[index].st_name < table->names_size &&
			    !strcmp(table->names + table->symbols[index].st_name, name))
				return relocation.r_offset;
		}
	}
	return 0;
}

/* BOLT renames the section if it makes one of its own for jump tables. */
bool image_constants(const struct image *image, struct section *section)
{
	return image_section(image, ".bolt.org.rodata", section) ||
	       image_section(image, ".rodata", section);
}

u64 image_find(const struct image *image, const void *bytes, size_t size)
{
	struct section constants;
	const u8 *found;

	if (!image_constants(image, &constants))
		return 0;
	found = memmem(constants.bytes, constants.size, bytes, size);
	return found ? constants.address + (found - constants.bytes) : 0;
}

bool image_has_symbols(const struct image *image)
{
	return image->full.count || image->debug;
}

struct Elf *image_elf(const struct image *image)
{
	return image->elf;
}

const struct image *image_debug(const struct image *image)
{
	return image->debug ? image->debug : image;
}

bool image_tls_offset(const struct image *image, s64 *offset)
{
	*offset = -(s64)image->tls_size;
	return image->tls_size;
}

static void image_note_build_id(void *context, const char *owner, u32 type, const u8 *data,
				size_t size)
{
	GString *id = context;

	if (strcmp(owner, "GNU") != 0 || type != NT_GNU_BUILD_ID || size > BUILD_ID_LIMIT ||
	    id->len)
		return;
	for (size_t i = 0; i < size; i++)
		g_string_append_printf(id, "%02x", data[i]);
}

static GString *image_build_id(const struct image *image)
{
	GString *id = g_string_new(NULL);

	image_notes(image, ".note.gnu.build-id", image_note_build_id, id);
	return id;
}

static struct image *image_open_debug(const char *folder, const GString *id)
{
	g_autofree char *path = g_strdup_printf("%s/%.2s/%s.debug", folder, id->str, id->str + 2);
	g_autoptr(GString) its_id = NULL;
	struct image *debug = NULL;
	struct stat status;
	int fd;

	/* A target's folder can link to anything, and opening a device can have effects. */
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return NULL;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return NULL;
	debug = image_new(fd, "");
	close(fd);
	its_id = debug ? image_build_id(debug) : NULL;
	if (debug && debug->full.count && g_string_equal(id, its_id))
		return debug;
	image_free(debug);
	return NULL;
}

void image_load_debug_symbols(struct image *image)
{
	g_autoptr(GString) id = image_build_id(image);

	if (image_has_symbols(image) || id->len <= 2)
		return;
	image->debug = image_open_debug(IMAGE_DEBUG_FOLDER, id);
	if (!image->debug && *image->debug_folder)
		image->debug = image_open_debug(image->debug_folder, id);
}
