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
	    header.padding[1] || !header.instruction_size || header.pointer_size != sizeof(u64) ||
	    header.names_offset >= room || header.functions_offset >= room || !header.functions ||
	    header.functions >= (room - header.functions_offset) / sizeof(struct entry))
		return false;
	table->header = section->address + at;
	table->names = table->header + header.names_offset;
	table->units = table->header + header.units_offset;
	table->files = table->header + header.files_offset;
	table->values = table->header + header.values_offset;
	table->functions = table->header + header.functions_offset;
	table->quantum = header.instruction_size;
	table->is_before_1_20 = header.magic == MAGIC_1_18;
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
	const u64 field = table->functions + entry.details + offsetof(struct go_record, name);
	u32 offset;

	return image_read(table->image, field, &offset, sizeof(offset)) ? table->names + offset : 0;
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

bool gotable_find(const struct gotable *table, u64 address, struct go_function *function)
{
	u64 low = 0, high = table->count, at;
	struct entry entry;
	u8 rest[4];

	while (high - low > 1) {
		u64 middle = low + (high - low) / 2;

		if (table->text + gotable_entry(table, middle).start <= address)
			low = middle;
		else
			high = middle;
	}
	entry = gotable_entry(table, low);
	*function = (struct go_function){table->text + entry.start,
					 gotable_entry(table, low + 1).start - entry.start};
	at = table->functions + entry.details;
	if (address - function->address >= function->size ||
	    !image_read(table->image, at, &function->record, sizeof(function->record)))
		return false;
	at += sizeof(function->record) + (table->is_before_1_20 ? 0 : sizeof(u32));
	if (!image_read(table->image, at, rest, sizeof(rest)))
		return false;
	function->kind = rest[0];
	function->flags = rest[1];
	function->data_count = rest[3];
	function->lists = at + sizeof(rest);
	return true;
}

u64 gotable_start(const struct gotable *table, u64 number)
{
	return table->text + gotable_entry(table, number).start;
}

s32 gotable_argument_bytes(const struct gotable *table, struct function function)
{
	struct go_function found;

	return gotable_find(table, function.address, &found) ? (s32)found.record.argument_bytes
							     : -1;
}

const char *gotable_name_at(const struct gotable *table, u64 address)
{
	struct go_function function;

	return gotable_find(table, address, &function) && function.address == address
		       ? image_string(table->image, table->names + function.record.name)
		       : NULL;
}

static u32 gotable_varint(const struct gotable *table, u64 *at)
{
	u32 number = 0;
	u8 byte = 0x80;

	for (int shift = 0; shift < 32 && byte & 0x80; shift += 7) {
		if (!image_read(table->image, (*at)++, &byte, 1))
			return 0;
		number |= (u32)(byte & 0x7f) << shift;
	}
	return number;
}

/* Pairs of a zigzag change of the value, and of the distance for which it holds. */
s32 gotable_value(const struct gotable *table, const struct go_function *function, u32 which,
		  u64 address)
{
	u64 at = table->values + which, end = function->address;
	u32 value = -1;

	while (which && end <= address) {
		const u32 change = gotable_varint(table, &at);
		const u32 distance = gotable_varint(table, &at);

		if ((!change && end != function->address) || (!change && !distance))
			return -1;
		value += change >> 1 ^ -(change & 1);
		end += (u64)distance * table->quantum;
	}
	return (s32)value;
}

u64 gotable_module(const struct gotable *table)
{
	const u64 module = image_find_pointer(table->image, ".go.module", table->header);

	return module ? module : image_find_pointer(table->image, ".noptrdata", table->header);
}
