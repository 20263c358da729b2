/* For each line, calls a function whose first instruction is a USDT probe with a semaphore. */
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short vm_start_semaphore, vm_done_semaphore;

void collect(void);

__attribute__((noinline)) void collect(void)
{
	STAP_PROBE(vm, start);
	STAP_PROBE(vm, done);
}

/* Never called. The kernel puts no probe on a breakpoint. */
void trap(void);

void trap(void)
{
#ifdef __x86_64__
	__asm__ volatile("int3");
#else
	__asm__ volatile("brk #5");
#endif
}

int main(void)
{
	char line[16];

	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		collect();
		printf("%u\n", vm_start_semaphore);
	}
	return 0;
}
