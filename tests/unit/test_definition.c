#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "definitions/nearest.h"
#include "definitions/reader.h"

#define PAUSE "[pause]\nfunction = f\n"

static struct definition *parse(const char *text)
{
	return reader_parse("x.ini", text, strlen(text));
}

static void assert_mistake(const char *text, const char *start)
{
	struct definition *definition = parse(text);

	if (!definition->mistake || !g_str_has_prefix(definition->mistake, start))
		fail_msg("expected %s, got %s", start, definition->mistake);
	definition_free(definition);
}

static void test_each_mistake_has_its_line(void **state)
{
	static const char *const cases[][2] = {
		{"", "x.ini: it has nothing to time"},
		{"[phase]\nfunction = f", "x.ini: it has nothing to time"},
		{"function = f", "x.ini:1: function is in no section"},
		{"\n[pasue]\nfunction = f", "x.ini:2: [pasue] is not a section"},
		{"[pauses]\nfunction = f", "x.ini:1: [pauses] is not a section"},
		{"[pause]\n[stall]\nfunction = f", "x.ini:1: this section is empty"},
		{PAUSE "[stall]", "x.ini:3: this section is empty"},
		{"[pause\nfunction = f", "x.ini:1: expected [SECTION]"},
		{"[pause]\nfunction f\nname = arg0", "x.ini:2: expected [SECTION]"},
		{"[pause]\nfunction f\n[stall]\nfunction = f", "x.ini:2: expected [SECTION]"},
		{"[pause]\r\n\r\nfunctoin = f",
		 "x.ini:3: [pause] has no key \"functoin\"; nearest: function"},
		{"[pause]\rbegin = f", "x.ini:1: this section needs a function"},
		{PAUSE "end = g", "x.ini:3: this section has function already"},
		{PAUSE "name = arg0\nNAME = arg1", "x.ini:4: this section has name already"},
		{PAUSE "name =", "x.ini:3: name needs a value"},
		{PAUSE "name = young gen", "x.ini:3: \"young gen\" is not an operand"},
		{PAUSE "name = %xyz", "x.ini:3: \"%xyz\" is not an operand"},
		{PAUSE "name = arg0->0->0->0->0", "x.ini:3: an operand can read memory at most 3"},
		{PAUSE "name = arg0->4294967296", "x.ini:3: \"arg0->4294967296\" is not an"},
		{PAUSE "names = a, b", "x.ini:1: names needs a number"},
		{PAUSE "name = \"s32 arg1\"\nnames = a",
		 "x.ini:3: quotes make \"s32 arg1\" fixed text"},
		{PAUSE "causes = a\ncause = \"why\"", "x.ini:4: quotes make \"why\" fixed text"},
		{PAUSE "cause = result", "x.ini:3: this is read at f, which is not a return"},
		{PAUSE "count = n, arg0", "x.ini:3: this is read as f returns"},
		{PAUSE "count = result", "x.ini:3: give a name and an operand"},
		{PAUSE "when = arg0 = 1", "x.ini:3: \"arg0 = 1\" is not a condition"},
		{PAUSE "optional = maybe", "x.ini:3: \"maybe\" is not yes or no"},
		{"[pause]\nfunction = *", "x.ini:2: \"*\" is not a place"},
		{"[runtime]\nname = a b", "x.ini:2: a runtime's name has only"},
		{"[runtime]\nname = a\n[runtime]\nname = b", "x.ini:3: a file has one [runtime]"},
	};

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_mistake(cases[i][0], cases[i][1]);
}

static void test_limits(void **state)
{
	g_autofree char *word = g_strnfill(300, 'a');
	g_autofree char *long_value = g_strconcat(PAUSE "name = ", word, NULL);
	g_autofree char *long_comment = g_strconcat("# ", word, "\n" PAUSE "wrong = 1", NULL);
	g_autoptr(GString) many = g_string_new(NULL);

	(void)state;
	assert_mistake(long_value, "x.ini:3: a line can have at most");
	assert_mistake(long_comment, "x.ini:4: [pause] has no key");
	for (int i = 0; i < 2000; i++)
		g_string_append(many, PAUSE);
	assert_mistake(many->str, "x.ini:129: a runtime can have at most 64 spans");
	while (many->len < 4 << 20)
		g_string_append(many, PAUSE);
	assert_mistake(many->str, "x.ini: a definition can have at most 64 KB");
}

