#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include "model/snapshot.h"

#include <cmocka.h>

#define RUNS 400
#define MB 1e6
#define START_NS (1800000000 * NS_PER_SECOND)

/* A made-up heap. Young collections promote garbage, which an old one takes away. */
struct heap {
	double base, leak; /* the second for each second */
	double leak_from, warm_up;
	double noise;	     /* as a share of the base */
	double young, old;   /* seconds between collections */
	double promoted;     /* for each second */
	enum live_kind kind; /* of what an old collection tells */
	double seconds;
};

static GRand *dice;

static double between(double low, double high)
{
	return exp(g_rand_double_range(dice, log(low), log(high)));
}

static double held(const struct heap *heap, double at)
{
	return heap->base * (at < heap->warm_up ? at / heap->warm_up : 1) +
	       heap->leak * fmax(at - heap->leak_from, 0);
}

static void tell(struct process *process, enum live_kind kind, double at, double amount)
{
	live_add(&process->live, kind, START_NS + (u64)(at * 1e9), (u64)amount);
}

static struct live_heap watch(const struct heap *heap)
{
	const enum live_kind young = heap->kind == LIVE_UNSAID ? LIVE_UNSAID : LIVE_PARTIAL;
	double cleaned = -g_rand_double(dice) * heap->old, at = 0;
	struct process process = {0};

	while ((at += heap->young * between(0.8, 1.25)) < heap->seconds) {
		const double size = held(heap, at) + heap->noise * heap->base * g_rand_double(dice);
		const bool is_old = at - cleaned >= heap->old;

		cleaned = is_old ? at : cleaned;
		if (is_old && heap->kind == LIVE_MARKED)
			tell(&process, LIVE_MARKED, at, 0);
		tell(&process, is_old && heap->kind == LIVE_WHOLE ? LIVE_WHOLE : young, at,
		     size + heap->promoted * (at - cleaned));
	}
	return live_heap_of(&process);
}

/* Watched for between `fewest` and `most` old collections. */
static struct heap any_heap(double fewest, double most, enum live_kind kind)
{
	struct heap heap = {between(20 * MB, 20000 * MB), .noise = between(0.001, 0.1),
			    .young = between(0.6, 30), .kind = kind};

	heap.old = heap.young * between(1, 60);
	heap.promoted = heap.base * between(0.1, 3) / heap.old;
	heap.seconds = fmax((heap.old + 1.25 * heap.young) * between(fewest, most), 8);
	return heap;
}

static enum live_kind told_kind(void)
{
	return g_rand_boolean(dice) ? LIVE_WHOLE : LIVE_MARKED;
}

static void teeth_and_noise_read_steady(void **state)
{
	int steady = 0;

	(void)state;
	for (int run = 0; run < RUNS; run++) {
		const struct heap heap = any_heap(12, 200, told_kind());
		const struct live_heap live = watch(&heap);

		assert_true(live.growth_per_second == 0);
		assert_float_equal(live.amount / heap.base, 1.05, 0.051);
		steady += live.is_steady;
	}
	assert_in_range(steady, RUNS * 95 / 100, RUNS);
}

static void a_short_watch_shows_no_growth(void **state)
{
	(void)state;
	for (int run = 0; run < RUNS; run++) {
		struct heap heap = any_heap(0.2, 12, told_kind());

		assert_true(watch(&heap).growth_per_second <= 0);
		heap.leak = heap.base;
		heap.seconds = 4.9;
		assert_false(watch(&heap).has_trend);
	}
}

static void unmarked_teeth_show_no_growth(void **state)
{
	(void)state;
	for (int run = 0; run < RUNS; run++) {
		const struct heap heap = any_heap(2, 200, LIVE_UNSAID);
		const struct live_heap live = watch(&heap);

		assert_true(live.is_floor && live.growth_per_second <= 0);
		assert_float_equal(live.amount / heap.base, 1.05, 0.051);
	}
}

