/* Blocks of steps, and the skips that they become. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "resolve/hook.h"

#define OPEN IS_OPEN(SPAN_PAUSE)

static void test_nested_blocks_skip_their_own_steps(void **state)
{
	struct hook hook = {
		.steps = {WHEN(OPEN, COLLECTION(), WHEN(OPEN, CYCLE_END(), CYCLE_END()),
			       WHEN(OPEN, WHEN(PLANNED(false), WHEN(OPEN, COLLECTION()))),
			       WHEN(PLANNED(true), DISCARD(SPAN_PAUSE))),
			  END(SPAN_PAUSE)}};
	static const u8 expected[][2] = {{ACTION_IF, 7},   {ACTION_IF, 5},     {ACTION_COLLECTION},
					 {ACTION_IF, 2},   {ACTION_CYCLE_END}, {ACTION_CYCLE_END},
					 {ACTION_DISCARD}, {ACTION_END},       {ACTION_NONE}};

	(void)state;
	hook_enclose(&hook, OPEN);
	assert_null(hook_flatten(&hook));
	for (size_t i = 0; i < sizeof(expected) / sizeof(*expected); i++) {
		assert_int_equal(hook.steps[i].action, expected[i][0]);
		assert_int_equal(hook.steps[i].skip, expected[i][1]);
	}
}

static void test_unbalanced_blocks_are_refused(void **state)
{
	struct hook bare = {.steps = {OPEN, COLLECTION()}};
	struct hook headless = {.steps = {WHEN(COLLECTION(), COLLECTION())}};

	(void)state;
	assert_string_equal(hook_flatten(&bare), "has a condition outside a WHEN");
	assert_string_equal(hook_flatten(&headless), "has a WHEN with no condition");
}

static void test_long_hooks_are_refused(void **state)
{
	struct hook hook = {.steps = {COLLECTION()}};

	(void)state;
	for (u32 length = 1; length < 3 * SITE_STEPS; length++) {
		struct hook copy = hook;

		if (length <= SITE_STEPS)
			assert_null(hook_flatten(&copy));
		else
			assert_string_equal(hook_flatten(&copy), "has more than 16 steps");
		hook_enclose(&hook, OPEN);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_nested_blocks_skip_their_own_steps),
		cmocka_unit_test(test_unbalanced_blocks_are_refused),
		cmocka_unit_test(test_long_hooks_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
