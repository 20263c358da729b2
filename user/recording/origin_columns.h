/* The Origins of include/recording.proto: writing, checking and reading their rows. */
#ifndef RECORDING_ORIGIN_COLUMNS_H
#define RECORDING_ORIGIN_COLUMNS_H

#include "recording/builder.h"
#include "recording/restore.h"

/* In the order of its fields. Each use of the message has those up to some point. */
enum origin_column {
	ORIGIN_COLUMN_KIND,
	ORIGIN_COLUMN_NAME,
	ORIGIN_COLUMN_CAUSE,
	ORIGIN_COLUMN_THREAD,
	ORIGIN_COLUMN_STACK,
	ORIGIN_COLUMN_SAMPLES,
	ORIGIN_COLUMN_COUNT,
	ORIGIN_COLUMN_SUM,
	ORIGIN_COLUMN_PAUSED,
	ORIGIN_COLUMN_BYTES,
	ORIGIN_COLUMNS_OF_TOTALS,
	ORIGIN_COLUMN_EVENT = ORIGIN_COLUMNS_OF_TOTALS,
	ORIGIN_COLUMNS_OF_SPANS,
	ORIGIN_COLUMN_PROCESS = ORIGIN_COLUMNS_OF_SPANS,
	ORIGIN_COLUMN_TID,
	ORIGIN_COLUMN_OWN_THREAD,
	ORIGIN_COLUMN_TIME,
	ORIGIN_COLUMNS,
};

struct origin_cells {
	u64 at[ORIGIN_COLUMNS];
};

/* The columns of totals, with times in this unit. */
struct origin_cells origin_columns_row(struct builder *builder, const struct origin *origin,
				       u64 unit_ns);

/* From the first `columns` of each row, which it takes out of the array. NULL if it is empty. */
Recording__Origins *origin_columns_pack(struct builder *builder, GArray *rows, int columns);

/* `origins` may be NULL. */
bool origin_columns_verify(const Recording__Block *block, const Recording__Origins *origins,
			   int columns);

/* It lasts as long as the block. */
struct origin origin_columns_at(const struct restore *restore, const Recording__Origins *origins,
				size_t row, u64 unit_ns);

#endif
