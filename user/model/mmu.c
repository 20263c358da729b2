/*
 * The worst window ends where a pause ends, so each length keeps the pauses of one window and looks
 * at it as each arrives. Pauses within a thousandth of the window are first joined into one
 * stretch, which bounds their number. Each length hands its stretches on to the next, so the long
 * ones see few.
 */
#include "model/mmu.h"

#include <glib.h>

#define RESOLUTION 1024
#define HELD 32

const u64 mmu_windows_ns[MMU_WINDOWS] = {
	1 * NS_PER_MS,	    2 * NS_PER_MS,	5 * NS_PER_MS,	   10 * NS_PER_MS,
	20 * NS_PER_MS,	    50 * NS_PER_MS,	100 * NS_PER_MS,   200 * NS_PER_MS,
	500 * NS_PER_MS,    1 * NS_PER_SECOND,	2 * NS_PER_SECOND, 5 * NS_PER_SECOND,
	10 * NS_PER_SECOND, 60 * NS_PER_SECOND,
};

struct stretch {
	u64 start_ns, end_ns, paused_ns;
};

struct window {
	struct stretch open; /* it may still be joined by others; unused if nothing is paused */
	struct stretch *ring;
	u32 size, head, tail; /* the size is a power of two, and the other two only grow */
	u64 paused_ns, most_paused_ns;
};

struct mmu {
	/* The latest pauses wait here, so that those that overlap are joined exactly. */
	struct stretch held[HELD];
	u32 held_head, held_tail;
	struct window windows[MMU_WINDOWS];
};

struct mmu *mmu_new(void)
{
	return g_new0(struct mmu, 1);
}

void mmu_free(struct mmu *mmu)
{
	for (int i = 0; i < MMU_WINDOWS; i++)
		g_free(mmu->windows[i].ring);
	g_free(mmu);
}

static struct stretch *mmu_at(const struct window *window, u32 place)
{
	return &window->ring[place & (window->size - 1)];
}

static void mmu_grow(struct window *window)
{
	u32 size = MAX(2 * window->size, 4);
	struct stretch *ring = g_new(struct stretch, size);

	for (u32 place = window->head; place != window->tail; place++)
		ring[place & (size - 1)] = *mmu_at(window, place);
	g_free(window->ring);
	window->ring = ring;
	window->size = size;
}

/* Takes away what a new stretch covers, if it reaches back past all that were held. */
static void mmu_cut(struct window *window, u64 from_ns)
{
	while (window->head != window->tail) {
		struct stretch *last = mmu_at(window, window->tail - 1);
		u64 kept_ns;

		if (last->end_ns <= from_ns)
			return;
		kept_ns = last->start_ns < from_ns ? MIN(last->paused_ns, from_ns - last->start_ns)
						   : 0;
		window->paused_ns -= last->paused_ns - kept_ns;
		last->paused_ns = kept_ns;
		last->end_ns = from_ns;
		window->tail -= !kept_ns;
	}
}

static void mmu_slide(struct window *window, u64 length_ns, struct stretch stretch)
{
	const struct stretch *first;
	u64 inside_ns;

	mmu_cut(window, stretch.start_ns);
	if (window->tail - window->head == window->size)
		mmu_grow(window);
	*mmu_at(window, window->tail++) = stretch;
	window->paused_ns += stretch.paused_ns;
	while ((first = mmu_at(window, window->head))->end_ns + length_ns <= stretch.end_ns) {
		window->paused_ns -= first->paused_ns;
		window->head++;
	}
	inside_ns = MIN(first->paused_ns, first->end_ns + length_ns - stretch.end_ns);
	window->most_paused_ns =
		MAX(window->most_paused_ns, window->paused_ns - first->paused_ns + inside_ns);
}

static void mmu_offer(struct mmu *mmu, int level, struct stretch stretch)
{
	for (; level < MMU_WINDOWS; level++) {
		struct window *window = &mmu->windows[level];
		struct stretch closed = window->open;

		if (closed.paused_ns && stretch.start_ns >= closed.end_ns &&
		    stretch.end_ns - closed.start_ns <= mmu_windows_ns[level] / RESOLUTION) {
			window->open.end_ns = stretch.end_ns;
			window->open.paused_ns += stretch.paused_ns;
			return;
		}
		window->open = stretch;
		if (!closed.paused_ns)
			return;
		mmu_slide(window, mmu_windows_ns[level], closed);
		stretch = closed;
	}
}

static void mmu_release_oldest(struct mmu *mmu)
{
	mmu_offer(mmu, 0, mmu->held[mmu->held_head++ % HELD]);
}

void mmu_add(struct mmu *mmu, u64 start_ns, u64 end_ns)
{
	for (; mmu->held_tail != mmu->held_head; mmu->held_tail--) {
		const struct stretch *last = &mmu->held[(mmu->held_tail - 1) % HELD];

		if (last->end_ns < start_ns || last->start_ns > end_ns)
			break;
		start_ns = MIN(start_ns, last->start_ns);
		end_ns = MAX(end_ns, last->end_ns);
	}
	if (mmu->held_tail - mmu->held_head == HELD)
		mmu_release_oldest(mmu);
	if (end_ns > start_ns)
		mmu->held[mmu->held_tail++ % HELD] =
			(struct stretch){start_ns, end_ns, end_ns - start_ns};
}

double mmu_utilisation(struct mmu *mmu, int window)
{
	if (!mmu)
		return 1;
	while (mmu->held_head != mmu->held_tail)
		mmu_release_oldest(mmu);
	for (int level = 0; level <= window; level++) {
		struct stretch open = mmu->windows[level].open;

		if (!open.paused_ns)
			continue;
		mmu->windows[level].open = (struct stretch){0};
		mmu_slide(&mmu->windows[level], mmu_windows_ns[level], open);
		mmu_offer(mmu, level + 1, open);
	}
	return 1 - (double)MIN(mmu->windows[window].most_paused_ns, mmu_windows_ns[window]) /
			   (double)mmu_windows_ns[window];
}
