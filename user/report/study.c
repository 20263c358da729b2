#include "report/study.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/say.h"
#include "base/units.h"
#include "output/style.h"
#include "recording/seekable.h"

#define MOST_TIMELINES 256
#define QUIET_NS (300 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)
#define BAR_COLUMNS 30
/* Probes fire for a moment before the recorder says that it has started. */
#define ORIGIN_MARGIN_NS NS_PER_SECOND

struct reading_pass {
	struct study *study;
	u64 total_bytes, done_bytes; /* of all the files, and of those that are finished */
	u64 draw_at_ns;		     /* 0 for no progress bar */
	bool has_drawn;
	const struct span *labelled;
	char label[sizeof(struct title) + TEXT_SIZE];
};

static struct history *study_history(struct study *study, struct process *process)
{
	struct history *history = history_of(process);

	if (study->wants_timelines && !history->timeline && study->timelines < MOST_TIMELINES) {
		history->timeline = timeline_new();
		study->timelines++;
	}
	return history;
}

static void study_plot(struct reading_pass *pass, const struct gc_event *event)
{
	const struct process *process = event->process;

	if (event->kind != EVENT_SPAN || !event->span.pause || event->span.node->type != SPAN_PAUSE)
		return;
	if (pass->labelled != event->span.node)
		g_snprintf(pass->label, sizeof(pass->label), "%s\n%s", snapshot_title(process).text,
			   event->name);
	pass->labelled = event->span.node;
	scatter_add(pass->study->pauses, event->start_ns, event->duration_ns, pass->label);
}

static void study_on_event(void *context, const struct gc_event *event)
{
	struct reading_pass *pass = context;
	struct study *study = pass->study;

	history_take(study_history(study, event->process), event);
	if (study->pauses)
		study_plot(pass, event);
	if (study->client.event)
		study->client.event(study->client.context, event);
}

static void study_on_tally(void *context, struct process *process, u64 start_ns)
{
	struct study *study = ((struct reading_pass *)context)->study;

	if (process->history && process->history->timeline)
		timeline_cover(process->history->timeline, start_ns,
			       start_ns + process->recent.observed_ns);
	if (study->client.tally)
		study->client.tally(study->client.context, process, start_ns);
}

static void study_draw_progress(struct reading_pass *pass, u64 bytes)
{
	double done = (double)bytes, total = (double)MAX(pass->total_bytes, bytes);
	g_autoptr(GString) line = g_string_new(NULL);
	struct style style = style_for(STDERR_FILENO);

	g_string_printf(line, "\r\033[JReading %s  %3.0f%%  ", units_bytes(total).text,
			100 * done / total);
	style_append_bar(line, &style, done / total, BAR_COLUMNS);
	fputs(line->str, stderr);
	say_over_view(true);
	pass->has_drawn = true;
	pass->draw_at_ns = clock_now_ns() + REDRAW_NS;
}

static bool study_on_advanced(void *context, u64 offset)
{
	struct reading_pass *pass = context;
	const struct replay_client *client = &pass->study->client;

	pass->labelled = NULL; /* its process may be forgotten between blocks */
	if (pass->draw_at_ns && clock_now_ns() >= pass->draw_at_ns)
		study_draw_progress(pass, pass->done_bytes + offset);
	return !client->advanced || client->advanced(client->context, offset);
}

static bool study_replay(struct reading_pass *pass, FILE *file, const char *path)
{
	const struct replay_client client = {pass, study_on_event, study_on_tally,
					     study_on_advanced};
	struct study *study = pass->study;
	struct source source;

	if (!replay_file(file, path, &study->range, &client, study->snapshot, &source))
		return false;
	g_array_append_val(study->sources, source);
	if (!source.is_complete)
		say_error("%s is incomplete: it is still being written, or was cut short; it holds "
			  "%s",
			  path, units_duration((double)(source.end_ns - source.start_ns)).text);
	return true;
}

static const char *study_name(const char *path)
{
	return strcmp(path, "-") != 0 ? path : "the input";
}

static void study_close(void *file)
{
	if (file && file != stdin)
		fclose(file);
}

static FILE *study_open(const char *path, bool seekable)
{
	FILE *file = strcmp(path, "-") != 0 ? fopen(path, "re") : stdin, *copy;

	if (!file)
		say_error("cannot read %s: %s", path, g_strerror(errno));
	if (!file || !seekable || ftell(file) == 0)
		return file;
	copy = seekable_copy(file, study_name(path));
	study_close(file);
	return copy;
}

static bool study_open_and_replay(struct reading_pass *pass, const char *path, guint index)
{
	const GPtrArray *pipes = pass->study->pipes;
	FILE *file = pipes ? g_steal_pointer(&pipes->pdata[index]) : NULL;
	bool is_read;

	if (!file && !(file = study_open(path, range_needs_end(&pass->study->range))))
		return false;
	is_read = study_replay(pass, file, study_name(path));
	pass->done_bytes += MAX(ftell(file), 0);
	study_close(file);
	return is_read;
}

static void study_begin(struct study *study)
{
	study->snapshot = snapshot_new();
	study->snapshot->final = true;
	study->sources = g_array_new(false, false, sizeof(struct source));
	study->keeper = snapshot_new();
	study->merged = snapshot_add_process(study->keeper, 0, "all", "", "");
	study->pauses = study->wants_timelines ? scatter_new() : NULL;
}

