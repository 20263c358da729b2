/* Finding threads by their names among many, while others come and go. */
#include <glib.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cmocka.h>

#include "resolve/threads.h"

#define MOST 600

static struct member {
	pthread_t thread;
	bool is_wanted, leaves_early;
	u32 id;
} members[MOST];
static pthread_barrier_t named, searched;

static void *stay(void *data)
{
	struct member *member = data;

	member->id = gettid();
	prctl(PR_SET_NAME, member->is_wanted ? "GC Thread#0" : "worker");
	pthread_barrier_wait(&named);
	if (member->leaves_early)
		usleep(member->id % 50 * 100);
	else
		pthread_barrier_wait(&searched);
	return NULL;
}

static bool is_found(const struct threads *threads, u32 id)
{
	for (u32 i = 0; i < threads->count; i++)
		if (threads->items[i].id == id)
			return true;
	return false;
}

static void search_among(u32 count, GRand *random)
{
	struct threads threads = {0};
	u32 wanted = 0, staying = 0;

	for (u32 i = 0; i < count; i++) {
		const int lot = g_rand_int_range(random, 0, 3);

		members[i] = (struct member){.is_wanted = !lot, .leaves_early = lot == 1};
		wanted += members[i].is_wanted;
		staying += !members[i].leaves_early;
	}
	pthread_barrier_init(&named, NULL, count + 1);
	pthread_barrier_init(&searched, NULL, staying + 1);
	for (u32 i = 0; i < count; i++)
		assert_int_equal(pthread_create(&members[i].thread, NULL, stay, &members[i]), 0);
	pthread_barrier_wait(&named);
	threads_add_cpu(&threads, getpid(), (const char *const[]){"GC Thread*", NULL});
	pthread_barrier_wait(&searched);
	for (u32 i = 0; i < count; i++) {
		pthread_join(members[i].thread, NULL);
		assert_int_equal(is_found(&threads, members[i].id), members[i].is_wanted);
	}
	assert_int_equal(threads.count, wanted);
	pthread_barrier_destroy(&named);
	pthread_barrier_destroy(&searched);
}

static void test_every_named_thread_is_found_while_others_exit(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	(void)state;
	for (u32 count = 1; count <= MOST; count += count / 2 + 1)
		search_among(count, random);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_named_thread_is_found_while_others_exit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
