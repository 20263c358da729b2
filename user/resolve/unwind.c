#include "resolve/unwind.h"

#include <string.h>

#include "resolve/bounds.h"

/* Version 1, with the 4-byte encodings that every linker uses. */
static const u8 index_format[] = {1, 0x1b, 0x03, 0x3b};
#define INDEX_HEADER 12

/* The start of a frame description entry. */
struct description {
	u32 length, common;
	s32 start;
	u32 size;
};

/* Relative to the index. */
struct index_entry {
	s32 start, description;
};

static struct index_entry unwind_entry(const struct section *index, u64 number)
{
	struct index_entry entry;

	memcpy(&entry, index->bytes + INDEX_HEADER + number * sizeof(entry), sizeof(entry));
	return entry;
}

/* Whether the frame's rules change before any instruction has run. */
static bool unwind_starts_with_frame(const u8 *rest, u64 size)
{
	const u8 last_advance = 4, short_advance = 0x40, undefined = 7;
	u64 first = size ? 1 + rest[0] : 0; /* past the augmentation */

	return first < size && rest[first] > last_advance && rest[first] != undefined &&
	       (rest[first] & 0xc0) != short_advance;
}

/* Reads the description at `at`, and tells whether it is of the function that holds `address`. */
static bool unwind_describes(const struct image *image, u64 at, u64 address,
			     struct function *function)
{
	struct description description;
	const u8 *bytes;
	u64 size;

	if (!image_read(image, at, &description, sizeof(description)))
		return false;
	size = description.length + sizeof(description.length);
	bytes = size < sizeof(description) ? NULL : image_bytes(image, at, size);
	if (!bytes)
		return false;
	*function = (struct function){
		at + offsetof(struct description, start) + description.start, description.size,
		unwind_starts_with_frame(bytes + sizeof(description), size - sizeof(description))};
	return address - function->address < function->size;
}

/* musl-gcc links with no index. */
static bool unwind_scan(const struct image *image, const struct section *all, u64 address,
			struct function *function)
{
	struct description next;

	for (u64 at = 0; at + sizeof(next) <= all->size; at += next.length + sizeof(next.length)) {
		memcpy(&next, all->bytes + at, sizeof(next));
		const u64 start =
			all->address + at + offsetof(struct description, start) + next.start;

		if (next.common && address - start < next.size)
			return unwind_describes(image, all->address + at, address, function);
	}
	return false;
}

bool unwind_function_at(const struct image *image, u64 address, struct function *function)
{
	struct section index;
	u64 low = 0, high;

	if (!image_section(image, ".eh_frame_hdr", &index))
		return image_section(image, ".eh_frame", &index)
			       ? unwind_scan(image, &index, address, function)
			       : bounds_function_at(image, address, function);
	if (index.size < INDEX_HEADER + sizeof(struct index_entry) ||
	    memcmp(index.bytes, index_format, sizeof(index_format)) != 0)
		return false;
	high = (index.size - INDEX_HEADER) / sizeof(struct index_entry);
	while (high - low > 1) {
		u64 middle = low + (high - low) / 2;

		if (index.address + unwind_entry(&index, middle).start <= address)
			low = middle;
		else
			high = middle;
	}
	return unwind_describes(image, index.address + unwind_entry(&index, low).description,
				address, function);
}
