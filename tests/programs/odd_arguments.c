/*
 * Probes with the operands that compilers emit for sys/sdt.h, which gcbpf.h avoids. Each pause is
 * named after the form that carries its name.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gcbpf.h"

#define PAUSE_NAMED_BY(operand, ...)                                                            \
	do {                                                                                    \
		__asm__ __volatile__(GCBPF_NOTE_("pause_begin", "0", operand) : : __VA_ARGS__); \
		GCBPF_PAUSE_END();                                                              \
	} while (0)
#define FIVE_TIMES(statement) \
	statement;            \
	statement;            \
	statement;            \
	statement;            \
	statement
#define PAUSE(name)              \
	GCBPF_PAUSE_BEGIN(name); \
	GCBPF_PAUSE_END()

#ifdef SITES_ONLY
void SITES_ONLY(void);

void SITES_ONLY(void)
{
	FIVE_TIMES(PAUSE("inlined"));
	FIVE_TIMES(PAUSE("inlined"));
	FIVE_TIMES(PAUSE("inlined"));
}
#else
const char *global[] = {"unused", "global"};
__thread const char *local = "thread-local";
static const char far_away[1 << 20] = {[1 << 19] = 'f', 'a', 'r'};

void first_library(void);
void second_library(void);

int main(int argc, char **argv)
{
	const char *table[] = {"unused", "unused", "indexed"};
	const char *mapped =
		mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open(argv[argc - 1], O_RDONLY), 0);

	PAUSE_NAMED_BY("8@8+global(%%rip)", "m"(global));
	PAUSE_NAMED_BY("8@(%%rdi,%%rsi,8)", "D"(table), "S"(2L), "m"(table));
	PAUSE_NAMED_BY("8@%%fs:local@tpoff", "m"(local));
	PAUSE_NAMED_BY("8f@%%rax", "a"("float"));
	PAUSE_NAMED_BY("8@%%xmm0", "i"(0));
	PAUSE(far_away + (1 << 19)); /* a constant on a page that is never touched */

	PAUSE(mapped); /* unknown until it has been touched */
	if (*(volatile const char *)mapped) {
		PAUSE(mapped);
	}
	FIVE_TIMES(PAUSE("inlined"));
	FIVE_TIMES(PAUSE("inlined"));
	first_library();
	second_library();
	return 0;
}
#endif