static void warm_up_is_not_growth(void **state)
{
	int steady = 0;

	(void)state;
	for (int run = 0; run < RUNS; run++) {
		struct heap heap = any_heap(20, 200, told_kind());
		struct live_heap live;

		heap.warm_up = heap.seconds * between(0.05, 0.7);
		live = watch(&heap);
		assert_true(live.growth_per_second == 0);
		steady += live.is_steady;
	}
	assert_in_range(steady, RUNS * 85 / 100, RUNS);
}

static void a_leak_has_its_slope(void **state)
{
	int found = 0;

	(void)state;
	for (int run = 0; run < RUNS; run++) {
		struct heap heap = any_heap(20, 200, told_kind());
		struct live_heap live;

		heap.leak = heap.base * between(1.5, 10) / heap.seconds;
		heap.promoted += 2 * heap.leak;
		heap.warm_up = run % 3 == 1 ? heap.seconds / 5 : 0;
		heap.leak_from = run % 3 == 2 ? heap.seconds / 3 : 0;
		live = watch(&heap);
		assert_false(live.is_steady);
		if (live.has_trend) {
			assert_float_equal(live.growth_per_second / heap.leak, 1, 0.2);
			assert_in_range(live.seen_ns, 5e9, heap.seconds * 1e9);
		}
		found += live.has_trend;
	}
	assert_in_range(found, RUNS * 98 / 100, RUNS);
}

static void one_whole_collection_tells_what_a_rising_floor_was(void **state)
{
	struct process leaks = {0}, promotes;

	(void)state;
	for (int second = 0; second < 20; second++)
		tell(&leaks, LIVE_PARTIAL, second, (100 + 5 * second) * MB);
	assert_true(live_heap_of(&leaks).is_floor && !live_heap_of(&leaks).has_trend);
	promotes = leaks;
	tell(&leaks, LIVE_WHOLE, 20, 198 * MB);
	tell(&promotes, LIVE_WHOLE, 20, 100 * MB);
	assert_float_equal(live_heap_of(&leaks).growth_per_second, 5 * MB, 1);
	assert_true(live_heap_of(&promotes).growth_per_second == 0);
	assert_int_equal(live_heap_of(&promotes).amount, 100 * MB);
}

static void a_collection_at_start_up_goes_stale(void **state)
{
	struct process process = {0};

	(void)state;
	assert_false(live_heap_of(&process).is_known);
	tell(&process, LIVE_WHOLE, 0, 5 * MB);
	for (int second = 1; second < 60; second++)
		tell(&process, LIVE_PARTIAL, second, 300 * MB);
	assert_true(live_heap_of(&process).is_floor && live_heap_of(&process).is_steady);
	assert_int_equal(live_heap_of(&process).amount, 300 * MB);
}

static void a_new_leak_shows_after_a_steady_year(void **state)
{
	struct process process = {0};
	struct live_heap live;

	(void)state;
	for (int hour = -365 * 24; hour <= 12; hour++)
		tell(&process, LIVE_OBJECTS, 3600.0 * (hour + 365 * 24),
		     1e6 + (hour & 1) + 36000 * MAX(hour, 0));
	live = live_heap_of(&process);
	assert_true(live.is_objects && !live.is_floor);
	assert_float_equal(live.growth_per_second, 10, 0.1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(teeth_and_noise_read_steady),
		cmocka_unit_test(a_short_watch_shows_no_growth),
		cmocka_unit_test(unmarked_teeth_show_no_growth),
		cmocka_unit_test(warm_up_is_not_growth),
		cmocka_unit_test(a_leak_has_its_slope),
		cmocka_unit_test(one_whole_collection_tells_what_a_rising_floor_was),
		cmocka_unit_test(a_collection_at_start_up_goes_stale),
		cmocka_unit_test(a_new_leak_shows_after_a_steady_year),
	};

	dice = g_rand_new_with_seed(20270104);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
