#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "resolve/registers.h"
#include "resolve/usdt.h"

#include <cmocka.h>

#define SEED 20270102

struct example {
	const char *text;
	const char *base, *index; /* registers; NULL for none, and "tls" for the thread pointer */
	s64 offset;
	u8 scale, loads;
	s8 size;
};

#ifdef __x86_64__
#define THREE_ARGUMENTS "8@%rdi  -4@$7 1@%dl"
static const struct example examples[] = {
	{"8@%rdi", "rdi", .size = 8},
	{"-4@%eax", "rax", .size = -4},
	{"1@%r9b", "r9", .size = 1},
	{"8f@%rax", "rax", .size = 8},
	{"-4@$-5", .offset = -5, .size = -4},
	{"8@$0x10", .offset = 16, .size = 8},
	{"8@(%rsp)", "rsp", .loads = 1, .size = 8},
	{"-2@-24(%rbp)", "rbp", .offset = -24, .loads = 1, .size = -2},
	{"8@8+16(%rbx)", "rbx", .offset = 24, .loads = 1, .size = 8},
	{"8@(%rdi,%rsi,8)", "rdi", "rsi", .scale = 8, .loads = 1, .size = 8},
	{"4@12(%rdi,%rsi)", "rdi", "rsi", 12, 1, 1, 4},
	{"8@4096(,%rcx,4)", NULL, "rcx", 4096, 4, 1, 8},
	{"8@%fs:-16", "tls", .offset = -16, .loads = 1, .size = 8},
	{"8@%fs:(%rax)", "tls", "rax", .scale = 1, .loads = 1, .size = 8},
};
static const char *const unreadable[] = {
	"",	 "8",	    "8@",	    "0@%rax",	       "16@%rax",    "8@%xmm0",
	"1@%ah", "8@(%rax", "8@%rax,",	    "8@missing(%rip)", "8@16(%rip)", "8@(%rax,%none,2)",
	"@%rax", "8@$",	    "8@(%rax)rest",
};
#else
#define THREE_ARGUMENTS "8@[x0, 8]  -4@7 1@w2"
static const struct example examples[] = {
	{"8@x0", "x0", .size = 8},
	{"-4@w30", "x30", .size = -4},
	{"-4@-5", .offset = -5, .size = -4},
	{"8@xzr", .size = 8},
	{"8@[sp]", "sp", .loads = 1, .size = 8},
	{"8@[x1, -24]", "x1", .offset = -24, .loads = 1, .size = 8},
	{"4@[x1, x2]", "x1", "x2", .scale = 1, .loads = 1, .size = 4},
};
static const char *const unreadable[] = {"", "8", "8@", "0@x0", "16@x0", "8@x31", "8@d0", "8@[x0"};
#endif

static int slot_of(const char *name)
{
	if (!name)
		return SLOT_ZERO;
	return strcmp(name, "tls") != 0 ? registers_named(name) : SLOT_THREAD_POINTER;
}

static void what_compilers_emit_is_understood(void **state)
{
	(void)state;
	for (const struct example *it = examples; it < examples + G_N_ELEMENTS(examples); it++) {
		struct operand operand = usdt_argument(NULL, it->text, 0);

		if (operand.form != FORM_NUMBER || operand.base != slot_of(it->base) ||
		    (it->index && operand.index != slot_of(it->index)) ||
		    operand.offset != it->offset || operand.scale != it->scale ||
		    operand.loads != it->loads || operand.size != it->size)
			fail_msg("%s", it->text);
	}
}

static void the_rest_is_unreadable(void **state)
{
	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(unreadable); i++)
		if (usdt_argument(NULL, unreadable[i], 0).form != FORM_UNREADABLE)
			fail_msg("%s", unreadable[i]);
}

static void arguments_are_counted_from_zero(void **state)
{
	(void)state;
	assert_int_equal(usdt_argument(NULL, THREE_ARGUMENTS, 0).base, registers_argument(0));
	assert_int_equal(usdt_argument(NULL, THREE_ARGUMENTS, 1).offset, 7);
	assert_int_equal(usdt_argument(NULL, THREE_ARGUMENTS, 2).base, registers_argument(2));
	assert_int_equal(usdt_argument(NULL, THREE_ARGUMENTS, 3).form, FORM_UNREADABLE);
}

/* Spliced examples give an operand that the kernel side can run, or none. */
static void no_text_gives_an_operand_out_of_range(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	int understood = 0;

	(void)state;
	for (int i = 0; i < 50000; i++) {
		const char *head = examples[g_rand_int(random) % G_N_ELEMENTS(examples)].text;
		const char *tail = examples[g_rand_int(random) % G_N_ELEMENTS(examples)].text;
		int kept = g_rand_int_range(random, 0, (int)strlen(head) + 1);
		g_autofree char *text = g_strdup_printf("%.*s%s", kept, head,
							tail + g_rand_int(random) % strlen(tail));
		struct operand operand = usdt_argument(NULL, text, 0);

		if (operand.form == FORM_UNREADABLE)
			continue;
		understood++;
		assert_true(operand.base < SLOTS && operand.index < SLOTS && operand.loads <= 1);
		assert_true(operand.size && operand.size >= -8 && operand.size <= 8);
	}
	assert_true(understood > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_compilers_emit_is_understood),
		cmocka_unit_test(the_rest_is_unreadable),
		cmocka_unit_test(arguments_are_counted_from_zero),
		cmocka_unit_test(no_text_gives_an_operand_out_of_range),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
