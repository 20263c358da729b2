/* Takes the whole messages out of a file that anyone may have written, or damaged. */
#ifndef RECORDING_READER_H
#define RECORDING_READER_H

#include <stdio.h>

#include "recording/format.h"

struct reader_status {
	bool failed;	       /* and it has said why */
	u64 skipped_bytes;     /* damaged or cut short, up to the last block or the end */
	bool is_at_member_end; /* after the last block */
	bool is_unchecked;     /* it has given blocks that no checksum covers */
};

struct reader *reader_new(FILE *file, const char *name);
void reader_free(struct reader *reader);

/* Each message lasts until the next is read. NULL at the end, or if it fails. */
const Recording__Header *reader_header(struct reader *reader);
Recording__Block *reader_block(struct reader *reader);

const struct reader_status *reader_status(const struct reader *reader);
u64 reader_offset(const struct reader *reader);

/* Fails, and says that the file is damaged in this way. */
void reader_reject(struct reader *reader, const char *damage);

#endif