static void study_merge(struct study *study, bool has_several_hosts)
{
	struct process *merged = study->merged;

	merged->live_is_absolute = true;
	array_for_each(struct process, process, study->snapshot->processes) {
		if (!has_several_hosts)
			g_clear_pointer(&process->host, g_free);
		figures_merge(&merged->total, &process->total);
		merged->tells_pauses |= process->tells_pauses;
		merged->tells_cycles |= process->tells_cycles;
		merged->tells_other_stops |= process->tells_other_stops;
		merged->live_is_absolute &= process->live_is_absolute;
		merged->unobserved_ns += process->unobserved_ns;
	}
	/* The last level of one process says nothing of the others. */
	merged->total.heap_before = merged->total.heap_after = HEAP_UNKNOWN;
	g_clear_pointer(&merged->total.tables[TABLE_MEMORY], g_hash_table_unref);
	g_clear_pointer(&merged->total.tables[TABLE_VALUES], g_hash_table_unref);
}

static bool study_end(struct study *study)
{
	const struct source *first = (struct source *)study->sources->data;
	struct snapshot *snapshot = study->snapshot;
	bool has_several_hosts = false;

	for (const struct source *source = first; source < first + study->sources->len; source++) {
		has_several_hosts |= strcmp(source->host, first->host) != 0;
		snapshot->lost += source->lost;
		if (source->start_ns &&
		    (!snapshot->start_ns || source->start_ns < snapshot->start_ns))
			snapshot->start_ns = source->start_ns;
		study->end_ns = MAX(study->end_ns, source->end_ns);
	}
	snapshot->elapsed_ns = study->end_ns - snapshot->start_ns;
	study_merge(study, has_several_hosts);
	if (!snapshot->elapsed_ns && (study->range.from.kind || study->range.to.kind))
		return say_error(
			"nothing was recorded in that range; `gcbpf report` without --from "
			"and --to shows the times");
	return true;
}

bool study_read(struct study *study, char *const *paths, guint count)
{
	struct reading_pass pass = {study};
	bool is_read = true;
	struct stat file;

	study_begin(study);
	for (guint i = 0; i < count; i++)
		pass.total_bytes += stat(paths[i], &file) ? 0 : file.st_size;
	if (isatty(STDERR_FILENO) && !study->client_uses_terminal && pass.total_bytes)
		pass.draw_at_ns = clock_now_ns() + QUIET_NS;
	for (guint i = 0; is_read && i < count; i++)
		is_read = study_open_and_replay(&pass, paths[i], i);
	if (pass.has_drawn)
		fputs("\r\033[J", stderr);
	say_over_view(false);
	return is_read && study_end(study);
}

bool study_peek(struct study *study, char *const *paths, guint count, u64 *origin_ns)
{
	u64 earliest_ns = G_MAXUINT64;

	study->pipes = g_ptr_array_new_with_free_func(study_close);
	g_ptr_array_set_size(study->pipes, (gint)count);
	for (guint i = 0; i < count; i++) {
		struct stat status;
		bool is_pipe = !strcmp(paths[i], "-") ||
			       (!stat(paths[i], &status) && !S_ISREG(status.st_mode) &&
				!S_ISDIR(status.st_mode));
		u64 start_ns;
		FILE *file;

		if (is_pipe && !origin_ns)
			continue;
		if (!(file = study_open(paths[i], true)))
			return false;
		start_ns = replay_peek_start(file, study_name(paths[i]));
		if (is_pipe && !fseek(file, 0, SEEK_SET))
			study->pipes->pdata[i] = file;
		else
			study_close(file);
		if (start_ns == G_MAXUINT64)
			return false;
		earliest_ns = MIN(earliest_ns, start_ns);
	}
	if (origin_ns)
		*origin_ns = earliest_ns - MIN(earliest_ns, ORIGIN_MARGIN_NS);
	return true;
}

bool study_read_stream(struct study *study, FILE *file, const char *name)
{
	study_begin(study);
	return study_replay(&(struct reading_pass){study}, file, name) && study_end(study);
}

void study_release(struct study *study)
{
	g_clear_pointer(&study->snapshot, snapshot_free);
	g_clear_pointer(&study->keeper, snapshot_free);
	g_clear_pointer(&study->sources, g_array_unref);
	g_clear_pointer(&study->pipes, g_ptr_array_unref);
	g_clear_pointer(&study->pauses, scatter_free);
}

double study_utilisation(const struct study *study, const struct process *process, int window)
{
	double worst = NAN;

	if (process != study->merged)
		return history_utilisation(process, window);
	array_for_each(struct process, member, study->snapshot->processes)
		worst = fmin(worst, history_utilisation(member, window));
	return worst;
}

double study_rate(const struct study *study, const struct process *process,
		  double (*rate)(const struct process *))
{
	double sum = 0, weights = 0;

	if (process != study->merged)
		return rate(process);
	array_for_each(struct process, member, study->snapshot->processes) {
		double own = rate(member), weight = (double)member->total.observed_ns;

		sum += isnan(own) ? 0 : own * weight;
		weights += isnan(own) ? 0 : weight;
	}
	return weights > 0 ? sum / weights : NAN;
}

GPtrArray *study_ranked(const struct study *study)
{
	GPtrArray *ranked = g_ptr_array_new();

	g_ptr_array_extend(ranked, study->snapshot->processes, NULL, NULL);
	g_ptr_array_sort(ranked, snapshot_compare_pause_time);
	return ranked;
}

char *study_title(const struct study *study, const struct process *process)
{
	if (process == study->merged)
		return g_strdup_printf("all %s processes",
				       units_count(study->snapshot->processes->len).text);
	return g_strdup(snapshot_title(process).text);
}
