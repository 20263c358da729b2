/* Where probes are put in functions of this very program, which are written to be hard. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "resolve/bounds.h"
#include "resolve/code.h"
#include "resolve/place.h"
#include "resolve/registers.h"

#include <cmocka.h>

#define FUNCTION(name, body)                                                                     \
	".type " name ",%function\n" name ":.cfi_startproc\n" body "\n.cfi_endproc\n.size " name \
	",.-" name "\n"

/* A label is where a probe belongs: FUNCTION_in for the entry, and FUNCTION_out_N for the exits. */
#ifdef __x86_64__
/* clang-format off */
__asm__(".text\n"
	FUNCTION("leaf", "leaf_in: leaf_out_1: ret")
	FUNCTION("framed", "endbr64; sub $8,%rsp; mov %rdi,%rax; framed_in: call leaf; add $8,%rsp;"
			   "framed_out_1: ret")
	FUNCTION("clobbers", "clobbers_in: mov $1,%edi; call leaf; clobbers_out_1: ret")
	FUNCTION("loops", "loops_in: xor %eax,%eax; 1: inc %eax; jne 1b; loops_out_1: ret")
	FUNCTION("hides", "hides_in: push %rbx; call leaf; mov $0xc3c3c3c3,%eax; pop %rbx;"
			  "hides_out_1: ret")
	FUNCTION("tails", "test %esi,%esi; tails_in: je 1f; tails_out_1: jmp leaf;"
			  "1: push %rbx; pop %rbx; tails_out_2: jmp *%rax")
	FUNCTION("switches", "switches_in: push %rbx; jmp *%rdx; nop; pop %rbx; switches_out_1: ret")
	FUNCTION("spins", "spins_in: mov %rsi,%rax; je 1f; jmp *%rdx; inc %eax;"
			  "1: spins_out_1: ret")
	FUNCTION("virtual", "mov (%rdi),%rax; virtual_in: jne 1f; virtual_out_1: ret; nop;"
			    "1: jmp *%rax")
	FUNCTION("guarded", "guarded_in: push %rbx; sub %fs:0x28,%rdx; guarded_out_1: jne 1f;"
			    "pop %rbx; ret; 1: ud2")
	FUNCTION("joins", "joins_in: push %rbx; je 2f; joins_out_1: nop; 1: pop %rbx; ret;"
			  "2: call leaf; joins_out_2: jmp 1b")
	FUNCTION("cases", "lea 2f(%rip),%rdx; movslq (%rdx,%rdi,4),%rax; add %rdx,%rax; jmp *%rax;"
			  "0: mov 24(%rsi),%rax; ret; 1: lea leaf(%rip),%rax; ret")
	"2: .long 1b-2b, 0b-2b\n"
	FUNCTION("split", "split_in: push %rbx; .cfi_def_cfa_offset 16; je 1f; jmp split.cold;"
			  "1: pop %rbx; split_out_1: ret")
	FUNCTION("split.cold", ".cfi_def_cfa_offset 16; call leaf; pop %rbx; split_out_2: ret"));
/* As LLVM lays functions out. The filling makes each reach the next boundary exactly. */
#define PROLOGUE "push %rbp; mov %rsp,%rbp;"
#define LAID_OUT(name, body) ".balign 16,0xcc\n" FUNCTION("laid_" name, body)
__asm__(".text; int3\n"
	LAID_OUT("first", PROLOGUE "movabs $0xe5894855cc,%rax; pop %rbp; ret")
	LAID_OUT("leaf_without_gap", "jne 1f; .fill 13,1,0x90; ret; 1: ret")
	LAID_OUT("late_frame", "jne 1f; .fill 13,1,0x90; ret; 1:" PROLOGUE "pop %rbp; ret")
	LAID_OUT("no_return", PROLOGUE ".fill 10,1,0x90; call *%rax")
	LAID_OUT("crashes", PROLOGUE ".fill 11,1,0x90; int3; ud2")
	LAID_OUT("tail_call", PROLOGUE ".fill 9,1,0x90; pop %rbp; jmp laid_switches")
	LAID_OUT("switches", "jmp *%rax; .fill 13,1,0x90; ret; ret")
	LAID_OUT("last", PROLOGUE "pop %rbp; ret"));
/* clang-format on */
static const char *const functions[] = {"leaf",	 "framed", "clobbers", "loops",
					"hides", "tails",  "switches", "guarded",
					"joins", "split",  "spins",    "virtual"};
#else
/* clang-format off */
__asm__(".text\n"
	FUNCTION("leaf", "leaf_in: leaf_out_1: ret")
	FUNCTION("tails", "tails_in: cbz x1,1f; tails_out_1: b leaf; 1: tails_out_2: ret")
	FUNCTION("cases", "adrp x2,2f; add x2,x2,:lo12:2f; ldrb w2,[x2,w0,uxtw]; adr x0,0f;"
			  "add x2,x0,w2,sxtb 2; br x2; 0: ldr x0,[x1,24]; ret;"
			  "1: adrp x0,leaf; add x0,x0,:lo12:leaf; ret")
	"2: .byte (1b-0b)/4, 0, 0, 0\n");
