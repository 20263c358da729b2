#include "recording/replay.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/say.h"
#include "model/history.h"
#include "recording/predict.h"
#include "recording/reader.h"
#include "recording/restore.h"
#include "recording/verify.h"

/* Each name is a few bytes in a file and far more in memory, so a made-up file could take it all.
 */
#define MEMORY_LIMIT_KB (1024 * 1024)

struct replay {
	const char *path;
	const struct range *range;
	const struct replay_client *client;
	struct source *source;
	struct reader *reader;
	struct stack_reader *stacks;
	struct snapshot *snapshot; /* of this file alone */
	GHashTable *running;	   /* processes, by id */
	u64 start_ns, end_ns;	   /* of the file; the end only if the range needs it */
	bool is_whole;
	u64 from_ns, to_ns;
	u64 tallied_from_ns;  /* later than `from_ns` if the file starts within an interval */
	u64 blocks, sequence; /* read so far, and of the next */
	u64 tallied_until_ns, read_until_ns;
	guint exits;
};

static long replay_peak_kb(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss;
}

static void replay_pod(struct pod_names *names, const Recording__Process *item)
{
	text_clean_into(names->namespace, sizeof(names->namespace), item->pod_namespace, TEXT_SIZE);
	text_clean_into(names->pod, sizeof(names->pod), item->pod, TEXT_SIZE);
	text_clean_into(names->container, sizeof(names->container), item->container, TEXT_SIZE);
}

static struct process *replay_process(struct replay *replay, const Recording__Process *item)
{
	struct process *process = g_hash_table_lookup(replay->running, GUINT_TO_POINTER(item->id));

	if (!process) {
		process = snapshot_add_process(replay->snapshot, item->pid, item->comm,
					       item->runtime, item->description);
		process->host = g_strdup(replay->source->host);
		process->is_past = true; /* until it shows up in the range */
		g_hash_table_insert(replay->running, GUINT_TO_POINTER(item->id), process);
	}
	if (!process->cgroup && *item->cgroup)
		process->cgroup = text_clean(item->cgroup, PATH_MAX);
	if (*item->service) {
		g_free(process->service);
		process->service = text_clean(item->service, TEXT_SIZE);
		process->service_is_given = item->service_is_given;
		replay_pod(&process->kubernetes, item);
	}
	process->tells_pauses = item->tells_pauses;
	process->tells_cycles = item->tells_cycles;
	process->tells_other_stops = item->tells_other_stops;
	process->live_is_absolute = item->live_is_absolute && replay->is_whole;
	process->unobserved_ns = replay->is_whole ? item->unobserved_ns : process->unobserved_ns;
	return process;
}

static void replay_observe_beyond(struct process *process, int side, u64 ns)
{
	process->total.observed_ns += ns - MIN(ns, process->beyond_ns[side]);
	process->beyond_ns[side] = MAX(process->beyond_ns[side], ns);
}

/* A pause counts whole, so its time before an excerpt or after the range is observed too. */
static void replay_observe_pause(const struct replay *replay, const struct gc_event *event)
{
	u64 start_ns = event->start_ns, end_ns = start_ns + event->duration_ns;

	if (replay->source->is_excerpt && start_ns < replay->start_ns)
		replay_observe_beyond(event->process, 0, replay->start_ns - start_ns);
	if (end_ns > replay->to_ns)
		replay_observe_beyond(event->process, 1, end_ns - replay->to_ns);
}

static void replay_on_event(void *context, const struct gc_event *event)
{
	struct replay *replay = context;

	replay->source->events++;
	event->process->is_past = false;
	if (event->kind == EVENT_SPAN && event->span.pause)
		replay_observe_pause(replay, event);
	if (replay->client->event)
		replay->client->event(replay->client->context, event);
}

/* Cuts a stretch of time down to the range. False if nothing is left. */
static bool replay_clip(const struct replay *replay, u64 *start_ns, u64 *end_ns)
{
	bool was_instant = *start_ns == *end_ns;

	*start_ns = MAX(*start_ns, replay->tallied_from_ns);
	*end_ns = MIN(*end_ns, replay->to_ns);
	return *start_ns < *end_ns || (was_instant && *start_ns == *end_ns);
}

