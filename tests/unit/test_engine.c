/*
 * The span engine of bpf/, on random programs. A program is made as trees of calls, so the right
 * spans are known without pairing anything.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "host_bpf.h"

#define SEEDS 300
#define THREADS 3
#define NAMES 3
#define TICK_NS (COOKIE_INDEX_MASK + 1) /* so that any time fits in a cookie */
#define STACK_TOP 0x100000

struct hit {
	u64 time_ns, since_ns;
	u64 depth; /* of the call, in bytes */
	u32 runner;
	bool is_lost;
	u8 runtime;
	u8 step_count;
	struct step steps[2];
};

struct call {
	u64 start_ns, end_ns, child_ns;
	u32 begin, end; /* its hits */
	u8 type, depth;
	u32 names[SPAN_DEPTH];
};

struct program {
	GRand *random;
	GArray *hits, *calls;
	bool has_goroutines;
};

/* Rows and calls are both reduced to this, by their path. */
struct total {
	u64 count, sum_ns, child_ns;
};

static const struct settings plain, streaming = {.streams = STREAM_SPANS},
				    explaining = {.explain = true};
static struct task_struct tasks[THREADS];
static u32 seed;

#define EXPECT(holds)      \
	((holds) ? (void)0 \
		 : (print_error("seed %u: %s\n", seed, #holds), _fail(__FILE__, __LINE__)))
#define item_for_each(type, item, array)                 \
	for (typeof(type) *item = (void *)(array)->data; \
	     (item) && (item) < (typeof(type) *)(array)->data + (array)->len; (item)++)

static u32 below(struct program *program, u32 limit)
{
	return g_rand_int_range(program->random, 0, (gint32)limit);
}

static struct operand number(s64 value)
{
	return (struct operand){value, .form = FORM_NUMBER, .base = SLOT_ZERO, .size = 8};
}

static struct operand label(u32 value)
{
	return (struct operand){value, .form = FORM_LABEL, .base = SLOT_ZERO, .size = 8};
}

static struct program program_new(void)
{
	return (struct program){g_rand_new_with_seed(seed),
				g_array_new(false, true, sizeof(struct hit)),
				g_array_new(false, true, sizeof(struct call))};
}

static void program_free(struct program *program)
{
	g_rand_free(program->random);
	g_array_unref(program->hits);
	g_array_unref(program->calls);
}

static struct hit *hit_at(const struct program *program, u32 index)
{
	return &g_array_index(program->hits, struct hit, index);
}

static struct hit *add_hit(struct program *program, u32 runner, u64 depth, struct step step)
{
	u32 count = program->hits->len;
	u64 last_ns = count ? hit_at(program, count - 1)->time_ns : 0;
	struct hit hit = {last_ns + TICK_NS * (1 + below(program, 3)),
			  .depth = depth,
			  .runner = runner,
			  .runtime = 1,
			  .step_count = 1,
			  .steps = {step}};

	g_array_append_val(program->hits, hit);
	return hit_at(program, count);
}

/* The calls that a thread is in, with the step that ends each. */
struct runner {
	u32 depth;
	struct call calls[SPAN_DEPTH];
	struct step ends[SPAN_DEPTH];
	u32 parents[SPAN_DEPTH]; /* 1 + the call whose child it is, or 0 */
};

static void enter(struct program *program, u32 index, struct runner *runner)
{
	static const u8 types[] = {SPAN_PAUSE, SPAN_PAUSE, SPAN_CONCURRENT,
				   SPAN_STALL, SPAN_PHASE, SPAN_PHASE};
	const u8 type = types[below(program, runner->depth ? 6 : 4)];
	const struct step begin = {
		ACTION_BEGIN, type, STEP_NESTS, {below(program, 2)}, label(below(program, NAMES))};
	struct call call = {.type = type, .begin = program->hits->len};
	u32 parent = runner->depth;

	/* A phase is part of the call around it, and any other span of the nearest of its type. */
	while (parent && type != SPAN_PHASE && runner->calls[parent - 1].type != type)
		parent--;
	if (parent) {
		call = runner->calls[parent - 1];
		call.child_ns = 0;
		call.begin = program->hits->len;
	}
	call.names[call.depth++] = begin.a.offset;
	call.start_ns = add_hit(program, index, 16ULL * runner->depth, begin)->time_ns;
	runner->parents[runner->depth] = parent;
	runner->ends[runner->depth] = (struct step){ACTION_END, type, 0, {begin.tag}};
	runner->calls[runner->depth++] = call;
}

static void leave(struct program *program, u32 index, struct runner *runner)
{
	const u32 depth = --runner->depth, parent = runner->parents[depth];
	struct call *call = &runner->calls[depth];

	call->end = program->hits->len;
	call->end_ns = add_hit(program, index, 16ULL * depth, runner->ends[depth])->time_ns;
	if (parent)
		runner->calls[parent - 1].child_ns += call->end_ns - call->start_ns;
	g_array_append_val(program->calls, *call);
}

/* A keyed span begins and ends on any threads. */
static void toggle_keyed(struct program *program, u32 index, u32 key, struct call *call)
{
	struct step step = {call->depth ? ACTION_END : ACTION_BEGIN, key, .a = label(NAMES),
			    .b = number(key)};
	u64 now_ns = add_hit(program, index, 0, step)->time_ns;

	if (!call->depth) {
		*call = (struct call){now_ns, .begin = program->hits->len - 1, .type = key,
				      .depth = 1, .names = {NAMES}};
		return;
	}
	call->end_ns = now_ns;
	call->end = program->hits->len - 1;
	g_array_append_val(program->calls, *call);
	call->depth = 0;
}

static struct program program_of_calls(void)
{
	struct program program = program_new();
	struct runner runners[THREADS] = {0};
	struct call keyed[STACKS] = {0};

	program.has_goroutines = seed % 2;
	for (int i = 0; i < 150; i++) {
		u32 index = below(&program, THREADS), choice = below(&program, 20);
		struct runner *runner = &runners[index];

		if (choice < STACKS)
			toggle_keyed(&program, index, choice, &keyed[choice]);
		else if (!runner->depth || (choice < 11 && runner->depth < SPAN_DEPTH))
			enter(&program, index, runner);
		else
			leave(&program, index, runner);
	}
	for (u32 i = 0; i < THREADS; i++)
		while (runners[i].depth)
			leave(&program, i, &runners[i]);
	for (u32 key = 0; key < STACKS; key++)
		if (keyed[key].depth)
			toggle_keyed(&program, 0, key, &keyed[key]);
	return program;
}

/* Loses every hit of a few stretches, as when the probes leave and come back. */
static void add_blind_times(struct program *program)
{
	u64 since_ns = 0;
	u32 left = 0;

	item_for_each(struct hit, hit, program->hits) {
		if (!left && !below(program, 30))
			left = 1 + below(program, 12);
		hit->is_lost = left;
		if (left && left--)
			since_ns = hit->time_ns + TICK_NS;
		hit->since_ns = since_ns;
	}
}

/* A thread runs in two ticks of every four. Its clock is about to wrap around. */
static u64 cpu_clock_ns(u64 time_ns)
{
	const u64 ticks = time_ns / TICK_NS;

	return (ticks / 4 * 2 + MIN(ticks % 4, 2) - 50) * TICK_NS;
}

static void run_hit(const struct program *program, const struct hit *hit)
{
	static u64 goroutines_in_target[THREADS][2];
	const u64 ticks = hit->time_ns / TICK_NS;
	union instruction code = {.site = {.runtime = hit->runtime,
					   .steps = hit->step_count,
					   .uses_process_variables = true,
					   .on_goroutine = program->has_goroutines}};
	u64 registers[REGISTER_WORDS] = {[REGISTER_GOROUTINE] =
						 (u64)goroutines_in_target[hit->runner]};
	u64 *top = &goroutines_in_target[hit->runner][1];

	for (u32 i = 0; i <= hit->step_count; i++) {
		if (i)
			code.step = hit->steps[i - 1];
		bpf_map_update_elem(&instructions, &i, &code, BPF_ANY);
	}
	/* A goroutine is on another thread and another stack at nearly every hit. */
	host.task = &tasks[program->has_goroutines ? ticks % THREADS : hit->runner];
	*top = STACK_TOP * (program->has_goroutines ? 1 + ticks % 5 : 1);
	registers[REGISTER_SP] = *top - 8 - hit->depth;
	host.now_ns = hit->time_ns;
	host.cpu_now_ns = cpu_clock_ns(hit->time_ns);
	host.cookie = hit->since_ns;
	on_hook(registers);
}

/* Each goes into the row that it stands beside. */
static void fold_hot_rows(void)
{
	for (const struct hot_row *hot = hot_rows[0]; hot < hot_rows[0] + HOT_ROWS; hot++) {
		struct span_row *row =
			hot->key.what ? bpf_map_lookup_elem(rows_active(), &hot->key) : NULL;

		if (!row)
			continue;
		EXPECT(row->type == hot->span.type && row->depth == hot->span.depth &&
		       !memcmp(row->names, hot->span.names, sizeof(row->names)));
		row->sum_ns += hot->span.sum_ns;
		row->child_ns += hot->span.child_ns;
		row->thread_cpu_ns += hot->span.thread_cpu_ns;
		rows_raise(&row->max_ns, hot->span.max_ns);
		rows_raise(&row->inverted_min_ns, hot->span.inverted_min_ns);
		for (u32 i = 0; i < BUCKETS_PER_OCTAVE; i++)
			row->counts[i] += hot->span.counts[i];
	}
}

static void run(const struct program *program, struct settings chosen)
{
	host_load(chosen);
	for (u32 i = 0; i < THREADS; i++)
		tasks[i] = (struct task_struct){tasks, tasks, i + 1};
	item_for_each(struct hit, hit, program->hits)
		if (!hit->is_lost)
			run_hit(program, hit);
	EXPECT(!lost);
	fold_hot_rows();
}

static union row *row_of(u64 process, u64 what)
{
	return bpf_map_lookup_elem(rows_active(), &((struct row_key){process, what}));
}

static u64 count_unmatched(void)
{
	const union row *row = row_of(identity_of(tasks, 1) | 1, ROW_GAPS);

	return row ? row->gaps[GAP_UNMATCHED] : 0;
}

/* Every span that was sent, as a struct call with no hits. */
static GArray *sent_calls(bool only_tentative)
{
	GArray *calls = g_array_new(false, true, sizeof(struct call));

	for (u32 at = 0; at < host.sent->len; at += sizeof(struct pause_message)) {
		const struct span_message *sent = (void *)(host.sent->data + at);
		const union row *row;
		struct call call;

		if ((sent->head.kind != MESSAGE_SPAN && sent->head.kind != MESSAGE_PAUSE) ||
		    (only_tentative && !(sent->head.flags & MESSAGE_TENTATIVE)))
			continue;
		row = row_of(sent->head.process, sent->what);
		call = (struct call){sent->head.time_ns - sent->duration_ns, sent->head.time_ns,
				     sent->child_ns, .type = row->span.type,
				     .depth = row->span.depth};
		for (u32 i = 0; i < call.depth; i++)
			call.names[i] = row->span.names[i];
		g_array_append_val(calls, call);
	}
	return calls;
}

static void add_total(GHashTable *totals, const struct call *call, struct total more, s64 sign)
{
	GString *path = g_string_new(NULL);
	struct total *total;

	g_string_printf(path, "%u", call->type);
	for (u32 i = 0; i < call->depth; i++)
		g_string_append_printf(path, "/%u", call->names[i]);
	total = g_hash_table_lookup(totals, path->str);
	if (!total)
		g_hash_table_insert(totals, g_strdup(path->str), total = g_new0(struct total, 1));
	total->count += sign * more.count;
	total->sum_ns += sign * more.sum_ns;
	total->child_ns += sign * more.child_ns;
	g_string_free(path, true);
}

static void add_calls(GHashTable *totals, const GArray *calls, s64 sign)
{
	item_for_each(struct call, call, calls)
		add_total(totals, call,
			  (struct total){1, call->end_ns - call->start_ns, call->child_ns}, sign);
}

/* The rows and the tentative spans together, which is what user space adds up. */
static void expect_totals(const GArray *calls)
{
	g_autoptr(GHashTable) totals =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autoptr(GPtrArray) rows = host_values(rows_active());
	g_autoptr(GArray) tentative = sent_calls(true);
	GHashTableIter iterator;
	void *total;

	add_calls(totals, calls, -1);
	add_calls(totals, tentative, 1);
	for (guint i = 0; i < rows->len; i++) {
		const struct span_row *row = rows->pdata[i];
		struct call call = {.type = row->type, .depth = row->depth};
		struct total more = {0, row->sum_ns, row->child_ns};

		for (u32 j = 0; j < row->depth; j++)
			call.names[j] = row->names[j];
		for (u32 j = 0; j < BUCKETS_PER_OCTAVE; j++)
			more.count += row->counts[j];
		if (row->depth)
			add_total(totals, &call, more, 1);
	}
	g_hash_table_iter_init(&iterator, totals);
	while (g_hash_table_iter_next(&iterator, NULL, &total))
		EXPECT(!memcmp(total, &(struct total){0}, sizeof(struct total)));
}

static bool has_call(const GArray *calls, const struct call *wanted)
{
	item_for_each(struct call, call, calls)
		if (call->start_ns == wanted->start_ns && call->end_ns == wanted->end_ns &&
		    call->names[call->depth - 1] == wanted->names[wanted->depth - 1])
			return true;
	return false;
}

static void test_interleaved_calls_are_all_counted(void **state)
{
	for (seed = 0; seed < SEEDS; seed++) {
		struct program program = program_of_calls();
		g_autoptr(GPtrArray) left = NULL;

		run(&program, seed % 3 ? plain : explaining);
		expect_totals(program.calls);
		left = host_values(&goroutines);
		EXPECT(!count_unmatched() && !left->len);
		for (u32 i = 0; i < OPEN_STOPS; i++)
			EXPECT(!open_stops[i].start_ns);
		program_free(&program);
	}
}

/* However a thread's spans nest and overlap, each tick that it runs in any is counted once. */
static void test_cpu_time_is_counted_once(void **state)
{
	for (seed = 0; seed < SEEDS; seed++) {
		struct program program = program_of_calls();
		const u64 end_ns = hit_at(&program, program.hits->len - 1)->time_ns;
		g_autoptr(GPtrArray) rows = NULL;
		u64 cpu_ns = 0;

		/* Swapping the ends of two spans makes them overlap without nesting. */
		for (u32 i = 1; seed % 4 && i < program.hits->len; i++) {
			struct step *one = hit_at(&program, i - 1)->steps;
			struct step *other = hit_at(&program, i)->steps;
			const struct step kept = *one;

			if (hit_at(&program, i - 1)->runner == hit_at(&program, i)->runner &&
			    one->action == ACTION_END && other->action == ACTION_END &&
			    one->type != other->type && !one->b.form && !other->b.form &&
			    one->type != SPAN_PHASE && other->type != SPAN_PHASE)
				*one = *other, *other = kept;
		}
		run(&program, seed % 3 ? plain : streaming);
		for (u64 at_ns = 0; at_ns < end_ns && !program.has_goroutines; at_ns += TICK_NS) {
			u32 busy = 0;

			item_for_each(struct call, call, program.calls)
				if (call->start_ns <= at_ns && at_ns < call->end_ns &&
				    !hit_at(&program, call->begin)->steps[0].b.form)
					busy |= 1U << hit_at(&program, call->begin)->runner;
			cpu_ns += __builtin_popcount(busy) *
				  (cpu_clock_ns(at_ns + TICK_NS) - cpu_clock_ns(at_ns));
		}
		rows = host_values(rows_active());
		for (guint i = 0; i < rows->len; i++)
			if (((struct span_row *)rows->pdata[i])->depth)
				cpu_ns -= ((struct span_row *)rows->pdata[i])->thread_cpu_ns;
		EXPECT(!cpu_ns);
		program_free(&program);
	}
}

static void test_no_span_crosses_a_blind_time(void **state)
{
	for (seed = 0; seed < SEEDS; seed++) {
		struct program program = program_of_calls();
		g_autoptr(GArray) sent = NULL;
		u32 seen = 0;

		add_blind_times(&program);
		run(&program, streaming);
		sent = sent_calls(false);
		item_for_each(struct call, call, sent)
			EXPECT(has_call(program.calls, call));
		item_for_each(struct call, call, program.calls) {
			const struct hit *begin = hit_at(&program, call->begin),
					 *end = hit_at(&program, call->end);
			bool is_whole = !begin->is_lost && !end->is_lost &&
					begin->since_ns == end->since_ns;

			/* A phase needs the span around it too. */
			if (!is_whole || begin->steps[0].type != SPAN_PHASE)
				EXPECT(has_call(sent, call) == is_whole);
			seen += !end->is_lost;
		}
		EXPECT(sent->len + count_unmatched() >= seen);
		program_free(&program);
	}
}

/* Where spans do not nest, a begin and an end make one only if nothing is seen between them. */
static void test_single_lost_hits_are_counted(void **state)
{
	for (seed = 0; seed < SEEDS; seed++) {
		struct program program = program_new();
		struct call open[THREADS][STACKS] = {0};
		u64 unmatched = 0;

		for (int i = 0; i < 150; i++) {
			const u32 index = below(&program, THREADS), name = below(&program, NAMES);
			const u8 type = below(&program, 2) * below(&program, STACKS);
			struct call *call = &open[index][type];
			const bool begins = !call->depth != !below(&program, 6);
			const struct step step = {begins ? ACTION_BEGIN : ACTION_END, type,
						  .a = label(name)};

			call->end_ns = add_hit(&program, index, below(&program, 64), step)->time_ns;
			unmatched += begins == call->depth;
			if (!begins && call->depth)
				g_array_append_val(program.calls, *call);
			*call = (struct call){call->end_ns, .type = type, .depth = begins,
					      .names = {name}};
		}
		run(&program, plain);
		expect_totals(program.calls);
		EXPECT(count_unmatched() == unmatched);
		program_free(&program);
	}
}

static struct step any_step(struct program *program, u32 begins_in_ten)
{
	static const u8 types[] = {SPAN_PAUSE, SPAN_PAUSE,	SPAN_PAUSE, SPAN_PHASE,
				   SPAN_PHASE, SPAN_OTHER_STOP, SPAN_STALL};
	struct step step = {.type = types[below(program, 7)],
			    .tag = !below(program, 4),
			    .a = label(below(program, NAMES))};

	step.action = below(program, 10) < begins_in_ten ? ACTION_BEGIN : ACTION_END;
	step.flags = below(program, 8) ? STEP_NESTS : below(program, 128);
	if (!below(program, 5))
		step.action = ACTION_DECLINE + below(program, ACTION_COUNT - ACTION_DECLINE + 1);
	if (!below(program, 12) || step.action == ACTION_HEAP)
		step.b = label(below(program, 2));
	if (step.type == SPAN_PHASE && (step.b.form || step.action > ACTION_END))
		step.type = SPAN_PAUSE;
	if ((step.action == ACTION_RETYPE || step.action == ACTION_STOPPED) &&
	    step.type == SPAN_STALL)
		step.type = SPAN_OTHER_STOP;
	return step;
}

/* Hits that no collector would make. Bursts of begins, or of phases alone, overflow the stacks. */
static struct program program_of_noise(void)
{
	struct program program = program_new();
	u64 depth = 0;

	program.has_goroutines = seed % 5 == 0;
	for (int i = 0; i < 400; i++) {
		const u32 begins_in_ten = i % 100 < 25 ? 9 : 3;
		struct hit *hit;

		depth = below(&program, 20) ? depth + 8 : below(&program, 1 + depth);
		hit = add_hit(&program, !below(&program, 10), depth,
			      any_step(&program, begins_in_ten));
		if (seed % 4 == 2 && i % 100 && i % 100 != 14 && below(&program, 12))
			hit->steps[0] =
				(struct step){i % 100 < 15 ? ACTION_BEGIN : ACTION_END, SPAN_PHASE};
		hit->runtime += seed % 2 && !below(&program, 8);
		if (!below(&program, 6))
			hit->steps[hit->step_count++] = any_step(&program, begins_in_ten);
	}
	if (seed % 3 == 0)
		add_blind_times(&program);
	return program;
}

static int compare_rows(const void *left, const void *right)
{
	return memcmp(*(void *const *)left, *(void *const *)right, sizeof(union row));
}

static char *digest_rows(void)
{
	g_autoptr(GPtrArray) rows = host_values(rows_active());
	g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_MD5);

	g_ptr_array_sort(rows, compare_rows);
	for (guint i = 0; i < rows->len; i++)
		g_checksum_update(digest, rows->pdata[i], sizeof(union row));
	return g_strdup(g_checksum_get_string(digest));
}

/* Streaming turns the shortcut off. */
static void test_the_shortcut_changes_no_row(void **state)
{
	for (seed = 0; seed < SEEDS; seed++) {
		struct program program = program_of_noise();
		g_autofree char *with = NULL;
		g_autofree char *without = NULL;

		run(&program, plain);
		with = digest_rows();
		run(&program, streaming);
		without = digest_rows();
		EXPECT(!strcmp(with, without));
		program_free(&program);
	}
}

/* After any hits, a blind time leaves nothing open, and the next pause is right. */
static void test_a_blind_time_clears_anything(void **state)
{
	for (seed = 0; seed < SEEDS; seed++) {
		struct program program = program_of_noise();
		g_autoptr(GArray) sent = NULL;
		const u32 first = program.hits->len;
		u64 since_ns = hit_at(&program, first - 1)->time_ns + TICK_NS;

		for (u32 i = 0; i < 2 * THREADS; i++)
			add_hit(&program, i / 2, 1000,
				(struct step){i % 2 ? ACTION_END : ACTION_BEGIN, SPAN_PAUSE,
					      STEP_NESTS, .a = label(NAMES)})
				->since_ns = since_ns;
		run(&program, (struct settings){.streams = STREAM_SPANS, .explain = true});
		sent = sent_calls(false);
		for (u32 i = 0; i < THREADS; i++) {
			const struct call *call =
				&g_array_index(sent, struct call, sent->len - THREADS + i);

			EXPECT(call->depth == 1 &&
			       call->start_ns == hit_at(&program, first + 2 * i)->time_ns);
			EXPECT(!tasks[i].explained_pauses);
		}
		/* No part of a span is longer than the whole. */
		item_for_each(struct call, call, sent)
			EXPECT(call->child_ns <= call->end_ns - call->start_ns);
		program_free(&program);
	}
}

/* One thread sets a variable and opens a cycle, and it or another then reads and ends them. */
static void test_a_blind_time_clears_only_older_variables_and_cycles(void **state)
{
	for (seed = 0; seed < 4; seed++) {
		const bool is_older = seed & 1, is_shared = seed & 2;
		const u8 slot = is_shared ? SLOT_PROCESS_VARIABLE : SLOT_THREAD_VARIABLE;
		const struct operand variable = {.form = FORM_NUMBER, .base = slot, .size = 8};
		struct program program = program_new();
		u64 since_ns = add_hit(&program, 0, 0,
				       (struct step){ACTION_SET, .slot = slot, .a = number(7)})
				       ->time_ns;
		u64 cycle_ns =
			add_hit(&program, 0, 0, (struct step){ACTION_CYCLE_BEGIN, .a = label(0)})
				->time_ns;
		struct hit *last = add_hit(&program, is_shared, 0, (struct step){ACTION_CYCLE_END});

		last->steps[last->step_count++] = (struct step){ACTION_HEAP, .b = variable};
		last->since_ns = is_older ? cycle_ns + TICK_NS : since_ns;
		run(&program, plain);
		EXPECT(row_of(identity_of(tasks, 1) | 1, ROW_HEAP)->heap.after ==
		       (is_older ? 0 : 7));
		EXPECT(count_unmatched() == (is_older ? 2 : 0));
		program_free(&program);
	}
}

/* Fills some of the time until `end_ns` with a tree of calls, listed in the order of their starts.
 */
static u64 add_past_calls(struct program *program, u64 at_ns, u64 end_ns, u8 depth)
{
	u64 sum_ns = 0;

	while (depth <= SPAN_DEPTH && program->calls->len < WALK_PAST_SPANS && at_ns + 2 < end_ns) {
		const u64 start_ns = at_ns + below(program, 2);
		const u32 index = program->calls->len;
		struct call call = {start_ns, start_ns + 1 + below(program, end_ns - start_ns),
				    .type = SPAN_CONCURRENT, .depth = depth};

		g_array_append_val(program->calls, call);
		if (below(program, 2))
			call.child_ns = add_past_calls(program, start_ns, call.end_ns, depth + 1);
		g_array_index(program->calls, struct call, index) = call;
		sum_ns += call.end_ns - start_ns;
		at_ns = call.end_ns;
	}
	return sum_ns;
}

/* Runs a walk that reports the program's calls, in the hit that it has last. */
static void run_past(struct program *program)
{
	u32 index = SITE_STEPS;
	struct hit last = *add_hit(
		program, 0, 0,
		(struct step){ACTION_PAST, SPAN_CONCURRENT, .c = number(index * INSTRUCTION_OPS)});

	g_array_set_size(program->hits, program->hits->len - 1);
	run(program, streaming);
	item_for_each(struct call, call, program->calls) {
		const union instruction code = {
			.ops = {{WALK_MORE_WORDS, .a_plus = (s32)call->start_ns,
				 .b_plus = (s32)call->end_ns},
				{WALK_PAST_SPAN},
				{WALK_ADD, 2},
				{WALK_ADD, 2}}};

		bpf_map_update_elem(&instructions, &index, &code, BPF_ANY);
		index++;
	}
	run_hit(program, &last);
}

/* Whatever times a runtime gives, the spans lie within their cycle and their parents. */
static void test_spans_that_the_runtime_timed(void **state)
{
	for (seed = 0; seed < SEEDS; seed++) {
		struct program program = program_new();
		const u64 cycle_ns =
			add_hit(&program, 0, 0, (struct step){ACTION_CYCLE_BEGIN})->time_ns;
		g_autoptr(GArray) sent = NULL;

		add_past_calls(&program, cycle_ns, cycle_ns + TICK_NS, 1);
		item_for_each(struct call, call, program.calls)
			if (seed % 2 && !below(&program, 4))
				*(below(&program, 2) ? &call->start_ns : &call->end_ns) =
					below(&program, 8 * TICK_NS);
		run_past(&program);
		sent = sent_calls(false);
		item_for_each(struct call, call, sent)
			EXPECT(cycle_ns <= call->start_ns &&
			       call->start_ns + call->child_ns <= call->end_ns &&
			       call->end_ns <= host.now_ns &&
			       (seed % 2 || has_call(program.calls, call)));
		if (seed % 2 == 0)
			expect_totals(program.calls);
		program_free(&program);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_interleaved_calls_are_all_counted),
		cmocka_unit_test(test_cpu_time_is_counted_once),
		cmocka_unit_test(test_no_span_crosses_a_blind_time),
		cmocka_unit_test(test_single_lost_hits_are_counted),
		cmocka_unit_test(test_the_shortcut_changes_no_row),
		cmocka_unit_test(test_a_blind_time_clears_anything),
		cmocka_unit_test(test_a_blind_time_clears_only_older_variables_and_cycles),
		cmocka_unit_test(test_spans_that_the_runtime_timed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
