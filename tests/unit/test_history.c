#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "base/array.h"
#include "model/history.h"
#include "recording/flight.h"

#include <cmocka.h>

#define SEED 20270102
#define EPOCH_NS (1800000000 * NS_PER_SECOND)
#define PAUSES 1500

static u64 random_length(GRand *random, double least, double most)
{
	return (u64)exp(g_rand_double_range(random, log(least), log(most)));
}

/* The pauses are in the order of their ends, and may overlap. */
static u64 paused_within(const u64 *starts, const u64 *ends, int last, u64 window_ns)
{
	u64 from_ns = ends[last] - window_ns, covered_from_ns = ends[last], paused_ns = 0;

	for (int i = last; i >= 0 && ends[i] > from_ns; i--) {
		u64 start_ns = MAX(starts[i], from_ns);

		if (start_ns < covered_from_ns)
			paused_ns += MIN(ends[i], covered_from_ns) - start_ns;
		covered_from_ns = MIN(covered_from_ns, start_ns);
	}
	return paused_ns;
}

static void utilisation_agrees_with_trying_every_window(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	u64 starts[PAUSES], ends[PAUSES];

	(void)state;
	for (int round = 0; round < 12; round++) {
		double scale = pow(10, 3 + round / 2.0);
		struct mmu *mmu = mmu_new();

		for (int i = 0; i < PAUSES; i++) {
			u64 length_ns = random_length(random, scale / 100, scale);

			ends[i] = (i ? ends[i - 1] : EPOCH_NS) + (round % 2 ? 0 : length_ns) +
				  random_length(random, scale / 100, 10 * scale);
			starts[i] = ends[i] - length_ns;
			mmu_add(mmu, starts[i], ends[i]);
		}
		for (int window = 0; window < MMU_WINDOWS; window++) {
			u64 window_ns = mmu_windows_ns[window], most_ns = 0;

			for (int last = 0; last < PAUSES; last++)
				most_ns =
					MAX(most_ns, paused_within(starts, ends, last, window_ns));
			assert_float_equal(mmu_utilisation(mmu, window),
					   (1 - (double)most_ns / (double)window_ns), 0.002);
		}
		mmu_free(mmu);
	}
}

static void thinning_keeps_every_count_and_each_rare_pause(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	struct timeline *timeline = timeline_new();
	g_autoptr(GPtrArray) dots = NULL;
	struct scatter *all = scatter_new();
	struct span node = {.type = SPAN_PAUSE, .depth = 1};
	struct process process = {.id = 1};
	const struct pause pause = {.heap_after = HEAP_UNKNOWN};
	u64 count = 0, rare = 0, paused_ns = 0;

	(void)state;
	for (u64 i = 0; i < 300000; i++) {
		bool is_rare = i % 30000 < 2;
		u64 length_ns = is_rare ? 900 * NS_PER_US : random_length(random, 1e3, 1e5);
		struct gc_event event = {EVENT_SPAN,
					 &process,
					 .start_ns = EPOCH_NS + i * NS_PER_MS,
					 .duration_ns = length_ns,
					 .name = is_rare ? "rare" : "usual",
					 .span = {&node, .pause = &pause}};

		timeline_take(timeline, all, &event);
		paused_ns += length_ns;
	}
	dots = scatter_dots(timeline->pauses, 1000);
	assert_in_range(dots->len, 500, 1000 + LONGEST_PAUSES);
	array_for_each(struct dot, dot, dots) {
		count += dot->count;
		rare += !strcmp(dot->label, "rare\n");
	}
	assert_int_equal(count, 300000);
	assert_int_equal(rare, 20);
	for (u64 number = timeline->first; number < timeline->end; number++)
		paused_ns -= timeline_bin(timeline, number)->paused_ns;
	assert_int_equal(paused_ns, 0);
	timeline_free(timeline);
	scatter_free(all);
}

static void the_flight_recorder_keeps_enough_and_no_more(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	struct flight by_time = {10 * NS_PER_SECOND, G_MAXUINT64}, by_size = {G_MAXUINT64, 5000};
	static const u8 data[1000];

	(void)state;
	for (u64 second = 1; second <= 100; second++) {
		for (int part = 0, parts = g_rand_int_range(random, 1, 4); part < parts; part++) {
			const struct piece piece = {data, g_rand_int_range(random, 1, sizeof(data)),
						    EPOCH_NS + second * NS_PER_SECOND, !part};

			flight_add(&by_time, &piece);
			flight_add(&by_size, &piece);
			assert_true(by_size.bytes <= by_size.most_bytes);
		}
		const struct piece *oldest = g_queue_peek_head(&by_time.pieces);

		assert_true(oldest->starts_interval);
		assert_int_equal(oldest->end_ns, EPOCH_NS + (MAX(second, 10) - 9) * NS_PER_SECOND);
	}
	flight_empty(&by_time);
	flight_empty(&by_size);
	assert_int_equal(by_time.bytes + by_size.bytes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(utilisation_agrees_with_trying_every_window),
		cmocka_unit_test(thinning_keeps_every_count_and_each_rare_pause),
		cmocka_unit_test(the_flight_recorder_keeps_enough_and_no_more),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
