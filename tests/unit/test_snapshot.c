/* Processes that are archived or summed give the same JSON as those that are left alone. */
#include <json-c/json.h>
#include <setjmp.h>
#include <stdarg.h>

#include "base/array.h"
#include "model/event.h"
#include "output/json.h"

#include <cmocka.h>

#define SEED 4096
#define KEPT (SNAPSHOT_EXITED_SHOWN + 100)
#define ROUNDS 8

static void add_events(struct process *process, GRand *random)
{
	static const char *const names[] = {"young", "mark", "roots"};
	struct figures *recent = &process->recent;

	for (int i = g_rand_int_range(random, 0, 8); i > 0; i--) {
		const char *name = names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))];
		struct pause pause = {.duration_ns = g_rand_int(random), .name = "young"};
		struct span *span = span_child(recent->spans, i % SPAN_TYPES, name);

		while (g_rand_boolean(random) && span->depth < 4)
			span = span_child(span, span->type, name);
		span_add(span, pause.duration_ns, i, i);
		pause.explanation = (struct explanation){i % 2, {i}};
		figures_add_pause(recent, &pause);
		figures_add_cycles(recent, name, "", 1, i);
		figures_add_values(recent, name, 1,
				   &(struct reading){VALUE_INT, .kept = 1, .integers = {i}});
		figures_entry(recent, TABLE_TYPES, name)->type[i % GCBPF_TYPE_EVENTS].bytes += i;
		figures_sizes(recent)->classes[0][i].count++;
	}
}

/* The same seed gives the same run. */
static void run_interval(struct snapshot *snapshot, GRand *random, u32 *pid, guint keep)
{
	for (int drains = g_rand_int_range(random, 1, 7); drains > 0; drains--) {
		for (int i = g_rand_int_range(random, 0, 100); i > 0; i--) {
			struct process *process =
				snapshot_add_process(snapshot, ++*pid, "app", "go", "Go");

			process->tells_pauses = true;
			process->seen_until_ns = *pid;
		}
		array_for_each(struct process, process, snapshot->processes) {
			if (process->exited)
				continue;
			add_events(process, random);
			process->exited = g_rand_int_range(random, 0, 5);
		}
		if (keep)
			snapshot_forget_exited(snapshot, keep);
	}
	snapshot_close_interval(snapshot);
}

/* Enters each process by its PID, and returns the pause time of all. */
static u64 render(const struct snapshot *snapshot, json_object *by_pid)
{
	g_autoptr(GString) line = g_string_new(NULL);
	json_object *whole, *processes;
	u64 paused_ns = 0;

	json_append_snapshot(line, snapshot);
	whole = json_tokener_parse(line->str);
	processes = json_object_object_get(whole, "processes");
	for (size_t i = 0; i < json_object_array_length(processes); i++) {
		json_object *process = json_object_array_get_idx(processes, i);

		paused_ns += json_object_get_uint64(json_object_object_get(
			json_object_object_get(process, "pauses"), "sum_ns"));
		json_object_object_add(
			by_pid, json_object_get_string(json_object_object_get(process, "pid")),
			json_object_get(process));
	}
	json_object_put(whole);
	return paused_ns;
}

static void assert_same_json(const struct snapshot *plain, const struct snapshot *thinned)
{
	json_object *expected = json_object_new_object(), *found = json_object_new_object();

	assert_int_equal(render(thinned, found), render(plain, expected));
	json_object_object_del(found, "0");
	assert_true(json_object_object_length(found) >=
		    MIN(json_object_object_length(expected), KEPT));
	json_object_object_foreach(found, pid, process)
		assert_true(json_object_equal(process, json_object_object_get(expected, pid)));
	json_object_put(expected);
	json_object_put(found);
}

static void no_figure_changes_as_exited_processes_are_put_away(void **state)
{
	g_autoptr(GRand) one = g_rand_new_with_seed(SEED), other = g_rand_new_with_seed(SEED);
	struct snapshot *plain = snapshot_new(), *thinned = snapshot_new();
	u32 plain_pid = 0, thinned_pid = 0;

	(void)state;
	for (int round = 1; round <= ROUNDS; round++) {
		run_interval(plain, one, &plain_pid, 0);
		run_interval(thinned, other, &thinned_pid, KEPT);
		plain->final = thinned->final = round == ROUNDS;
		assert_same_json(plain, thinned);
		snapshot_open_interval(plain);
		snapshot_open_interval(thinned);
	}
	assert_int_equal(thinned->archive.length, KEPT - SNAPSHOT_EXITED_SHOWN);
	snapshot_free(plain);
	snapshot_free(thinned);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_figure_changes_as_exited_processes_are_put_away),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
