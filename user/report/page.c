/* Gathers the figures as JSON. The scripts in page/ draw them. */
#include "report/page.h"

#include "base/array.h"
#include "findings/explain_text.h"
#include "model/group.h"
#include "model/live.h"
#include "output/headline.h"
#include "output/heap_view.h"
#include "report/flame.h"
#include "report/summary.h"

#define MOST_VIEWS 24
#define MOST_BOXES 2000	      /* of a flame graph, which gets fewer if its view has fewer dots */
#define DOTS_OF_MEMBERS 12000 /* shared by the processes of a merged page */

#define EMBED(name, ...)                                                                  \
	__asm__(".pushsection .rodata\n" #name ":\n" __VA_ARGS__ ".byte 0\n.popsection"); \
	extern const char name[] __attribute__((visibility("hidden")))
#define PART(file) ".incbin \"user/report/page/" file "\"\n"

EMBED(page_html, PART("page.html"));
EMBED(page_style, PART("page.css"));
EMBED(page_script, PART("base.js") PART("chart.js") PART("figures.js") PART("flame.js")
			   PART("history.js") PART("main.js"));

struct page {
	const struct analysis *analysis;
	json_object *strings; /* which dots share, and name by their places */
	GHashTable *places;   /* by string */
	GHashTable
		*owners; /* by a process's id: its title, then a line with the place of any view */
};

struct owned_pause {
	const struct pause *pause;
	const struct process *process;
};

/* HEAP_UNKNOWN becomes -1. */
static void page_push(json_object *array, u64 number)
{
	json_object_array_add(array, json_object_new_int64((s64)number));
}

static json_object *page_push_array(json_object *array)
{
	json_object *item = json_object_new_array_ext(1);

	json_object_array_add(array, item);
	return item;
}

static guint page_place(void *context, const char *text)
{
	struct page *page = context;
	void *place;

	if (!g_hash_table_lookup_extended(page->places, text, NULL, &place)) {
		place = GUINT_TO_POINTER(g_hash_table_size(page->places));
		g_hash_table_insert(page->places, g_strdup(text), place);
		json_object_array_add(page->strings, json_object_new_string(text));
	}
	return GPOINTER_TO_UINT(place);
}

/*
 * A dot is its start after the last dot's, its length, its count and its label. If it has any,
 * the heap before and after follow, then a name and a time for each phase.
 */
static void page_put_dots(struct page *page, json_object *view, struct scatter *scatter, guint most)
{
	g_autoptr(GPtrArray) dots = scatter_dots(scatter, most);
	json_object *list = json_put_array(view, "dots");
	u64 origin_ns = page->analysis->snapshot->start_ns;

	array_for_each(struct dot, dot, dots) {
		const char *owner = g_hash_table_lookup(page->owners, &dot->process_id);
		g_auto(GStrv) lines = g_strsplit(dot->label, "\n", 2 + DOT_PHASES);
		g_autofree char *label =
			g_strjoin("\n", span_type_name(dot->type), lines[0], lines[1], owner, NULL);
		json_object *numbers = page_push_array(list);

		page_push(numbers, dot->start_ns - origin_ns);
		page_push(numbers, dot->duration_ns);
		page_push(numbers, dot->count);
		page_push(numbers, page_place(page, label));
		if (dot->heap_after != HEAP_UNKNOWN || lines[2]) {
			page_push(numbers, dot->heap_before);
			page_push(numbers, dot->heap_after);
		}
		for (int i = 0; lines[2 + i]; i++) {
			page_push(numbers, page_place(page, lines[2 + i]));
			page_push(numbers, dot->phase_ns[i]);
		}
		origin_ns = dot->start_ns;
	}
}

static void page_push_collection(json_object *list, const struct collection *collection,
				 u64 origin_ns)
{
	json_object *numbers = page_push_array(list);

	page_push(numbers, collection->start_ns - origin_ns);
	page_push(numbers, collection->duration_ns);
	page_push(numbers, collection->heap_before);
	page_push(numbers, collection->heap_after);
}

/* Each bin's time in pauses, and the collections that the bins kept. */
static void page_put_bins(json_object *view, struct timeline *timeline, u64 origin_ns)
{
	json_object *paused = json_put_array(view, "bins"),
		    *collections = json_put_array(view, "collections");

	json_put_signed(view, "bins_from_ns",
			(s64)((timeline->first << timeline->shift) - origin_ns));
	json_put_number(view, "bin_ns", 1ULL << timeline->shift);
	for (u64 number = timeline->first; number < timeline->end; number++) {
		const struct bin *bin = timeline_bin(timeline, number);

		page_push(paused, bin->paused_ns);
		if (bin->has_heap)
			page_push_collection(collections, &bin->peak, origin_ns);
		if (bin->has_heap && bin->floor.start_ns != bin->peak.start_ns)
			page_push_collection(collections, &bin->floor, origin_ns);
	}
}

static int page_compare_pauses(const void *left, const void *right)
{
	u64 a = ((const struct owned_pause *)left)->pause->duration_ns,
	    b = ((const struct owned_pause *)right)->pause->duration_ns;

	return (a < b) - (a > b);
}

static void page_put_longest(const struct page *page, json_object *view,
			     const struct process *process)
{
	const struct analysis *analysis = page->analysis;
	g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct owned_pause));
	json_object *list = json_put_array(view, "longest");

	array_for_each(struct process, member, analysis->snapshot->processes)
		for (int i = 0; i < LONGEST_PAUSES && member->total.longest[i]; i++)
			if (member == process || process == analysis->merged)
				g_array_append_vals(
					all,
					&(struct owned_pause){member->total.longest[i], member}, 1);
	g_array_sort(all, page_compare_pauses);
	/* Each process keeps only its own few, so further places could belong to others. */
	for (guint i = 0; i < MIN(all->len, LONGEST_PAUSES); i++) {
		const struct owned_pause *owned = &g_array_index(all, struct owned_pause, i);
		const struct explanation *explanation = &owned->pause->explanation;
		g_autofree char *why = explanation->pauses ? explain_text_split(explanation) : NULL;
		json_object *item = json_of_pause(owned->pause);

		json_put_text(item, "why", why);
		json_put_text(item, "owner",
			      g_hash_table_lookup(page->owners, &owned->process->id));
		json_put_signed(item, "start_ns",
				(s64)(owned->pause->start_ns - analysis->snapshot->start_ns));
		json_object_array_add(list, item);
	}
}

