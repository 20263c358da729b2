#include "model/scatter.h"

#include "bucket.h"

#define BUCKETS_PER_ROW 8
#define ROWS (BUCKET_OCTAVES * BUCKETS_PER_OCTAVE / BUCKETS_PER_ROW)

struct row_of_dots {
	GHashTable *dots;
	struct dot *latest; /* the likeliest to be hit again, or NULL */
	int shift;	    /* turns a time into a slot */
};

struct scatter {
	struct row_of_dots rows[ROWS];
	guint dots;
};

struct scatter *scatter_new(void)
{
	return g_new0(struct scatter, 1);
}

static void scatter_free_dot(void *data)
{
	g_ref_string_release(((struct dot *)data)->label);
	g_free(data);
}

static GHashTable *scatter_new_table(void)
{
	return g_hash_table_new_full(g_int64_hash, g_int64_equal, scatter_free_dot, NULL);
}

void scatter_free(struct scatter *scatter)
{
	for (int i = 0; i < ROWS; i++)
		g_clear_pointer(&scatter->rows[i].dots, g_hash_table_unref);
	g_free(scatter);
}

static void scatter_join(struct dot *dot, u64 count, u64 start_ns, u64 duration_ns,
			 const char *label)
{
	dot->count += count;
	if (dot->label && duration_ns <= dot->duration_ns)
		return;
	dot->start_ns = start_ns;
	dot->duration_ns = duration_ns;
	if (!g_strcmp0(dot->label, label))
		return;
	g_clear_pointer(&dot->label, g_ref_string_release);
	dot->label = g_ref_string_new_intern(label);
}

static void scatter_halve(struct scatter *scatter, struct row_of_dots *row)
{
	g_autoptr(GHashTable) old = row->dots;
	GHashTableIter iterator;
	struct dot *dot;

	*row = (struct row_of_dots){scatter_new_table(), NULL, row->shift + 1};
	g_hash_table_iter_init(&iterator, old);
	while (g_hash_table_iter_next(&iterator, (void **)&dot, NULL)) {
		u64 slot = dot->start_ns >> row->shift;
		struct dot *twin = g_hash_table_lookup(row->dots, &slot);

		if (twin) {
			scatter_join(twin, dot->count, dot->start_ns, dot->duration_ns, dot->label);
			scatter->dots--;
		} else {
			g_hash_table_iter_steal(&iterator);
			dot->slot = slot;
			g_hash_table_add(row->dots, dot);
		}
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

void scatter_add(struct scatter *scatter, u64 start_ns, u64 duration_ns, const char *label)
{
	struct row_of_dots *row = &scatter->rows[bucket_of(duration_ns) / BUCKETS_PER_ROW];
	u64 slot = start_ns >> row->shift;

	if (!row->dots)
		row->dots = scatter_new_table();
	if (!row->latest || row->latest->slot != slot)
		row->latest = g_hash_table_lookup(row->dots, &slot);
	if (!row->latest) {
		row->latest = g_new0(struct dot, 1);
		row->latest->slot = slot;
		g_hash_table_add(row->dots, row->latest);
		scatter->dots++;
	}
	scatter_join(row->latest, 1, start_ns, duration_ns, label);
	if (scatter->dots > SCATTER_DOTS)
		scatter_thin(scatter, SCATTER_DOTS * 9 / 10);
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
