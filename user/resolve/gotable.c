#include "resolve/gotable.h"

#include <string.h>

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MODULE_TEXT (22 * sizeof(u64)) /* in runtime.moduledata */

/* runtime.pcHeader. Its offsets count from its start. */
struct header {
	u32 magic;
	u8 padding[2], instruction_size, pointer_size;
	u64 functions, files, text;
	u64 names_offset, units_offset, files_offset, values_offset, functions_offset;
};

/* One more follows the last, to give its end. */
struct entry {
	u32 start, details;
};

static u64 gotable_find_text(const struct image *image, u64 header)
{
	u64 text = image_pointer(image, header + offsetof(struct header, text));
	struct section module;

	/* From 1.26 only the module has it. With an external linker it is not where .text is. */
	if (!text && image_section(image, ".go.module", &module) &&
	    image_pointer(image, module.address) == header)
		text = image_pointer(image, module.address + MODULE_TEXT);
	return text;
}

static bool gotable_read_header(const struct section *section, u64 at, struct gotable *table)
{
	u64 room = section->size - at;
	struct header header;

	memcpy(&header, section->bytes + at, sizeof(header));
	if ((header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) || header.padding[0] ||
	    header.padding[1] || header.pointer_size != sizeof(u64) ||
	    header.names_offset >= room || header.functions_offset >= room || !header.functions ||
	    header.functions >= (room - header.functions_offset) / sizeof(struct entry))
		return false;
	table->names = section->address + at + header.names_offset;
	table->functions = section->address + at + header.functions_offset;
	table->count = header.functions;
	table->entries = section->bytes + at + header.functions_offset;
	return true;
}

bool gotable_open(const struct image *image, struct gotable *table)
{
	/* An external linker merges it into the last of these. */
	static const char *const homes[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
	struct section section;

	table->image = image;
	for (size_t i = 0; i < G_N_ELEMENTS(homes); i++) {
		if (!image_section(image, homes[i], &section))
			continue;
		for (u64 at = 0; at + sizeof(struct header) <= section.size; at += sizeof(u64)) {
			if (!gotable_read_header(&section, at, table))
				continue;
			table->text = gotable_find_text(image, section.address + at);
			return table->text;
		}
	}
	return false;
}

static struct entry gotable_entry(const struct gotable *table, u64 number)
{
	struct entry entry;

	memcpy(&entry, table->entries + number * sizeof(entry), sizeof(entry));
	return entry;
}

/* The address of its name, or 0. */
static u64 gotable_name(const struct gotable *table, struct entry entry)
{
	const void *field = image_bytes(
		table->image, table->functions + entry.details + sizeof(u32), sizeof(u32));
	u32 offset;

	if (!field)
		return 0;
	memcpy(&offset, field, sizeof(offset));
	return table->names + offset;
}

/* The first with the name: a wrapper for callers in assembly has it too, but comes later. */
struct function gotable_function(const struct gotable *table, const char *name)
{
	size_t length = strlen(name) + 1;

	for (u64 i = 0; i < table->count; i++) {
		struct entry entry = gotable_entry(table, i);
		const char *its = image_bytes(table->image, gotable_name(table, entry), length);

		if (its && !memcmp(its, name, length))
			return (struct function){table->text + entry.start,
						 gotable_entry(table, i + 1).start - entry.start};
	}
	return (struct function){0};
}

const char *gotable_name_at(const struct gotable *table, u64 address)
{
	u64 low = 0, high = table->count;

	while (low < high) {
		u64 middle = low + (high - low) / 2;
		struct entry entry = gotable_entry(table, middle);

		if (table->text + entry.start == address)
			return image_string(table->image, gotable_name(table, entry));
		if (table->text + entry.start < address)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}
