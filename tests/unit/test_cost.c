/* The wait agrees with simulated arrivals, and a group with the processes that it is made of. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/array.h"
#include "model/group.h"

#include <cmocka.h>

#define SEED 99
#define ROUNDS 40
#define MOST_PAUSES 300
#define ARRIVALS 20000
#define BUCKET_ERROR 0.011

static int compare_descending(const void *left, const void *right)
{
	return (*(const double *)left < *(const double *)right) -
	       (*(const double *)left > *(const double *)right);
}

/* Requests arrive at even steps, and each waits for the end of the pause that it meets. */
static void the_wait_agrees_with_simulated_arrivals(void **state)
{
	static const double shares[] = {0.1, 0.01, 0.001};
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	g_autofree double *waits = g_new(double, ARRIVALS);

	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		const int count = g_rand_int_range(random, 1, MOST_PAUSES);
		const double gap_ns = exp2(g_rand_double_range(random, 16, 31));
		double starts[MOST_PAUSES] = {0}, ends[MOST_PAUSES] = {0}, now = 0, step;
		struct stats pauses = {0};

		for (int i = 0; i < count; i++) {
			const u64 ns = (u64)exp2(g_rand_double_range(random, 10, 28));

			starts[i] = now + g_rand_double(random) * gap_ns;
			now = ends[i] = starts[i] + (double)ns;
			stats_add(&pauses, ns);
		}
		step = now / ARRIVALS;
		for (int i = 0, pause = 0; i < ARRIVALS; i++) {
			while (ends[pause] < i * step)
				pause++;
			waits[i] = i * step >= starts[pause] ? ends[pause] - i * step : 0;
		}
		qsort(waits, ARRIVALS, sizeof(*waits), compare_descending);
		for (size_t i = 0; i < G_N_ELEMENTS(shares); i++)
			assert_true(fabs(cost_wait_ns(&pauses, (u64)now, shares[i]) -
					 waits[(int)(shares[i] * ARRIVALS)]) <=
				    step + BUCKET_ERROR * (double)pauses.max_ns);
		stats_clear(&pauses);
	}
}

static struct process *add_process(struct snapshot *snapshot, const char *name, u64 paused_ns)
{
	struct process *process =
		snapshot_add_process(snapshot, snapshot->processes->len + 1, name, "go", "Go");

	process->total.observed_ns = NS_PER_SECOND;
	process->total.process_cpu_ns = 2 * paused_ns;
	if (paused_ns)
		span_add(span_child(process->total.spans, SPAN_PAUSE, "full"), paused_ns, 0, 0);
	return process;
}

static void a_service_has_the_mean_of_its_busy_processes(void **state)
{
	static const char *const names[] = {"a", "b", "c"};
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		struct {
			u64 busy, idle, sum_ns, most_ns;
		} expected[G_N_ELEMENTS(names)] = {0};
		struct snapshot *snapshot = snapshot_new();
		GPtrArray *services;
		double last = 1;

		for (int i = 0; i < 3 + round; i++) {
			const int service = i < 3 ? i : g_rand_int_range(random, 0, 3);
			const u64 ns = i >= 3 && g_rand_boolean(random)
					       ? 0
					       : g_rand_int_range(random, 100, 400) * NS_PER_MS;

			add_process(snapshot, names[service], ns);
			expected[service].busy += ns > 0;
			expected[service].idle += !ns;
			expected[service].sum_ns += ns;
			expected[service].most_ns = MAX(expected[service].most_ns, ns);
		}
		services = group_by_service(snapshot->processes, true);
		assert_int_equal(services->len, G_N_ELEMENTS(names));
		array_for_each(struct group, group, services) {
			const int at = *group->worst->comm - 'a';

			assert_int_equal(group->processes->len,
					 expected[at].busy + expected[at].idle);
			assert_int_equal(group->idle, expected[at].idle);
			assert_int_equal(cost_of(&group->worst->total).paused_ns,
					 expected[at].most_ns);
			assert_float_equal(group->cost.paused_share,
					   (double)expected[at].sum_ns / 1e9 /
						   (double)expected[at].busy,
					   1e-6);
			assert_true(cost_severity(&group->cost) <= last);
			last = cost_severity(&group->cost);
		}
		g_ptr_array_unref(services);
		snapshot_free(snapshot);
	}
}

static void a_runtime_that_tells_no_gc_cpu_does_not_dilute_it(void **state)
{
	struct snapshot *snapshot = snapshot_new();
	struct figures *go = &add_process(snapshot, "a", 100 * NS_PER_MS)->total;
	struct group *all;

	(void)state;
	go->tells_gc_cpu = true;
	go->gc_cpu_ns = 100 * NS_PER_MS;
	add_process(snapshot, "has not collected", 0)->total.process_cpu_ns = 200 * NS_PER_MS;
	snapshot_add_process(snapshot, 3, "c", "ghc", "GHC")->total.process_cpu_ns = NS_PER_SECOND;
	all = group_new(snapshot->processes, true);
	assert_float_equal(all->cost.gc_cpu_share, 0.25, 1e-6);
	group_free(all);
	snapshot_free(snapshot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_wait_agrees_with_simulated_arrivals),
		cmocka_unit_test(a_service_has_the_mean_of_its_busy_processes),
		cmocka_unit_test(a_runtime_that_tells_no_gc_cpu_does_not_dilute_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