static void page_push_points(json_object *list, const struct live_point *points, u32 count,
			     u64 origin_ns)
{
	for (u32 i = 0; i < count; i++) {
		json_object *pair = page_push_array(list);

		page_push(pair, points[i].at_ns - origin_ns);
		page_push(pair, points[i].amount);
	}
}

static void page_put_live_heap(json_object *view, const struct process *process, u64 origin_ns)
{
	const struct live_heap live = live_heap_of(process);
	struct live_point points[LIVE_POINTS];
	json_object *item;

	if (!live.is_known)
		return;
	item = json_put_object(view, "live_heap");
	json_put_number(item, "amount", live.amount);
	json_put_boolean(item, "is_objects", live.is_objects);
	json_put_boolean(item, "is_floor", live.is_floor);
	json_put_real(item, "growth_per_second", live.growth_per_second);
	json_put_number(item, "seen_ns", live.seen_ns);
	page_push_points(json_put_array(item, "points"), points, live_points(process, points),
			 origin_ns);
	page_push_points(json_put_array(item, "trend"), live.line, live.has_trend ? 2 : 0,
			 origin_ns);
}

/* Takes over a table of the text report, so that the two cannot differ. */
static void page_put_table(json_object *view, const char *key, GPtrArray *table)
{
	json_object *rows = json_put_array(view, key);

	for (guint i = 0; i < MIN(table->len, 1 + TOP_TYPES); i++) {
		json_object *row = page_push_array(rows);

		for (char **cell = table->pdata[i]; *cell; cell++)
			json_object_array_add(row, json_object_new_string(*cell));
	}
	g_ptr_array_unref(table);
}

/* Leaves out what the page does not show. */
static void page_trim(json_object *view)
{
	json_object *spans = json_object_object_get(view, "spans");

	for (size_t i = 0; i < json_object_array_length(spans); i++)
		json_object_object_del(json_object_array_get_idx(spans, i), "buckets");
	json_object_object_del(view, "values");
	json_object_object_del(view, "types");
}

