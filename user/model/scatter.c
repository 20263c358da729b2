#include "model/scatter.h"

#include "bucket.h"

#define BUCKETS_PER_ROW 8
#define LENGTHS (BUCKET_OCTAVES * BUCKETS_PER_OCTAVE / BUCKETS_PER_ROW)
#define ROWS (2 * LENGTHS) /* of pauses, then of stalls */

struct row_of_dots {
	GHashTable *dots;
	int shift; /* turns a time into a slot */
};

struct scatter {
	struct row_of_dots rows[ROWS];
	guint dots;
	struct dot *longest[LONGEST_PAUSES]; /* in no row; longest first, and NULL past the last */
};

struct scatter *scatter_new(void)
{
	return g_new0(struct scatter, 1);
}

static void scatter_free_dot(void *data)
{
	g_clear_pointer(&((struct dot *)data)->label, g_ref_string_release);
	g_free(data);
}

void scatter_free(struct scatter *scatter)
{
	for (int i = 0; i < ROWS; i++)
		g_clear_pointer(&scatter->rows[i].dots, g_hash_table_unref);
	for (int i = 0; i < LONGEST_PAUSES; i++)
		g_clear_pointer(&scatter->longest[i], scatter_free_dot);
	g_free(scatter);
}

/* Of two dots in one slot the longer stays, and stands for both. Returns whether this one did. */
static bool scatter_place(struct scatter *scatter, struct dot *dot)
{
	struct row_of_dots *row = &scatter->rows[bucket_of(dot->duration_ns) / BUCKETS_PER_ROW +
						 (dot->type == SPAN_STALL ? LENGTHS : 0)];
	struct dot *twin;

	if (!row->dots)
		row->dots =
			g_hash_table_new_full(g_int64_hash, g_int64_equal, scatter_free_dot, NULL);
	dot->slot = dot->start_ns >> row->shift;
	twin = g_hash_table_lookup(row->dots, dot);
	if (twin && twin->duration_ns >= dot->duration_ns) {
		twin->count += dot->count;
		scatter_free_dot(dot);
		return false;
	}
	dot->count += twin ? twin->count : 0;
	scatter->dots += g_hash_table_add(row->dots, dot);
	return true;
}

static void scatter_halve(struct scatter *scatter, struct row_of_dots *row)
{
	g_autoptr(GHashTable) old = g_steal_pointer(&row->dots);
	GHashTableIter iterator;
	void *dot;

	row->shift++;
	scatter->dots -= g_hash_table_size(old);
	g_hash_table_iter_init(&iterator, old);
	while (g_hash_table_iter_next(&iterator, &dot, NULL)) {
		g_hash_table_iter_steal(&iterator);
		scatter_place(scatter, dot);
	}
}

static void scatter_thin(struct scatter *scatter, guint most)
{
	while (scatter->dots > most) {
		struct row_of_dots *fullest = NULL;
		guint its_dots = 1;

		for (struct row_of_dots *row = scatter->rows; row < scatter->rows + ROWS; row++) {
			if (row->dots && g_hash_table_size(row->dots) > its_dots) {
				its_dots = g_hash_table_size(row->dots);
				fullest = row;
			}
		}
		if (!fullest)
			return;
		scatter_halve(scatter, fullest);
	}
}

struct dot *scatter_add(struct scatter *scatter, enum span_type type, u64 start_ns, u64 duration_ns)
{
	struct dot *dot = g_new(struct dot, 1), *loose = dot;

	*dot = (struct dot){0, 1, start_ns, duration_ns, type};
	if (scatter->dots >= SCATTER_DOTS - LONGEST_PAUSES)
		scatter_thin(scatter, SCATTER_DOTS * 9 / 10);
	for (int i = 0; type == SPAN_PAUSE && loose && i < LONGEST_PAUSES; i++) {
		struct dot *held = scatter->longest[i];

		if (!held || duration_ns > held->duration_ns) {
			scatter->longest[i] = loose;
			loose = held;
		}
	}
	if (loose == dot)
		return scatter_place(scatter, dot) ? dot : NULL;
	if (loose)
		scatter_place(scatter, loose);
	return dot;
}

static int scatter_compare(const void *left, const void *right)
{
	u64 a = (*(struct dot *const *)left)->start_ns, b = (*(struct dot *const *)right)->start_ns;

	return (a > b) - (a < b);
}

GPtrArray *scatter_dots(struct scatter *scatter, guint most)
{
	GPtrArray *dots = g_ptr_array_new();
	GHashTableIter iterator;
	void *dot;

	scatter_thin(scatter, most);
	for (int i = 0; i < LONGEST_PAUSES && scatter->longest[i]; i++)
		g_ptr_array_add(dots, scatter->longest[i]);
	for (int i = 0; i < ROWS; i++) {
		if (!scatter->rows[i].dots)
			continue;
		g_hash_table_iter_init(&iterator, scatter->rows[i].dots);
		while (g_hash_table_iter_next(&iterator, &dot, NULL))
			g_ptr_array_add(dots, dot);
	}
	g_ptr_array_sort(dots, scatter_compare);
	return dots;
}
