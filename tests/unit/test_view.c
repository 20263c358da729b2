/* The first screen fits 80 by 24 whatever the snapshot, and leads with what costs most. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "base/array.h"
#include "output/view.h"

#include <cmocka.h>

#define SEED 8024
#define ROUNDS 150
#define OBSERVED_NS (40 * NS_PER_SECOND)

static char *render(const struct snapshot *snapshot, bool is_verbose)
{
	const struct style style = {STYLE_COLUMNS, .is_verbose = is_verbose,
				    .lines = is_verbose ? 0 : STYLE_LINES};
	GString *out = g_string_new(NULL);

	view_append_snapshot(out, &style, snapshot, &(struct view_options){.of_totals = true});
	return g_string_free(out, false);
}

static struct process *add_process(struct snapshot *snapshot, const char *service)
{
	struct process *process = snapshot_add_process(snapshot, 4000 + snapshot->processes->len,
						       "java", "hotspot", "HotSpot 21");

	process->service = g_strdup(service);
	process->tells_pauses = process->total.tells_gc_cpu = true;
	process->total.observed_ns = process->total.process_cpu_ns = OBSERVED_NS;
	return process;
}

static struct span *add_spans(struct span *parent, enum span_type type, const char *name, int count,
			      u64 ns)
{
	struct span *span = span_child(parent, type, name);

	while (count--)
		span_add(span, ns, 0, 0);
	return span;
}

static const char *random_name(GRand *random)
{
	static const char *const names[] = {
		"young",
		"full",
		"mark",
		"標識 根",
		"Concurrent Scan Root Regions",
		"Notify and keep alive finalizable references of the old generation",
		"org.example.billing.invoices.reconciliation.NightlyReconciliationApplication2"};

	return names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))];
}

static u64 random_amount(GRand *random)
{
	return g_rand_int_range(random, 0, 4) ? (u64)exp2(g_rand_double_range(random, 0, 36)) : 0;
}

static void add_random_process(struct snapshot *snapshot, GRand *random, int most_spans)
{
	struct process *process = add_process(snapshot, random_name(random));
	struct figures *total = &process->total;

	process->exited = process->was_oom_killed = !g_rand_int_range(random, 0, 9);
	process->unobserved_ns = random_amount(random);
	process->vitals = (struct vitals){"G1", .heap_limit = random_amount(random),
					  .limit_setting = "-Xmx", .rss = random_amount(random),
					  .memory_limit = random_amount(random)};
	total->gc_cpu_ns = random_amount(random);
	total->gaps[GAP_UNMATCHED] = g_rand_int_range(random, 0, 9) ? 0 : 1000;
	for (int i = g_rand_int_range(random, 0, most_spans); i > 0; i--) {
		const enum span_type type = g_rand_int_range(random, 0, SPAN_TYPES);
		struct pause pause = {.duration_ns = random_amount(random)};
		struct span *span = total->spans;

		for (u64 ns = pause.duration_ns; !span->depth || (span->depth < 6 && ns % 3);
		     ns /= 2)
			span = add_spans(span, type, random_name(random), 1, ns);
		g_strlcpy(pause.name, random_name(random), sizeof(pause.name));
		g_strlcpy(pause.cause, random_name(random), sizeof(pause.cause));
		figures_add_pause(total, &pause);
		figures_add_cycles(total, pause.name, pause.cause, 1, 1);
		figures_entry(total, TABLE_TYPES, random_name(random))->type[0].count++;
		figures_sizes(total)->classes[0][i % GCBPF_SIZE_CLASSES].count++;
		live_add(&process->live, LIVE_WHOLE, (u64)(most_spans - i) * NS_PER_SECOND,
			 random_amount(random));
	}
}

static void it_fits_and_nothing_is_clipped(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		const int processes = round % 30 ? 1 + round % 4 : 300;
		struct snapshot *snapshot = snapshot_new();
		g_autofree char *text = NULL;
		g_auto(GStrv) lines = NULL;

		snapshot->lost = round % 7 ? 0 : 12345;
		for (int i = 0; i < processes; i++)
			add_random_process(snapshot, random, processes > 4 ? 4 : 1 + round % 40);
		text = render(snapshot, false);
		lines = g_strsplit(text, "\n", 0);
		if (style_count_lines(text) > STYLE_LINES || strstr(text, "lack of room") ||
		    g_regex_match_simple("\\S…", text, 0, 0) ||
		    (processes > 4 && !strstr(text, "-v")))
			fail_msg("round %d:\n%s", round, text);
		for (char **line = lines; *line; line++)
			assert_in_range(text_width(*line), 0, STYLE_COLUMNS);
		snapshot_free(snapshot);
	}
}

static void assert_shows(const struct snapshot *snapshot, bool is_verbose, const char *pattern)
{
	g_autofree char *text = render(snapshot, is_verbose);

	if (!g_regex_match_simple(pattern, text, G_REGEX_DOTALL, 0))
		fail_msg("no %s in\n%s", pattern, text);
}

static void it_leads_with_what_costs_most(void **state)
{
	struct snapshot *snapshot = snapshot_new();
	struct process *process = add_process(snapshot, "shop.jar");

	(void)state;
	add_spans(process->total.spans, SPAN_PAUSE, "mark start", 80, NS_PER_MS);
	assert_shows(snapshot, false, "^shop.jar 4000 · [^\n]*\npaused 0.2% of wall time\n");
	process->total.gc_cpu_ns = OBSERVED_NS / 2;
	assert_shows(snapshot, false, "^[^\n]*\nGC CPU 20 s, 50% of the process's 40 s · paused");
	add_spans(process->total.spans, SPAN_STALL, "allocation", 620, 50 * NS_PER_MS);
	assert_shows(snapshot, false, "^[^\n]*\nstalled 31 s .*\nstalls .*\npauses ");

	add_process(snapshot, "app.py");
	for (int i = 1; i <= 2; i++)
		add_spans(add_process(snapshot, "app.py")->total.spans, SPAN_PAUSE, "generation 2",
			  150 + 20 * i, 200 * NS_PER_MS);
	((struct process *)snapshot->processes->pdata[2])->was_oom_killed = true;
	((struct process *)snapshot->processes->pdata[1])->total.process_cpu_ns = 0;
	assert_shows(snapshot, false,
		     "^app.py, all 3 processes[^\n]*\npaused 90% .*worst: app.py 4003 · paused 95%"
		     ".*app.py 4002 was killed for memory.*\nshop.jar 4000 +0.2% +31 s +50% ");
	snapshot_free(snapshot);
}

static void small_phases_are_folded_unless_verbose(void **state)
{
	struct snapshot *snapshot = snapshot_new();
	struct span *young = add_spans(add_process(snapshot, "shop.jar")->total.spans, SPAN_PAUSE,
				       "young", 1, 150 * NS_PER_MS);

	(void)state;
	add_spans(young, SPAN_PAUSE, "evacuate", 1, 100 * NS_PER_MS);
	add_spans(young, SPAN_PAUSE, "noise", 1, NS_PER_MS);
	assert_shows(snapshot, false,
		     "count +total +max\nyoung [^\n]*\n  evacuate [^\n]*\n  \\(the rest\\) +50 ms\n"
		     "left out \\(see -v\\): 1 span\n$");
	assert_shows(snapshot, true, "self +p50 +p99 +max\n.*\n  noise ");
	snapshot_free(snapshot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_fits_and_nothing_is_clipped),
		cmocka_unit_test(it_leads_with_what_costs_most),
		cmocka_unit_test(small_phases_are_folded_unless_verbose),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