static json_object *page_view(struct page *page, const struct process *process, guint dots)
{
	const struct analysis *analysis = page->analysis;
	struct timeline *timeline = process->history ? process->history->timeline : NULL;
	const struct cost cost = cost_of(&process->total);
	json_object *view = summary_json_of_process(analysis, process);
	g_autofree char *title = analysis_title(analysis, process);

	json_put_text(view, "title", title);
	json_put_number(view, "burden", headline_burden(&cost));
	page_trim(view);
	page_put_table(view, "types",
		       heap_view_types(&process->total, true, process->live_is_absolute));
	page_put_table(view, "chunks", heap_view_events(&process->total));
	page_put_longest(page, view, process);
	json_object_object_add(
		view, "flames",
		flame_json(process->total.origins, MIN(dots, MOST_BOXES), page_place, page));
	page_put_live_heap(view, process, analysis->snapshot->start_ns);
	if (process->total.explanation) {
		g_autofree char *why = explain_text_split(process->total.explanation);

		json_put_text(view, "why", why);
	}
	if (process == analysis->merged || timeline)
		page_put_dots(page, view, timeline ? timeline->pauses : analysis->pauses, dots);
	if (timeline)
		page_put_bins(view, timeline, analysis->snapshot->start_ns);
	return view;
}

static int page_compare_costs(const void *left, const void *right)
{
	const struct cost a = cost_of(&(*(struct process *const *)left)->total),
			  b = cost_of(&(*(struct process *const *)right)->total);

	return (cost_severity(&a) < cost_severity(&b)) - (cost_severity(&a) > cost_severity(&b));
}

static void page_put_services(const struct page *page, json_object *data)
{
	g_autoptr(GPtrArray) groups = group_by_service(page->analysis->snapshot->processes, true);
	json_object *list = json_put_array(data, "services");

	json_put_number(data, "service_count", groups->len);
	for (guint i = 0; i < MIN(groups->len, MOST_VIEWS); i++) {
		const struct group *group = groups->pdata[i];
		json_object *item = json_of_process(
			&(struct process){.comm = "",
					  .tells_pauses = group->worst->tells_pauses,
					  .total = group->figures},
			true);

		page_trim(item);
		json_put_text(item, "title", snapshot_service(group->worst));
		json_put_number(item, "processes", group->processes->len);
		if (cost_severity(&group->cost) > 0)
			json_put_text(item, "worst",
				      g_hash_table_lookup(page->owners, &group->worst->id));
		json_object_array_add(list, item);
	}
}

static json_object *page_data(const struct analysis *analysis)
{
	g_autoptr(GPtrArray) ranked = analysis_ranked(analysis);
	g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) owners =
		g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
	json_object *data = json_object_new_object(), *views = json_put_array(data, "views");
	struct page page = {analysis, json_put_array(data, "strings"), places, owners};
	json_object *killed = json_put_array(data, "killed");
	guint shown = MIN(ranked->len, MOST_VIEWS);

	json_put_text(data, "version", GCBPF_VERSION);
	json_put_number(data, "start_unix_ns", analysis->snapshot->start_ns);
	json_put_number(data, "elapsed_ns", analysis->snapshot->elapsed_ns);
	json_put_number(data, "lost", analysis->snapshot->lost);
	json_put_number(data, "processes", ranked->len);
	summary_put_sources(data, analysis);
	g_ptr_array_sort(ranked, page_compare_costs);
	for (guint i = 0; i < ranked->len; i++) {
		struct process *process = ranked->pdata[i];
		g_autofree char *title = analysis_title(analysis, process);

		g_hash_table_insert(owners, &process->id,
				    i < shown ? g_strdup_printf("%s\n%u", title, i)
					      : g_strdup(title));
		if (process->was_oom_killed && json_object_array_length(killed) < MOST_VIEWS)
			json_object_array_add(killed, json_object_new_string(title));
	}
	page_put_services(&page, data);
	if (ranked->len > 1)
		json_object_array_add(views, page_view(&page, analysis->merged, SCATTER_DOTS));
	for (guint i = 0; i < shown; i++)
		json_object_array_add(views,
				      page_view(&page, ranked->pdata[i], DOTS_OF_MEMBERS / shown));
	return data;
}

void page_append(GString *out, const struct analysis *analysis)
{
	g_autoptr(GString) data = g_string_new(NULL);
	g_auto(GStrv) parts = g_strsplit(page_html, "/*GAP*/", 0), pieces = NULL;
	g_autofree char *escaped = NULL;

	json_append_line(data, page_data(analysis));
	/* No name may end the element that holds the data. */
	pieces = g_strsplit(data->str, "<", 0);
	escaped = g_strjoinv("\\u003c", pieces);
	g_string_append_printf(out, "%s%s%s%s%s%s%s", parts[0], page_style, parts[1], escaped,
			       parts[2], page_script, parts[3]);
}
