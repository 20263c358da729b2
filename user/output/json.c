#include "output/json.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "findings/explain_text.h"
#include "findings/overview.h"
#include "model/group.h"
#include "model/live.h"
#include "output/finding_json.h"
#include "output/origin_json.h"
#include "output/view.h"

#define JSON_VERSION 1

void json_put_number(json_object *object, const char *key, u64 number)
{
	json_object_object_add(object, key, json_object_new_uint64(number));
}

void json_put_signed(json_object *object, const char *key, s64 number)
{
	json_object_object_add(object, key, json_object_new_int64(number));
}

void json_put_boolean(json_object *object, const char *key, bool value)
{
	json_object_object_add(object, key, json_object_new_boolean(value));
}

void json_put_text(json_object *object, const char *key, const char *text)
{
	if (text && *text)
		json_object_object_add(object, key, json_object_new_string(text));
}

void json_put_real(json_object *object, const char *key, double number)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	if (isfinite(number))
		json_object_object_add(
			object, key,
			json_object_new_double_s(
				number, g_ascii_formatd(text, sizeof(text), "%.10g", number)));
}

static void json_put_known(json_object *object, const char *key, u64 number)
{
	if (number)
		json_put_number(object, key, number);
}

static json_object *json_put(json_object *object, const char *key, json_object *value)
{
	json_object_object_add(object, key, value);
	return value;
}

json_object *json_put_object(json_object *object, const char *key)
{
	return json_put(object, key, json_object_new_object());
}

json_object *json_put_array(json_object *object, const char *key)
{
	return json_put(object, key, json_object_new_array());
}

static json_object *json_append(json_object *array, json_object *value)
{
	json_object_array_add(array, value);
	return value;
}

static void json_append_pair(json_object *array, u64 first, u64 second)
{
	json_object *pair = json_append(array, json_object_new_array_ext(2));

	json_append(pair, json_object_new_uint64(first));
	json_append(pair, json_object_new_uint64(second));
}