/* Returns how much of the stretch is in the range. */
static u64 replay_cover(struct replay *replay, u64 start_ns, u64 end_ns)
{
	struct source *source = replay->source;

	if (!replay_clip(replay, &start_ns, &end_ns))
		return 0;
	source->start_ns = source->start_ns ? MIN(source->start_ns, start_ns) : start_ns;
	source->end_ns = MAX(source->end_ns, end_ns);
	return end_ns - start_ns;
}

/* Where the time that a tally observed ends. */
static u64 replay_tally_end(const Recording__Block *block, const Recording__Tally *tally,
			    const struct process *process)
{
	u64 earliest_ns = block->interval_start_ns + tally->observed_ns;
	u64 latest_ns = MAX(block->interval_start_ns + block->interval_ns, earliest_ns);

	if (tally->unseen_end_ns || !tally->exited)
		return latest_ns - MIN(tally->unseen_end_ns, latest_ns - earliest_ns);
	/* The file does not say when it exited, but that was no sooner than its last event. */
	return CLAMP(process->seen_until_ns, earliest_ns, latest_ns);
}

static void replay_live(const struct replay *replay, const Recording__Tally *tally,
			struct process *process)
{
	/* An older gcbpf kept only the last size, and not which collections were whole. */
	const u64 last[] = {g_str_equal(process->runtime, "go") ? LIVE_WHOLE : LIVE_PARTIAL, 0,
			    tally->heap_after - 1};
	const u64 *triple = tally->n_live ? tally->live : last;

	for (size_t left = tally->n_live ? tally->n_live / 3 : tally->heap_after != 0; left;
	     left--, triple += 3) {
		const u64 at_ns = process->seen_until_ns - MIN(triple[1], process->seen_until_ns);

		if (triple[0] < LIVE_KINDS && at_ns >= replay->from_ns && at_ns <= replay->to_ns)
			live_add(&process->live, triple[0], at_ns, triple[2]);
	}
}

static void replay_tally(struct replay *replay, const struct restore *restore,
			 const Recording__Tally *tally)
{
	const Recording__Block *block = restore->block;
	struct process *process = restore->processes[tally->process];
	u64 end_ns = replay_tally_end(block, tally, process),
	    start_ns = end_ns - tally->observed_ns;

	process->seen_until_ns = end_ns;
	replay_live(replay, tally, process);
	if (replay_clip(replay, &start_ns, &end_ns)) {
		restore_tally(restore, tally,
			      tally->observed_ns
				      ? (double)(end_ns - start_ns) / (double)tally->observed_ns
				      : 1,
			      &process->recent);
		if (tally->vitals)
			restore_vitals(restore, tally->vitals, &process->vitals);
		restore_open_pause(restore, tally, &process->open_pause);
		process->is_past = false;
		if (replay->client->tally)
			replay->client->tally(replay->client->context, process, start_ns);
		figures_merge(&process->total, &process->recent);
		figures_empty(&process->recent);
	} else if (tally->open_pause_ns < process->open_pause.ns) {
		process->open_pause.ns = 0; /* it ended after the range, and counts as any other */
	}
	/* Totals are the last word on a process. */
	if (tally->totals && replay->is_whole &&
	    g_hash_table_remove(replay->running,
				GUINT_TO_POINTER(block->processes[tally->process]->id)))
		restore_totals(restore, tally->totals, &process->total);
	if (tally->exited) {
		process->exited = true;
		process->was_oom_killed = tally->was_oom_killed;
		replay->exits++;
	}
}

static gboolean replay_has_exited(void *id, void *process, void *context)
{
	(void)id, (void)context;
	return ((struct process *)process)->exited;
}

static bool replay_is_out_of_range(const struct process *process, void *is_over)
{
	return process->is_past && process->pid && (process->exited || *(bool *)is_over);
}

