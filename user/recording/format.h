/* What the writer and the reader of include/recording.proto agree on. */
#ifndef RECORDING_FORMAT_H
#define RECORDING_FORMAT_H

#include <zlib.h>

#include "model/event.h"
#include "recording.pb-c.h"

#define FORMAT_MAGIC "gcbpf recording"
#define FORMAT_VERSION 1
#define FORMAT_STOPPING_NAME "time to safepoint" /* even if the views come to call it otherwise */

#define FORMAT_MESSAGE_LIMIT (16 << 20)
#define FORMAT_TABLE_LIMIT 16384 /* of a block's processes, of its paths, and of its tracks */
#define FORMAT_TIME_LIMIT (1ULL << 62)
#define FORMAT_GZIP_WINDOW (15 + 16) /* zlib's way to ask for gzip */

#define TRACK(kind) RECORDING__TRACK__KIND__##kind

/* Makes a GPtrArray a repeated field, for as long as it lasts. */
#define FORMAT_LEND(message, field, array) \
	((message).n_##field = (array)->len, (message).field = (void *)(array)->pdata)

/* Block.checksum as it ends a block, after these bytes. */
struct format_checksum {
	u8 bytes[6];
};

static inline struct format_checksum format_checksum(const u8 *data, size_t bytes)
{
	u32 crc = crc32_z(0, data, bytes);

	return (struct format_checksum){{0x85, 0x01, crc, crc >> 8, crc >> 16, crc >> 24}};
}

/* The numeric fields of Events, in their order. */
enum column {
	COLUMN_TRACK,
	COLUMN_END,
	COLUMN_CYCLE,
	COLUMN_ANCHOR,
	COLUMN_DURATION,
	COLUMN_CHILD,
	COLUMN_CPU,
	COLUMN_SAFEPOINT,
	COLUMN_HEAP_BEFORE,
	COLUMN_HEAP_AFTER,
	COLUMN_AMOUNT,
	COLUMN_ADDRESS,
	COLUMNS,
};

#define TRACK_KINDS (TRACK(SWITCH) + 1)

static inline bool format_has_column(Recording__Track__Kind kind, enum column column)
{
	enum {
		ALL = 1 << COLUMN_TRACK | 1 << COLUMN_END | 1 << COLUMN_CYCLE,
		TIMED = ALL | 1 << COLUMN_ANCHOR | 1 << COLUMN_DURATION,
		SPAN = TIMED | 1 << COLUMN_CHILD | 1 << COLUMN_CPU,
		HEAP = 1 << COLUMN_HEAP_BEFORE | 1 << COLUMN_HEAP_AFTER,
	};
	static const u32 columns[TRACK_KINDS] = {
		[TRACK(SPAN)] = SPAN,
		[TRACK(STOP)] = SPAN | HEAP | 1 << COLUMN_SAFEPOINT,
		[TRACK(EXPLAINED_STOP)] = SPAN | HEAP | 1 << COLUMN_SAFEPOINT,
		[TRACK(CYCLE)] = TIMED | HEAP | 1 << COLUMN_AMOUNT,
		[TRACK(COUNT)] = ALL | 1 << COLUMN_AMOUNT,
		[TRACK(VALUE)] = ALL,
		[TRACK(OBJECT)] = ALL | 1 << COLUMN_AMOUNT | 1 << COLUMN_ADDRESS,
		[TRACK(SWITCH)] = TIMED,
	};

	return columns[kind] >> column & 1;
}

static inline size_t *format_column_length(Recording__Events *events, enum column column)
{
	return G_STRUCT_MEMBER_P(events,
				 recording__events__descriptor.fields[column].quantifier_offset);
}

static inline u64 **format_column_items(Recording__Events *events, enum column column)
{
	return G_STRUCT_MEMBER_P(events, recording__events__descriptor.fields[column].offset);
}

/* How many numbers a Row of this table has. They lead the entry's payload. */
static inline size_t format_row_length(enum table table)
{
	static const size_t lengths[TABLES] = {2, 1, 2 * GCBPF_TYPE_EVENTS, MEMORY_KINDS, 1};

	return lengths[table];
}

static inline u64 *format_row_numbers(struct entry *entry)
{
	return G_STRUCT_MEMBER_P(entry, offsetof(struct entry, count));
}

/* The other tables can be rebuilt from events. */
static inline bool format_is_tallied(enum table table)
{
	return table == TABLE_TYPES || table == TABLE_MEMORY;
}

#endif
