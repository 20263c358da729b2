/*
 * A block is handed on only when something vouches for it:
 *
 *  - its own checksum;
 *  - or the CRC of its gzip member, for which the reader looks ahead to the member's end;
 *  - or, in a file without checksums whose member has no good end, that it ends just where the
 *    writer flushed, as every block before it did. Damage that upsets deflate or changes a length
 *    is after that point. Damage that only changes the CRC can be anywhere, so then nothing in the
 *    member counts, unless the flipped bit is found near its end.
 *
 * After any other block it tries the next, or else looks for the next member.
 */
#include "recording/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/say.h"
#include "base/units.h"
#include "recording/gunzip.h"
#include "recording/seekable.h"

#define HEADER_LIMIT 65536
#define HEADER_MEMBER_LIMIT 256 /* of what gcbpf writes */
/* An empty message is two bytes in the file and a whole struct in memory. */
#define UNPACKED_LIMIT (64 << 20)
#define MALLOC_OVERHEAD 32
/* The writer gives large blocks zlib's fastest level, which stays below this even on zeros. */
#define MOST_EXPANSION 300
#define EXPANSION_GRACE (4 << 20)

struct reader {
	const char *name;
	struct gunzip *gunzip;
	FILE *copy; /* of the rest of a pipe, once that has to be read twice */
	struct reader_status status;
	bool has_header, has_checksums, has_searched;
	/* Offsets in the file. */
	u64 handed_until, checked_until, vouched_until, member_start, furthest;
	GByteArray *packed;
	ProtobufCMessage *message;
	ProtobufCAllocator allocator;
	size_t unpacked_bytes;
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

	reader->gunzip = gunzip_new(file);
	reader->name = name;
	reader->packed = g_byte_array_new();
	reader->allocator = (ProtobufCAllocator){reader_allocate, reader_release, reader};
	return reader;
}

void reader_free(struct reader *reader)
{
	gunzip_free(reader->gunzip);
	g_clear_pointer(&reader->copy, fclose);
	g_byte_array_unref(reader->packed);
	protobuf_c_message_free_unpacked(reader->message, &reader->allocator);
	g_free(reader);
}

const struct reader_status *reader_status(const struct reader *reader)
{
	return &reader->status;
}

u64 reader_offset(const struct reader *reader)
{
	return gunzip_offset(reader->gunzip);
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
	reader->status.failed = true;
}

/* False, after saying why, once reading must stop. */
static bool reader_may_go_on(struct reader *reader, const struct gunzip *gunzip)
{
	reader->furthest = MAX(reader->furthest, gunzip_offset(gunzip));
	if (reader->status.failed)
		return false;
	if (ferror(gunzip->file))
		say_error("cannot read %s: %s", reader->name, g_strerror(errno));
	else if (MAX(gunzip->inflated_bytes, gunzip->consumed_bytes) >
		 EXPANSION_GRACE + MOST_EXPANSION * reader->furthest)
		say_error("%s expands over %d times, which no recording does; it was not read "
			  "further",
			  reader->name, MOST_EXPANSION);
	else
		return true;
	reader->status.failed = true;
	return false;
}

/* Leaves `packed` empty if there is no message of a possible length. */
static bool reader_fetch(struct gunzip *gunzip, GByteArray *packed, size_t limit)
{
	u64 length = 0;
	u8 byte = 0x80;

	for (int shift = 0; byte & 0x80 && shift < 35 && gunzip_read(gunzip, &byte, 1); shift += 7)
		length |= (u64)(byte & 0x7f) << shift;
	if (length && length <= limit && !(byte & 0x80) &&
	    gunzip_read(gunzip, g_byte_array_set_size(packed, length)->data, length))
		gunzip_finish_read(gunzip);
	else
		g_byte_array_set_size(packed, 0);
	return packed->len;
}

static bool reader_make_seekable(struct reader *reader)
{
	struct gunzip *gunzip = reader->gunzip;

	if (ftell(gunzip->file) >= 0)
		return true;
	reader->copy = seekable_copy(gunzip->file, reader->name);
	reader->status.failed = !reader->copy;
	gunzip->file = reader->copy ? reader->copy : gunzip->file;
	return reader->copy;
}

/* Looks ahead to the end of the member, to learn how much of it can be vouched for. */
static void reader_check_member(struct reader *reader)
{
	struct gunzip *ahead = gunzip_copy(reader->gunzip), *flushed = NULL;
	g_autoptr(GByteArray) packed = g_byte_array_new();

	while (!reader->has_checksums && ahead->state == GUNZIP_FLUSHED &&
	       reader_may_go_on(reader, ahead)) {
		g_clear_pointer(&flushed, gunzip_free);
		flushed = gunzip_copy(ahead);
		reader_fetch(ahead, packed, FORMAT_MESSAGE_LIMIT);
	}
	while (reader_may_go_on(reader, ahead) && gunzip_skip(ahead))
		;
	reader->checked_until = gunzip_offset(ahead);
	if (ahead->state == GUNZIP_MEMBER_END) {
		reader->vouched_until = reader->checked_until;
	} else if (flushed && !gunzip_fails_only_crc(ahead)) {
		reader->vouched_until = gunzip_offset(flushed);
		reader->status.is_unchecked = true;
	} else if (flushed && !reader->has_searched) {
		reader->has_searched = true; /* it is slow */
		if (gunzip_has_flip_after(ahead, flushed))
			reader->vouched_until = gunzip_offset(flushed);
	}
	g_clear_pointer(&flushed, gunzip_free);
	gunzip_return(reader->gunzip, ahead);
}

