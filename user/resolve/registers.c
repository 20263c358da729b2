#include "resolve/registers.h"

#include <glib.h>
#include <string.h>

#ifdef __x86_64__

/* In the order of struct pt_regs. */
static const char *const names[][4] = {
	{"r15", "r15d", "r15w", "r15b"}, {"r14", "r14d", "r14w", "r14b"},
	{"r13", "r13d", "r13w", "r13b"}, {"r12", "r12d", "r12w", "r12b"},
	{"rbp", "ebp", "bp", "bpl"},	 {"rbx", "ebx", "bx", "bl"},
	{"r11", "r11d", "r11w", "r11b"}, {"r10", "r10d", "r10w", "r10b"},
	{"r9", "r9d", "r9w", "r9b"},	 {"r8", "r8d", "r8w", "r8b"},
	{"rax", "eax", "ax", "al"},	 {"rcx", "ecx", "cx", "cl"},
	{"rdx", "edx", "dx", "dl"},	 {"rsi", "esi", "si", "sil"},
	{"rdi", "edi", "di", "dil"},	 [19] = {"rsp", "esp", "sp", "spl"},
};

int registers_named(const char *name)
{
	for (int slot = 0; slot < (int)G_N_ELEMENTS(names); slot++)
		for (int width = 0; width < 4; width++)
			if (!g_strcmp0(names[slot][width], name))
				return slot;
	return -1;
}

const char *registers_argument_name(int number)
{
	static const char *const order[] = {"rdi", "rsi", "rdx", "rcx", "r8", "r9"};

	return number >= 0 && number < 6 ? order[number] : NULL;
}

int registers_result(void)
{
	return registers_named("rax");
}

int registers_frame_pointer(void)
{
	return registers_named("rbp");
}

int registers_link(void)
{
	return -1;
}

void registers_append_name(GString *out, int slot)
{
	const char *name = slot < (int)G_N_ELEMENTS(names) ? names[slot][0] : NULL;

	g_string_append_printf(out, "%%%s", name ? name : "?");
}

#else

void registers_append_name(GString *out, int slot)
{
	g_string_append_printf(out, slot == 31 ? "%%sp" : "%%x%d", slot);
}

int registers_named(const char *name)
{
	guint64 number;

	if (!strcmp(name, "sp"))
		return 31;
	if ((*name == 'x' || *name == 'w') &&
	    g_ascii_string_to_unsigned(name + 1, 10, 0, 30, &number, NULL))
		return (int)number;
	return -1;
}

const char *registers_argument_name(int number)
{
	static const char *const order[] = {"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7"};

	return number >= 0 && number < 8 ? order[number] : NULL;
}

int registers_result(void)
{
	return 0;
}

int registers_frame_pointer(void)
{
	return 29;
}

int registers_link(void)
{
	return 30;
}

#endif

int registers_argument(int number)
{
	const char *name = registers_argument_name(number);

	return name ? registers_named(name) : -1;
}

int registers_stack_pointer(void)
{
	return registers_named("sp");
}