static void test_operands(void **state)
{
	struct definition *definition =
		parse("[Pause Old Space]\nfunction = vm::Heap::collect ; why\n"
		      "Heap Before = u32 ARG2 -> 0x10->-8\nheap-after = used\n"
		      "when = &flags->4 & 010\nname = arg1\nnames =\xc2\xa0\"a\",,b c # note");
	const struct defined_section *section = definition->sections;
	const struct value *before = &section->heap_before.value;

	(void)state;
	assert_null(definition->mistake);
	assert_string_equal(definition->name, "x");
	assert_string_equal(section->title, "Old Space");
	assert_string_equal(section->end.name, "_ZN2vm4Heap7collect*");
	assert_true(section->end.is_return && !section->begin.is_return && !section->end.is_probe);
	assert_true(before->source == FROM_ARGUMENT && before->number == 2 && before->size == 4);
	assert_true(before->loads == 2 && before->offsets[0] == 16 && before->offsets[1] == -8);
	assert_true(section->heap_after.is_variable && section->heap_after.value.loads == 1);
	assert_true(section->when.comparison == IF_ANY_BIT && section->when.right == 10);
	assert_true(section->when.left.value.loads == 1 && !section->when.left.is_variable);
	assert_true(section->names.count == 3 && !section->names.names[1]);
	assert_string_equal(section->names.names[0], "a");
	assert_string_equal(section->names.names[2], "b c");
	definition_free(definition);
}

/* Whatever ends the lines, and whatever lies between them, a mistake is on the line that has it. */
static void test_layout_changes_only_line_numbers(void **state)
{
	static const char *const lines[] = {"[pause a]", "begin = f",	 "end = g",
					    "[pause a]", "function = h", "wrong = 1"};
	static const char *const endings[] = {"\n", "\r\n", "\r"};
	static const char *const fillers[] = {"", " \t", "# [x] = y", "  ; z"};
	g_autoptr(GRand) random = g_rand_new_with_seed(8);

	(void)state;
	for (int round = 0; round < 500; round++) {
		g_autoptr(GString) text = g_string_new(round % 2 ? "\xef\xbb\xbf" : "");
		const char *ending = endings[round % 3];
		g_autofree char *expected = NULL;
		int line = 0;

		for (size_t i = 0; i < G_N_ELEMENTS(lines); line++) {
			bool fills = g_rand_boolean(random);

			g_string_append_printf(text, "%*s%s%s", g_rand_int_range(random, 0, 3), "",
					       fills ? fillers[g_rand_int_range(random, 0, 4)]
						     : lines[i++],
					       ending);
		}
		expected = g_strdup_printf("x.ini:%d: [pause] has no key \"wrong\"", line);
		assert_mistake(text->str, expected);
	}
}

static char *random_word(GRand *random)
{
	char *word = g_strnfill(g_rand_int_range(random, 1, 12), 'a');

	for (char *letter = word; *letter; letter++)
		*letter = (char)g_rand_int_range(random, 'a', 'e');
	return word;
}

static void test_distance_properties(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(8);

	(void)state;
	assert_int_equal(nearest_distance("kitten", "SITTING", 99), 3);
	assert_int_equal(nearest_distance("mark", "mrak", 99), 1);
	for (int round = 0; round < 5000; round++) {
		g_autofree char *one = random_word(random);
		g_autofree char *other = random_word(random);
		u32 distance = nearest_distance(one, other, 99), most = round % 8 + 1;

		assert_int_equal(distance, nearest_distance(other, one, 99));
		assert_int_equal(!distance, !strcmp(one, other));
		assert_int_equal(nearest_distance(one, other, most), MIN(distance, most));
	}
}

static void test_nearest_names(void **state)
{
	static const char *const names[] = {
		"main", "_ZN4Heap7collectEv", "recollection", "collet", "collet", "malloc"};
	struct nearest nearest = {0};
	g_autofree char *text = NULL;

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		nearest_consider(&nearest, "collect", names[i]);
	text = nearest_describe(&nearest);
	assert_string_equal(text, "; nearest: collet, _ZN4Heap7collectEv, recollection");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_mistake_has_its_line),
		cmocka_unit_test(test_limits),
		cmocka_unit_test(test_operands),
		cmocka_unit_test(test_layout_changes_only_line_numbers),
		cmocka_unit_test(test_distance_properties),
		cmocka_unit_test(test_nearest_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