/* clang-format on */
static const char *const functions[] = {"leaf", "tails"};
#endif

static int open_self(void **state)
{
	int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

	*state = image_new(fd, "");
	close(fd);
	return !*state;
}

static int close_self(void **state)
{
	image_free(*state);
	return 0;
}

static void assert_places(const struct image *image, const struct hook *hook, const char *labels)
{
	g_autofree char *pattern = g_strconcat(hook->symbol, labels, NULL);
	g_autoptr(GArray) expected = image_symbols(image, pattern);
	g_autoptr(GArray) places = place_find(image, NULL, hook, false);
	guint matches = 0;

	for (guint i = 0; i < expected->len; i++)
		for (guint j = 0; j < places->len; j++)
			matches += g_array_index(expected, struct symbol, i).address ==
				   g_array_index(places, struct place, j).address;
	if (!matches || matches != expected->len || matches != places->len)
		fail_msg("%s: %u places, of which %u are right", pattern, places->len, matches);
}

static void entries_move_only_where_it_is_the_same(void **state)
{
	for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
		assert_places(*state,
			      &(struct hook){.symbol = functions[i],
					     .steps = {BEGIN(SPAN_PAUSE, ARG(0))}},
			      "_in");
}

static void each_way_out_has_one_probe(void **state)
{
	for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
		assert_places(*state,
			      &(struct hook){.symbol = functions[i],
					     .at_returns = true,
					     .steps = {COUNT(TEXT("result"), RESULT())}},
			      "_out_*");
}

static void a_switch_leads_to_an_address_and_a_field(void **state)
{
	g_autoptr(GArray) code = NULL;
	const struct decoded *address, *field;
	struct symbol cases = {0}, leaf = {0};

	assert_true(image_symbol(*state, "cases", &cases) && image_symbol(*state, "leaf", &leaf));
	code = code_function(*state, cases.address, cases.size);
	address = code_case(*state, code, 0);
	field = code_case(*state, code, 1);
	assert_true(address && (address->reference | address[1].reference) == leaf.address);
	assert_true(field && field->field == 24 && field->field_size == 8 &&
		    field->field_base == registers_argument(1));
}

#ifdef __x86_64__
static void functions_and_calls_are_found_without_symbols(void **state)
{
	g_autoptr(GArray) closes = code_calls_of_import(*state, "close");
	g_autoptr(GArray) uses = NULL;
	struct symbol leaf, cold;
	struct function function;

	assert_true(image_symbol(*state, "leaf", &leaf));
	assert_true(image_symbol(*state, "split_out_2", &cold));
	uses = code_uses_of(*state, leaf.address);
	assert_int_equal(uses->len, 6); /* the tail call is a short jump */
	assert_true(closes->len > 0);
	assert_true(unwind_function_at(*state, leaf.address, &function));
	assert_true(function.address == leaf.address && function.size == 1 &&
		    !function.is_fragment);
	assert_true(unwind_function_at(*state, cold.address, &function) && function.is_fragment);
	assert_false(unwind_function_at(*state, 0, &function));
}

static void functions_are_told_apart_without_unwinding_tables(void **state)
{
	g_autoptr(GArray) symbols = image_symbols(*state, "laid_*");
	struct symbol last = {0};
	struct function found;
	struct section text;

	assert_int_equal(symbols->len, 8);
	assert_true(image_section(*state, ".text", &text));
	assert_true(image_symbol(*state, "laid_last", &last));
	text.size = last.address + last.size - text.address;
	for (guint i = 0; i < symbols->len; i++) {
		const struct symbol *own = &g_array_index(symbols, struct symbol, i);

		for (u64 at = own->address; at < own->address + own->size; at++) {
			assert_true(bounds_search(&text, at, &found));
			assert_int_equal(found.address, own->address);
			assert_int_equal(found.size, own->size);
		}
	}
	assert_false(bounds_search(&text, last.address - 1, &found));
	assert_false(bounds_search(&text, last.address + last.size, &found));
	assert_false(bounds_search(&text, 0, &found));
}
#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(entries_move_only_where_it_is_the_same),
		cmocka_unit_test(each_way_out_has_one_probe),
		cmocka_unit_test(a_switch_leads_to_an_address_and_a_field),
#ifdef __x86_64__
		cmocka_unit_test(functions_and_calls_are_found_without_symbols),
		cmocka_unit_test(functions_are_told_apart_without_unwinding_tables),
#endif
	};

	return cmocka_run_group_tests(tests, open_self, close_self);
}
