#include "recording/origin_columns.h"

#define MOST_ROWS (4 * FORMAT_TABLE_LIMIT)

#define FIELD(type, origins, column, offset) \
	G_STRUCT_MEMBER(type, origins, recording__origins__descriptor.fields[column].offset)
#define LENGTH(origins, column) FIELD(size_t, origins, column, quantifier_offset)
#define ITEMS(origins, column) FIELD(u64 *, origins, column, offset)

/* These are stored as changes from the row before. */
static bool origin_columns_is_change(enum origin_column column)
{
	return column == ORIGIN_COLUMN_EVENT || column == ORIGIN_COLUMN_TIME;
}

struct origin_cells origin_columns_row(struct builder *builder, const struct origin *origin,
				       u64 unit_ns)
{
	const u32 stack = origin->stack ? builder_stack(builder, origin->stack) : 0;
	const struct origin kept = origin->stack && !stack ? origin_as_other(origin) : *origin;
	struct origin_cells row = {{
		[ORIGIN_COLUMN_KIND] = kept.kind * 2 + kept.is_explicit,
		[ORIGIN_COLUMN_STACK] = stack,
		[ORIGIN_COLUMN_SAMPLES] = kept.sums.samples,
		[ORIGIN_COLUMN_COUNT] = kept.sums.count,
		[ORIGIN_COLUMN_SUM] = kept.sums.sum_ns / unit_ns,
		[ORIGIN_COLUMN_PAUSED] = kept.sums.paused_ns / unit_ns,
		[ORIGIN_COLUMN_BYTES] = kept.sums.bytes,
	}};

	row.at[ORIGIN_COLUMN_NAME] = builder_string(builder, kept.name);
	row.at[ORIGIN_COLUMN_CAUSE] = builder_string(builder, kept.cause);
	row.at[ORIGIN_COLUMN_THREAD] = builder_string(builder, kept.thread);
	return row;
}

Recording__Origins *origin_columns_pack(struct builder *builder, GArray *rows, int columns)
{
	const struct origin_cells *row = (const void *)rows->data;
	g_autofree u64 *items = g_new(u64, rows->len + 1);
	Recording__Origins *origins;

	if (!rows->len)
		return NULL;
	origins = builder_message(builder, &recording__origins__descriptor);
	for (int column = 0; column < columns; column++) {
		for (guint i = 0; i < rows->len; i++)
			items[i] =
				row[i].at[column] -
				(i && origin_columns_is_change(column) ? row[i - 1].at[column] : 0);
		LENGTH(origins, column) = rows->len;
		ITEMS(origins, column) = builder_copy(builder, items, rows->len * sizeof(u64));
	}
	g_array_set_size(rows, 0);
	return origins;
}

/* What its numbers must stay below. */
static u64 origin_columns_limit(const Recording__Block *block, enum origin_column column)
{
	switch (column) {
	case ORIGIN_COLUMN_KIND:
		return 2 * ORIGIN_KINDS;
	case ORIGIN_COLUMN_NAME ... ORIGIN_COLUMN_THREAD:
	case ORIGIN_COLUMN_OWN_THREAD:
		return block->n_strings;
	case ORIGIN_COLUMN_STACK:
		return 1 +
		       (block->stacks ? block->stacks->known_stacks + block->stacks->n_stacks : 0);
	case ORIGIN_COLUMN_EVENT:
		return 1 + (block->events ? block->events->n_track : 0);
	case ORIGIN_COLUMN_PROCESS:
		return block->n_processes;
	default:
		return FORMAT_TIME_LIMIT;
	}
}

bool origin_columns_verify(const Recording__Block *block, const Recording__Origins *origins,
			   int columns)
{
	for (int column = 0; origins && column < columns; column++) {
		const u64 limit = origin_columns_limit(block, column);
		u64 number = 0;

		if (LENGTH(origins, column) != origins->n_kind || origins->n_kind > MOST_ROWS)
			return false;
		for (size_t i = 0; i < origins->n_kind; i++) {
			const u64 item = ITEMS(origins, column)[i];

			number = item + (origin_columns_is_change(column) ? number : 0);
			if (number >= limit || (column != ORIGIN_COLUMN_TIME && item >= limit))
				return false;
		}
	}
	return true;
}

struct origin origin_columns_at(const struct restore *restore, const Recording__Origins *origins,
				size_t row, u64 unit_ns)
{
	const u64 stack = origins->stack[row];
	const struct origin origin = {
		origins->kind[row] / 2,
		origins->kind[row] % 2,
		restore->strings[origins->name[row]],
		restore->strings[origins->cause[row]],
		restore->strings[origins->thread[row]],
		stack ? stack_reader_at(restore->stacks, stack - 1) : NULL,
		{origins->samples[row], origins->count[row], origins->sum[row] * unit_ns,
		 origins->paused[row] * unit_ns, origins->bytes[row]},
	};

	return stack && !origin.stack ? origin_as_other(&origin) : origin;
}
