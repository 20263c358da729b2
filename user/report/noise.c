#include "report/noise.h"

#include <math.h>

#define FIRST_SLICE_NS (500 * NS_PER_MS) /* a recording's interval */
#define FEWEST_VALUES 3

static void noise_widen(struct noise *noise)
{
	for (u32 i = 1; i < NOISE_SLICES; i++) {
		struct slice *from = &noise->slices[i], *into = &noise->slices[i / 2];

		stats_merge(&into->pauses, &from->pauses);
		into->stalled_ns += from->stalled_ns;
		into->gc_cpu_ns += from->gc_cpu_ns;
		into->observed_ns += from->observed_ns;
		stats_clear(&from->pauses);
		*from = (struct slice){0};
	}
	noise->slice_ns *= 2;
	noise->last /= 2;
}

static struct slice *noise_slice(struct noise *noise, u64 at_ns)
{
	if (!noise->slice_ns)
		*noise = (struct noise){at_ns, FIRST_SLICE_NS};
	at_ns -= MIN(at_ns, noise->start_ns);
	while (at_ns / noise->slice_ns >= NOISE_SLICES)
		noise_widen(noise);
	noise->last = MAX(noise->last, at_ns / noise->slice_ns);
	return &noise->slices[at_ns / noise->slice_ns];
}

void noise_take_event(void *noise, const struct gc_event *event)
{
	if (event->kind != EVENT_SPAN || event->span.node->depth > 1)
		return;
	if (event->span.node->type == SPAN_PAUSE)
		stats_add(&noise_slice(noise, event->start_ns)->pauses, event->duration_ns);
	else if (event->span.node->type == SPAN_STALL)
		noise_slice(noise, event->start_ns)->stalled_ns += event->duration_ns;
}

void noise_take_tally(void *noise, struct process *process, u64 start_ns)
{
	struct slice *slice = noise_slice(noise, start_ns);

	slice->gc_cpu_ns += process->recent.gc_cpu_ns;
	slice->observed_ns += process->recent.observed_ns;
}

void noise_release(struct noise *noise)
{
	for (int i = 0; i < NOISE_SLICES; i++)
		stats_clear(&noise->slices[i].pauses);
}

/* From the steps between neighbours, so that a warm-up, which each run repeats, is not noise. */
double noise_error(const double *values, u32 count)
{
	double sum = 0, squares = 0;

	for (u32 i = 0; i < count; i++) {
		sum += values[i];
		squares += i ? pow(values[i] - values[i - 1], 2) : 0;
	}
	if (count < FEWEST_VALUES || !(sum > 0))
		return INFINITY;
	return sqrt(squares / (2.0 * (count - 1)) * count) / sum;
}
