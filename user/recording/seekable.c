#include "recording/seekable.h"

#include <errno.h>

#include "base/say.h"

FILE *seekable_copy(FILE *file, const char *name)
{
	FILE *copy = tmpfile();
	char piece[1 << 16];
	size_t bytes;

	while (copy && (bytes = fread(piece, 1, sizeof(piece), file)) &&
	       fwrite(piece, 1, bytes, copy) == bytes)
		;
	if (copy && !ferror(file) && !ferror(copy) && !fseek(copy, 0, SEEK_SET))
		return copy;
	say_error("cannot copy %s to a temporary file: %s; give it as a file", name,
		  g_strerror(errno));
	if (copy)
		fclose(copy);
	return NULL;
}
