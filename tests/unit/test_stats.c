#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "model/span.h"

#include <cmocka.h>

#define SEED 20270102

/* From 1 us to over an hour, evenly in the logarithm. */
static u64 random_duration(GRand *random)
{
	return (u64)exp(g_rand_double_range(random, log(1e3), log(5e12)));
}

static int compare(const void *left, const void *right)
{
	return (*(const u64 *)left > *(const u64 *)right) -
	       (*(const u64 *)left < *(const u64 *)right);
}

static void bounds_are_prometheus_schema_5(void **state)
{
	(void)state;
	for (int i = -760; i <= 400; i++) {
		u64 bound = (u64)floorl(exp2l(i / 32.0L) * 1e9L);

		assert_int_equal(bucket_upper_ns(BUCKET_ONE_SECOND + i), bound);
		assert_int_equal(bucket_of(bound), BUCKET_ONE_SECOND + i);
		assert_int_equal(bucket_of(bound + 1), BUCKET_ONE_SECOND + i + 1);
	}
	assert_int_equal(bucket_of(0), bucket_of(1));
	assert_true(bucket_of(G_MAXINT64) < BUCKET_OCTAVES * BUCKETS_PER_OCTAVE);
}

static void quantiles_are_within_1_1_percent(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	static const int per_mille[] = {1, 70, 500, 900, 990, 999, 1000};

	(void)state;
	for (int round = 0; round < 300; round++) {
		int count = g_rand_int_range(random, 1, 3000);
		g_autofree u64 *durations = g_new(u64, count);
		u64 centre = random_duration(random), sum = 0;
		struct stats stats = {0};

		for (int i = 0; i < count; i++) {
			durations[i] = round % 2 ? random_duration(random)
						 : (u64)((double)centre *
							 g_rand_double_range(random, 1, 1.1));
			stats_add(&stats, durations[i]);
			sum += durations[i];
		}
		qsort(durations, count, sizeof(u64), compare);
		assert_int_equal(stats.count, count);
		assert_int_equal(stats.sum_ns, sum);
		assert_int_equal(stats.min_ns, durations[0]);
		assert_int_equal(stats.max_ns, durations[count - 1]);
		for (size_t i = 0; i < G_N_ELEMENTS(per_mille); i++) {
			int rank = (per_mille[i] * count + 999) / 1000;
			double exact = (double)durations[rank - 1];

			assert_true(fabs(stats_quantile(&stats, per_mille[i] / 1000.0) - exact) <=
				    0.011 * exact);
		}
		stats_clear(&stats);
	}
}

static void merging_loses_nothing(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	struct stats parts[5] = {{0}}, whole = {0}, merged = {0};

	(void)state;
	for (int i = 0; i < 5000; i++) {
		u64 ns = random_duration(random);

		stats_add(&whole, ns);
		stats_add(&parts[g_rand_int_range(random, 1, 5)], ns);
	}
	for (int i = 0; i < 5; i++) {
		stats_merge(&merged, &parts[i]);
		stats_clear(&parts[i]);
	}
	assert_memory_equal(&merged, &whole, offsetof(struct stats, counts));
	assert_memory_equal(merged.counts, whole.counts, whole.length * sizeof(u64));
	stats_clear(&merged);
	stats_clear(&whole);
}

static void a_full_tree_keeps_its_total(void **state)
{
	struct span *root = span_new_root();
	struct stats total;

	(void)state;
	for (int i = 0; i < 3 * SPANS_LIMIT; i++) {
		g_autofree char *name = g_strdup_printf("pause %d", i);

		span_add(span_child(root, SPAN_PAUSE, name), 1000, 0, 0);
	}
	total = span_total(root, SPAN_PAUSE);
	assert_int_equal(total.count, 3 * SPANS_LIMIT);
	assert_int_equal(root->children->len, SPANS_LIMIT + 1);
	assert_int_equal(span_child(root, SPAN_PAUSE, OTHER_NAME)->stats.count, 2 * SPANS_LIMIT);
	stats_clear(&total);
	span_free(root);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bounds_are_prometheus_schema_5),
		cmocka_unit_test(quantiles_are_within_1_1_percent),
		cmocka_unit_test(merging_loses_nothing),
		cmocka_unit_test(a_full_tree_keeps_its_total),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
