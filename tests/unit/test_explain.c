#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "model/explain.h"

#define NAMES 4

/* Name n has the n + 1 processes from PID 10 * (n + 1). */
static void no_pid_is_credited_with_anothers_time(void **state)
{
	for (u32 seed = 0; seed < 200; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		u64 of_name[NAMES] = {0}, of_pid[10 * (NAMES + 1)] = {0};
		struct explanation all = {0}, pause = {0};

		for (int i = 0; i < 100; i++) {
			int name = g_rand_int_range(random, 0, NAMES);
			u64 pid = 10 * (name + 1) + g_rand_int_range(random, 0, name + 1);
			u64 ns = g_rand_int_range(random, 1, 1000);

			of_name[name] += ns;
			of_pid[pid] += ns;
			explain_rank(&pause.competitors,
				     (struct ranked){{(char)('a' + name)}, ns, {ns, pid}});
			if (i % 10 == 9) {
				explain_merge(&all, &pause);
				pause = (struct explanation){0};
			}
		}
		for (int i = 0; i < NAMES; i++) {
			const struct ranked *item = &all.competitors.items[i];
			int name = item->name[0] - 'a';

			assert_int_equal(item->ns, of_name[name]);
			assert_true(item->ns >= item[1].ns);
			assert_int_equal(item->task.id / 10, name + 1);
			assert_in_range(item->task.ns, name ? 1 : item->ns, of_pid[item->task.id]);
		}
	}
	(void)state;
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(no_pid_is_credited_with_anothers_time)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
