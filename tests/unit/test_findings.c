/* Whatever the figures, advice can be followed, and a costly collector is never called healthy. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "findings/evidence.h"
#include "serve/diagnosis.h"

#include <cmocka.h>

#define SEED 1717
#define ROUNDS 8000
#define PICK(random, items) (items)[g_rand_int_range(random, 0, G_N_ELEMENTS(items))]

static const struct {
	const char *name, *description, *collector, *limit, *cycles[4][2];
} runtimes[] = {
	{"hotspot",
	 "HotSpot 8",
	 "Parallel",
	 "-Xmx",
	 {{"young", "Allocation Failure"},
	  {"full", "Ergonomics"},
	  {"full", "System.gc()"},
	  {"full", "Metadata GC Threshold"}}},
	{"hotspot",
	 "HotSpot 21",
	 "G1",
	 "-Xmx",
	 {{"young", "G1 Evacuation Pause"},
	  {"young", "G1 Humongous Allocation"},
	  {"concurrent", ""},
	  {"full", "G1 Compaction Pause"}}},
	{"go",
	 "Go 1.24",
	 "mark and sweep",
	 "GOMEMLIMIT",
	 {{"mark and sweep", "heap goal"},
	  {"mark and sweep", "heap goal"},
	  {"mark and sweep", "forced"},
	  {"mark and sweep", "timer"}}},
	{"node",
	 "Node.js 22",
	 "",
	 "--max-old-space-size",
	 {{"scavenge", "task"},
	  {"mark-compact", "allocation failure"},
	  {"mark-compact", "testing"},
	  {"scavenge", "external memory pressure"}}},
	{"dotnet",
	 ".NET 9",
	 "server",
	 "GCHeapHardLimit",
	 {{"generation 0", "small allocation"},
	  {"generation 1", "small allocation"},
	  {"generation 2", "induced"},
	  {"background", "large allocation"}}},
	{"ruby",
	 "Ruby 3.3",
	 "generational",
	 "",
	 {{"minor", "newobj"}, {"minor", "malloc"}, {"major", "newobj"}, {"major", "method"}}},
	{"cpython",
	 "CPython 3.12",
	 "generational",
	 "",
	 {{"generation 0", ""},
	  {"generation 1", ""},
	  {"generation 2", ""},
	  {"generation 2", "gc.collect()"}}},
};

static u64 random_size(GRand *random)
{
	return (u64)exp2(g_rand_double_range(random, 22, 35));
}

static u64 random_part(GRand *random, u64 whole)
{
	return (u64)((double)whole * g_rand_double(random));
}

static void add_collections(struct figures *figures, const char *name, const char *cause, u64 count,
			    u64 each_ns)
{
	struct span *span = span_child(figures->spans, SPAN_PAUSE, name);

	for (u64 i = 0; i < count; i++)
		span_add(span, each_ns, 0, 0);
	figures_add_cycles(figures, name, cause, count, count * each_ns);
	figures->gc_cpu_ns += count * each_ns;
}

static void set_random_vitals(struct vitals *vitals, GRand *random)
{
	vitals->heap_limit = random_size(random);
	vitals->rss = random_part(random, 2 * vitals->heap_limit) + MEGABYTE;
	vitals->cgroup_used = vitals->rss * g_rand_int_range(random, 1, 4);
	vitals->memory_limit =
		g_rand_boolean(random) ? vitals->cgroup_used + random_size(random) : 0;
	vitals->host_available = random_size(random);
	vitals_set(vitals, "GOGC", g_rand_int_range(random, -1, 200), SETTING_NUMBER);
	vitals_set(vitals, "-Xms", (s64)random_part(random, vitals->heap_limit), SETTING_BYTES);
	vitals_set(vitals, "--max-semi-space-size", 16 * MEGABYTE, SETTING_BYTES);
	vitals_set(vitals, "threshold0", g_rand_int_range(random, -1, 100000), SETTING_NUMBER);
	vitals_set(vitals, "RUBY_GC_MALLOC_LIMIT_MAX", 32 * MEGABYTE, SETTING_BYTES);
	vitals_set(vitals, "RUBY_GC_OLDMALLOC_LIMIT_MAX", 128 * MEGABYTE, SETTING_BYTES);
	vitals_set(vitals, "RUBY_GC_HEAP_FREE_SLOTS_MIN_RATIO", 200, SETTING_THOUSANDTHS);
	if (g_rand_boolean(random))
		vitals_set(vitals, "-Xmn", (s64)random_part(random, vitals->heap_limit / 2),
			   SETTING_BYTES);
	if (g_rand_boolean(random))
		vitals_set(vitals, "MaxMetaspaceSize", (s64)MIN(vitals->rss, 64 * MEGABYTE),
			   SETTING_BYTES);
}

static void add_random_counts(struct figures *figures, GRand *random)
{
	static const char *const names[] = {"bytes freed by mark-compacts", "young bytes",
					    "survived bytes", "collected"};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		figures_entry(figures, TABLE_COUNTS, names[i])->count =
			random_part(random, figures->reclaimed_bytes) >>
			g_rand_int_range(random, 0, 12);
}

static struct process *add_random_process(struct snapshot *snapshot, GRand *random)
{
	const __auto_type runtime = &PICK(random, runtimes);
	struct process *process =
		snapshot_add_process(snapshot, 1, "app", runtime->name, runtime->description);
	struct figures *total = &process->total;
	struct vitals *vitals = &process->vitals;

	process->tells_pauses = total->tells_gc_cpu = true;
	total->observed_ns = total->process_cpu_ns = 10 * NS_PER_SECOND;
	set_random_vitals(vitals, random);
	g_strlcpy(vitals->collector, runtime->collector, VITALS_NAME);
	g_strlcpy(vitals->limit_setting, runtime->limit, VITALS_NAME);
	for (int i = g_rand_int_range(random, 0, 3); i > 0; i--) {
		const char *const *cycle = PICK(random, runtime->cycles);

		add_collections(total, cycle[0], cycle[1], g_rand_int_range(random, 1, 100),
				random_part(random, 40 * NS_PER_MS));
	}
	total->reclaimed_bytes =
		figures_cycles(total) * random_part(random, vitals->heap_limit / 8);
	add_random_counts(total, random);
	live_add(&process->live, LIVE_WHOLE, NS_PER_SECOND,
		 random_part(random, MIN(vitals->heap_limit, vitals->rss)));
	if (!g_rand_int_range(random, 0, 4)) {
		struct explanation *explanation = figures_explanation(total);

		explanation->pauses = figures_cycles(total);
		explanation->ns[g_rand_int_range(random, 0, ACTIVITIES)] = total->gc_cpu_ns;
		explain_rank(&explanation->syscalls,
			     (struct ranked){"write", explanation->ns[ACTIVITY_SYSCALL]});
	}
	return process;
}

/* Returns how many sizes it checked. */
static int assert_can_be_followed(const struct process *process, const struct finding *finding)
{
	const struct vitals *vitals = &process->vitals;
	const char *advice = finding->advice->str;
	g_autoptr(GRegex) sizes = g_regex_new(
		"[` ](?:-Xm[xn]|GOMEMLIMIT=|--max-(?:old|semi)-space-size=|-XX:\\w+spaceSize=|"
		"RUBY_GC_\\w+_MAX=|DOTNET_GC(?:gen0size|HeapHardLimit)=)(0x[\\da-f]+|\\d+)",
		0, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	int checked = 0;

	if (!*advice || !finding->summary->len || !(finding->cost >= 0) ||
	    g_regex_match_simple("\\b(nan|inf)\\b", finding->summary->str, 0, 0) ||
	    g_regex_match_simple("\\b(nan|inf)\\b|DisableExplicitGC|[=xns]0(m|MiB)?`", advice, 0,
				 0) ||
	    (!strcmp(process->description, "HotSpot 8") && strstr(advice, "-Xlog")))
		fail_msg("%s\n%s", finding->summary->str, advice);
	for (g_regex_match(sizes, advice, 0, &match); g_match_info_matches(match);
	     g_match_info_next(match, NULL), checked++) {
		g_autofree char *digits = g_match_info_fetch(match, 1);
		const u64 bytes =
			g_ascii_strtoull(digits, NULL, 0) * (strchr(digits, 'x') ? 1 : MEGABYTE);

		if (bytes > vitals->rss + vitals->host_available ||
		    (vitals->memory_limit &&
		     bytes > vitals->memory_limit - vitals->cgroup_used + vitals->rss))
			fail_msg("%s: RSS %llu, cgroup %llu of %llu, host %llu", advice,
				 vitals->rss / MEGABYTE, vitals->cgroup_used / MEGABYTE,
				 vitals->memory_limit / MEGABYTE,
				 vitals->host_available / MEGABYTE);
	}
	return checked;
}

static void advice_fits_and_health_is_true(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	int sizes = 0, healthy = 0;

	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		struct snapshot *snapshot = snapshot_new();
		const struct process *process = add_random_process(snapshot, random);
		struct findings *findings = findings_of(process, &process->total);

		healthy += findings->verdict == VERDICT_HEALTHY;
		assert_true(findings->count || cost_of(&process->total).paused_share < 0.05);
		assert_int_equal(!findings->count, findings->all_clear != NULL);
		for (u32 i = 0; i < findings->count; i++) {
			assert_true(!i || findings->items[i].cost <= findings->items[i - 1].cost);
			sizes += assert_can_be_followed(process, &findings->items[i]);
		}
		findings_free(findings);
		snapshot_free(snapshot);
	}
	assert_true(sizes > ROUNDS / 20 && healthy > ROUNDS / 20);
}

