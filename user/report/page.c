/* Gathers the figures as JSON. The scripts in page/ draw them. */
#include "report/page.h"

#include "base/array.h"
#include "output/explain_text.h"
#include "report/summary.h"

#define MOST_VIEWS 24
#define MOST_TYPES 12
#define DOTS_OF_MEMBERS 12000 /* shared by the processes of a merged page */

#define EMBED(name, ...)                                                                  \
	__asm__(".pushsection .rodata\n" #name ":\n" __VA_ARGS__ ".byte 0\n.popsection"); \
	extern const char name[] __attribute__((visibility("hidden")))
#define PART(file) ".incbin \"user/report/page/" file "\"\n"

EMBED(page_html, PART("page.html"));
EMBED(page_style, PART("page.css"));
EMBED(page_script, PART("base.js") PART("chart.js") PART("figures.js") PART("main.js"));

struct owned_pause {
	const struct pause *pause;
	const struct process *process;
};

static void page_push(json_object *array, s64 number)
{
	json_object_array_add(array, json_object_new_int64(number));
}

/* Four numbers a dot: its start after the last dot's, its length, its count and its label. */
static void page_put_dots(json_object *view, struct scatter *scatter, guint most, u64 origin_ns)
{
	json_object *numbers = json_put_array(view, "dots"),
		    *labels = json_put_array(view, "labels");
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) dots = scatter_dots(scatter, most);

	array_for_each(struct dot, dot, dots) {
		if (!g_hash_table_contains(places, dot->label)) {
			g_hash_table_insert(places, dot->label,
					    GUINT_TO_POINTER(g_hash_table_size(places)));
			json_object_array_add(labels, json_object_new_string(dot->label));
		}
		page_push(numbers, (s64)(dot->start_ns - origin_ns));
		page_push(numbers, (s64)dot->duration_ns);
		page_push(numbers, (s64)dot->count);
		page_push(numbers, GPOINTER_TO_UINT(g_hash_table_lookup(places, dot->label)));
		origin_ns = dot->start_ns;
	}
}

/* Three numbers a bin: its time in pauses, and the least and most heap, which are -1 if unknown. */
static void page_put_bins(json_object *view, struct timeline *timeline, u64 origin_ns)
{
	json_object *numbers = json_put_array(view, "bins");

	json_object_object_add(
		view, "bins_from_ns",
		json_object_new_int64((s64)((timeline->first << timeline->shift) - origin_ns)));
	json_put_number(view, "bin_ns", 1ULL << timeline->shift);
	for (u64 number = timeline->first; number < timeline->end; number++) {
		const struct bin *bin = timeline_bin(timeline, number);

		page_push(numbers, (s64)bin->paused_ns);
		page_push(numbers, bin->has_heap ? (s64)bin->heap_low : -1);
		page_push(numbers, bin->has_heap ? (s64)bin->heap_high : -1);
	}
}

static int page_compare_pauses(const void *left, const void *right)
{
	u64 a = ((const struct owned_pause *)left)->pause->duration_ns,
	    b = ((const struct owned_pause *)right)->pause->duration_ns;

	return (a < b) - (a > b);
}

static void page_put_longest(json_object *view, const struct analysis *analysis,
			     const struct process *process)
{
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
		g_autofree char *title = analysis_title(analysis, owned->process);
		json_object *item = json_of_pause(owned->pause);

		json_put_text(item, "why", why);
		json_put_text(item, "process", process == analysis->merged ? title : NULL);
		json_object_array_add(list, item);
	}
}

static u64 page_type_bytes(const void *entry)
{
	const struct gcbpf_tally *type = (*(struct entry *const *)entry)->type;

	return type[GCBPF_EVENT_OBJECT_NEW].bytes + type[GCBPF_EVENT_ARRAY_NEW].bytes;
}

static int page_compare_types(const void *left, const void *right)
{
	return (page_type_bytes(left) < page_type_bytes(right)) -
	       (page_type_bytes(left) > page_type_bytes(right));
}

/* Leaves out what the page does not show. */
static void page_trim(json_object *view, const struct process *process)
{
	g_autoptr(GPtrArray) types = figures_entries(&process->total, TABLE_TYPES);
	json_object *spans = json_object_object_get(view, "spans");

	g_ptr_array_sort(types, page_compare_types);
	for (guint i = MOST_TYPES; i < types->len; i++)
		json_object_object_del(json_object_object_get(view, "types"),
				       ((struct entry *)types->pdata[i])->name);
	for (size_t i = 0; i < json_object_array_length(spans); i++)
		json_object_object_del(json_object_array_get_idx(spans, i), "buckets");
	json_object_object_del(view, "values");
}

/* The title in its dots, which were labelled before it was known whether hosts differ. */
static struct title page_owner(const struct analysis *analysis, struct process process)
{
	if (!process.host)
		process.host = g_array_index(analysis->sources, struct source, 0).host;
	return snapshot_title(&process);
}

static json_object *page_view(const struct analysis *analysis, const struct process *process,
			      guint dots)
{
	struct timeline *timeline = process->history ? process->history->timeline : NULL;
	json_object *view = summary_json_of_process(analysis, process);
	g_autofree char *title = analysis_title(analysis, process);
	u64 origin_ns = analysis->snapshot->start_ns;

	json_put_text(view, "title", title);
	if (process != analysis->merged)
		json_put_text(view, "owner", page_owner(analysis, *process).text);
	page_trim(view, process);
	page_put_longest(view, analysis, process);
	if (process->total.explanation) {
		g_autofree char *why = explain_text_split(process->total.explanation);

		json_put_text(view, "why", why);
	}
	if (process == analysis->merged || timeline)
		page_put_dots(view, timeline ? timeline->pauses : analysis->pauses, dots,
			      origin_ns);
	if (timeline)
		page_put_bins(view, timeline, origin_ns);
	return view;
}

static json_object *page_data(const struct analysis *analysis)
{
	g_autoptr(GPtrArray) ranked = analysis_ranked(analysis);
	json_object *data = json_object_new_object(), *views = json_put_array(data, "views");
	guint shown = MIN(ranked->len, MOST_VIEWS);

	json_put_text(data, "version", GCBPF_VERSION);
	json_put_number(data, "start_unix_ns", analysis->snapshot->start_ns);
	json_put_number(data, "elapsed_ns", analysis->snapshot->elapsed_ns);
	json_put_number(data, "lost", analysis->snapshot->lost);
	json_put_number(data, "processes", ranked->len);
	summary_put_sources(data, analysis);
	if (ranked->len > 1)
		json_object_array_add(views, page_view(analysis, analysis->merged, SCATTER_DOTS));
	for (guint i = 0; i < shown; i++)
		json_object_array_add(
			views, page_view(analysis, ranked->pdata[i], DOTS_OF_MEMBERS / shown));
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
