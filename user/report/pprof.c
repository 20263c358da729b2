#include "report/pprof.h"

#include <string.h>

#include "io/sink.h"
#include "model/origin_list.h"
#include "profile.pb-c.h"
#include "recording/format.h"
#include "report/outline.h"

#define SUM(member) offsetof(struct origin_sums, member)
#define MAPPING_ID 1
#define MOST_LABELS 5

/* The first of a kind is the one to open on. */
static const struct {
	const char *name, *unit;
	enum origin_kind kind;
	size_t offset;
} measures[] = {
	{"gc_time", "nanoseconds", ORIGIN_TRIGGER, SUM(sum_ns)},
	{"paused", "nanoseconds", ORIGIN_TRIGGER, SUM(paused_ns)},
	{"collections", "count", ORIGIN_TRIGGER, SUM(count)},
	{"late", "nanoseconds", ORIGIN_LATE, SUM(sum_ns)},
	{"alloc_space", "bytes", ORIGIN_ALLOCATION, SUM(bytes)},
};

/* A repeated field whose items are found by a text. */
struct list {
	GPtrArray *items;
	GHashTable *ids;
};

struct pprof {
	struct list strings, functions, locations;
	GPtrArray *samples, *owned;
};

static struct list pprof_new_list(void)
{
	return (struct list){g_ptr_array_new(),
			     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

static void pprof_free_list(struct list *list)
{
	g_ptr_array_unref(list->items);
	g_hash_table_unref(list->ids);
}

static void *pprof_keep(struct pprof *pprof, const void *data, size_t bytes)
{
	void *copy = g_memdup2(data, bytes);

	g_ptr_array_add(pprof->owned, copy);
	return copy;
}

/* The ID of the item with this key, which is a copy of `item` if it is new. */
static u64 pprof_enter(struct pprof *pprof, struct list *list, const char *key, const void *item,
		       size_t bytes)
{
	const u64 id = GPOINTER_TO_UINT(g_hash_table_lookup(list->ids, key));

	if (id)
		return id;
	g_ptr_array_add(list->items, pprof_keep(pprof, item, bytes));
	g_hash_table_insert(list->ids, g_strdup(key), GUINT_TO_POINTER(list->items->len));
	return list->items->len;
}

static u64 pprof_string(struct pprof *pprof, const char *text)
{
	return pprof_enter(pprof, &pprof->strings, text, text, strlen(text) + 1) - 1;
}

static u64 pprof_location(struct pprof *pprof, const struct call *call)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Line line = PPROF__LINE__INIT;
	char key[64];
	u64 id;

	function.id = pprof->functions.items->len + 1;
	function.name = pprof_string(pprof, call->function);
	function.file = pprof_string(pprof, call->file);
	g_snprintf(key, sizeof(key), "%u %u", (u32)function.name, (u32)function.file);
	line.function = pprof_enter(pprof, &pprof->functions, key, &function, sizeof(function));
	line.line = call->line;
	location.id = pprof->locations.items->len + 1;
	location.mapping = MAPPING_ID;
	g_snprintf(key, sizeof(key), "%u %u", (u32)line.function, call->line);
	id = pprof_enter(pprof, &pprof->locations, key, &location, sizeof(location));
	if (id == location.id)
		((Pprof__Location *)pprof->locations.items->pdata[id - 1])->line =
			pprof_keep(pprof, &line, sizeof(line));
	return id;
}

static void pprof_add_label(struct pprof *pprof, Pprof__Sample *sample, const char *key,
			    const char *value)
{
	Pprof__Label label = PPROF__LABEL__INIT;

	if (!value || !*value)
		return;
	label.key = pprof_string(pprof, key);
	label.value = pprof_string(pprof, value);
	sample->labels[sample->n_labels++] = pprof_keep(pprof, &label, sizeof(label));
}

static void pprof_add_sample(void *context, const char *service, const struct origin *origin,
			     const struct outline *outline)
{
	u64 locations[G_N_ELEMENTS(outline->calls)], values[G_N_ELEMENTS(measures)] = {0};
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	struct pprof *pprof = context;

	for (u32 i = 0; i < outline->depth; i++)
		locations[i] = pprof_location(pprof, &outline->calls[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(measures); i++)
		if (measures[i].kind == origin->kind)
			values[i] = G_STRUCT_MEMBER(u64, &origin->sums, measures[i].offset);
	sample.n_locations = outline->depth;
	sample.locations = pprof_keep(pprof, locations, outline->depth * sizeof(u64));
	sample.n_values = G_N_ELEMENTS(values);
	sample.values = pprof_keep(pprof, values, sizeof(values));
	sample.labels = pprof_keep(pprof, (void *[MOST_LABELS]){0}, MOST_LABELS * sizeof(void *));
	pprof_add_label(pprof, &sample, "kind", origin_list_role_name(origin_list_role(origin)));
	pprof_add_label(pprof, &sample, "name", origin->name);
	pprof_add_label(pprof, &sample, "cause", origin->cause);
	pprof_add_label(pprof, &sample, "thread", origin->thread);
	pprof_add_label(pprof, &sample, "service", service);
	g_ptr_array_add(pprof->samples, pprof_keep(pprof, &sample, sizeof(sample)));
}

static void pprof_append_gzip(GString *out, const Pprof__Profile *profile)
{
	const size_t start = out->len, bytes = pprof__profile__get_packed_size(profile);
	g_autofree u8 *packed = g_malloc(bytes);
	gz_header header = {.comment = (u8 *)SINK_GZIP_COMMENT};
	z_stream zlib = {.next_in = packed, .avail_in = pprof__profile__pack(profile, packed)};

	if (deflateInit2(&zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED, FORMAT_GZIP_WINDOW, 8,
			 Z_DEFAULT_STRATEGY))
		g_error("zlib is out of memory");
	deflateSetHeader(&zlib, &header);
	zlib.avail_out = deflateBound(&zlib, bytes);
	zlib.next_out = (u8 *)g_string_set_size(out, start + zlib.avail_out)->str + start;
	deflate(&zlib, Z_FINISH);
	g_string_truncate(out, start + zlib.total_out);
	deflateEnd(&zlib);
}

void pprof_append(GString *out, const struct analysis *analysis, enum origin_kind kind)
{
	g_autoptr(GPtrArray) samples = g_ptr_array_new();
	g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
	struct pprof pprof = {pprof_new_list(), pprof_new_list(), pprof_new_list(), samples, owned};
	Pprof__Mapping mapping = PPROF__MAPPING__INIT, *mappings = &mapping;
	Pprof__Measure *items[G_N_ELEMENTS(measures)];
	Pprof__Profile profile = PPROF__PROFILE__INIT;

	pprof_string(&pprof, "");
	for (size_t i = 0; i < G_N_ELEMENTS(measures); i++) {
		Pprof__Measure item = PPROF__MEASURE__INIT;

		item.name = pprof_string(&pprof, measures[i].name);
		item.unit = pprof_string(&pprof, measures[i].unit);
		items[i] = pprof_keep(&pprof, &item, sizeof(item));
		if (measures[i].kind == kind && !profile.default_measure)
			profile.default_measure = item.name;
	}
	for (int each = 0; each < ORIGIN_KINDS; each++)
		outline_each(analysis, each, pprof_add_sample, &pprof);
	mapping.id = MAPPING_ID;
	mapping.file = pprof_string(&pprof, ((struct source *)analysis->sources->data)->name);
	mapping.has_functions = mapping.has_files = mapping.has_lines = true;
	profile.n_measures = G_N_ELEMENTS(items);
	profile.measures = items;
	profile.n_mappings = 1;
	profile.mappings = &mappings;
	profile.start_ns = analysis->snapshot->start_ns;
	profile.duration_ns = analysis->snapshot->elapsed_ns;
	FORMAT_LEND(profile, samples, samples);
	FORMAT_LEND(profile, locations, pprof.locations.items);
	FORMAT_LEND(profile, functions, pprof.functions.items);
	FORMAT_LEND(profile, strings, pprof.strings.items);
	pprof_append_gzip(out, &profile);
	pprof_free_list(&pprof.strings);
	pprof_free_list(&pprof.functions);
	pprof_free_list(&pprof.locations);
}
