#include <string.h>

#include "base/array.h"
#include "model/archive.h"
#include "model/origin_list.h"
#include "output/origin_json.h"
#include "output/view.h"
#include "recording/replay.h"
#include "recording/writer.h"

#define SEED 20270104
#define EPOCH_NS (1800000000 * NS_PER_SECOND)
#define INTERVAL_NS (500 * NS_PER_MS)
#define INTERVALS 130 /* which take three tables of stacks */

static const struct call hashing[] = {
	{"crypto/sha512.blockAVX2", "/go/src/crypto/sha512/block.s", 9, true},
	{"crypto/sha512.block", "/go/src/crypto/sha512/block.go", 20, true},
	{"crypto/sha512.(*digest).Write", "/go/src/crypto/sha512/sha512.go", 300, true},
	{"main.upload", "/src/main.go", 41},
	{"net/http.HandlerFunc.ServeHTTP", "/go/src/net/http/server.go", 2109, true},
};

static void check_line(enum origin_kind kind, const struct call *calls, u32 depth, int columns,
		       const char *expected)
{
	const struct origin origin = {kind, false, "", "", "", callstack_new(calls, depth, 0, "")};
	g_autofree char *line = culprit_line(&origin, columns);

	if (expected)
		g_assert_cmpstr(line, ==, expected);
	g_assert_cmpint(text_width(line), <=, columns);
	callstack_release(origin.stack);
}

static void test_line(void)
{
	static const struct call encoding[] = {
		{"java.lang.System.gc", "System.java", 1, true},
		{"java.nio.ByteBuffer.allocateDirect", "ByteBuffer.java", 2, true},
		{"com.shop.Encoder.encode", "Encoder.java", 12},
	};

	check_line(ORIGIN_LATE, hashing, 5, 50, "sha512.blockAVX2 < … < main.upload (main.go:41)");
	check_line(ORIGIN_TRIGGER, hashing, 5, 50,
		   "sha512.(*digest).Write < main.upload (main.go:41)");
	check_line(ORIGIN_TRIGGER, hashing + 3, 2, 80,
		   "main.upload (main.go:41) < HandlerFunc.ServeHTTP");
	check_line(ORIGIN_TRIGGER, encoding, 3, 80,
		   "System.gc < ByteBuffer.allocateDirect < Encoder.encode (Encoder.java:12)");
	check_line(ORIGIN_TRIGGER, hashing, 5, 12, "main.upload…");
	for (int columns = 0; columns < 150; columns++)
		check_line(columns % ORIGIN_KINDS, hashing, columns % 6, columns, NULL);
}

static void test_grouping(void)
{
	g_autoptr(GPtrArray) culprits = NULL;
	struct origins *origins = NULL;
	const struct culprit *first;

	for (u32 i = 0; i < 5; i++) {
		const struct origin origin = {
			ORIGIN_TRIGGER, i == 0,
			"young",	"",
			"main",		callstack_new(hashing + i, 5 - i, false, ""),
			{1, 2, 10 + i}};

		origins_add(&origins, &origin);
		callstack_release(origin.stack);
	}
	culprits = culprit_rank(origins, ORIGIN_TRIGGER);
	first = culprits->pdata[0];
	g_assert_cmpuint(culprits->len, ==, 3);
	g_assert_cmpuint(first->origins, ==, 3);
	g_assert_cmpuint(first->sums.sum_ns, ==, 11 + 12 + 13);
	g_assert_cmpuint(first->origin->sums.sum_ns, ==, 13);
	g_assert_true(first->has_one_cause);
	origins_free(origins);
}

/* One of `variety` stacks. Release its stack. */
static struct origin random_origin(GRand *random, u32 variety)
{
	const u32 which = g_rand_int_range(random, 0, (int)variety), depth = 1 + which % 20;
	const u64 weight = g_rand_int_range(random, 1, 9),
		  ns = g_rand_int_range(random, 1, 1 << 20);
	const enum origin_kind kind = g_rand_int_range(random, 0, ORIGIN_KINDS);
	struct call calls[20];
	char names[20][48];

	for (u32 i = 0; i < depth; i++) {
		g_snprintf(names[i], sizeof(names[i]), "com.example.Größe%u.method%u",
			   i < 3 ? which >> i : 0, depth - i);
		calls[i] =
			(struct call){names[i], "Shop.java", i ? depth - i : which, i < which % 3};
	}
	return (struct origin){kind,
			       kind == ORIGIN_TRIGGER && g_rand_boolean(random),
			       "young",
			       which % 2 ? "full" : "",
			       "main",
			       which % 13 ? callstack_new(calls, depth, !(which % 7), "") : NULL,
			       {1, weight, weight * ns, ns, weight * which}};
}

static void add_at_random(struct origins **origins, GRand *random, u32 count, u32 variety,
			  struct origin_sums sums[ORIGIN_ROLES])
{
	while (count--) {
		const struct origin origin = random_origin(random, variety);

		origins_add(origins, &origin);
		origin_add_sums(&sums[origin_list_role(&origin)], &origin.sums);
		callstack_release(origin.stack);
	}
}

