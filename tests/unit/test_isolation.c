/* What keeps one target from hurting the others: the pool, the sandbox and the check of plans. */
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/forker.h"
#include "base/workers.h"
#include "resolve/plan.h"
#include "resolve/sandbox.h"

#define JOBS 300
#define OWNERS 4
#define STUCK_OWNER 0

static const struct workers_limits limits = {2, 3, 8, 60 * NS_PER_MS};

struct tally {
	sem_t release;
	int started[OWNERS], done[OWNERS], overdue[OWNERS], cleared;
};

static void run_job(struct job *job)
{
	struct tally *tally = job->context;

	g_atomic_int_inc(&tally->started[job->owner]);
	if (job->owner == STUCK_OWNER)
		sem_wait(&tally->release);
}

static void count_done(struct job *job)
{
	((struct tally *)job->context)->done[job->owner]++;
}

static void count_overdue(struct job *job)
{
	((struct tally *)job->context)->overdue[job->owner]++;
}

static void count_cleared(struct job *job)
{
	((struct tally *)job->context)->cleared++;
}

static void check_stuck_jobs(bool are_routine)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct event_base *loop = event_base_new();
	struct workers *workers = workers_new(loop, limits);
	struct tally tally = {0};
	int wanted[OWNERS] = {0};

	sem_init(&tally.release, false, 0);
	for (int i = 0; i < JOBS; i++) {
		const u32 owner = g_rand_int_range(random, 0, OWNERS);
		const struct job job = {run_job,       NULL,  count_done, count_overdue,
					count_cleared, owner, &tally};
		struct job *submitted = (are_routine ? workers_submit_routine : workers_submit)(
			workers, g_memdup2(&job, sizeof(job)));

		if (owner != STUCK_OWNER && !g_rand_int_range(random, 0, 4))
			workers_cancel(submitted);
		else
			wanted[owner]++;
	}
	while (tally.cleared < JOBS - wanted[STUCK_OWNER] ||
	       (are_routine ? g_atomic_int_get(&tally.started[STUCK_OWNER])
			    : tally.overdue[STUCK_OWNER]) < (int)limits.per_owner)
		event_base_loop(loop, EVLOOP_ONCE);
	assert_memory_equal(tally.done + 1, wanted + 1, sizeof(wanted) - sizeof(*wanted));
	assert_int_equal(tally.done[STUCK_OWNER], 0);
	assert_in_range(g_atomic_int_get(&tally.started[STUCK_OWNER]), 0, limits.per_owner);

	for (int i = 0; i < wanted[STUCK_OWNER]; i++)
		sem_post(&tally.release);
	while (tally.cleared < JOBS)
		event_base_loop(loop, EVLOOP_ONCE);
	assert_memory_equal(tally.done, wanted, sizeof(wanted));
	workers_free(workers);
	event_base_free(loop);
}

static void test_stuck_jobs_hold_up_only_their_owner(void **state)
{
	(void)state;
	check_stuck_jobs(false);
	check_stuck_jobs(true);
}

static void *take_memory(size_t bytes)
{
	return mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* The number of the first thing that goes wrong, or 0. */
static int try_the_sandbox(pid_t parent)
{
	/* As the stacks of threads would be. */
	const void *inherited = take_memory(2UL << 30);

	if (inherited == MAP_FAILED || !sandbox_enter())
		return 1;
	if (take_memory(1UL << 29) == MAP_FAILED || take_memory(1UL << 30) != MAP_FAILED)
		return 6;
	if (open("/etc/passwd", O_RDONLY) < 0)
		return 2;
	if (open("/etc/shadow", O_RDONLY) >= 0 || open("/dev/null", O_WRONLY) >= 0)
		return 3;
	if (socket(AF_UNIX, SOCK_STREAM, 0) >= 0 || !kill(parent, 0) || !setuid(0))
		return 4;
	return execl("/bin/false", "false", NULL) && errno == EPERM ? 0 : 5;
}

static void test_the_sandbox_only_reads_what_anyone_may(void **state)
{
	const pid_t parent = getpid(), child = fork();
	int status;

	(void)state;
	if (!child)
		_exit(try_the_sandbox(parent));
	waitpid(child, &status, 0);
	assert_int_equal(status, 0);
}

static struct plan *sound_plan(void)
{
	struct plan *plan = plan_new();

	plan->segments = (struct segments){2, {{0, 0, 100, false, true}, {100, 100, 100, true}}};
	plan->runtime_count = plan->site_count = plan->label_count = plan->hook_count = 1;
	plan->runtimes[0].index = 1;
	plan->sites[0] = (struct plan_site){.offset = 50, .semaphore_offset = 150, .runtime = 1};
	return plan;
}

#define ASSERT_REFUSED(change)                     \
	do {                                       \
		struct plan *plan = sound_plan();  \
		assert_true(plan_is_sound(plan));  \
		change;                            \
		assert_false(plan_is_sound(plan)); \
		plan_free(plan);                   \
	} while (0)
#define UNEND(text) memset(text, 'x', sizeof(text))

static void test_a_plan_that_a_child_has_spoilt_is_refused(void **state)
{
	(void)state;
	ASSERT_REFUSED(plan->segments.count = IMAGE_SEGMENTS + 1);
	ASSERT_REFUSED(plan->runtime_count = PLAN_RUNTIMES + 1);
	ASSERT_REFUSED(plan->site_count = PLAN_SITES + 1);
	ASSERT_REFUSED(plan->label_count = PLAN_LABELS + 1);
	ASSERT_REFUSED(plan->hook_count = PLAN_HOOKS + 1);
	ASSERT_REFUSED(plan->constants_size = PLAN_CONSTANTS);
	ASSERT_REFUSED(plan->runtimes[0].index = 200);
	ASSERT_REFUSED(plan->sites[0].runtime = 2);
	ASSERT_REFUSED(plan->sites[0].step_count = SITE_STEPS + 1);
	ASSERT_REFUSED(plan->sites[0].offset = 150);
	ASSERT_REFUSED(plan->sites[0].semaphore_offset = 50);
	ASSERT_REFUSED(UNEND(plan->copying_option));
	ASSERT_REFUSED(UNEND(plan->runtimes[0].problem));
	ASSERT_REFUSED(UNEND(plan->labels[0].text));
	ASSERT_REFUSED(UNEND(plan->hooks[0].detail));
}

static GMutex allocators_lock;

static void exit_with_request(const void *request)
{
	_exit(g_mutex_trylock(&allocators_lock) ? *(const int *)request : 0);
}

static void test_a_child_inherits_no_lock_that_was_taken_later(void **state)
{
	const int request = 7;
	int status;
	pid_t child;

	(void)state;
	forker_open();
	g_mutex_lock(&allocators_lock);
	child = forker_start(exit_with_request, &request, sizeof(request));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(WEXITSTATUS(status), request);
	forker_close();
	assert_int_equal(forker_start(exit_with_request, &request, sizeof(request)), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_child_inherits_no_lock_that_was_taken_later),
		cmocka_unit_test(test_stuck_jobs_hold_up_only_their_owner),
		cmocka_unit_test(test_the_sandbox_only_reads_what_anyone_may),
		cmocka_unit_test(test_a_plan_that_a_child_has_spoilt_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
