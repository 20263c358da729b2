/*
 * Maps argv[1], and at a line of stdin reads it in a way that keeps its address space locked, with
 * a writer waiting behind. That lasts for as long as the file does not answer.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void *read_page(void *page)
{
	char byte;

	return (void *)pread(open("/proc/self/mem", O_RDONLY), &byte, 1, (off_t)(uintptr_t)page);
}

int main(int argc, char **argv)
{
	void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open(argv[argc - 1], O_RDONLY), 0);
	pthread_t reader;

	puts("ready");
	fflush(stdout);
	getchar();
	pthread_create(&reader, NULL, read_page, page);
	getchar();
	return munmap(page, 4096);
}
