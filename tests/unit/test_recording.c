/* Random events go through the writer and come back from the reader as they were. */
#include <json-c/json_tokener.h>
#include <setjmp.h>
#include <stdarg.h>

#include "output/json.h"
#include "recording/replay.h"
#include "recording/writer.h"
#include "report/listing.h"

#include <cmocka.h>

#define SEED 20270102
#define EPOCH_NS (1800000000 * NS_PER_SECOND)

struct trip {
	GRand *random;
	struct writer *writer;
	struct listing *listing;
	GString *file;
	u64 now_ns;
	struct process *process;
	struct origin origins[ORIGIN_KINDS];
};

/* Of any magnitude up to this many bits. */
static u64 random_number(struct trip *trip, int bits)
{
	return ((u64)g_rand_int(trip->random) << 32 | g_rand_int(trip->random)) >>
	       g_rand_int_range(trip->random, 64 - bits, 64);
}

static const char *random_name(struct trip *trip)
{
	static const char *const names[] = {"young", "mark", STOPPING_NAME, "größe \"x\""};

	return names[g_rand_int_range(trip->random, 0, G_N_ELEMENTS(names))];
}

/* Few enough that none overflows, which would depend on the order. */
static const struct origin *make_origin(struct trip *trip, enum origin_kind kind, u64 unit_ns)
{
	struct origin *origin = &trip->origins[kind];
	const u64 weight = 1 + random_number(trip, 4), samples = g_rand_boolean(trip->random);
	const u32 depth = g_rand_int_range(trip->random, 0, 4);
	struct call calls[3];

	for (u32 i = 0; i < depth; i++)
		calls[i] = (struct call){random_name(trip), i ? "a.c" : "", i, i == 1};
	callstack_release(origin->stack);
	*origin = (struct origin){
		kind,
		kind == ORIGIN_TRIGGER && g_rand_boolean(trip->random),
		"young",
		samples ? "full" : "",
		"main",
		random_number(trip, 4) ? callstack_new(calls, depth, depth == 2, depth ? "" : "T")
				       : NULL,
		{samples, samples * weight, weight * unit_ns, samples * weight * unit_ns,
		 random_number(trip, 30)}};
	origins_add(&trip->process->recent.origins, origin);
	return origin;
}

static void charge_at_random(struct trip *trip, struct gc_event *event)
{
	for (int kind = 0; event->span.node->depth == 1 && kind < SPAN_ORIGINS; kind++)
		if (event_charged_ns(event, kind) && g_rand_boolean(trip->random))
			event->span.origins[kind] =
				make_origin(trip, kind, event_charged_ns(event, kind));
}

static void make_span(struct trip *trip, struct gc_event *event, struct pause *pause)
{
	enum span_type type = g_rand_int_range(trip->random, 0, SPAN_TYPES);
	struct span *span = event->process->recent.spans;

	do
		span = span_child(span, type, random_name(trip));
	while (span->depth < 3 && g_rand_boolean(trip->random));
	event->name = span->name;
	event->span.node = span;
	event->span.child_ns = random_number(trip, 30) % (event->duration_ns + 1);
	event->span.cpu_ns = random_number(trip, 30);
	span_add(span, event->duration_ns, event->span.child_ns, event->span.cpu_ns);
	if (span->depth > 1 || type != SPAN_PAUSE)
		return;
	*pause = (struct pause){event->start_ns,
				event->duration_ns,
				random_number(trip, 20),
				random_number(trip, 40) - 1,
				random_number(trip, 40) - 1,
				event->tid};
	g_strlcpy(pause->name, span->name, sizeof(pause->name));
	g_strlcpy(pause->thread, event->thread, sizeof(pause->thread));
	g_strlcpy(pause->cause, random_name(trip), sizeof(pause->cause));
	if (g_rand_boolean(trip->random)) {
		struct ranked competitor = {"", 5, {.ns = 3}};

		pause->explanation =
			(struct explanation){1, {random_number(trip, 30), 5}, .threads = 2};
		/* One PID for a name, since which of several is kept depends on the intervals. */
		competitor.task.id = g_strlcpy(competitor.name, random_name(trip), NAME_SIZE);
		explain_rank(&pause->explanation.competitors, competitor);
	}
	figures_add_pause(&event->process->recent, pause);
	event->span.pause = pause;
}

