/* Inflates gzip members, tells where their writer flushed, and finds the next one after damage. */
#ifndef RECORDING_GUNZIP_H
#define RECORDING_GUNZIP_H

#include <stdio.h>
#include <zlib.h>

#include "types.h"

/* Where the last byte that was read leaves it. */
enum gunzip_state {
	GUNZIP_INSIDE,
	GUNZIP_FLUSHED,
	GUNZIP_MEMBER_END, /* and the member's CRC holds */
	GUNZIP_EOF,	   /* from here on, reads fail */
	GUNZIP_BROKEN,
};

struct gunzip {
	FILE *file;
	enum gunzip_state state;
	z_stream zlib;
	u64 read_bytes;			    /* the offset of the end of `input` */
	u64 consumed_bytes, inflated_bytes; /* what is read twice counts twice */
	size_t filled;
	u8 input[1 << 16];
};

struct gunzip *gunzip_new(FILE *file);
void gunzip_free(struct gunzip *gunzip);

/* To look ahead in a seekable file. gunzip_return() frees the copy, and puts the file back. */
struct gunzip *gunzip_copy(struct gunzip *gunzip);
void gunzip_return(struct gunzip *gunzip, struct gunzip *copy);

u64 gunzip_offset(const struct gunzip *gunzip);
bool gunzip_read(struct gunzip *gunzip, u8 *into, size_t bytes);

/* Goes through a flush or a member's end, if that comes before the next byte. */
void gunzip_finish_read(struct gunzip *gunzip);

/* Drops up to 64 kB, but not past the member's end. False once there is no more of it. */
bool gunzip_skip(struct gunzip *gunzip);

/* Goes on with the first member that starts in this range. A pipe may not get back to `from`. */
bool gunzip_find_member(struct gunzip *gunzip, u64 from, u64 to);

/* Of a broken member: whether it has its right length, so that any of its bytes may be wrong. */
bool gunzip_fails_only_crc(struct gunzip *gunzip);

/* Then: whether flipping one bit after `earlier`, a copy from shortly before, mends the member. */
bool gunzip_has_flip_after(struct gunzip *gunzip, struct gunzip *earlier);

#endif
