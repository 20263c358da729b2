#include <string.h>

#include "base/array.h"
#include "model/culprit.h"
#include "model/span.h"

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

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/origin/line", test_line);
	g_test_add_func("/origin/grouping", test_grouping);
	return g_test_run();
}
