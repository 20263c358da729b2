/* The length that goes before each protobuf message in a stream of them. */
#ifndef IO_VARINT_H
#define IO_VARINT_H

#include "types.h"

struct varint {
	u8 bytes[10];
	u8 length;
};

static inline struct varint varint_of(u64 number)
{
	struct varint varint = {0};

	do {
		varint.bytes[varint.length++] = (number & 0x7f) | (number > 0x7f) << 7;
	} while (number >>= 7);
	return varint;
}

#endif
