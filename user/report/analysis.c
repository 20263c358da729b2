#include "report/analysis.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/say.h"
#include "base/units.h"
#include "model/group.h"
#include "output/style.h"
#include "recording/seekable.h"

#define MOST_TIMELINES 256
#define QUIET_NS (300 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)
#define BAR_COLUMNS 30
/* Probes fire for a moment before the recorder says that it has started. */
#define ORIGIN_MARGIN_NS NS_PER_SECOND

struct reading_pass {
	struct analysis *analysis;
	u64 total_bytes, done_bytes; /* of all the files, and of those that are finished */
	u64 draw_at_ns;		     /* 0 for no progress bar */
	bool has_drawn;
};

static struct history *analysis_history(struct analysis *analysis, struct process *process)
{
	struct history *history = history_of(process);

	if (analysis->wants_timelines && !history->timeline &&
	    analysis->timelines < MOST_TIMELINES) {
		history->timeline = timeline_new();
		analysis->timelines++;
	}
	return history;
}

static void analysis_on_event(void *context, const struct gc_event *event)
{
	struct reading_pass *pass = context;
	struct analysis *analysis = pass->analysis;

	history_take(analysis_history(analysis, event->process), event);
	if (analysis->pauses)
		timeline_take(event->process->history->timeline, analysis->pauses, event);
	if (analysis->client.event)
		analysis->client.event(analysis->client.context, event);
}

static void analysis_on_tally(void *context, struct process *process, u64 start_ns)
{
	struct analysis *analysis = ((struct reading_pass *)context)->analysis;

	if (process->history && process->history->timeline)
		timeline_cover(process->history->timeline, start_ns,
			       start_ns + process->recent.observed_ns);
	if (analysis->client.tally)
		analysis->client.tally(analysis->client.context, process, start_ns);
}

static void analysis_draw_progress(struct reading_pass *pass, u64 bytes)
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

static bool analysis_on_advanced(void *context, u64 offset)
{
	struct reading_pass *pass = context;
	const struct replay_client *client = &pass->analysis->client;

	if (pass->draw_at_ns && clock_now_ns() >= pass->draw_at_ns)
		analysis_draw_progress(pass, pass->done_bytes + offset);
	return !client->advanced || client->advanced(client->context, offset);
}

char *analysis_caveat(const struct source *source)
{
	GString *out;

	if (source->is_complete && !source->skipped_bytes)
		return NULL;
	out = g_string_new(source->is_complete ? "holds all its figures" : "is incomplete");
	if (source->skipped_bytes)
		g_string_append_printf(out, ": skipped %s, damaged%s",
				       units_bytes((double)source->skipped_bytes).text,
				       source->has_end ? "" : " or cut short");
	else
		g_string_append(out, ": it is still being written, or was cut short");
	if (source->gaps && !source->gap_ns)
		g_string_append(out, ". The figures lack its start");
	else if (source->gaps)
		g_string_append_printf(out, ". The figures lack %s in %s from %s on",
				       units_duration((double)source->gap_ns).text,
				       units_counted(source->gaps, "gap", "gaps").text,
				       units_clock(source->gap_start_ns).text);
	if (!source->start_ns)
		g_string_append(out, ". No block of it could be shown");
	else if (!source->has_end)
		g_string_append_printf(
			out, ". %s end after %s", source->gaps ? "They" : "The figures",
			units_duration((double)(source->end_ns - source->start_ns)).text);
	if (source->is_unchecked)
		g_string_append(out, ". No checksum covers them, since an older gcbpf wrote it");
	return g_string_free(out, false);
}

void analysis_append_gaps(GString *out, const struct analysis *analysis)
{
	for (guint i = 0; i < analysis->sources->len; i++) {
		const struct source *source = &g_array_index(analysis->sources, struct source, i);
		const char *space = out->len ? " " : "";

		if (analysis->sources->len == 1 && figures_are_unreliable(&analysis->merged->total))
			g_string_append_printf(out,
					       "%s%s has so many unmatched events that its figures "
					       "cannot be trusted.",
					       space, source->name);
		else if (!source->is_complete)
			g_string_append_printf(out, "%s%s is incomplete.", space, source->name);
		else if (source->lost && !source->covers_lost)
			g_string_append_printf(out,
					       "%s%s lost %s events, which these figures lack.",
					       space, source->name, units_count(source->lost).text);
	}
	array_for_each(struct process, process, analysis->snapshot->processes) {
		if (!process->open_pause.ns)
			continue;
		g_string_append_printf(
			out, "%sThese figures lack a pause of %s in %s, which did not end.",
			out->len ? " " : "", units_duration((double)process->open_pause.ns).text,
			snapshot_title(process).text);
		break;
	}
}

