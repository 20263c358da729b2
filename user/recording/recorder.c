#include "recording/recorder.h"

#include <string.h>

#include "base/clock.h"
#include "base/say.h"
#include "base/units.h"
#include "io/spool.h"

static bool recorder_flush(struct recorder *recorder)
{
	recorder->bytes += recorder->sink.pending->len;
	return sink_flush(&recorder->sink);
}

static void recorder_dump_piece(void *context, const struct piece *piece)
{
	struct recorder *recorder = context;

	g_string_append_len(recorder->sink.pending, (const char *)piece->data,
			    (gssize)piece->bytes);
	recorder_flush(recorder);
}

static void recorder_write_piece(void *context, const struct piece *piece)
{
	struct recorder *recorder = context;
	struct sink *sink = &recorder->sink;

	if (recorder->failed)
		return;
	g_string_append_len(sink->pending, (const char *)piece->data, (gssize)piece->bytes);
	/* Events can come before tracing has been announced, and wait until then. */
	if (!recorder->is_started)
		return;
	if (sink->spool && spool_backlog(sink->spool) >= SPOOL_MOST_BYTES)
		say_error("the reader of %s has stalled for too long", recorder->sink_path);
	else if (recorder_flush(recorder))
		return;
	recorder->failed = true;
	say_error("%s is incomplete, but `gcbpf report` reads what it holds", recorder->sink_path);
}

static void recorder_keep_piece(void *context, const struct piece *piece)
{
	flight_add(&((struct recorder *)context)->flight, piece);
}

/* "gc.rec", then "gc.2.rec" and so on, passing over those that exist. */
static char *recorder_next_path(struct recorder *recorder)
{
	g_autofree char *name = g_path_get_basename(recorder->path);
	const char *extension = strrchr(name + 1, '.') ? strrchr(name + 1, '.') : "";
	char *path = NULL;

	if (!recorder->files++)
		return g_strdup(recorder->path);
	for (;; recorder->files++, g_free(path)) {
		path = g_strdup_printf("%.*s.%u%s",
				       (int)(strlen(recorder->path) - strlen(extension)),
				       recorder->path, recorder->files, extension);
		if (recorder->force || !g_file_test(path, G_FILE_TEST_EXISTS))
			return path;
	}
}

bool recorder_open(struct recorder *recorder)
{
	bool is_torn = recorder->dump == DUMP_TORN;

	if (!is_torn) {
		g_free(recorder->sink_path);
		recorder->sink_path = recorder_next_path(recorder);
	}
	recorder->bytes = 0;
	if (sink_open(&recorder->sink, recorder->sink_path,
		      recorder->force || is_torn ? SINK_SPARES_NONE : SINK_SPARES_ALL))
		return true;
	recorder->files -= !is_torn;
	return false;
}

static void recorder_start_writer(struct recorder *recorder)
{
	if (recorder->writer)
		return;
	recorder->writer = writer_new(
		clock_read_ns(CLOCK_REALTIME), recorder->is_flight,
		recorder->is_flight ? recorder_keep_piece : recorder_write_piece, recorder);
	writer_append_header(recorder->writer, recorder->sink.pending);
}

static enum dump_state recorder_write_dump(struct recorder *recorder)
{
	bool is_written;

	if (recorder->dump != DUMP_RESERVED) {
		if (!recorder_open(recorder))
			return recorder->dump == DUMP_TORN ? DUMP_TORN : DUMP_OWED;
		writer_append_header(recorder->writer, recorder->sink.pending);
	}
	flight_each(&recorder->flight, recorder_dump_piece, recorder);
	writer_append_trailer(recorder->writer, recorder->sink.pending);
	is_written = recorder_flush(recorder);
	return sink_close(&recorder->sink) && is_written ? DUMP_WRITTEN : DUMP_TORN;
}

static bool recorder_dump(struct recorder *recorder, const char *reason, bool is_final)
{
	recorder->dump = recorder_write_dump(recorder);
	recorder->failed |= recorder->dump != DUMP_WRITTEN;
	if (recorder->dump != DUMP_WRITTEN)
		return is_final
			       ? say_error("the last stretch could not be written in full")
			       : say_error("the last stretch is still in memory; SIGUSR1, the next "
					   "long pause or the end tries again");
	flight_empty(&recorder->flight);
	say("Wrote %s (%s) %s.", recorder->sink_path, units_bytes((double)recorder->bytes).text,
	    reason);
	return true;
}

void recorder_dump_if_due(struct recorder *recorder, bool is_requested, bool is_final)
{
	g_autofree char *after_pause =
		g_strdup_printf("after a %s of %s", recorder->is_stall ? "stall" : "pause",
				units_duration((double)recorder->triggering_ns).text);

	if (recorder->triggering_ns && recorder->triggered_dumps < recorder->most_dumps) {
		if (recorder_dump(recorder, after_pause, is_final) &&
		    ++recorder->triggered_dumps == recorder->most_dumps)
			say("That was the last of --dumps %u; only SIGUSR1 writes more.",
			    recorder->triggered_dumps);
	} else if (is_requested) {
		recorder_dump(recorder, "on SIGUSR1", is_final);
	} else if (is_final && recorder->dump != DUMP_WRITTEN) {
		recorder_dump(recorder, "at the end", is_final);
	}
	recorder->triggering_ns = 0;
}

void recorder_take_event(struct recorder *recorder, const struct gc_event *event)
{
	recorder_start_writer(recorder);
	if (sink_is_full(&recorder->sink)) {
		writer_lose_event(recorder->writer);
		return;
	}
	recorder->events++;
	writer_take_event(recorder->writer, event);
	if (!recorder->trigger_ns || event->kind != EVENT_SPAN ||
	    event->duration_ns < MAX(recorder->trigger_ns, recorder->triggering_ns))
		return;
	if (event_is_stall(event) || (event->span.pause && event->span.pause->type == SPAN_PAUSE)) {
		recorder->triggering_ns = event->duration_ns;
		recorder->is_stall = event_is_stall(event);
	}
}

bool recorder_start(struct recorder *recorder)
{
	recorder_start_writer(recorder);
	recorder->is_started = recorder_flush(recorder);
	return recorder->is_started;
}

bool recorder_close(struct recorder *recorder)
{
	recorder->failed |= !sink_close(&recorder->sink) || recorder->sink.failed;
	flight_empty(&recorder->flight);
	g_clear_pointer(&recorder->writer, writer_free);
	g_clear_pointer(&recorder->sink_path, g_free);
	return !recorder->failed;
}