static void assert_sums(const struct origins *origins, const struct origin_sums *expected)
{
	struct origin_sums sums[ORIGIN_ROLES] = {0};

	for (int kind = 0; kind < ORIGIN_KINDS; kind++) {
		g_autoptr(GPtrArray) ranked = origins_ranked(origins, kind);

		array_for_each(struct origin, origin, ranked)
			origin_add_sums(&sums[origin_list_role(origin)], &origin->sums);
		g_assert_cmpuint(ranked->len, <=, (kind ? 1 : 2) * (2 * ORIGIN_LIMIT + 1));
	}
	g_assert_cmpmem(sums, sizeof(sums), expected, sizeof(sums));
}

static void assert_same(const struct origins *left, const struct origins *right)
{
	json_object *a = json_object_new_object(), *b = json_object_new_object();

	origin_json_add_all(a, left, true, 1);
	origin_json_add_all(b, right, true, 1);
	g_assert_true(json_object_object_length(a) && json_object_equal(a, b));
	json_object_put(a);
	json_object_put(b);
}

static void test_merge_order(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	struct origins *parts[5] = {0}, *forward = NULL, *back = NULL;
	struct origin_sums sums[ORIGIN_ROLES] = {0};

	for (int i = 0; i < 5; i++)
		add_at_random(&parts[i], random, 300, 200, sums);
	for (int i = 0; i < 5; i++) {
		origins_merge(&forward, parts[i]);
		origins_merge(&back, parts[4 - i]);
	}
	assert_same(forward, back);
	assert_sums(forward, sums);
	for (int i = 0; i < 5; i++)
		origins_free(parts[i]);
	origins_free(forward);
	origins_free(back);
}

static u64 json_count(json_object *object, const char *key)
{
	json_object *array = json_object_object_get(object, key);
	u64 count = 0;

	for (size_t i = 0; i < json_object_array_length(array); i++)
		count += json_object_get_uint64(
			json_object_object_get(json_object_array_get_idx(array, i), "count"));
	return count;
}

static void test_limits(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	struct snapshot *snapshot = snapshot_new(), *other = snapshot_new();
	struct process *process = snapshot_add_process(snapshot, 7, "app", "go", "Go");
	json_object *interval = json_object_new_object();
	struct origin_sums sums[ORIGIN_ROLES] = {0};
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GBytes) packed = NULL;

	add_at_random(&process->total.origins, random, 8000, 100000, sums);
	add_at_random(&process->recent.origins, random, 4000, 100000, sums);
	snapshot_close_interval(snapshot);
	assert_sums(process->total.origins, sums);
	origin_json_add_all(interval, process->total.origins, false, 1);
	g_assert_cmpuint(json_count(interval, "late"), ==, sums[ORIGIN_ROLE_LATE].count);
	g_assert_cmpuint(strlen(json_object_to_json_string(interval)), <, 25000);
	packed = archive_pack(process);
	g_ptr_array_add(other->processes, archive_unpack(packed));
	assert_same(((struct process *)other->processes->pdata[0])->total.origins,
		    process->total.origins);
	view_append_snapshot(text, &(struct style){STYLE_COLUMNS, .is_verbose = true}, snapshot,
			     &(struct view_options){.of_totals = true});
	g_assert_nonnull(strstr(text->str, "stacks that were not kept"));
	json_object_put(interval);
	snapshot_free(snapshot);
	snapshot_free(other);
}

struct film {
	GString *header, *trailer;
	GPtrArray *pieces;
	struct origins *added[INTERVALS];
};

static void keep_piece(void *pieces, const struct piece *piece)
{
	g_ptr_array_add(pieces, g_bytes_new(piece->data, piece->bytes));
}

/* A span belongs to the interval in which it starts, though it ends in the next. */
static void film_event(struct writer *writer, struct process *process, const struct origin *origin,
		       u64 start_ns)
{
	struct gc_event event = {EVENT_ORIGIN, process, .start_ns = start_ns, .origin = origin};

	if (origin->kind == ORIGIN_TRIGGER) {
		event.kind = EVENT_SPAN;
		event.duration_ns = origin->sums.paused_ns;
		event.span.node = span_child(process->recent.spans, SPAN_CONCURRENT, "mark");
		event.span.origins[ORIGIN_TRIGGER] = origin;
	}
	writer_take_event(writer, &event);
	event_accumulate(&event, &process->recent);
}