static bool analysis_replay(struct reading_pass *pass, FILE *file, const char *path)
{
	const struct replay_client client = {pass, analysis_on_event, analysis_on_tally,
					     analysis_on_advanced};
	struct analysis *analysis = pass->analysis;
	g_autofree char *caveat = NULL;
	struct source source;

	if (!replay_file(file, path, &analysis->range, &client, analysis->snapshot, &source))
		return false;
	g_array_append_val(analysis->sources, source);
	if ((caveat = analysis_caveat(&source)))
		say_error("%s %s", path, caveat);
	return true;
}

static const char *analysis_name(const char *path)
{
	return strcmp(path, "-") != 0 ? path : "the input";
}

static void analysis_close(void *file)
{
	if (file && file != stdin)
		fclose(file);
}

static FILE *analysis_open(const char *path, bool seekable)
{
	FILE *file = strcmp(path, "-") != 0 ? fopen(path, "re") : stdin, *copy;

	if (!file)
		say_error("cannot read %s: %s", path, g_strerror(errno));
	if (!file || !seekable || ftell(file) == 0)
		return file;
	copy = seekable_copy(file, analysis_name(path));
	analysis_close(file);
	return copy;
}

static bool analysis_open_and_replay(struct reading_pass *pass, const char *path, guint index)
{
	const GPtrArray *pipes = pass->analysis->pipes;
	FILE *file = pipes ? g_steal_pointer(&pipes->pdata[index]) : NULL;
	bool is_read;

	if (!file && !(file = analysis_open(path, range_needs_end(&pass->analysis->range))))
		return false;
	is_read = analysis_replay(pass, file, analysis_name(path));
	pass->done_bytes += MAX(ftell(file), 0);
	analysis_close(file);
	return is_read;
}

static void analysis_begin(struct analysis *analysis)
{
	analysis->snapshot = snapshot_new();
	analysis->snapshot->final = true;
	analysis->sources = g_array_new(false, false, sizeof(struct source));
	analysis->merged_owner = snapshot_new();
	analysis->merged = snapshot_add_merged(analysis->merged_owner);
	analysis->pauses = analysis->wants_timelines ? scatter_new() : NULL;
}

static void analysis_merge(struct analysis *analysis, bool has_several_hosts)
{
	array_for_each(struct process, process, analysis->snapshot->processes) {
		if (!has_several_hosts)
			g_clear_pointer(&process->host, g_free);
		snapshot_merge_process(analysis->merged, process, true);
	}
	if (analysis->snapshot->processes->len) {
		struct group *group = group_new(analysis->snapshot->processes, true);

		analysis->merged->total.idle_ns = group->figures.idle_ns;
		group_free(group);
	}
}

static bool analysis_end(struct analysis *analysis)
{
	const struct source *first = (struct source *)analysis->sources->data;
	struct snapshot *snapshot = analysis->snapshot;
	bool has_several_hosts = false;

	for (const struct source *source = first; source < first + analysis->sources->len;
	     source++) {
		has_several_hosts |= strcmp(source->host, first->host) != 0;
		snapshot->lost += source->lost;
		if (source->start_ns &&
		    (!snapshot->start_ns || source->start_ns < snapshot->start_ns))
			snapshot->start_ns = source->start_ns;
		analysis->end_ns = MAX(analysis->end_ns, source->end_ns);
	}
	snapshot->elapsed_ns = analysis->end_ns - snapshot->start_ns;
	analysis_merge(analysis, has_several_hosts);
	if (!snapshot->elapsed_ns && (analysis->range.from.kind || analysis->range.to.kind))
		return say_error(
			"nothing was recorded in that range; `gcbpf report` without --from "
			"and --to shows the times");
	return true;
}