/* Drops the processes that were never in the range, and sums up those that exited long ago. */
static void replay_forget(struct replay *replay, bool is_over)
{
	g_hash_table_foreach_remove(replay->running, replay_has_exited, NULL);
	snapshot_remove_processes(replay->snapshot, replay_is_out_of_range, &is_over);
	snapshot_sum_exited(replay->snapshot, SNAPSHOT_EXITED_KEPT);
	replay->exits = 0;
}

static void replay_begin(struct replay *replay, const Recording__Block *block, bool follows_gap)
{
	u64 start_ns = block->interval_ns && !block->continues_interval ? block->interval_start_ns
									: block->start_ns;

	/* Offsets still count from the recorder's start. */
	if (follows_gap && !replay->source->is_excerpt && replay->start_ns)
		start_ns = MIN(start_ns, replay->start_ns);
	replay->start_ns = replay->read_until_ns = start_ns;
	range_resolve(replay->range, start_ns, replay->end_ns, &replay->from_ns, &replay->to_ns);
	replay->tallied_from_ns =
		MAX(replay->from_ns, block->continues_interval ? block->start_ns : 0);
	replay->tallied_until_ns = block->start_ns;
}

/* Events may have been read without the tallies of their interval. */
static void replay_observe_untallied(struct replay *replay)
{
	u64 untallied_ns =
		replay->read_until_ns > replay->tallied_until_ns
			? replay_cover(replay, replay->tallied_until_ns, replay->read_until_ns)
			: 0;

	array_for_each(struct process, process, replay->snapshot->processes)
		process->total.observed_ns += process->exited ? 0 : untallied_ns;
}

/* What follows skipped blocks is read like an excerpt, since the file's totals include them. */
static void replay_cross_gap(struct replay *replay, const Recording__Block *block)
{
	struct source *source = replay->source;

	replay_observe_untallied(replay);
	if (!source->gaps++)
		source->gap_start_ns = replay->read_until_ns;
	source->gap_ns += block->start_ns - MIN(block->start_ns, replay->read_until_ns);
	replay->is_whole = false;
	replay->tallied_from_ns = MAX(replay->from_ns, block->start_ns);
	replay->tallied_until_ns = block->start_ns;
	array_for_each(struct process, process, replay->snapshot->processes) {
		process->live_is_absolute &= process->exited;
		if (process->history)
			history_interrupt(process->history);
	}
}

static void replay_block(struct replay *replay, Recording__Block *block, bool follows_gap)
{
	struct restore restore = {block, replay->stacks,
				  .processes = g_new(struct process *, block->n_processes)};

	if (!replay->blocks++)
		replay_begin(replay, block, follows_gap);
	if (follows_gap)
		replay_cross_gap(replay, block);
	for (size_t i = 0; i < block->n_processes; i++)
		restore.processes[i] = replay_process(replay, block->processes[i]);
	restore_open(&restore);
	restore_events(&restore, replay->from_ns, replay->to_ns, replay_on_event, replay);
	for (size_t i = 0; i < block->n_tallies; i++)
		replay_tally(replay, &restore, block->tallies[i]);
	restore_close(&restore);
	if (block->interval_ns)
		replay->tallied_until_ns = block->interval_start_ns + block->interval_ns;
	if (block->ends_interval &&
	    (replay_cover(replay, block->interval_start_ns, replay->tallied_until_ns) ||
	     replay->is_whole)) {
		replay->source->lost += block->lost;
		replay->snapshot->missed_processes += block->missed_processes;
	}
	if (replay->exits >= SNAPSHOT_EXITED_KEPT / 4)
		replay_forget(replay, false);
	replay->sequence = block->sequence + 1;
	replay->read_until_ns = block->end_ns;
	replay->source->has_end = block->is_last;
}

static void replay_finish(struct replay *replay)
{
	const struct reader_status *status = reader_status(replay->reader);
	struct source *source = replay->source;

	replay_observe_untallied(replay);
	source->skipped_bytes = status->skipped_bytes;
	source->is_unchecked = status->is_unchecked;
	source->is_complete = source->has_end && status->is_at_member_end && !source->gaps;
	source->covers_lost = source->is_complete && replay->is_whole;
	replay_forget(replay, true);
	array_for_each(struct process, process, replay->snapshot->processes)
		if (!process->host)
			process->host = g_strdup(source->host);
}

