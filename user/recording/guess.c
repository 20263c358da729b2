#include "recording/guess.h"

#include <string.h>

#define ANCHORS 32 /* the starts and ends of the last sixteen timed events */

/* Of a path, since its last event. */
struct phases {
	u64 sum_ns, stopping_ns;
	bool is_stopping;
};

struct guesser {
	Recording__Block *block;
	bool is_writing;
	struct phases *phases;
	u64 moments[ANCHORS];
	u32 moments_seen;
	size_t timed, spans, stops;
};

/* Turns the stored number one way or the other, and returns the true one. */
static u64 guess_apply(const struct guesser *guesser, s64 *stored, u64 guess)
{
	u64 number = (u64)*stored + (guesser->is_writing ? 0 : guess);

	*stored = (s64)(number - (guesser->is_writing ? guess : 0));
	return number;
}

static u64 guess_moment(const struct guesser *guesser, u64 anchor)
{
	return guesser->moments[(guesser->moments_seen - anchor) % ANCHORS];
}

/* An anchor must be worth a byte or so, or choosing it would cost more than it saves. */
static u64 guess_choose_anchor(const struct guesser *guesser, u64 start_ns, u64 duration_ns)
{
	u64 best = 0, best_ns = duration_ns / 16;

	for (u64 anchor = 1; best_ns && anchor <= MIN(guesser->moments_seen, ANCHORS); anchor++) {
		u64 moment_ns = guess_moment(guesser, anchor);
		u64 distance_ns = MAX(moment_ns, start_ns) - MIN(moment_ns, start_ns);

		if (distance_ns < best_ns) {
			best = anchor;
			best_ns = distance_ns / 2;
		}
	}
	return best;
}

static void guess_span(struct guesser *guesser, const Recording__Track *track, u64 duration_ns)
{
	Recording__Events *events = guesser->block->events;
	struct phases *own = &guesser->phases[track->what];
	u32 parent = guesser->block->paths[track->what]->parent;

	guess_apply(guesser, &events->child_ns[guesser->spans++], own->sum_ns);
	if (track->kind != TRACK(SPAN))
		guess_apply(guesser, &events->safepoint_ns[guesser->stops++], own->stopping_ns);
	own->sum_ns = own->stopping_ns = 0;
	if (parent) {
		guesser->phases[parent - 1].sum_ns += duration_ns;
		guesser->phases[parent - 1].stopping_ns += own->is_stopping ? duration_ns : 0;
	}
}

static bool guess_event(struct guesser *guesser, const Recording__Track *track, u64 end_ns)
{
	Recording__Events *events = guesser->block->events;
	s64 *stored = &events->duration_ns[guesser->timed];
	u64 *anchor = &events->anchor[guesser->timed++], duration_ns;

	if (guesser->is_writing)
		*anchor = guess_choose_anchor(guesser, end_ns - *stored, *stored);
	if (*anchor > MIN(guesser->moments_seen, ANCHORS))
		return false;
	duration_ns =
		guess_apply(guesser, stored, *anchor ? end_ns - guess_moment(guesser, *anchor) : 0);
	guesser->moments[guesser->moments_seen++ % ANCHORS] = end_ns - duration_ns;
	guesser->moments[guesser->moments_seen++ % ANCHORS] = end_ns;
	if (track->kind <= TRACK(EXPLAINED_STOP))
		guess_span(guesser, track, duration_ns);
	return duration_ns <= end_ns;
}

static bool guess_block(Recording__Block *block, bool is_writing)
{
	g_autofree struct phases *phases = g_new0(struct phases, block->n_paths + 1);
	struct guesser guesser = {block, is_writing, phases};
	const Recording__Events *events = block->events;
	bool is_sound = true;
	u64 end_ns = 0;

	for (size_t i = 0; i < block->n_paths; i++)
		phases[i].is_stopping =
			!strcmp(block->strings[block->paths[i]->name], FORMAT_STOPPING_NAME);
	for (size_t i = 0; events && i < events->n_track; i++) {
		const Recording__Track *track = block->tracks[events->track[i]];

		end_ns += events->end_ns[i];
		is_sound &= end_ns < FORMAT_TIME_LIMIT;
		if (format_has_column(track->kind, COLUMN_DURATION))
			is_sound &= guess_event(&guesser, track, end_ns);
	}
	return is_sound;
}

void guess_subtract(Recording__Block *block)
{
	guess_block(block, true);
}

bool guess_add(Recording__Block *block)
{
	return guess_block(block, false);
}