bool analysis_read(struct analysis *analysis, char *const *paths, guint count)
{
	struct reading_pass pass = {analysis};
	bool is_read = true;
	struct stat file;

	analysis_begin(analysis);
	for (guint i = 0; i < count; i++)
		pass.total_bytes += stat(paths[i], &file) ? 0 : file.st_size;
	if (isatty(STDERR_FILENO) && !analysis->client_uses_terminal && pass.total_bytes)
		pass.draw_at_ns = clock_now_ns() + QUIET_NS;
	for (guint i = 0; is_read && i < count; i++)
		is_read = analysis_open_and_replay(&pass, paths[i], i);
	if (pass.has_drawn)
		fputs("\r\033[J", stderr);
	say_over_view(false);
	return is_read && analysis_end(analysis);
}

bool analysis_peek(struct analysis *analysis, char *const *paths, guint count, u64 *origin_ns)
{
	u64 earliest_ns = G_MAXUINT64;

	analysis->pipes = g_ptr_array_new_with_free_func(analysis_close);
	g_ptr_array_set_size(analysis->pipes, (gint)count);
	for (guint i = 0; i < count; i++) {
		struct stat status;
		bool is_pipe = !strcmp(paths[i], "-") ||
			       (!stat(paths[i], &status) && !S_ISREG(status.st_mode) &&
				!S_ISDIR(status.st_mode));
		u64 start_ns;
		FILE *file;

		if (is_pipe && !origin_ns)
			continue;
		if (!(file = analysis_open(paths[i], true)))
			return false;
		start_ns = replay_peek_start(file, analysis_name(paths[i]));
		if (is_pipe && !fseek(file, 0, SEEK_SET))
			analysis->pipes->pdata[i] = file;
		else
			analysis_close(file);
		if (start_ns == G_MAXUINT64)
			return false;
		earliest_ns = MIN(earliest_ns, start_ns);
	}
	if (origin_ns)
		*origin_ns = earliest_ns - MIN(earliest_ns, ORIGIN_MARGIN_NS);
	return true;
}

bool analysis_read_stream(struct analysis *analysis, FILE *file, const char *name)
{
	analysis_begin(analysis);
	return analysis_replay(&(struct reading_pass){analysis}, file, name) &&
	       analysis_end(analysis);
}

void analysis_release(struct analysis *analysis)
{
	g_clear_pointer(&analysis->snapshot, snapshot_free);
	g_clear_pointer(&analysis->merged_owner, snapshot_free);
	g_clear_pointer(&analysis->sources, g_array_unref);
	g_clear_pointer(&analysis->pipes, g_ptr_array_unref);
	g_clear_pointer(&analysis->pauses, scatter_free);
}

double analysis_utilisation(const struct analysis *analysis, const struct process *process,
			    int window)
{
	double worst = NAN;

	if (process != analysis->merged)
		return history_utilisation(process, window);
	array_for_each(struct process, member, analysis->snapshot->processes)
		worst = fmin(worst, history_utilisation(member, window));
	return worst;
}

struct rates analysis_rates(const struct analysis *analysis, const struct process *process)
{
	/* Sums over those that tell both rates, or failing that over those that tell one. */
	struct rates both = {0}, either = {0}, either_ns = {0};
	double both_ns = 0;

	if (process != analysis->merged)
		return history_rates(process);
	array_for_each(struct process, member, analysis->snapshot->processes) {
		struct rates own = history_rates(member);
		double ns = (double)member->total.observed_ns;
		bool has_both = !isnan(own.allocated + own.reclaimed);
		struct rates *sums = has_both ? &both : &either;

		sums->allocated += fmax(own.allocated * ns, 0);
		sums->reclaimed += fmax(own.reclaimed * ns, 0);
		both_ns += has_both ? ns : 0;
		either_ns.allocated += isnan(own.allocated) ? 0 : ns;
		either_ns.reclaimed += isnan(own.reclaimed) ? 0 : ns;
	}
	return both_ns > 0 ? (struct rates){both.allocated / both_ns, both.reclaimed / both_ns}
			   : (struct rates){either.allocated / either_ns.allocated,
					    either.reclaimed / either_ns.reclaimed};
}

GPtrArray *analysis_ranked(const struct analysis *analysis)
{
	GPtrArray *ranked = g_ptr_array_new();

	g_ptr_array_extend(ranked, analysis->snapshot->processes, NULL, NULL);
	g_ptr_array_sort(ranked, snapshot_compare_pause_time);
	return ranked;
}

char *analysis_title(const struct analysis *analysis, const struct process *process)
{
	if (process == analysis->merged)
		return g_strdup_printf("all %s processes",
				       units_count(analysis->snapshot->processes->len).text);
	return g_strdup(snapshot_title(process).text);
}
