#include <math.h>
#include <metrics.pb-c.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "base/array.h"
#include "scope/workload.h"
#include "serve/metrics.h"
#include "serve/services.h"

#include <cmocka.h>

#define SEED 9847
#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
#define POD_SLICE "kubepods-burstable-pod0f1e2d3c_4b5a_6978_8796_a5b4c3d2e1f0.slice"
#define STATIC_POD "0f1e2d3c4b5a69788796a5b4c3d2e1f0"

static void cgroup_layouts(void **state)
{
	static const char *const cases[][5] = {
		/* path, unit, container, pod, owner */
		{NULL, "", "", "", "7/"},
		{"/system.slice/web.service/workers", "web.service", "", "", "7/web.service"},
		{"/system.slice/docker-" ID ".scope", "", ID, "", "docker-" ID ".scope"},
		{"/docker/" ID "/system.slice/db.service", "db.service", ID, "", ID},
		{"/docker/" ID "0", "", "", "", "7/"},
		{"/kubepods/burstable/pod" POD "/" ID, "", ID, POD, POD},
		{"/kubepods/pod" STATIC_POD "/" ID, "", ID, STATIC_POD, STATIC_POD},
		{"/kubepods.slice/" POD_SLICE "/crio-" ID ".scope", "", ID, POD, POD},
		{"/k3s.service/" POD_SLICE ":cri-containerd:" ID, "k3s.service", ID, POD, POD},
		{"/user.slice/user-9.slice/pod" POD, "", "", POD, "user-9.slice"},
		{"/docker/" ID "/pod" POD, "", ID, POD, ID},
		{"/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope", "", "",
		 "7/libpod-conmon-" ID ".scope"},
		{"/user.slice/user-9.slice/user@9.service/app.slice/web.service",
		 "user@9.service/web.service", "", "", "user-9.slice"},
	};

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct workload workload = workload_of(cases[i][0], 7);

		assert_string_equal(workload.unit, cases[i][1]);
		assert_string_equal(workload.container, cases[i][2]);
		assert_string_equal(workload.pod, cases[i][3]);
		assert_string_equal(workload.owner, cases[i][4]);
	}
}

static u64 count_within(const u64 *durations, int count, long double low, long double high)
{
	u64 within = 0;

	for (int i = 0; i < count; i++)
		within += durations[i] > low * 1e9L && durations[i] <= high * 1e9L;
	return within;
}

static void assert_buckets_hold(const Prom__Histogram *histogram, const u64 *durations, int count)
{
	const int64_t *delta = histogram->deltas;
	s64 in_bucket = 0, total = 0;
	int index = 0;

	for (size_t i = 0; i < histogram->n_classic; i++)
		assert_int_equal(
			histogram->classic[i]->cumulative_count,
			count_within(durations, count, 0, histogram->classic[i]->upper_bound));
	for (size_t run = 0; run < histogram->n_runs; run++) {
		index += histogram->runs[run]->offset;
		for (u32 i = 0; i < histogram->runs[run]->length; i++, index++) {
			total += in_bucket += *delta++;
			assert_int_equal(in_bucket,
					 count_within(durations, count, exp2l((index - 1) / 32.0L),
						      exp2l(index / 32.0L)));
		}
	}
	assert_int_equal(total, count);
}

static void both_kinds_of_bucket_are_exact(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	(void)state;
	for (int count = 0; count < 200; count += 3) {
		struct exposition *out = exposition_new(FORMAT_PROTOBUF);
		g_autoptr(GBytes) bytes = NULL;
		struct stats stats = {0};
		Prom__Family *family;
		u64 durations[200];
		const u8 *data;
		size_t size;

		/* A third lie on a classic bound or just past it. */
		for (int i = 0; i < count; i++) {
			durations[i] =
				i % 3 ? (u64)exp(g_rand_double_range(random, 4, 29))
				      : (u64)ldexp(1e9, g_rand_int_range(random, -20, 6)) + i % 2;
			stats_add(&stats, durations[i]);
		}
		exposition_begin(out, &(struct family){"x", METRIC_HISTOGRAM, "y"});
		exposition_add_histogram(out, NULL, &stats);
		bytes = exposition_finish(out);
		data = g_bytes_get_data(bytes, &size);
		assert_int_equal((data[0] & 0x7f) | data[1] << 7, size - 2);
		family = prom__family__unpack(NULL, size - 2, data + 2);
		assert_buckets_hold(family->series[0]->histogram, durations, count);
		prom__family__free_unpacked(family, NULL);
		stats_clear(&stats);
	}
}

static void add_process(struct snapshot *snapshot, const char *comm, const char *cgroup)
{
	snapshot_add_process(snapshot, 1, comm, "go", "Go")->cgroup = g_strdup(cgroup);
}

