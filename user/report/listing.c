#include "report/listing.h"

#include <string.h>

#include "base/units.h"
#include "findings/explain_text.h"
#include "output/heap_view.h"
#include "output/origin_text.h"
#include "output/view.h"
#include "report/detail.h"

/* Repeats of one event. */
struct run {
	GString *name, *details, *culprits; /* of the first */
	const char *kind;
	enum gc_event_kind event_kind;
	u64 start_ns, duration_ns;
	u64 count, amount;
};

struct listing {
	GString *out;
	enum listing_form form;
	GString *who, *name; /* the thread of the open runs; the name of the event in hand */
	/* Chunk operations alternate as a heap is swept, so they have a run each. */
	struct run runs[GCBPF_EVENTS];
	guint open;
	GString *heading, *culprits;
};

struct listing *listing_new(GString *out, enum listing_form form)
{
	struct listing *listing = g_new(struct listing, 1);

	*listing = (struct listing){out,
				    form,
				    g_string_new(NULL),
				    g_string_new(NULL),
				    .heading = g_string_new(NULL),
				    g_string_new(NULL)};
	for (int i = 0; i < GCBPF_EVENTS; i++)
		listing->runs[i] =
			(struct run){g_string_new(NULL), g_string_new(NULL), g_string_new(NULL)};
	return listing;
}

static void listing_append_run(GString *out, const struct run *run)
{
	bool has_length = run->event_kind == EVENT_SPAN || run->event_kind == EVENT_CYCLE ||
			  run->event_kind == EVENT_SWITCH;

	g_string_append_printf(out, "%s%03u ", units_clock(run->start_ns).text,
			       (unsigned int)(run->start_ns % NS_PER_MS / NS_PER_US));
	text_append_column(out, has_length ? units_duration((double)run->duration_ns).text : "",
			   -8);
	g_string_append_printf(out, "  %-10s  %s", run->kind, run->name->str);
	if (run->count == 1)
		g_string_append(out, run->details->str);
	else
		g_string_append_printf(out, " x %s", units_count(run->count).text);
	if (run->count > 1 && run->event_kind == EVENT_OBJECT)
		g_string_append_printf(out, "  %s", units_bytes((double)run->amount).text);
	if (run->count > 1 && run->event_kind == EVENT_COUNT)
		g_string_append_printf(out, "  %+" G_GINT64_FORMAT, (s64)run->amount);
	g_string_append_printf(out, "%s\n", run->culprits->str);
}

static void listing_close_runs(struct listing *listing)
{
	for (guint i = 0; i < listing->open; i++)
		listing_append_run(listing->out, &listing->runs[i]);
	listing->open = 0;
}

void listing_finish(struct listing *listing)
{
	listing_close_runs(listing);
	for (int i = 0; i < GCBPF_EVENTS; i++) {
		g_string_free(listing->runs[i].name, true);
		g_string_free(listing->runs[i].details, true);
		g_string_free(listing->runs[i].culprits, true);
	}
	g_string_free(listing->who, true);
	g_string_free(listing->name, true);
	g_string_free(listing->heading, true);
	g_string_free(listing->culprits, true);
	g_free(listing);
}

/* Events are repeats if this is the same. */
static void listing_name(GString *out, const struct gc_event *event)
{
	const char *cause = event->kind == EVENT_CYCLE ? event->collection.cause : "";

	if (event->kind == EVENT_SPAN) {
		span_append_path(out, event->span.node);
		cause = event->span.pause ? event->span.pause->cause : "";
	} else {
		g_string_append(out, detail_name(event));
	}
	if (*cause)
		g_string_append_printf(out, " (%s)", cause);
	if (event->kind == EVENT_VALUE && event->reading->kind != VALUE_MARK) {
		g_autofree char *reading = heap_view_reading(event->reading);

		g_string_append_printf(out, " = %s", reading);
	}
	if (event->kind == EVENT_ORIGIN)
		origin_text_append_brief(out, event->origin);
}

