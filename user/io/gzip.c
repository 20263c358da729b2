#include "io/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "types.h"

#define GZIP_WINDOW (MAX_WBITS + 16)

GBytes *gzip_bytes(GBytes *plain)
{
	z_stream stream = {.next_in = g_bytes_get_data(plain, NULL),
			   .avail_in = g_bytes_get_size(plain)};
	u8 *packed;

	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("out of memory");
	stream.avail_out = deflateBound(&stream, stream.avail_in);
	stream.next_out = packed = g_malloc(stream.avail_out);
	deflate(&stream, Z_FINISH);
	deflateEnd(&stream);
	return g_bytes_new_take(g_realloc(packed, stream.total_out), stream.total_out);
}
