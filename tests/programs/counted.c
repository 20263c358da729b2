/*
 * Counted events in awkward places. Each line of stdin is "COMMAND N", and is answered with "ok".
 * Every event is one allocation of 24 bytes.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gcbpf.h"

#define EACH 1000

static gcbpf_type shared_type;
static pthread_barrier_t all_counted;

static void count(long events)
{
	while (events--) {
		GCBPF_ALLOC(24);
		GCBPF_OBJECT_NEW(shared_type, 24);
	}
}

static void *work(void *stays)
{
	count(EACH);
	if (stays) {
		pthread_barrier_wait(&all_counted);
		for (;;)
			pause();
	}
	return NULL;
}

static void start_threads(long threads, bool stay)
{
	pthread_t thread;

	pthread_barrier_init(&all_counted, NULL, threads + 1);
	while (threads--) {
		pthread_create(&thread, NULL, work, stay ? &all_counted : NULL);
		if (!stay)
			pthread_join(thread, NULL);
	}
	if (stay)
		pthread_barrier_wait(&all_counted);
}

/* With a negative number, the child first waits to be continued. */
static void count_in_child(long events, void (*end)(int))
{
	if (!fork()) {
		if (events < 0)
			raise(SIGSTOP);
		count(labs(events));
		end(0);
	}
	wait(NULL);
}

static void count_in_library(const char *path, long events, bool unload)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	void (*run)(gcbpf_type, long) = (void (*)(gcbpf_type, long))dlsym(library, "plugin_run");

	run(shared_type, events);
	if (unload)
		dlclose(library);
}

static void set_values(void)
{
	static const char *const strings[] = {"eden", "old"};
	const double floats[] = {0.5, -2};
	const bool bools[] = {true, false, true};
	int64_t integers[100];

	for (int i = 0; i < 100; i++)
		integers[i] = -i;
	GCBPF_MARK("mark");
	GCBPF_MARK("mark");
	GCBPF_INT("int", -5000000000);
	GCBPF_FLOAT("float", 0.25f);
	GCBPF_BOOL("bool", 256);
	GCBPF_STRING("string", "a \"b\"");
	GCBPF_STRING("null", (const char *)NULL);
	GCBPF_INTS("ints", integers, 100);
	GCBPF_FLOATS("floats", floats, 2);
	GCBPF_BOOLS("bools", bools, 3);
	GCBPF_STRINGS("strings", strings, 2);
}

int main(int argc, char **argv)
{
	char line[64];

	setvbuf(stdout, NULL, _IOLBF, 0);
	shared_type = GCBPF_TYPE("shared");
	GCBPF_MEMORY("arena", 1 << 20, 4096, 100);
	GCBPF_MEMORY_ADD("arena", 0, 4096, -40);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		const char *command = strtok(line, " \n"), *argument = strtok(NULL, "\n");
		long n = argument ? strtol(argument, NULL, 10) : 0;

		if (!strcmp(command, "count"))
			count(n);
		else if (!strcmp(command, "ended") || !strcmp(command, "idle"))
			start_threads(n, *command == 'i');
		else if (!strcmp(command, "fork") || !strcmp(command, "_fork"))
			count_in_child(n, *command == '_' ? _exit : exit);
		else if (!strcmp(command, "load") || !strcmp(command, "cycle"))
			count_in_library(argv[*command == 'l' ? 1 : argc - 1], n, *command == 'c');
		else if (!strcmp(command, "unnamed"))
			GCBPF_OBJECT_NEW(NULL, n);
		else
			set_values();
		puts("ok");
	}
	return 0;
}