static void tick(struct snapshot *snapshot, struct services *services)
{
	snapshot->recent_ns = NS_PER_SECOND;
	snapshot_close_interval(snapshot);
	services_take(services, snapshot);
	snapshot_open_interval(snapshot);
	snapshot_forget_exited(snapshot, 0);
}

/* One user makes ever new commands and units, while ten services come and go. */
static void churn_loses_no_pause_and_crowds_nobody_out(void **state)
{
	struct services *services = services_new(40, 1000 * NS_PER_SECOND);
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	struct snapshot *snapshot = snapshot_new();
	u64 pauses = 0, intruders = 0;

	(void)state;
	for (int round = 0; round < 500; round++) {
		g_autofree char *noisy =
			g_strdup_printf("/user.slice/user-9.slice/n%d.service", round);
		g_autofree char *honest = g_strdup_printf("/s%d.service", round / 50);
		u64 exported = 0;

		add_process(snapshot, strrchr(noisy, '/'), noisy);
		add_process(snapshot, "app", honest);
		intruders++;
		array_for_each(struct process, process, snapshot->processes) {
			span_add(span_child(process->recent.spans, SPAN_PAUSE, "gc"), 1000, 0, 0);
			process->exited = g_rand_boolean(random);
			pauses++;
		}
		tick(snapshot, services);
		array_for_each(struct service, service, services->list)
			exported += service->timings[SPAN_PAUSE].count;
		assert_int_equal(exported, pauses);
	}
	assert_int_equal(services->named, 20);
	assert_int_equal(services->overflowed, intruders - 10);
	g_ptr_array_set_size(snapshot->processes, 0);
	for (int second = 0; second <= 1000; second++)
		tick(snapshot, services);
	assert_int_equal(services->named, 0);
	assert_int_equal(g_hash_table_size(services->held_by_owner), 0);
	snapshot_free(snapshot);
	services_free(services);
}

static struct process *add_worker(struct snapshot *snapshot, u64 heap_limit)
{
	struct process *process = snapshot_add_process(snapshot, 1, "app", "ruby", "Ruby");

	process->tells_pauses = true;
	process->vitals = (struct vitals){.heap_limit = heap_limit, .rss = 70, .memory_limit = 900};
	return process;
}

static void assert_exports(const struct services *services, const char *name, double expected)
{
	g_autoptr(GBytes) bytes = metrics_render(services, FORMAT_TEXT);
	g_autofree char *text = g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
	g_autofree char *start = g_strdup_printf("\ngcbpf_%s{", name);
	const char *line = strstr(text, start);

	assert_non_null(line);
	assert_float_equal(g_ascii_strtod(strchr(line, '}') + 1, NULL), expected, 0.02 * expected);
}

/* A worker pauses for 200 ms in every other second of the first minute, beside an idle master. */
static void an_idle_master_dilutes_nothing_and_the_wait_has_a_window(void **state)
{
	struct services *services = services_new(40, 1000 * NS_PER_SECOND);
	struct snapshot *snapshot = snapshot_new();
	struct process *master = add_worker(snapshot, 100), *worker = add_worker(snapshot, 300);

	(void)state;
	for (int second = 0; second < 360; second++) {
		master->recent.observed_ns = worker->recent.observed_ns = NS_PER_SECOND;
		worker->recent.process_cpu_ns = 500 * NS_PER_MS;
		worker->recent.tells_gc_cpu = true;
		if (second < 60 && second % 2 == 0) {
			span_add(span_child(worker->recent.spans, SPAN_PAUSE, "major"),
				 200 * NS_PER_MS, 0, 0);
			worker->recent.gc_cpu_ns = 100 * NS_PER_MS;
		}
		worker->exited = worker->was_oom_killed = second == 359;
		tick(snapshot, services);
		if (second != 59)
			continue;
		assert_exports(services, "observed_seconds_total", 120);
		assert_exports(services, "active_seconds_total", 60);
		assert_exports(services, "gc_cpu_seconds_total", 3);
		assert_exports(services, "process_cpu_seconds_total", 30);
		assert_exports(services, "wait_p99_seconds", 0.18);
		assert_exports(services, "heap_limit_bytes", 400);
		assert_exports(services, "rss_bytes", 140);
		assert_exports(services, "memory_limit_bytes", 900);
		assert_exports(services, "oom_kills_total", 0);
	}
	tick(snapshot, services);
	assert_exports(services, "wait_p999_seconds", 0);
	assert_exports(services, "oom_kills_total", 1);
	assert_exports(services, "rss_bytes", 70);
	snapshot_free(snapshot);
	services_free(services);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cgroup_layouts),
		cmocka_unit_test(both_kinds_of_bucket_are_exact),
		cmocka_unit_test(an_idle_master_dilutes_nothing_and_the_wait_has_a_window),
		cmocka_unit_test(churn_loses_no_pause_and_crowds_nobody_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
