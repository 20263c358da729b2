/* The names that compilers and BOLT give to copies and fragments. */
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "resolve/suffix.h"

#include <cmocka.h>

static void any_chain_has_its_furthest_kind(void **state)
{
	static const char *const stems[] = {
		"collect", "main.closure.func1", "golang.org/x.colder", "main.f.func1.2", "a.isra",
		"a.part.b"};
	static const struct {
		const char *text;
		enum suffix_kind kind;
	} suffixes[] = {
		{".lto_priv.0", SUFFIX_RENAMED}, {".llvm.1234567890", SUFFIX_RENAMED},
		{".isra.12", SUFFIX_CLONE},	 {".constprop.0", SUFFIX_CLONE},
		{".part.3", SUFFIX_PART},	 {".cold", SUFFIX_FRAGMENT},
		{".cold.1", SUFFIX_FRAGMENT},	 {".warm", SUFFIX_FRAGMENT},
		{".org.0", SUFFIX_FRAGMENT},
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	(void)state;
	for (size_t round = 0; round < 1000; round++) {
		const char *stem = stems[round % G_N_ELEMENTS(stems)];
		g_autoptr(GString) name = g_string_new(stem);
		enum suffix_kind kind = SUFFIX_NONE;

		for (int left = g_rand_int_range(random, 0, 4); left; left--) {
			const int chosen = g_rand_int_range(random, 0, G_N_ELEMENTS(suffixes));

			g_string_append(name, suffixes[chosen].text);
			kind = MAX(kind, suffixes[chosen].kind);
		}
		assert_int_equal(suffix_parse(name->str).kind, kind);
		assert_int_equal(suffix_parse(name->str).stem, strlen(stem));
	}
}

static void a_fragment_has_one_function(void **state)
{
	(void)state;
	assert_true(suffix_is_fragment_of("f.warm", "f"));
	assert_true(suffix_is_fragment_of("f.isra.0.cold.1", "f.isra.0"));
	assert_false(suffix_is_fragment_of("f.isra.0.cold", "f"));
	assert_false(suffix_is_fragment_of("f.cold.org.0", "f"));
	assert_false(suffix_is_fragment_of("f.colder", "f"));
	assert_false(suffix_is_fragment_of("f", "f"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_chain_has_its_furthest_kind),
		cmocka_unit_test(a_fragment_has_one_function),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
