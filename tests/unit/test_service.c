/* A process is named by what it runs, and by no other argument. */
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "scope/service.h"

/* The arguments are apart by "|". */
static char *name_of(const char *line)
{
	g_autofree char *words = g_strdelimit(g_strdup(line), "|", '\0');

	return service_from_arguments(words, strlen(line) + 1);
}

static const char *const cases[][2] = {
	{"/usr/bin/java|-Xmx1g|-Dkey=secret|-jar|/opt/billing.jar", "billing.jar"},
	{"java|-cp|a.jar:b.jar|Main", "Main"},
	{"java|--add-opens|java.base/java.lang=ALL-UNNAMED|org.example.Main", "org.example.Main"},
	{"java|@options|-jar|billing.jar", "billing.jar"},
	{"java|@options", "java"},
	{"java|-p|mods|-m|shop/org.shop.Main", "org.shop.Main"},
	{"/usr/bin/python3.11|-u|-W|ignore|/srv/app.py", "app.py"},
	{"python3|/usr/bin/gunicorn", "gunicorn"},
	{"python|-m|http.server", "http.server"},
	{"python|-Bmcelery", "celery"},
	{"python3|-uc|print('secret')", "python3"},
	{"python3|-", "python3"},
	{"ruby|-I|lib|--disable-gems|worker.rb", "worker.rb"},
	{"ruby|-we|secret", "ruby"},
	{"node|--title|secret|-r|secret.js|--expose-gc|dist/server.js", "server.js"},
	{"nodejs|-p|secret", "nodejs"},
	{"node|--eval|secret.js", "node"},
	{"dotnet|exec|--runtimeconfig|a.json|Shop.dll", "Shop.dll"},
	{"puma: cluster worker 0: 12 [secret]", "puma"},
	{"/usr/local/bin/etcd", "etcd"},
	{"node_exporter", "node_exporter"},
};

static void test_what_it_runs_is_found(void **state)
{
	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = name_of(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
	assert_null(name_of("/opt/my tools/secret run"));
	assert_null(name_of(""));
}

static void test_no_later_argument_changes_the_name(void **state)
{
	static const char *const words[] = {"secret", "--token",      "-m", "-c",
					    "-p",     "--key=secret", "",   "/secret/key",
					    "-",      "s3cr.et"};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	(void)state;
	for (int round = 0; round < 20000; round++) {
		const char *const *chosen = cases[g_rand_int_range(random, 0, G_N_ELEMENTS(cases))];
		g_autoptr(GString) line = g_string_new(chosen[0]);
		g_autofree char *name = NULL;

		for (int more = g_rand_int_range(random, 1, 5); more; more--)
			g_string_append_printf(
				line, "|%s",
				words[g_rand_int_range(random, 0, G_N_ELEMENTS(words))]);
		name = name_of(line->str);
		assert_string_equal(name, chosen[1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_what_it_runs_is_found),
		cmocka_unit_test(test_no_later_argument_changes_the_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
