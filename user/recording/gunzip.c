#include "recording/gunzip.h"

#include <glib.h>

#include "recording/format.h"

#define MEMBER_START 0x1f8b0800 /* the magic number, deflate, and no flags */
#define FLUSH_BYTES 4		/* of the empty stored block that marks it */
#define AT_DEFLATE_BLOCK 128	/* in z_stream.data_type */
#define LONGEST_SEARCHED_TAIL 4096

struct gunzip *gunzip_new(FILE *file)
{
	struct gunzip *gunzip = g_new0(struct gunzip, 1);

	gunzip->file = file;
	gunzip->zlib.next_in = gunzip->input;
	if (inflateInit2(&gunzip->zlib, FORMAT_GZIP_WINDOW))
		g_error("zlib is out of memory");
	return gunzip;
}

void gunzip_free(struct gunzip *gunzip)
{
	inflateEnd(&gunzip->zlib);
	g_free(gunzip);
}

struct gunzip *gunzip_copy(struct gunzip *gunzip)
{
	struct gunzip *copy = g_memdup2(gunzip, sizeof(*gunzip));

	if (inflateCopy(&copy->zlib, &gunzip->zlib))
		g_error("zlib is out of memory");
	copy->zlib.next_in = copy->input + copy->filled - copy->zlib.avail_in;
	return copy;
}

void gunzip_return(struct gunzip *gunzip, struct gunzip *copy)
{
	fseek(gunzip->file, (long)(gunzip->read_bytes - copy->read_bytes), SEEK_CUR);
	gunzip->consumed_bytes = copy->consumed_bytes;
	gunzip_free(copy);
}

u64 gunzip_offset(const struct gunzip *gunzip)
{
	return gunzip->read_bytes - gunzip->zlib.avail_in;
}

static bool gunzip_has_input(struct gunzip *gunzip)
{
	size_t bytes;

	if (gunzip->zlib.avail_in)
		return true;
	bytes = fread(gunzip->input, 1, sizeof(gunzip->input), gunzip->file);
	if (!bytes)
		return false;
	gunzip->zlib.next_in = gunzip->input;
	gunzip->zlib.avail_in = gunzip->filled = bytes;
	gunzip->read_bytes += bytes;
	return true;
}

/* As it is in the file, or -1. */
static int gunzip_raw_byte(struct gunzip *gunzip)
{
	if (!gunzip_has_input(gunzip))
		return -1;
	gunzip->zlib.avail_in--;
	return *gunzip->zlib.next_in++;
}

static void gunzip_seek(struct gunzip *gunzip, u64 offset)
{
	u64 back = gunzip->read_bytes - offset;

	if (back > gunzip->filled) {
		if (fseek(gunzip->file, -(long)back, SEEK_CUR))
			return;
		gunzip->read_bytes = offset;
		gunzip->filled = back = 0;
	}
	gunzip->zlib.next_in = gunzip->input + gunzip->filled - back;
	gunzip->zlib.avail_in = back;
}

/* Inflates up to the end of a deflate block. False if it could do nothing. */
static bool gunzip_step(struct gunzip *gunzip)
{
	z_stream *zlib = &gunzip->zlib;
	bool has_input = gunzip_has_input(gunzip);
	uInt input = zlib->avail_in, room = zlib->avail_out;
	int result;

	if (gunzip->state == GUNZIP_MEMBER_END)
		inflateReset(zlib);
	result = inflate(zlib, Z_BLOCK);
	gunzip->consumed_bytes += input - zlib->avail_in;
	gunzip->inflated_bytes += room - zlib->avail_out;
	/* Passing a block's end, zlib may take no input, and then calls that no progress. */
	if (result == Z_OK || (result == Z_BUF_ERROR && zlib->data_type & AT_DEFLATE_BLOCK))
		gunzip->state = GUNZIP_INSIDE;
	else if (result == Z_STREAM_END)
		gunzip->state = GUNZIP_MEMBER_END;
	else if (result != Z_BUF_ERROR)
		gunzip->state = GUNZIP_BROKEN;
	else if (!has_input)
		gunzip->state = GUNZIP_EOF;
	return result == Z_OK || zlib->data_type & AT_DEFLATE_BLOCK;
}

