#include "recording/predict.h"

#include <string.h>

#define ANCHORS 32 /* the starts and ends of the last sixteen timed events */

/* Of a path, since its last event. */
struct phases {
	u64 sum_ns, stopping_ns;
	bool is_stopping;
};

struct predictor {
	Recording__Block *block;
	bool is_writing;
	struct phases *phases;
	u64 moments[ANCHORS];
	u32 moments_seen;
	size_t timed, spans, stops;
};

/* Turns the stored number one way or the other, and returns the true one. */
static u64 predict_apply(const struct predictor *predictor, s64 *stored, u64 prediction)
{
	u64 number = (u64)*stored + (predictor->is_writing ? 0 : prediction);

	*stored = (s64)(number - (predictor->is_writing ? prediction : 0));
	return number;
}

static u64 predict_moment(const struct predictor *predictor, u64 anchor)
{
	return predictor->moments[(predictor->moments_seen - anchor) % ANCHORS];
}

/* An anchor must be worth a byte or so, or choosing it would cost more than it saves. */
static u64 predict_choose_anchor(const struct predictor *predictor, u64 start_ns, u64 duration_ns)
{
	u64 best = 0, best_ns = duration_ns / 16;

	for (u64 anchor = 1; best_ns && anchor <= MIN(predictor->moments_seen, ANCHORS); anchor++) {
		u64 moment_ns = predict_moment(predictor, anchor);
		u64 distance_ns = MAX(moment_ns, start_ns) - MIN(moment_ns, start_ns);

		if (distance_ns < best_ns) {
			best = anchor;
			best_ns = distance_ns / 2;
		}
	}
	return best;
}

static void predict_span(struct predictor *predictor, const Recording__Track *track,
			 u64 duration_ns)
{
	Recording__Events *events = predictor->block->events;
	struct phases *own = &predictor->phases[track->what];
	u32 parent = predictor->block->paths[track->what]->parent;

	predict_apply(predictor, &events->child_ns[predictor->spans++], own->sum_ns);
	if (track->kind != TRACK(SPAN))
		predict_apply(predictor, &events->safepoint_ns[predictor->stops++],
			      own->stopping_ns);
	own->sum_ns = own->stopping_ns = 0;
	if (parent) {
		predictor->phases[parent - 1].sum_ns += duration_ns;
		predictor->phases[parent - 1].stopping_ns += own->is_stopping ? duration_ns : 0;
	}
}

static bool predict_event(struct predictor *predictor, const Recording__Track *track, u64 end_ns)
{
	Recording__Events *events = predictor->block->events;
	s64 *stored = &events->duration_ns[predictor->timed];
	u64 *anchor = &events->anchor[predictor->timed++], duration_ns;

	if (predictor->is_writing)
		*anchor = predict_choose_anchor(predictor, end_ns - *stored, *stored);
	if (*anchor > MIN(predictor->moments_seen, ANCHORS))
		return false;
	duration_ns = predict_apply(predictor, stored,
				    *anchor ? end_ns - predict_moment(predictor, *anchor) : 0);
	predictor->moments[predictor->moments_seen++ % ANCHORS] = end_ns - duration_ns;
	predictor->moments[predictor->moments_seen++ % ANCHORS] = end_ns;
	if (track->kind <= TRACK(EXPLAINED_STOP))
		predict_span(predictor, track, duration_ns);
	return duration_ns <= end_ns;
}

static bool predict_block(Recording__Block *block, bool is_writing)
{
	g_autofree struct phases *phases = g_new0(struct phases, block->n_paths + 1);
	struct predictor predictor = {block, is_writing, phases};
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
			is_sound &= predict_event(&predictor, track, end_ns);
	}
	return is_sound;
}

void predict_subtract(Recording__Block *block)
{
	predict_block(block, true);
}

bool predict_add(Recording__Block *block)
{
	return predict_block(block, false);
}
