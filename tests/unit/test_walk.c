/* Walks from the builder, run by the code of bpf/, against the same work in plain C. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "host_bpf.h"
#include "resolve/planner.h"
#include "resolve/walker.h"

#define SEEDS 200
#define MEMORY_BYTES 16384

static _Alignas(BLOCK_BYTES) u8 memory[MEMORY_BYTES];
static struct planner planner;
static struct thread thread;
static struct walk walk;

static struct walker *start(void)
{
	plan_free(planner.plan);
	planner.plan = plan_new();
	host_load((struct settings){0});
	return walker_new(&planner);
}

static void run(struct walker *walker)
{
	const struct step step = {.c = {.offset = walker_finish(walker).number}};

	for (u32 i = 0; i * INSTRUCTION_OPS < planner.plan->walk_op_count; i++) {
		union instruction instruction;

		memcpy(instruction.ops, planner.plan->walk_ops + (size_t)i * INSTRUCTION_OPS,
		       sizeof(instruction.ops));
		bpf_map_update_elem(&instructions, &i, &instruction, BPF_ANY);
	}
	walking_take(&thread, &walk, &step);
}

static u64 result_of(struct walker *walker, struct word word)
{
	walker_tell(walker, WALK_SET_AMOUNT, word);
	run(walker);
	return walk.origin.bytes;
}

static u64 random_word(GRand *random)
{
	return (u64)g_rand_int(random) << 32 | g_rand_int(random);
}

static void loads_give_what_is_in_memory(void **state)
{
	for (u32 seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		struct walker *w = start();
		const struct word base = walker_constant(w, (u64)memory);
		const struct word sum = walker_variable(w, WORD(0));
		u64 expected = 0;

		for (size_t i = 0; i < sizeof(memory); i++)
			memory[i] = g_rand_int(random);
		for (int i = 0; i < 100; i++) {
			const s32 at = g_rand_int_range(random, 0, MEMORY_BYTES - 8);
			const int bytes = 1 << g_rand_int_range(random, 0, 4);
			const bool is_signed = g_rand_boolean(random);
			u64 word = 0;

			memcpy(&word, memory + at, bytes);
			if (is_signed && bytes < 8 && word >> (8 * bytes - 1))
				word |= ~0ULL << 8 * bytes;
			expected += word;
			walker_assign(w, sum,
				      walker_do(w, sum, WALK_ADD,
						walker_load(w, base, at,
							    (s8)(is_signed ? -bytes : bytes))));
		}
		assert_int_equal(result_of(w, sum), expected);
	}
}

static void blocks_branch_as_in_c(void **state)
{
	for (u32 seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		const u64 first = random_word(random), bound = random_word(random);
		struct walker *w = start();
		const struct word x = walker_variable(w, walker_constant(w, first));
		const struct word limit = walker_constant(w, bound),
				  i = walker_variable(w, WORD(0));
		u64 expected = first;

		WALKER_LOOP(w) {
			walker_assign(w, i, walker_plus(i, 1));
			walker_break_if(w, i, WALK_IF_NOT_BELOW, WORD(50));
			walker_assign(w, x, walker_do(w, x, WALK_MULTIPLY, WORD(69069)));
			walker_continue_if(w, x, WALK_IF_ANY_BIT, WORD(1 << 20));
			WALKER_IF(w, x, WALK_IF_LESS, limit) {
				walker_assign(w, x, walker_do(w, x, WALK_XOR, i));
				walker_else(w);
				WALKER_IF(w, x, WALK_IF_BELOW, limit)
					walker_assign(w, x, walker_plus(x, -7));
			}
		}
		for (u64 turn = 1; turn < 50; turn++) {
			expected *= 69069;
			if (expected & 1 << 20)
				continue;
			if ((s64)expected < (s64)bound)
				expected ^= turn;
			else if (expected < bound)
				expected -= 7;
		}
		assert_int_equal(result_of(w, x), expected);
	}
}

static void varints_and_newlines_are_counted(void **state)
{
	static const u8 alphabet[] = {'\n', '\n', 0, 0, 0x8a, 0x0b, 0xff};

	for (u32 seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		const s8 unit = (s8)(1 + seed % 2);
		const s32 size = unit * g_rand_int_range(random, 0, WALK_COUNTED_BYTES / unit + 1);
		const u64 number = random_word(random) >> g_rand_int_range(random, 8, 64);
		struct walker *w = start();
		const struct word cursor =
			walker_variable(w, walker_constant(w, (u64)memory + seed));
		const struct word read = walker_load_varint(w, cursor);
		u8 *at = memory + seed;
		u64 lines = 0;

		for (u64 rest = number;; rest >>= 7) {
			*at++ = (rest & 0x7f) | (rest > 0x7f) << 7;
			if (rest <= 0x7f)
				break;
		}
		for (s32 i = 0; i < WALK_COUNTED_BYTES; i++)
			at[i] = alphabet[g_rand_int_range(random, 0, sizeof(alphabet))];
		for (s32 i = 0; i < size; i += unit)
			lines += at[i] == '\n' && (unit == 1 || !at[i + 1]);
		assert_int_equal(
			result_of(w, walker_do(w, read, WALK_ADD,
					       walker_count_newlines(w, cursor, WORD(size), unit))),
			number + lines);
	}
}

static void a_walk_that_never_ends_is_cut(void **state)
{
	struct walker *w = start();

	WALKER_LOOP(w)
		walker_continue_if(w, WORD(0), WALK_IF_EQUAL, WORD(0));
	run(w);
	assert_true(walk.stack.is_cut);
	assert_int_equal(walk.origin.stack, STACK_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(loads_give_what_is_in_memory),
		cmocka_unit_test(blocks_branch_as_in_c),
		cmocka_unit_test(varints_and_newlines_are_counted),
		cmocka_unit_test(a_walk_that_never_ends_is_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