static void write_random_event(struct trip *trip, struct process *process)
{
	struct gc_event event = {
		.kind = g_rand_boolean(trip->random)
				? EVENT_SPAN
				: g_rand_int_range(trip->random, 0, EVENT_ORIGIN + 1),
		.process = process,
		.tid = random_number(trip, 2),
		.cycle = random_number(trip, 32),
		.name = random_name(trip),
		.thread = random_name(trip),
	};
	struct reading reading = {VALUE_INT, .kept = 1, .integers = {(s64)random_number(trip, 64)}};
	struct pause pause;

	if (event.kind == EVENT_SPAN || event.kind == EVENT_CYCLE || event.kind == EVENT_SWITCH)
		event.duration_ns = random_number(trip, 36);
	trip->now_ns += random_number(trip, 24) - 100;
	event.start_ns = trip->now_ns - event.duration_ns;
	if (event.kind == EVENT_SPAN) {
		make_span(trip, &event, &pause);
		charge_at_random(trip, &event);
	} else if (event.kind == EVENT_ORIGIN) {
		event.origin = make_origin(trip, g_rand_int_range(trip->random, 0, ORIGIN_KINDS),
					   random_number(trip, 2));
		event.name = event.origin->name;
		event.cycle = 0;
	} else if (event.kind == EVENT_CYCLE) {
		event.collection.cause = "";
		event.collection.count = 2;
		event.collection.heap_after = random_number(trip, 64);
		figures_add_cycles(&process->recent, event.name, "", 2, event.duration_ns);
	} else if (event.kind == EVENT_COUNT) {
		event.amount = random_number(trip, 64);
		figures_entry(&process->recent, TABLE_COUNTS, event.name)->count += event.amount;
	} else if (event.kind == EVENT_VALUE) {
		event.reading = &reading;
	} else if (event.kind == EVENT_OBJECT) {
		event.object.operation = GCBPF_EVENT_CHUNK_SWEPT;
		event.object.address = random_number(trip, 64);
	}
	writer_take_event(trip->writer, &event);
	listing_take(trip->listing, &event);
}

static void on_piece(void *context, const struct piece *piece)
{
	g_string_append_len(((struct trip *)context)->file, (const char *)piece->data,
			    (gssize)piece->bytes);
}

static void on_event(void *listing, const struct gc_event *event)
{
	listing_take(listing, event);
}

static json_object *parsed(const struct snapshot *snapshot)
{
	g_autoptr(GString) line = g_string_new(NULL);

	json_append_snapshot(line, snapshot);
	return json_tokener_parse(line->str);
}

static void sample_at_random(struct trip *trip, struct snapshot *live, struct process *process)
{
	struct vitals *vitals = &process->vitals;

	*vitals = (struct vitals){"G1", .heap_limit = random_number(trip, 40),
				  .limit_setting = "-Xmx", .rss = random_number(trip, 40),
				  .memory_limit = random_number(trip, 40)};
	vitals_set(vitals, "-Xmx", (s64)vitals->heap_limit, SETTING_BYTES);
	vitals_set(vitals, random_name(trip), -1, SETTING_NUMBER);
	process->recent.process_cpu_ns = random_number(trip, 32);
	process->recent.gc_cpu_ns = random_number(trip, 30);
	process->recent.tells_gc_cpu = true;
	process->exited = process->was_oom_killed = live->final;
	live->missed_processes += random_number(trip, 4);
}

static void assert_same_samples(const struct process *found, const struct process *expected)
{
	assert_string_equal(found->service, expected->service);
	assert_memory_equal(&found->vitals, &expected->vitals, sizeof(found->vitals));
	assert_int_equal(found->total.process_cpu_ns, expected->total.process_cpu_ns);
	assert_int_equal(found->total.gc_cpu_ns, expected->total.gc_cpu_ns);
	assert_true(found->total.tells_gc_cpu && found->was_oom_killed);
}

static void round_trip(u64 lost)
{
	g_autoptr(GString) written = g_string_new(NULL), read = g_string_new(NULL),
			   bytes = g_string_new(NULL);
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED + lost);
	struct trip trip = {random, NULL, listing_new(written, LISTING_JSON), bytes, EPOCH_NS};
	struct snapshot *live = snapshot_new(), *replayed = snapshot_new();
	struct process *process = snapshot_add_process(live, 7, "app", "gcbpf", "probes");
	struct replay_client client = {listing_new(read, LISTING_JSON), on_event};
	json_object *expected, *found;
	struct source source;
	FILE *file;

	trip.writer = writer_new(live->start_ns = EPOCH_NS, false, on_piece, &trip);
	trip.process = process;
	process->host = g_strdup(g_get_host_name());
	process->service = g_strdup("billing.jar");
	process->tells_pauses = process->tells_cycles = process->tells_other_stops = true;
	writer_append_header(trip.writer, bytes);
	for (int events = 20000; !live->final; events /= 30) {
		for (int i = 0; i < events; i++)
			write_random_event(&trip, process);
		for (u64 i = 0; i < lost; i++)
			span_add(span_child(process->recent.spans, SPAN_STALL, "lost"), 5, 0, 0);
		live->recent_lost = lost;
		live->recent_ns = process->recent.observed_ns = NS_PER_SECOND;
		live->final = !events;
		sample_at_random(&trip, live, process);
		snapshot_close_interval(live);
		writer_take_interval(trip.writer, live);
		snapshot_open_interval(live);
	}
	file = fmemopen(bytes->str, bytes->len, "r");
	assert_true(replay_file(file, "file", &(struct range){0}, &client, replayed, &source));
	assert_true(source.is_complete && g_string_equal(read, written));
	assert_same_samples(replayed->processes->pdata[0], process);
	assert_int_equal(replayed->missed_processes, live->missed_processes);
	replayed->final = true;
	replayed->lost = source.lost;
	replayed->elapsed_ns = source.end_ns - source.start_ns;
	expected = parsed(live);
	found = parsed(replayed);
	assert_true(json_object_equal(found, expected));
	json_object_put(expected);
	json_object_put(found);
	fclose(file);
	for (int kind = 0; kind < ORIGIN_KINDS; kind++)
		callstack_release(trip.origins[kind].stack);
	listing_finish(trip.listing);
	listing_finish(client.context);
	writer_free(trip.writer);
	snapshot_free(live);
	snapshot_free(replayed);
}

