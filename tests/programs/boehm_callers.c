/* Has Boehm's collector collect on request and for want of room, and prints how often. */
#include <gc.h>
#include <stdio.h>

void *volatile kept;

__attribute__((noinline)) static void tidy(void)
{
	GC_gcollect();
	__asm__ volatile("");
}

__attribute__((noinline)) static void churn(void)
{
	for (int i = 0; i < 300000; i++)
		kept = GC_MALLOC(48);
}

int main(void)
{
	GC_word before;

	GC_INIT();
	puts("ready");
	fflush(stdout);
	getchar();
	for (int i = 0; i < 20; i++)
		tidy();
	/* This request is turned down, and must not be taken for the cause of the next. */
	GC_disable();
	tidy();
	GC_enable();
	before = GC_get_gc_no();
	churn();
	printf("%lu\n", GC_get_gc_no() - before);
	return 0;
}