/* Of ten seconds, in which each pause took `stretch` times as long as it ran. */
static u32 kinds_on_a_busy_host(u64 gc_cpu_ns, u64 cpu_ns, u64 stretch, bool is_explained)
{
	struct snapshot *snapshot = snapshot_new();
	struct process *process = snapshot_add_process(snapshot, 1, "app", "own", "");
	struct figures *total = &process->total;
	struct findings *findings;
	u32 kinds = 0;

	process->tells_pauses = total->tells_gc_cpu = true;
	add_collections(total, "full", "", 10, gc_cpu_ns * stretch / 10);
	total->observed_ns = 10 * NS_PER_SECOND;
	total->process_cpu_ns = cpu_ns;
	total->gc_cpu_ns = gc_cpu_ns;
	if (is_explained)
		*figures_explanation(total) = (struct explanation){
			.pauses = 10,
			.ns = {[ACTIVITY_RUNNING] = gc_cpu_ns,
			       [ACTIVITY_WAITING] = gc_cpu_ns * (stretch - 1)},
		};
	else
		total->gc_queued_ns = gc_cpu_ns * (stretch - 1);
	findings = findings_of(process, total);
	for (u32 i = 0; i < findings->count; i++)
		kinds |= 1U << findings->items[i].kind;
	findings_free(findings);
	snapshot_free(snapshot);
	return kinds;
}