static bool replay_blocks(struct replay *replay)
{
	const struct replay_client *client = replay->client;
	long limit_kb = replay_peak_kb() + MEMORY_LIMIT_KB;
	Recording__Block *block;

	while ((block = reader_block(replay->reader))) {
		const char *damage = verify_block(block);
		u64 skipped_bytes = reader_status(replay->reader)->skipped_bytes;
		bool follows_gap = skipped_bytes > replay->source->skipped_bytes &&
				   block->sequence > replay->sequence;

		if (!damage && !predict_add(block))
			damage = "an event at an impossible time";
		else if (replay->source->has_end)
			damage = "more follows its last block";
		else if (replay->blocks && block->sequence != replay->sequence && !follows_gap)
			damage = "a block is missing or repeated";
		if (damage) {
			reader_reject(replay->reader, damage);
			break;
		}
		replay->source->skipped_bytes = skipped_bytes;
		replay_block(replay, block, follows_gap);
		if (replay_peak_kb() > limit_kb)
			return say_error(
				"%s has more processes and names than fit in 1 GB; record a "
				"narrower scope",
				replay->path);
		if (client->advanced &&
		    !client->advanced(client->context, reader_offset(replay->reader)))
			return false;
	}
	return !reader_status(replay->reader)->failed;
}

/* Reads through the file, and goes back. False after saying why it cannot. */
static bool replay_find_end(FILE *file, const char *path, u64 *end_ns)
{
	struct reader *reader = reader_new(file, path);
	long start = ftell(file);
	bool is_read;

	if (reader_header(reader))
		for (const Recording__Block *block; (block = reader_block(reader));)
			*end_ns = MAX(*end_ns, block->end_ns);
	is_read = !reader_status(reader)->failed;
	reader_free(reader);
	return is_read && (!fseek(file, start, SEEK_SET) ||
			   say_error("cannot read %s twice: %s", path, g_strerror(errno)));
}

bool replay_file(FILE *file, const char *path, const struct range *range,
		 const struct replay_client *client, struct snapshot *snapshot,
		 struct source *source)
{
	struct replay replay = {path, range, client, source, reader_new(file, path)};
	const Recording__Header *header = NULL;
	g_autofree char *name = g_path_get_basename(path);
	bool is_read = false;

	if (!range_needs_end(range) || replay_find_end(file, path, &replay.end_ns))
		header = reader_header(replay.reader);
	if (header) {
		*source = (struct source){.is_excerpt = header->is_excerpt};
		text_clean_into(source->name, TEXT_SIZE, name, TEXT_SIZE);
		text_clean_into(source->host, TEXT_SIZE, header->host, TEXT_SIZE);
		text_clean_into(source->kernel, TEXT_SIZE, header->kernel, TEXT_SIZE);
		replay.is_whole = !header->is_excerpt && !range->from.kind && !range->to.kind;
		replay.start_ns = header->start_ns;
		replay.snapshot = snapshot_new();
		replay.stacks = stack_reader_new();
		replay.running = g_hash_table_new(NULL, NULL);
		is_read = replay_blocks(&replay);
		replay_finish(&replay);
		snapshot_take_processes(snapshot, replay.snapshot);
		snapshot->missed_processes += replay.snapshot->missed_processes;
		g_hash_table_unref(replay.running);
		stack_reader_free(replay.stacks);
		snapshot_free(replay.snapshot);
	}
	reader_free(replay.reader);
	return is_read;
}

u64 replay_peek_start(FILE *file, const char *path)
{
	struct reader *reader = reader_new(file, path);
	const Recording__Header *header = reader_header(reader);
	u64 start_ns = header ? MIN(header->start_ns, FORMAT_TIME_LIMIT) : G_MAXUINT64;

	reader_free(reader);
	return start_ns;
}
