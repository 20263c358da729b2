/*
 * An importer wants the spans of one track to nest. So each kind of work on a thread has a track of
 * its own, and spans that overlap there, as keyed ones can, move to further lanes.
 */
#include "report/chrome.h"

#include <math.h>
#include <string.h>

#include "report/detail.h"

#define FIRST_MADE_UP_ID (1U << 22) /* above every PID and TID */
#define TRACKS_LIMIT 65536
#define LANES 16

enum role {
	ROLE_THREAD, /* its pauses, other stops, marks and chunk operations */
	ROLE_CONCURRENT,
	ROLE_STALL,
	ROLE_OFF_CPU,
	ROLE_CYCLE,
};

struct track {
	u64 key;
	char thread[NAME_SIZE];
	struct lane {
		u32 tid; /* 0 until it is used */
		u64 free_from_ns;
	} lanes[LANES];
};

struct chrome {
	GString *out;
	GHashTable *tracks, *pids, *pid_by_id;
	u32 next_id;
	u64 origin_ns;
	bool has_events;
};

struct chrome *chrome_new(GString *out, u64 origin_ns)
{
	struct chrome *chrome = g_new(struct chrome, 1);

	*chrome = (struct chrome){out,
				  g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
				  g_hash_table_new(NULL, NULL),
				  g_hash_table_new(NULL, NULL),
				  FIRST_MADE_UP_ID,
				  origin_ns};
	g_string_append(out, "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[");
	return chrome;
}

void chrome_finish(struct chrome *chrome)
{
	g_string_append_printf(
		chrome->out, "\n],\"otherData\":{\"origin_unix_ns\":\"%" G_GUINT64_FORMAT "\"}}\n",
		chrome->origin_ns);
	g_hash_table_unref(chrome->tracks);
	g_hash_table_unref(chrome->pids);
	g_hash_table_unref(chrome->pid_by_id);
	g_free(chrome);
}

static json_object *chrome_new_event(const char *phase, const char *name, u32 pid, u32 tid,
				     json_object *arguments)
{
	json_object *object = json_object_new_object();

	json_put_text(object, "ph", phase);
	json_put_text(object, "name", *name ? name : UNKNOWN_NAME);
	json_put_number(object, "pid", pid);
	json_put_number(object, "tid", tid);
	json_object_object_add(object, "args", arguments);
	return object;
}

static void chrome_append(struct chrome *chrome, json_object *object)
{
	g_string_append(chrome->out, chrome->has_events ? ",\n" : "\n");
	json_append_object(chrome->out, object);
	chrome->has_events = true;
}

static void chrome_put_microseconds(json_object *object, const char *key, u64 ns)
{
	char text[32];

	g_snprintf(text, sizeof(text), "%" G_GUINT64_FORMAT ".%03u", ns / NS_PER_US,
		   (unsigned int)(ns % NS_PER_US));
	json_object_object_add(object, key, json_object_new_double_s((double)ns / NS_PER_US, text));
}

/* Counted from 1970, microseconds would lose their fractions in an importer's doubles. */
static void chrome_append_at(struct chrome *chrome, json_object *object, u64 time_ns)
{
	chrome_put_microseconds(object, "ts", time_ns - MIN(chrome->origin_ns, time_ns));
	chrome_append(chrome, object);
}

static void chrome_append_name(struct chrome *chrome, const char *of, u32 pid, u32 tid,
			       const char *name)
{
	json_object *arguments = json_object_new_object();

	json_put_text(arguments, "name", name);
	chrome_append(chrome, chrome_new_event("M", of, pid, tid, arguments));
}

/* A PID may come again, from another host or a later process. */
static u32 chrome_pid(struct chrome *chrome, struct process *process)
{
	void *id = GSIZE_TO_POINTER(process->id);
	u32 pid = GPOINTER_TO_UINT(g_hash_table_lookup(chrome->pid_by_id, id));
	g_autofree char *name = NULL;

	if (pid)
		return pid;
	pid = process->pid;
	if (!pid || pid >= FIRST_MADE_UP_ID ||
	    !g_hash_table_add(chrome->pids, GUINT_TO_POINTER(pid)))
		pid = chrome->next_id++;
	g_hash_table_insert(chrome->pid_by_id, id, GUINT_TO_POINTER(pid));
	name = g_strdup_printf("%s (%s)", snapshot_title(process).text, process->description);
	chrome_append_name(chrome, "process_name", pid, 0, name);
	return pid;
}

static enum role chrome_role(const struct gc_event *event)
{
	if (event->kind == EVENT_SPAN && event->span.node->type == SPAN_CONCURRENT)
		return ROLE_CONCURRENT;
	if (event->kind == EVENT_SPAN && event->span.node->type == SPAN_STALL)
		return ROLE_STALL;
	if (event->kind == EVENT_CYCLE)
		return ROLE_CYCLE;
	return event->kind == EVENT_SWITCH ? ROLE_OFF_CPU : ROLE_THREAD;
}

static struct track *chrome_track(struct chrome *chrome, u32 pid, u32 tid, enum role role)
{
	u64 key = ((u64)pid << 32 | tid) << 3 | role;
	struct track *track = g_hash_table_lookup(chrome->tracks, &key);

