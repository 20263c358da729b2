/* A library that calls back, from a function whose name is NAME. */
__attribute__((noinline)) static void NAME(void (*back)(void))
{
	back();
	__asm__ volatile("");
}

void enter(void (*back)(void));

void enter(void (*back)(void))
{
	NAME(back);
	__asm__ volatile("");
}