/* Repeats have the same culprits too, but a sample is no culprit. */
static void listing_origins(GString *out, const struct gc_event *event, bool of_samples)
{
	for (int kind = 0; event->kind == EVENT_SPAN && kind < SPAN_ORIGINS; kind++) {
		const struct origin *origin = event->span.origins[kind];

		if (origin && origin_list_is_sample(origin_list_role(origin)) == of_samples)
			origin_text_append_brief(out, origin);
	}
}

static void listing_details(GString *out, const struct gc_event *event)
{
	const struct pause *pause = event->kind == EVENT_SPAN ? event->span.pause : NULL;

	if (pause) {
		g_autofree char *split =
			pause->explanation.pauses ? explain_text_split(&pause->explanation) : NULL;

		view_append_heap_change(out, pause->heap_before, pause->heap_after);
		if (split)
			g_string_append_printf(out, "  %s", split);
	} else if (event->kind == EVENT_CYCLE) {
		view_append_heap_change(out, event->collection.heap_before,
					event->collection.heap_after);
	} else if (event->kind == EVENT_COUNT) {
		g_string_append_printf(out, "  %+" G_GINT64_FORMAT, (s64)event->amount);
	} else if (event->kind == EVENT_OBJECT) {
		const char *state = detail_mark_state(event->object.operation);

		if (event->object.operation != GCBPF_EVENT_ALLOC)
			g_string_append_printf(out, "  0x%" G_GINT64_MODIFIER "x",
					       event->object.address);
		g_string_append_printf(out, "  %s B%s%s", units_count(event->object.bytes).text,
				       state ? "  " : "", state ? state : "");
	}
}

static void listing_append_json(GString *out, const struct gc_event *event)
{
	json_object *object = detail_json(event);

	json_put_text(object, "kind", detail_kind(event));
	json_put_text(object, "name", detail_name(event));
	json_put_number(object, "start_unix_ns", event->start_ns);
	json_put_number(object, "duration_ns", event->duration_ns);
	if (event->kind == EVENT_SPAN)
		json_add_span(object, event->span.node);
	json_add_identity(object, event->process);
	json_put_number(object, "tid", event->tid);
	json_put_text(object, "thread", event->thread);
	json_append_line(out, object);
}

/* A heading names the thread of the lines beneath it. */
static void listing_enter_thread(struct listing *listing, const struct gc_event *event)
{
	g_string_printf(listing->heading, "%s, thread %u%s%s\n",
			snapshot_title(event->process).text, event->tid, *event->thread ? " " : "",
			event->thread);
	if (g_string_equal(listing->heading, listing->who))
		return;
	listing_close_runs(listing);
	g_string_assign(listing->who, listing->heading->str);
	g_string_append(listing->out, listing->who->str);
}

static struct run *listing_find_run(struct listing *listing, const struct gc_event *event)
{
	const char *kind = detail_kind(event);
	struct run *run;

	listing_name(g_string_truncate(listing->name, 0), event);
	listing_origins(g_string_truncate(listing->culprits, 0), event, false);
	for (run = listing->runs; run < listing->runs + listing->open; run++)
		if (!strcmp(run->kind, kind) && g_string_equal(run->name, listing->name) &&
		    g_string_equal(run->culprits, listing->culprits))
			return run;
	if (event->kind != EVENT_OBJECT || listing->runs->event_kind != EVENT_OBJECT)
		listing_close_runs(listing);
	run = &listing->runs[listing->open++];
	*run = (struct run){g_string_assign(run->name, listing->name->str),
			    g_string_truncate(run->details, 0),
			    g_string_assign(run->culprits, listing->culprits->str),
			    kind,
			    event->kind,
			    event->start_ns};
	listing_details(run->details, event);
	listing_origins(run->details, event, true);
	return run;
}

void listing_take(struct listing *listing, const struct gc_event *event)
{
	struct run *run;

	if (listing->form == LISTING_JSON) {
		listing_append_json(listing->out, event);
		return;
	}
	listing_enter_thread(listing, event);
	run = listing_find_run(listing, event);
	run->count++;
	run->duration_ns += event->duration_ns;
	if (event->kind == EVENT_OBJECT || event->kind == EVENT_COUNT)
		run->amount += event->kind == EVENT_OBJECT ? event->object.bytes : event->amount;
	if (listing->form == LISTING_FULL)
		listing_close_runs(listing);
}
