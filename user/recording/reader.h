/* Takes the messages out of a file that anyone may have written. */
#ifndef RECORDING_READER_H
#define RECORDING_READER_H

#include <stdio.h>

#include "recording/format.h"

enum reader_state {
	READER_READING,
	READER_ENDED,
	READER_CUT_SHORT,
	READER_FAILED, /* and it has said why */
};

struct reader *reader_new(FILE *file, const char *name);
void reader_free(struct reader *reader);

/* Each message lasts until the next is read. NULL once the state is not READER_READING. */
const Recording__Header *reader_header(struct reader *reader);
Recording__Block *reader_block(struct reader *reader);

enum reader_state reader_state(const struct reader *reader);
u64 reader_offset(const struct reader *reader);

/* Fails, and says that the file is damaged in this way. */
void reader_reject(struct reader *reader, const char *damage);

#endif
