#include "recording/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/say.h"
#include "base/units.h"

#define HEADER_LIMIT 65536
/* An empty message is two bytes in the file and a whole struct in memory. */
#define UNPACKED_LIMIT (64 << 20)
#define MALLOC_OVERHEAD 32
/* The writer gives large blocks zlib's fastest level, which stays below this even on zeros. */
#define MOST_EXPANSION 300
#define EXPANSION_GRACE (4 << 20)

struct reader {
	FILE *file;
	const char *name;
	enum reader_state state;
	bool has_header, is_in_member;
	z_stream zlib;
	u64 read_bytes, inflated_bytes;
	GByteArray *packed;
	ProtobufCMessage *message;
	ProtobufCAllocator allocator;
	size_t unpacked_bytes;
	u8 input[1 << 16];
};

static void *reader_allocate(void *context, size_t bytes)
{
	struct reader *reader = context;

	reader->unpacked_bytes += bytes + MALLOC_OVERHEAD;
	return reader->unpacked_bytes <= UNPACKED_LIMIT ? malloc(bytes) : NULL;
}

static void reader_release(void *context, void *memory)
{
	(void)context;
	free(memory);
}

struct reader *reader_new(FILE *file, const char *name)
{
	struct reader *reader = g_new0(struct reader, 1);

	reader->file = file;
	reader->name = name;
	reader->packed = g_byte_array_new();
	reader->allocator = (ProtobufCAllocator){reader_allocate, reader_release, reader};
	if (inflateInit2(&reader->zlib, FORMAT_GZIP_WINDOW))
		g_error("zlib is out of memory");
	return reader;
}

void reader_free(struct reader *reader)
{
	inflateEnd(&reader->zlib);
	g_byte_array_unref(reader->packed);
	protobuf_c_message_free_unpacked(reader->message, &reader->allocator);
	g_free(reader);
}

enum reader_state reader_state(const struct reader *reader)
{
	return reader->state;
}

u64 reader_offset(const struct reader *reader)
{
	return reader->read_bytes - reader->zlib.avail_in;
}

void reader_reject(struct reader *reader, const char *damage)
{
	if (reader->has_header)
		say_error("%s is damaged before byte %s (%s); copy it again from where it was "
			  "recorded",
			  reader->name, units_count(reader_offset(reader)).text, damage);
	else
		say_error("%s is not a gcbpf recording; make one with `gcbpf record`",
			  reader->name);
	reader->state = READER_FAILED;
}

static bool reader_refill(struct reader *reader)
{
	reader->zlib.next_in = reader->input;
	reader->zlib.avail_in = fread(reader->input, 1, sizeof(reader->input), reader->file);
	reader->read_bytes += reader->zlib.avail_in;
	if (ferror(reader->file)) {
		say_error("cannot read %s: %s", reader->name, g_strerror(errno));
		reader->state = READER_FAILED;
	}
	return reader->zlib.avail_in;
}

static bool reader_inflate(struct reader *reader, u8 *into, size_t bytes)
{
	z_stream *zlib = &reader->zlib;

	zlib->next_out = into;
	zlib->avail_out = bytes;
	while (zlib->avail_out && reader->state == READER_READING) {
		bool has_input = zlib->avail_in || reader_refill(reader);
		int result = inflate(zlib, Z_NO_FLUSH);

		reader->is_in_member |= has_input;
		if (result == Z_STREAM_END) {
			reader->is_in_member = false;
			inflateReset(zlib);
		} else if (result == Z_BUF_ERROR && reader->state == READER_READING) {
			reader->state = reader->is_in_member ? READER_CUT_SHORT : READER_ENDED;
		} else if (result != Z_OK && reader->state == READER_READING) {
			reader_reject(reader, zlib->msg ? zlib->msg : "bad gzip data");
		}
	}
	reader->inflated_bytes += bytes;
	return reader->state == READER_READING;
}

static bool reader_fetch(struct reader *reader, size_t limit)
{
	u64 length = 0;
	u8 byte = 0x80;

	for (int shift = 0; byte & 0x80 && shift < 35; shift += 7) {
		if (!reader_inflate(reader, &byte, 1))
			return false;
		length |= (u64)(byte & 0x7f) << shift;
	}
	if (!length || length > limit || byte & 0x80) {
		reader_reject(reader, "a block of an impossible length");
		return false;
	}
	if (!reader_inflate(reader, g_byte_array_set_size(reader->packed, length)->data, length))
		return false;
	if (reader->inflated_bytes > EXPANSION_GRACE + MOST_EXPANSION * reader_offset(reader)) {
		say_error("%s expands over %d times, which no recording does; it was not read "
			  "further",
			  reader->name, MOST_EXPANSION);
		reader->state = READER_FAILED;
	}
	return reader->state == READER_READING;
}

static void *reader_unpack(struct reader *reader, const ProtobufCMessageDescriptor *type)
{
	protobuf_c_message_free_unpacked(reader->message, &reader->allocator);
	reader->unpacked_bytes = 0;
	reader->message = protobuf_c_message_unpack(type, &reader->allocator, reader->packed->len,
						    reader->packed->data);
	if (!reader->message)
		reader_reject(reader, "a block that does not parse");
	return reader->message;
}

const Recording__Header *reader_header(struct reader *reader)
{
	const Recording__Preamble *preamble;

	if (!reader_fetch(reader, HEADER_LIMIT)) {
		if (reader->state != READER_FAILED)
			say_error("%s %s, so it holds no recording", reader->name,
				  reader->read_bytes ? "is cut short before its header ends"
						     : "is empty");
		reader->state = READER_FAILED;
		return NULL;
	}
	preamble = reader_unpack(reader, &recording__preamble__descriptor);
	if (!preamble)
		return NULL;
	if (strcmp(preamble->magic, FORMAT_MAGIC) != 0 || !preamble->version) {
		reader_reject(reader, "no header");
		return NULL;
	}
	if (preamble->version > FORMAT_VERSION) {
		say_error(
			"%s has format version %u and this gcbpf reads up to %d; use a newer gcbpf",
			reader->name, preamble->version, FORMAT_VERSION);
		reader->state = READER_FAILED;
		return NULL;
	}
	reader->has_header = true;
	return reader_unpack(reader, &recording__header__descriptor);
}

Recording__Block *reader_block(struct reader *reader)
{
	return reader_fetch(reader, FORMAT_MESSAGE_LIMIT)
		       ? reader_unpack(reader, &recording__block__descriptor)
		       : NULL;
}