	if (track)
		return track;
	if (g_hash_table_size(chrome->tracks) >= TRACKS_LIMIT)
		g_hash_table_remove_all(chrome->tracks);
	track = g_new0(struct track, 1);
	track->key = key;
	g_hash_table_add(chrome->tracks, track);
	return track;
}

/* A span with phases must stay with them, in the first lane. */
static int chrome_lane(struct track *track, const struct gc_event *event)
{
	bool is_span = event->kind == EVENT_SPAN;
	int lane = 0;

	if (!event->duration_ns || (is_span && event->span.node->depth > 1))
		return 0;
	while (!(is_span && event->span.child_ns) && lane < LANES - 1 &&
	       track->lanes[lane].free_from_ns > event->start_ns)
		lane++;
	track->lanes[lane].free_from_ns = event->start_ns + event->duration_ns;
	return lane;
}

static u32 chrome_tid(struct chrome *chrome, u32 pid, const struct gc_event *event)
{
	static const char *const suffixes[] = {"", " concurrent", " stalls", " off CPU"};
	enum role role = chrome_role(event);
	struct track *track = chrome_track(chrome, pid, role == ROLE_CYCLE ? 0 : event->tid, role);
	struct lane *lane = &track->lanes[chrome_lane(track, event)];
	bool is_renamed = role != ROLE_CYCLE && *event->thread &&
			  strncmp(track->thread, event->thread, NAME_SIZE - 1) != 0;
	g_autofree char *name = NULL;

	if (lane->tid && !is_renamed)
		return lane->tid;
	if (is_renamed)
		text_clean_into(track->thread, NAME_SIZE, event->thread, G_MAXSIZE);
	if (!lane->tid)
		lane->tid = role == ROLE_THREAD && lane == track->lanes && event->tid
				    ? event->tid
				    : chrome->next_id++;
	name = role == ROLE_CYCLE
		       ? g_strdup("GC cycles")
		       : g_strdup_printf("%s %u%s", *track->thread ? track->thread : "thread",
					 event->tid, suffixes[role]);
	chrome_append_name(chrome, "thread_name", pid, lane->tid, name);
	return lane->tid;
}

static void chrome_append_counter(struct chrome *chrome, u32 pid, const char *name,
				  const char *unit, double number, u64 time_ns)
{
	json_object *arguments = json_object_new_object();

	json_object_object_add(arguments, unit, json_object_new_double(number));
	chrome_append_at(chrome, chrome_new_event("C", name, pid, 0, arguments), time_ns);
}

static void chrome_append_heap(struct chrome *chrome, u32 pid, const struct gc_event *event,
			       u64 before, u64 after)
{
	if (before != HEAP_UNKNOWN)
		chrome_append_counter(chrome, pid, "heap", "bytes", (double)before,
				      event->start_ns);
	if (after != HEAP_UNKNOWN)
		chrome_append_counter(chrome, pid, "heap", "bytes", (double)after,
				      event->start_ns + event->duration_ns);
}

/* NAN unless it is one finite number. */
static double chrome_number(const struct gc_event *event)
{
	const struct reading *reading = event->reading;

	if (event->kind == EVENT_COUNT)
		return (double)(s64)event->amount;
	if (event->kind != EVENT_VALUE || reading->is_array || !reading->kept ||
	    reading->kind == VALUE_STRING)
		return NAN;
	return reading->kind == VALUE_FLOAT ? reading->floats[0] : (double)reading->integers[0];
}

void chrome_take(struct chrome *chrome, const struct gc_event *event)
{
	bool has_length = event->kind == EVENT_SPAN || event->duration_ns;
	u32 pid = chrome_pid(chrome, event->process);
	double number = chrome_number(event);
	json_object *object;

	if (isfinite(number)) {
		chrome_append_counter(chrome, pid, event->name, detail_kind(event), number,
				      event->start_ns);
		return;
	}
	object = chrome_new_event(has_length ? "X" : "i", detail_name(event), pid,
				  chrome_tid(chrome, pid, event), detail_json(event));
	json_put_text(object, "cat", detail_kind(event));
	if (has_length)
		chrome_put_microseconds(object, "dur", event->duration_ns);
	else
		json_put_text(object, "s", "t");
	chrome_append_at(chrome, object, event->start_ns);
	if (event->kind == EVENT_CYCLE)
		chrome_append_heap(chrome, pid, event, event->collection.heap_before,
				   event->collection.heap_after);
	else if (event->kind == EVENT_SPAN && event->span.pause)
		chrome_append_heap(chrome, pid, event, event->span.pause->heap_before,
				   event->span.pause->heap_after);
}

void chrome_take_tally(struct chrome *chrome, struct process *process, u64 start_ns)
{
	const struct figures *recent = &process->recent;
	u64 memory[MEMORY_KINDS];

	if (recent->sizes && recent->observed_ns)
		chrome_append_counter(chrome, chrome_pid(chrome, process), "allocation", "bytes/s",
				      (double)figures_event_total(recent, GCBPF_EVENT_ALLOC).bytes *
					      NS_PER_SECOND / (double)recent->observed_ns,
				      start_ns);
	if (figures_memory_total(recent, memory))
		chrome_append_counter(chrome, chrome_pid(chrome, process), "memory used", "bytes",
				      (double)memory[MEMORY_USED], start_ns + recent->observed_ns);
}