static void a_busy_host_is_a_known_cause(void **state)
{
	const u64 cheap_ns = 200 * NS_PER_MS, costly_ns = 600 * NS_PER_MS;

	(void)state;
	for (u64 stretch = 4; stretch <= 10; stretch++) {
		assert_int_equal(kinds_on_a_busy_host(cheap_ns, cheap_ns, stretch, true),
				 1U << FINDING_CPU_CONTENTION);
		assert_int_equal(kinds_on_a_busy_host(cheap_ns, cheap_ns, stretch, false),
				 1U << FINDING_OFF_CPU);
		assert_int_equal(kinds_on_a_busy_host(costly_ns, costly_ns, stretch, true),
				 1U << FINDING_CPU_CONTENTION | 1U << FINDING_UNEXPLAINED);
		/* One that always wants a CPU would collect that much more often. */
		assert_int_equal(
			kinds_on_a_busy_host(cheap_ns, 10 * NS_PER_SECOND / stretch, stretch, true),
			1U << FINDING_CPU_CONTENTION | 1U << FINDING_UNEXPLAINED);
	}
}

static void the_gauge_follows_the_last_two_minutes(void **state)
{
	struct snapshot *snapshot = snapshot_new();
	struct process *process = snapshot_add_process(snapshot, 1, "app", "go", "Go 1.24");
	struct diagnosis diagnosis = {0};

	(void)state;
	process->tells_pauses = true;
	for (u64 second = 1; second <= 3900; second++) {
		const bool is_sick = second > 3600 && second <= 3700;

		figures_empty(&process->recent);
		process->total.observed_ns += process->recent.observed_ns = NS_PER_SECOND;
		add_collections(&process->recent, "mark and sweep", is_sick ? "forced" : "timer", 1,
				is_sick ? 200 * NS_PER_MS : NS_PER_MS);
		diagnosis_take(&diagnosis, snapshot->processes, 0, second * NS_PER_SECOND);
		if (second <= 3600 || second > 3700 + 130)
			assert_int_equal(diagnosis.found, 0);
		else if (is_sick && second > 3620)
			assert_int_equal(diagnosis.found, 1U << FINDING_EXPLICIT);
	}
	assert_int_equal(diagnosis.ever_found, 1U << FINDING_EXPLICIT);
	diagnosis_release(&diagnosis);
	snapshot_free(snapshot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(advice_fits_and_health_is_true),
		cmocka_unit_test(a_busy_host_is_a_known_cause),
		cmocka_unit_test(the_gauge_follows_the_last_two_minutes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
