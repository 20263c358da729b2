/*
 * One pause that touches fresh pages while another thread keeps the mmap lock busy. It lasts until
 * it has blocked a few times, and then prints its own count of major faults.
 */
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "gcbpf.h"

#define PAGE 4096
#define FILLED (64 << 20)
#define FRESH (1 << 30)
#define BLOCKS 20

static char *memory;

static void *keep_locking(void *unused)
{
	for (int extra = 0;; extra ^= PROT_EXEC)
		mprotect(memory, FILLED + FRESH, PROT_READ | PROT_WRITE | extra);
	return unused;
}

static struct rusage usage(void)
{
	struct rusage now;

	getrusage(RUSAGE_THREAD, &now);
	return now;
}

int main(void)
{
	struct rusage before;
	pthread_t thread;

	setvbuf(stdout, NULL, _IOLBF, 0);
	memory = mmap(NULL, FILLED + FRESH, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		      0);
	madvise(memory, FILLED + FRESH, MADV_NOHUGEPAGE);
	for (long at = 0; at < FILLED; at += PAGE)
		memory[at] = 1;
	puts("ready");
	getchar();
	pthread_create(&thread, NULL, keep_locking, NULL);
	before = usage();
	GCBPF_PAUSE_BEGIN("touching");
	for (long at = 0; at < FRESH && usage().ru_nvcsw < before.ru_nvcsw + BLOCKS; at += PAGE)
		memory[FILLED + at] = 1;
	GCBPF_PAUSE_END();
	printf("%ld\n", usage().ru_majflt - before.ru_majflt);
	return 0;
}