void json_append_object(GString *out, json_object *object)
{
	g_string_append(out,
			json_object_to_json_string_ext(
				object, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(object);
}

void json_append_line(GString *out, json_object *object)
{
	json_append_object(out, object);
	g_string_append_c(out, '\n');
}

static void json_add_stats(json_object *object, const struct stats *stats)
{
	static const struct {
		const char *key;
		double fraction;
	} quantiles[] = {{"p50_ns", 0.5}, {"p90_ns", 0.9}, {"p99_ns", 0.99}, {"p999_ns", 0.999}};
	json_object *buckets;

	json_put_number(object, "count", stats->count);
	json_put_number(object, "sum_ns", stats->sum_ns);
	if (stats->count) {
		json_put_number(object, "min_ns", stats->min_ns);
		json_put_number(object, "max_ns", stats->max_ns);
		for (size_t i = 0; i < G_N_ELEMENTS(quantiles); i++)
			json_put_number(object, quantiles[i].key,
					llround(stats_quantile(stats, quantiles[i].fraction)));
	}
	buckets = json_put_array(object, "buckets");
	for (u32 i = 0; i < stats->length; i++)
		if (stats->counts[i])
			json_append_pair(buckets, bucket_upper_ns(stats->first + i),
					 stats->counts[i]);
}

static void json_put_total(json_object *object, const char *key, const struct figures *figures,
			   enum span_type type)
{
	struct stats total = span_total(figures->spans, type);

	json_add_stats(json_put_object(object, key), &total);
	stats_clear(&total);
}

static void json_append_path(json_object *path, const struct span *span)
{
	if (span->depth > 1)
		json_append_path(path, span->parent);
	json_append(path, json_object_new_string(span->name));
}

json_object *json_add_span(json_object *object, const struct span *span)
{
	json_put_text(object, "type", span_type_name(span->type));
	json_append_path(json_put_array(object, "path"), span);
	return object;
}

json_object *json_append_span(json_object *array, const struct span *span)
{
	return json_append(array, json_add_span(json_object_new_object(), span));
}

static void json_add_spans(json_object *object, const struct figures *figures)
{
	g_autoptr(GPtrArray) spans = span_flatten(figures->spans);
	json_object *list = json_put_array(object, "spans");

	array_for_each(struct span, span, spans) {
		json_object *item;

		/* The contract's span types are the three kinds of GC work. */
		if (!span->stats.count || span->type == SPAN_OTHER_STOP)
			continue;
		item = json_append_span(list, span);
		json_put_number(item, "self_ns", span_self_ns(span));
		if (span->cpu_ns)
			json_put_number(item, "cpu_ns", span->cpu_ns);
		json_add_stats(item, &span->stats);
	}
}

static void json_add_other_stops(json_object *object, const struct figures *figures)
{
	json_object *names;

	json_put_total(object, "other_stops", figures, SPAN_OTHER_STOP);
	names = json_put_object(object, "other_stops_by_name");
	array_for_each(struct span, span, figures->spans->children)
		if (span->type == SPAN_OTHER_STOP && span->stats.count)
			json_add_stats(json_put_object(names, span->name), &span->stats);
}

static json_object *json_put_tally(json_object *object, const char *key, struct gcbpf_tally tally)
{
	json_object *item = json_put_object(object, key);

	json_put_number(item, "count", tally.count);
	json_put_number(item, "bytes", tally.bytes);
	return item;
}

static void json_put_event(json_object *object, const char *key, const struct figures *figures,
			   enum gcbpf_event event)
{
	json_object *sizes = json_put_array(
		json_put_tally(object, key, figures_event_total(figures, event)), "sizes");

	for (int i = 0; i < GCBPF_SIZE_CLASSES; i++)
		if (figures->sizes->classes[event][i].count)
			json_append_pair(sizes, i ? 1ULL << i : 0,
					 figures->sizes->classes[event][i].count);
}

static void json_add_events(json_object *object, const struct figures *figures)
{
	json_object *chunks, *heaps;

	json_put_event(object, "allocs", figures, GCBPF_EVENT_ALLOC);
	chunks = json_put_object(object, "chunks");
	heaps = json_put_object(object, "heaps");
	for (int event = GCBPF_EVENT_CHUNK_NEW; event < GCBPF_EVENTS; event++)
		json_put_event(event < GCBPF_EVENT_HEAP_CREATED ? chunks : heaps,
			       figures_event_name(event), figures, event);
}

static json_object *json_of_item(const struct reading *reading, u32 index, const char **string)
{
	switch (reading->kind) {
	case VALUE_INT:
		return json_object_new_int64(reading->integers[index]);
	case VALUE_BOOL:
		return json_object_new_boolean(reading->integers[index] != 0);
	case VALUE_FLOAT:
		return isfinite(reading->floats[index])
			       ? json_object_new_double(reading->floats[index])
			       : NULL;
	default:
		*string += index ? strlen(*string) + 1 : 0;
		return json_object_new_string(*string);
	}
}

json_object *json_of_reading(const struct reading *reading)
{
	const char *string = reading->strings;
	json_object *array;

	if (reading->is_unreadable || !reading->is_array)
		return reading->kept ? json_of_item(reading, 0, &string) : NULL;
	array = json_object_new_array();
	for (u32 i = 0; i < reading->kept; i++)
		json_append(array, json_of_item(reading, i, &string));
	return array;
}

static void json_add_type(json_object *object, const struct entry *entry)
{
	static const char *const kinds[] = {"objects", "arrays", "weak"};

	for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++) {
		json_object *item = json_put_tally(object, kinds[kind], entry->type[2 * kind]);
		struct live_tally live = figures_live(entry, 2 * kind);

		json_put_signed(item, "live_count", live.count);
		json_put_signed(item, "live_bytes", live.bytes);
	}
}

static void json_put_memory(json_object *object, const char *key, const u64 *bytes)
{
	json_object *item = json_put_object(object, key);

	json_put_number(item, "reserved", bytes[MEMORY_RESERVED]);
	json_put_number(item, "committed", bytes[MEMORY_COMMITTED]);
	json_put_number(item, "used", bytes[MEMORY_USED]);
}

static void json_put_entry(json_object *object, enum table table, const struct entry *entry)
{
	json_object *item;

	if (table == TABLE_COUNTS) {
		json_put_signed(object, entry->name, (s64)entry->count);
		return;
	}
	if (table == TABLE_MEMORY) {
		json_put_memory(object, entry->name, entry->memory);
		return;
	}
	item = json_put_object(object, entry->name);
	if (table == TABLE_TYPES) {
		json_add_type(item, entry);
	} else if (table == TABLE_CYCLES) {
		json_put_number(item, "count", entry->cycles.count);
		json_put_number(item, "sum_ns", entry->cycles.sum_ns);
	} else {
		json_put_number(item, "count", entry->value.count);
		if (entry->value.last.kind != VALUE_MARK && !entry->value.last.is_unreadable)
			json_put(item, "last", json_of_reading(&entry->value.last));
		if (entry->value.last.is_array)
			json_put_number(item, "length", entry->value.last.length);
	}
}

static void json_add_tables(json_object *object, const struct figures *figures)
{
	static const char *const keys[TABLES] = {"cycles_by_name", "counts", "types", "memory",
						 "values"};
	u64 memory[MEMORY_KINDS];

	for (int table = 0; table < TABLES; table++) {
		g_autoptr(GPtrArray) entries = figures_entries(figures, table);
		json_object *items = entries->len ? json_put_object(object, keys[table]) : NULL;

		array_for_each(struct entry, entry, entries)
			json_put_entry(items, table, entry);
	}
	if (figures_memory_total(figures, memory))
		json_put_memory(object, "memory_total", memory);
}

static void json_put_ranking(json_object *object, const char *key, const struct ranking *ranking)
{
	json_object *items = json_put_object(object, key);

	for (int i = 0; i < RANKING_SIZE && ranking->items[i].ns; i++)
		json_put_number(items, ranking->items[i].name, ranking->items[i].ns);
}

static void json_put_tasks(json_object *object, const char *key, const char *id_key,
			   const struct ranking *ranking)
{
	json_object *items = json_put_object(object, key);

	for (int i = 0; i < RANKING_SIZE; i++) {
		const struct ranked *ranked = &ranking->items[i];
		json_object *item = ranked->task.id ? json_put_object(items, ranked->name) : NULL;

		if (item) {
			json_put_number(item, id_key, ranked->task.id);
			json_put_number(item, "ns", ranked->task.ns);
		}
	}
}

static json_object *json_put_explanation(json_object *object, const struct explanation *explanation)
{
	json_object *item = json_put_object(object, "explain"), *blocked;

	json_put_number(item, "running_ns", explanation->ns[ACTIVITY_RUNNING]);
	json_put_number(item, "waiting_ns", explanation->ns[ACTIVITY_WAITING]);
	json_put_number(item, "throttled_ns", explanation->ns[ACTIVITY_THROTTLED]);
	json_put_number(item, "blocked_ns", explain_blocked_ns(explanation));
	blocked = json_put_object(item, "blocked_by");
	for (int i = ACTIVITY_FIRST_BLOCKED; i < ACTIVITIES; i++)
		json_put_number(blocked, explain_activity_name(i), explanation->ns[i]);
	json_put_ranking(item, "syscalls", &explanation->syscalls);
	json_put_ranking(item, "displaced_by", &explanation->competitors);
	json_put_ranking(item, "late_threads", &explanation->late_threads);
	json_put_tasks(item, "displaced_by_pids", "pid", &explanation->competitors);
	json_put_tasks(item, "late_thread_ids", "tid", &explanation->late_threads);
	json_put_number(item, "fault_io_ns", explanation->fault_io_ns);
	json_put_number(item, "cpu_ns", explanation->cpu_ns);
	json_put_number(item, "threads", explanation->threads);
	json_put_number(item, "context_switches", explanation->switches);
	json_put_number(item, "minor_faults", explanation->minor_faults);
	json_put_number(item, "major_faults", explanation->major_faults);
	if (explanation->period_ns)
		json_put(item, "cpu_limit",
			 json_object_new_double((double)explanation->quota_ns /
						(double)explanation->period_ns));
	return item;
}

void json_put_heap(json_object *object, const char *key, u64 bytes)
{
	if (bytes != HEAP_UNKNOWN)
		json_put_number(object, key, bytes);
}

json_object *json_of_pause(const struct pause *pause)
{
	json_object *object = json_object_new_object();

	json_put_text(object, "type", span_type_name(pause->type));
	json_put_text(object, "name", pause->name);
	json_put_text(object, "cause", pause->cause);
	json_put_number(object, "start_unix_ns", pause->start_ns);
	json_put_number(object, "duration_ns", pause->duration_ns);
	if (pause->stopping_ns)
		json_put_number(object, "time_to_safepoint_ns", pause->stopping_ns);
	json_put_heap(object, "heap_before", pause->heap_before);
	json_put_heap(object, "heap_after", pause->heap_after);
	json_put_number(object, "tid", pause->tid);
	json_put_text(object, "thread", pause->thread);
	if (pause->explanation.pauses) {
		json_object *item = json_put_explanation(object, &pause->explanation);
		g_auto(GStrv) frames = g_strsplit(pause->stack, " ", 0);
		json_object *stack = *frames ? json_put_array(item, "stack") : NULL;

		for (char **frame = frames; *frame; frame++)
			json_append(stack, json_object_new_string(*frame));
	}
	return object;
}

void json_add_identity(json_object *object, const struct process *process)
{
	json_put_number(object, "pid", process->pid);
	json_put(object, "comm", json_object_new_string(process->comm));
	json_put_text(object, "runtime", process->runtime);
	json_put_text(object, "host", process->host);
}

static void json_add_cost(json_object *object, const struct process *process,
			  const struct figures *figures)
{
	static const char *const keys[WAITS] = {"p90_ns", "p99_ns", "p999_ns"};
	const struct cost cost = cost_of(figures);
	json_object *item = json_put_object(object, "cost");

	if (process->tells_pauses)
		json_put_real(item, "paused_share", cost.paused_share);
	json_put_number(item, "stalled_ns", cost.stalled_ns);
	if (cost.has_gc_cpu)
		json_put_number(item, "gc_cpu_ns", cost.gc_cpu_ns);
	if (cost.has_gc_cpu || cost.process_cpu_ns)
		json_put_number(item, "process_cpu_ns", cost.process_cpu_ns);
	json_put_known(item, "throttled_ns", figures->throttled_ns);
	item = process->tells_pauses ? json_put_object(item, "wait") : NULL;
	for (int i = 0; item && i < WAITS; i++)
		json_put_number(item, keys[i], llround(cost.wait_ns[i]));
}

static void json_add_vitals(json_object *object, const struct vitals *vitals)
{
	json_object *settings = vitals->setting_count ? json_put_object(object, "settings") : NULL;

	for (u32 i = 0; i < vitals->setting_count; i++) {
		const struct setting *setting = &vitals->settings[i];

		if (setting->unit == SETTING_THOUSANDTHS)
			json_put_real(settings, setting->name, (double)setting->value / 1000);
		else
			json_put_signed(settings, setting->name, setting->value);
	}
	json_put_text(object, "collector", vitals->collector);
	json_put_known(object, "rss", vitals->rss);
	json_put_known(object, "memory_limit", vitals->memory_limit);
	if (vitals->millicpu_limit)
		json_put_real(object, "cpu_limit", vitals->millicpu_limit / 1000.0);
}

static void json_add_heap(json_object *object, const struct process *process,
			  const struct figures *figures)
{
	const struct live_heap live = live_heap_of(process);
	json_object *item = json_put_object(object, "heap");

	if (figures->heap_after != HEAP_UNKNOWN) {
		json_put_heap(item, "before", figures->heap_before);
		json_put_heap(item, "after", figures->heap_after);
		if (figures->heap_before != HEAP_UNKNOWN)
			json_put_number(item, "reclaimed", figures->reclaimed_bytes);
		if (figures->heap_before != HEAP_UNKNOWN &&
		    figures_sizes_span_work(&process->total))
			json_put_boolean(item, "reclaimed_is_lower_bound", true);
	}
	if (live.is_known)
		json_put_number(item, live.is_objects ? "live_objects" : "live", live.amount);
	if (live.is_floor)
		json_put_boolean(item, "live_is_upper_bound", true);
	if (live.has_trend) {
		json_put_real(item,
			      live.is_objects ? "growth_objects_per_second"
					      : "growth_bytes_per_second",
			      live.growth_per_second);
		json_put_number(item, "growth_seen_ns", live.seen_ns);
	}
	json_put_known(item, "limit", process->vitals.heap_limit);
	json_put_text(item, "limit_setting", process->vitals.limit_setting);
	if (!json_object_object_length(item))
		json_object_object_del(object, "heap");
}

json_object *json_of_process(const struct process *process, bool final)
{
	const struct figures *figures = final ? &process->total : &process->recent;
	json_object *object = json_object_new_object(), *item;
	g_autofree char *unreliable = view_unreliable(process);

	json_add_identity(object, process);
	json_put_text(object, "description", process->description);
	json_put_text(object, "service", process->pid ? snapshot_service(process) : NULL);
	json_put_text(object, "namespace", process->kubernetes.namespace);
	json_put_text(object, "pod", process->kubernetes.pod);
	json_put_text(object, "container", process->kubernetes.container);
	json_put_boolean(object, "exited", process->exited);
	if (process->was_oom_killed)
		json_put_boolean(object, "oom_killed", true);
	if (process->open_pause.ns) {
		item = json_put_object(object, "open_pause");
		json_put_text(item, "name", process->open_pause.name);
		json_put_number(item, "duration_ns", process->open_pause.ns);
	}
	json_add_vitals(object, &process->vitals);
	json_add_cost(object, process, figures);
	if (process->pid)
		finding_json_add(object, findings_of(process, &process->total));
	json_put_number(object, "observed_ns", figures->observed_ns);
	json_put_number(object, "unobserved_ns",
			process->unobserved_ns - (final ? 0 : process->past_unobserved_ns));
	json_put_number(object, "unmatched", figures->gaps[GAP_UNMATCHED]);
	json_put_text(object, "unreliable", unreliable);
	json_put_number(object, "too_deep", figures->gaps[GAP_TOO_DEEP]);
	if (process->tells_cycles)
		json_put_number(object, "cycles", figures_cycles(figures));
	if (process->tells_pauses)
		json_put_total(object, "pauses", figures, SPAN_PAUSE);
	if (process->tells_other_stops)
		json_add_other_stops(object, figures);
	json_add_spans(object, figures);
	json_add_tables(object, figures);
	if (figures->tables[TABLE_TYPES])
		json_put_text(object, "live",
			      !final			  ? "change"
			      : process->live_is_absolute ? "absolute"
							  : "since_attach");
	if (figures->sizes)
		json_add_events(object, figures);
	json_add_heap(object, process, figures);
	if (figures->explanation) {
		g_autofree char *sentence = explain_text_sentence(figures->explanation);

		json_put_text(json_put_explanation(object, figures->explanation), "verdict",
			      sentence);
	}
	item = final ? json_put_array(object, "longest") : NULL;
	for (int i = 0; final && i < LONGEST_PAUSES && figures->longest[i]; i++)
		json_append(item, json_of_pause(figures->longest[i]));
	return object;
}

json_object *json_of_merged(const struct process *merged, const GPtrArray *processes, bool final)
{
	json_object *object = json_of_process(merged, final);

	json_object_object_del(object, "pid");
	json_object_object_del(object, "comm");
	json_object_object_del(object, "exited");
	finding_json_add(object, overview_of(processes));
	return object;
}

json_object *json_of_snapshot(const struct snapshot *snapshot)
{
	json_object *object = json_object_new_object();

	json_put_number(object, "version", JSON_VERSION);
	json_put_boolean(object, "final", snapshot->final);
	json_put_number(object, "elapsed_ns", snapshot->elapsed_ns);
	if (!snapshot->final)
		json_put_number(object, "interval_ns", snapshot->recent_ns);
	json_put_number(object, "lost", snapshot->final ? snapshot->lost : snapshot->recent_lost);
	if (snapshot->final && snapshot->missed_processes)
		json_put_number(object, "missed_processes", snapshot->missed_processes);
	return object;
}

struct process_list {
	GString *out;
	bool final;
	guint expected, count;
	struct process *merged;
};

static void json_append_process(void *context, const struct process *process)
{
	struct process_list *list = context;
	json_object *object = json_of_process(process, list->final);

	g_string_append(list->out, list->count++ ? "," : "");
	origin_json_add_all(object, (list->final ? &process->total : &process->recent)->origins,
			    list->final, list->expected);
	json_append_object(list->out, object);
	snapshot_merge_process(list->merged, process, list->final);
}

/* A process at a time, since json-c's objects take ten times the room of their text. */
void json_append_snapshot(GString *out, const struct snapshot *snapshot)
{
	struct snapshot *owner = snapshot_new();
	struct process_list list = {out, snapshot->final,
				    snapshot->processes->len + snapshot->archive.length,
				    .merged = snapshot_add_merged(owner)};

	json_append_object(out, json_of_snapshot(snapshot));
	g_string_append(g_string_truncate(out, out->len - strlen("}")), ",\"processes\":[");
	snapshot_each_process(snapshot, json_append_process, &list);
	g_string_append_c(out, ']');
	if (list.count > 1 && snapshot->processes->len) {
		struct group *group = group_new(snapshot->processes, snapshot->final);
		struct figures *figures =
			snapshot->final ? &list.merged->total : &list.merged->recent;
		json_object *merged;

		figures->idle_ns = group->figures.idle_ns;
		group_free(group);
		g_string_append(out, ",\"merged\":");
		merged = json_of_merged(list.merged, snapshot->processes, snapshot->final);
		origin_json_add_all(merged, figures->origins, snapshot->final, 1);
		json_append_object(out, merged);
	}
	g_string_append(out, "}\n");
	snapshot_free(owner);
}