static struct film film_new(bool for_excerpts)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	struct film film = {g_string_new(NULL), g_string_new(NULL),
			    g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};
	struct writer *writer = writer_new(EPOCH_NS, for_excerpts, keep_piece, film.pieces);
	struct snapshot *live = snapshot_new();
	struct process *process = snapshot_add_process(live, 7, "app", "go", "Go");

	live->start_ns = EPOCH_NS;
	writer_append_header(writer, film.header);
	for (int i = 0; i < INTERVALS; i++) {
		for (int events = 0; events < 8; events++) {
			const struct origin origin = random_origin(random, 100);

			film_event(writer, process, &origin, EPOCH_NS + (i + 1) * INTERVAL_NS - 1);
			callstack_release(origin.stack);
		}
		origins_merge(&film.added[i], process->recent.origins);
		live->recent_ns = process->recent.observed_ns = INTERVAL_NS;
		live->final = i == INTERVALS - 1;
		snapshot_close_interval(live);
		writer_take_interval(writer, live);
		snapshot_open_interval(live);
	}
	if (for_excerpts)
		writer_append_trailer(writer, film.trailer);
	writer_free(writer);
	snapshot_free(live);
	return film;
}

static void film_free(struct film *film)
{
	for (int i = 0; i < INTERVALS; i++)
		origins_free(film->added[i]);
	g_string_free(film->header, true);
	g_string_free(film->trailer, true);
	g_ptr_array_unref(film->pieces);
}

/* Intervals, by their numbers. */
struct stretch {
	u32 first, end;
};

static struct origins *film_replay(const struct film *film, struct stretch zeroed,
				   struct stretch range)
{
	const struct range times = {{MOMENT_ABSOLUTE, EPOCH_NS + range.first * INTERVAL_NS},
				    {MOMENT_ABSOLUTE, EPOCH_NS + range.end * INTERVAL_NS}};
	g_autoptr(GString) bytes = g_string_new_len(film->header->str, (gssize)film->header->len);
	struct snapshot *snapshot = snapshot_new();
	struct origins *origins;
	struct source source;
	FILE *file;

	for (u32 i = 0; i < INTERVALS; i++) {
		gsize size;
		const char *data = g_bytes_get_data(film->pieces->pdata[i], &size);

		g_string_append_len(bytes, data, (gssize)size);
		if (i >= zeroed.first && i < zeroed.end)
			memset(bytes->str + bytes->len - size, 0, size);
	}
	g_string_append_len(bytes, film->trailer->str, (gssize)film->trailer->len);
	file = fmemopen(bytes->str, bytes->len, "r");
	g_assert_true(replay_file(file, "file", range.end ? &times : &(struct range){0},
				  &(struct replay_client){0}, snapshot, &source));
	origins =
		g_steal_pointer(&((struct process *)snapshot->processes->pdata[0])->total.origins);
	snapshot_free(snapshot);
	fclose(file);
	return origins;
}

static void check_replay(const struct film *film, struct stretch zeroed, struct stretch range)
{
	struct origins *found = film_replay(film, zeroed, range), *expected = NULL;

	for (u32 i = range.first; i < (range.end ? range.end : INTERVALS); i++)
		if (i < zeroed.first || i >= zeroed.end)
			origins_merge(&expected, film->added[i]);
	assert_same(found, expected);
	origins_free(found);
	origins_free(expected);
}

static void test_replay(void)
{
	struct film whole = film_new(false), excerpts = film_new(true);
	const struct stretch none = {0};

	check_replay(&whole, none, none);
	check_replay(&whole, none, (struct stretch){0, INTERVALS});
	check_replay(&whole, none, (struct stretch){33, 71});
	check_replay(&whole, (struct stretch){50, 60}, none);
	check_replay(&whole, (struct stretch){10, 20}, (struct stretch){60, 99});
	check_replay(&excerpts, (struct stretch){3, 4}, none);
	check_replay(&excerpts, (struct stretch){0, 47}, (struct stretch){50, 70});
	film_free(&whole);
	film_free(&excerpts);
}

/* Names are lost with the blocks that spelled them out, but no sum is, and none is misnamed. */
static void test_lost_names(void)
{
	struct film film = film_new(false);
	struct origins *found =
		film_replay(&film, (struct stretch){10, 20}, (struct stretch){20, 60});
	struct origins *expected = NULL;

	for (int i = 20; i < 60; i++)
		origins_merge(&expected, film.added[i]);
	for (enum origin_role role = 0; role < ORIGIN_ROLES; role++) {
		g_auto(origin_list) a = origin_list_of(found, role),
				    b = origin_list_of(expected, role);
		guint others = 0;

		g_assert_cmpmem(&a.total, sizeof(a.total), &b.total, sizeof(b.total));
		array_for_each(struct origin, origin, a.origins) {
			bool is_right = origin_is_other(origin);

			others += is_right;
			array_for_each(struct origin, real, b.origins)
				is_right |= real->stack == origin->stack &&
					    !origin_compare_sums(&real->sums, &origin->sums);
			g_assert_true(is_right);
		}
		g_assert_true(others == 1 && a.origins->len > 5);
	}
	origins_free(found);
	origins_free(expected);
	film_free(&film);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/origin/line", test_line);
	g_test_add_func("/origin/grouping", test_grouping);
	g_test_add_func("/origin/merge_order", test_merge_order);
	g_test_add_func("/origin/limits", test_limits);
	g_test_add_func("/origin/replay", test_replay);
	g_test_add_func("/origin/lost_names", test_lost_names);
	return g_test_run();
}