static void every_event_and_figure_comes_back(void **state)
{
	(void)state;
	round_trip(0);
}

static void the_figures_come_back_when_events_were_lost(void **state)
{
	(void)state;
	round_trip(3);
}

static void an_event_that_the_writer_loses_is_in_the_totals(void **state)
{
	g_autoptr(GString) bytes = g_string_new(NULL);
	struct trip trip = {.file = bytes};
	struct snapshot *live = snapshot_new(), *replayed = snapshot_new();
	struct process *process = snapshot_add_process(live, 7, "app", "gcbpf", "probes");
	struct source source;
	FILE *file;

	(void)state;
	trip.writer = writer_new(live->start_ns = EPOCH_NS, false, on_piece, &trip);
	writer_append_header(trip.writer, bytes);
	span_add(span_child(process->recent.spans, SPAN_PAUSE, "young"), 5, 0, 0);
	writer_lose_event(trip.writer);
	live->recent_ns = process->recent.observed_ns = NS_PER_SECOND;
	live->final = true;
	snapshot_close_interval(live);
	writer_take_interval(trip.writer, live);
	file = fmemopen(bytes->str, bytes->len, "r");
	assert_true(replay_file(file, "file", &(struct range){0}, &(struct replay_client){0},
				replayed, &source));
	assert_int_equal(source.lost, 1);
	process = replayed->processes->pdata[0];
	assert_int_equal(span_child(process->total.spans, SPAN_PAUSE, "young")->stats.sum_ns, 5);
	fclose(file);
	writer_free(trip.writer);
	snapshot_free(live);
	snapshot_free(replayed);
}

/* A pause in the middle of each of six seconds. The clock is set in the third. */
static GString *record_a_step(s64 step_ns)
{
	struct trip trip = {.file = g_string_new(NULL)};
	struct snapshot *live = snapshot_new();
	struct process *process = snapshot_add_process(live, 7, "app", "gcbpf", "probes");

	trip.writer = writer_new(live->start_ns = EPOCH_NS, false, on_piece, &trip);
	writer_append_header(trip.writer, trip.file);
	for (int second = 0; second < 6; second++) {
		struct gc_event event = {EVENT_SPAN, process, .duration_ns = NS_PER_MS};

		event.clock_step_ns = live->clock_step_ns = second < 2 ? 0 : step_ns;
		event.start_ns =
			EPOCH_NS + live->elapsed_ns + 500 * NS_PER_MS + event.clock_step_ns;
		event.span.node = span_child(process->recent.spans, SPAN_PAUSE, "young");
		writer_take_event(trip.writer, &event);
		live->recent_ns = process->recent.observed_ns = NS_PER_SECOND;
		live->final = second == 5;
		snapshot_close_interval(live);
		writer_take_interval(trip.writer, live);
		snapshot_open_interval(live);
	}
	writer_free(trip.writer);
	snapshot_free(live);
	return trip.file;
}

static void assert_range_holds(GString *bytes, u64 from_ns, u64 seconds)
{
	const struct range range = {{MOMENT_OFFSET, from_ns},
				    {MOMENT_OFFSET, from_ns + seconds * NS_PER_SECOND}};
	FILE *file = fmemopen(bytes->str, bytes->len, "r");
	struct snapshot *snapshot = snapshot_new();
	struct source source;

	assert_true(
		replay_file(file, "file", &range, &(struct replay_client){0}, snapshot, &source));
	assert_int_equal(source.events, seconds);
	assert_int_equal(source.end_ns - source.start_ns, seconds * NS_PER_SECOND);
	assert_int_equal(((struct process *)snapshot->processes->pdata[0])->total.observed_ns,
			 seconds * NS_PER_SECOND);
	snapshot_free(snapshot);
	fclose(file);
}

static void events_and_intervals_agree_after_a_step_of_the_clock(void **state)
{
	const s64 hour_ns = 3600 * NS_PER_SECOND;
	g_autoptr(GString) forward = record_a_step(hour_ns), back = record_a_step(-hour_ns);

	(void)state;
	assert_range_holds(forward, 0, 3);
	assert_range_holds(forward, hour_ns + 3 * NS_PER_SECOND, 3);
	assert_range_holds(back, 0, 6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_event_and_figure_comes_back),
		cmocka_unit_test(the_figures_come_back_when_events_were_lost),
		cmocka_unit_test(an_event_that_the_writer_loses_is_in_the_totals),
		cmocka_unit_test(events_and_intervals_agree_after_a_step_of_the_clock),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