/* Of what was fetched last, even if that was no message. */
static bool reader_is_vouched_for(struct reader *reader)
{
	const GByteArray *packed = reader->packed;
	enum gunzip_state state = reader->gunzip->state;
	size_t bytes = packed->len - sizeof(struct format_checksum);

	if (packed->len >= sizeof(struct format_checksum) &&
	    !memcmp(packed->data + bytes, format_checksum(packed->data, bytes).bytes,
		    sizeof(struct format_checksum)))
		return true;
	if (state >= GUNZIP_MEMBER_END)
		return state == GUNZIP_MEMBER_END;
	if (reader_offset(reader) > reader->checked_until && reader_make_seekable(reader))
		reader_check_member(reader);
	return !reader->status.failed && reader_offset(reader) <= reader->vouched_until &&
	       (packed->len || reader->vouched_until == reader->checked_until);
}

static void *reader_unpack(struct reader *reader, const ProtobufCMessageDescriptor *type)
{
	protobuf_c_message_free_unpacked(reader->message, &reader->allocator);
	reader->unpacked_bytes = 0;
	reader->message = protobuf_c_message_unpack(type, &reader->allocator, reader->packed->len,
						    reader->packed->data);
	return reader->message;
}

static bool reader_find_member(struct reader *reader, u64 before)
{
	if (!gunzip_find_member(reader->gunzip, MAX(reader->handed_until, reader->member_start + 1),
				before))
		return false;
	reader->member_start = reader_offset(reader);
	reader->checked_until = reader->vouched_until = 0;
	return true;
}

/* The blocks can do without it, if they have a member of their own. */
static const Recording__Header *reader_skip_header(struct reader *reader, bool has_magic)
{
	static const Recording__Header unknown = RECORDING__HEADER__INIT;
	bool is_cut = reader->gunzip->state == GUNZIP_EOF;

	if (!reader_may_go_on(reader, reader->gunzip))
		return NULL;
	reader->has_header = reader->has_checksums =
		reader_find_member(reader, HEADER_MEMBER_LIMIT);
	if (reader->has_header)
		return &unknown;
	if (is_cut || has_magic)
		say_error("%s is %s, so it holds no recording", reader->name,
			  !reader->furthest ? "empty"
			  : is_cut	    ? "cut short before its header ends"
					    : "damaged from its header on");
	else
		reader_reject(reader, "no header");
	reader->status.failed = true;
	return NULL;
}

const Recording__Header *reader_header(struct reader *reader)
{
	const Recording__Preamble *preamble =
		reader_fetch(reader->gunzip, reader->packed, HEADER_LIMIT)
			? reader_unpack(reader, &recording__preamble__descriptor)
			: NULL;
	bool has_magic = preamble && !strcmp(preamble->magic, FORMAT_MAGIC) && preamble->version;
	const Recording__Header *header;

	if (!has_magic || !reader_is_vouched_for(reader))
		return reader_skip_header(reader, has_magic);
	if (preamble->version > FORMAT_VERSION) {
		say_error(
			"%s has format version %u and this gcbpf reads up to %d; use a newer gcbpf",
			reader->name, preamble->version, FORMAT_VERSION);
		reader->status.failed = true;
		return NULL;
	}
	reader->has_header = true;
	reader->handed_until = reader_offset(reader);
	header = reader_unpack(reader, &recording__header__descriptor);
	if (header)
		reader->has_checksums = header->has_checksums;
	else
		reader_reject(reader, "a header that does not parse");
	return header;
}

static void reader_count_skipped(struct reader *reader, u64 until)
{
	reader->status.skipped_bytes += until - MIN(until, reader->handed_until);
	reader->handed_until = reader_offset(reader);
}

Recording__Block *reader_block(struct reader *reader)
{
	while (!reader->status.failed) {
		u64 start = reader_offset(reader);
		bool is_fetched =
			reader_fetch(reader->gunzip, reader->packed, FORMAT_MESSAGE_LIMIT);

		if (!reader_may_go_on(reader, reader->gunzip))
			break;
		if (reader_is_vouched_for(reader)) {
			reader_count_skipped(reader, start);
			reader->status.is_at_member_end =
				reader->gunzip->state == GUNZIP_MEMBER_END;
			if (is_fetched && reader_unpack(reader, &recording__block__descriptor))
				return (Recording__Block *)reader->message;
			reader_reject(reader, is_fetched ? "a block that does not parse"
							 : "a block of an impossible length");
		} else if (!(reader->has_checksums && reader->gunzip->state == GUNZIP_FLUSHED) &&
			   !reader->status.failed && !reader_find_member(reader, G_MAXUINT64)) {
			reader_count_skipped(reader, reader_offset(reader));
			reader_may_go_on(reader, reader->gunzip);
			break;
		}
	}
	return NULL;
}