bool gunzip_read(struct gunzip *gunzip, u8 *into, size_t bytes)
{
	gunzip->zlib.next_out = into;
	gunzip->zlib.avail_out = bytes;
	while (gunzip->zlib.avail_out && gunzip->state < GUNZIP_EOF)
		gunzip_step(gunzip);
	return !gunzip->zlib.avail_out;
}

void gunzip_finish_read(struct gunzip *gunzip)
{
	u64 boundary = gunzip->zlib.data_type & AT_DEFLATE_BLOCK ? gunzip_offset(gunzip) : 0;

	while (gunzip->state == GUNZIP_INSIDE && gunzip_step(gunzip)) {
		if (gunzip->state != GUNZIP_INSIDE || !(gunzip->zlib.data_type & AT_DEFLATE_BLOCK))
			continue;
		if (boundary && gunzip_offset(gunzip) - boundary >= FLUSH_BYTES)
			gunzip->state = GUNZIP_FLUSHED;
		boundary = gunzip_offset(gunzip);
	}
}

bool gunzip_skip(struct gunzip *gunzip)
{
	static u8 dropped[1 << 16];

	gunzip->zlib.next_out = dropped;
	gunzip->zlib.avail_out = sizeof(dropped);
	if (gunzip->state < GUNZIP_MEMBER_END)
		gunzip_step(gunzip);
	return gunzip->state < GUNZIP_MEMBER_END;
}

bool gunzip_find_member(struct gunzip *gunzip, u64 from, u64 to)
{
	u32 last = 0;
	int byte;

	gunzip_seek(gunzip, MIN(from, gunzip->read_bytes));
	while (last != MEMBER_START) {
		if (gunzip_offset(gunzip) >= to || (byte = gunzip_raw_byte(gunzip)) < 0)
			return false;
		last = last << 8 | byte;
	}
	gunzip_seek(gunzip, gunzip_offset(gunzip) - sizeof(last));
	gunzip->state = GUNZIP_MEMBER_END;
	return true;
}

bool gunzip_fails_only_crc(struct gunzip *gunzip)
{
	u32 length = 0;

	for (int shift = 0; shift < 32; shift += 8)
		length |= (u32)(gunzip_raw_byte(gunzip) & 0xff) << shift;
	return gunzip->state == GUNZIP_BROKEN && length == (u32)gunzip->zlib.total_out;
}

bool gunzip_has_flip_after(struct gunzip *gunzip, struct gunzip *earlier)
{
	static u8 tail[LONGEST_SEARCHED_TAIL], dropped[1 << 16];
	u64 bytes = gunzip_offset(gunzip) - gunzip_offset(earlier);
	bool is_mended = false;

	if (bytes > sizeof(tail))
		return false;
	gunzip_seek(gunzip, gunzip_offset(earlier));
	for (u64 i = 0; i < bytes; i++)
		tail[i] = gunzip_raw_byte(gunzip);
	for (u64 bit = 8 * bytes; bit-- > 0 && !is_mended;) {
		z_stream trial;

		if (inflateCopy(&trial, &earlier->zlib))
			g_error("zlib is out of memory");
		trial.next_in = tail;
		trial.avail_in = bytes;
		trial.next_out = dropped;
		trial.avail_out = sizeof(dropped);
		tail[bit / 8] ^= 1 << bit % 8;
		is_mended = inflate(&trial, Z_FINISH) == Z_STREAM_END;
		tail[bit / 8] ^= 1 << bit % 8;
		inflateEnd(&trial);
	}
	return is_mended;
}
