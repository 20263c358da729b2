/* Naming HotSpot's frames from descriptions that are made here, as the JVM would pack them. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "runtimes/hotspot_names.h"

#include <cmocka.h>

#define ENTRIES 40
#define TEXT_FIELD(text)                                \
	{                                               \
		0, sizeof(text) - 1, (const u8 *)(text) \
	}

static void pack(GByteArray *table, s32 number, u32 bias)
{
	const u32 last_below = 192 - bias;
	u32 rest = number < 0 ? -2 * number - 1 : 2 * number;

	for (; rest >= last_below; rest = (rest - last_below) >> 6)
		g_byte_array_append(table, &(u8){192 + (rest - last_below) % 64}, 1);
	g_byte_array_append(table, &(u8){rest + bias}, 1);
}

static struct named_call name(u64 version, const u8 *lines, u32 size, u64 position)
{
	const struct naming_source source = {.facts[HOTSPOT_FACT_VERSION] = version};
	const struct field fields[] = {TEXT_FIELD("com/shop/Encoder"),
				       TEXT_FIELD("encode"),
				       TEXT_FIELD("Encoder.java"),
				       {0, size, lines},
				       {position}};
	struct naming naming = {&source, {1}, G_N_ELEMENTS(fields), fields};
	struct named_call call;

	hotspot_names_name_frame(&naming);
	assert_int_equal(naming.call_count, 1);
	call = *naming.calls;
	g_free(naming.calls);
	return call;
}

static void a_line_is_right_or_unknown(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	(void)state;
	for (u32 round = 0; round < 200; round++) {
		const u32 bias = round % 2, version = bias ? 21 : 17;
		g_autoptr(GByteArray) table = g_byte_array_new();
		s32 positions[ENTRIES + 1] = {0}, lines[ENTRIES + 1] = {0};

		for (int i = 1; i <= ENTRIES; i++) {
			const bool is_near = g_rand_boolean(random) && lines[i - 1] < 65000;
			const s32 step = g_rand_int_range(random, 2, is_near ? 31 : 1500);

			positions[i] = positions[i - 1] + step;
			lines[i] = is_near ? lines[i - 1] + g_rand_int_range(random, 1, 8)
					   : g_rand_int_range(random, 1, 65000);
			g_byte_array_append(
				table,
				&(u8){is_near ? step << 3 | (lines[i] - lines[i - 1]) : 0xff}, 1);
			if (is_near)
				continue;
			pack(table, step, bias);
			pack(table, lines[i] - lines[i - 1], bias);
		}
		g_byte_array_append(table, &(u8){0}, 1);
		for (int i = 1; i <= ENTRIES; i++) {
			const u64 position = positions[i] + g_rand_boolean(random);
			const u32 cut = g_rand_int_range(random, 0, (s32)table->len);
			const u32 line = name(version, table->data, cut, position).line;

			assert_int_equal(name(version, table->data, table->len, position).line,
					 lines[i]);
			assert_true(!line || line == (u32)lines[i]);
		}
	}
	assert_string_equal(name(17, NULL, 0, 0).function, "com.shop.Encoder.encode");
}

static void a_class_reads_as_in_source(void **state)
{
	static const char *const names[][2] = {{"[[J", "long[][]"},
					       {"[Ljava/lang/String;", "java.lang.String[]"},
					       {"Basket", "Basket"},
					       {"", ""}};

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		const struct field field = {0, strlen(names[i][0]), (const u8 *)names[i][0]};
		struct naming naming = {.field_count = 1, .fields = &field};

		hotspot_names_name_frame(&naming);
		assert_string_equal(naming.object_class, names[i][1]);
		assert_int_equal(naming.call_count, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_line_is_right_or_unknown),
		cmocka_unit_test(a_class_reads_as_in_source),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
