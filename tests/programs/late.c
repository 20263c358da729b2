/*
 * A program with no runtime of its own. For each line of stdin it does one thing and says "ok":
 * "load" and "run" the library in argv[1], "fork" a worker that then takes the lines, or "exec"
 * the rest of argv from a second thread.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *replace(void *command)
{
	execv(*(char **)command, command);
	return NULL;
}

int main(int argc, char **argv)
{
	void (*run)(const void *, long) = NULL;
	pthread_t thread;
	char line[64];

	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	while (argc > 1 && fgets(line, sizeof(line), stdin)) {
		if (!strcmp(line, "load\n"))
			run = (void (*)(const void *, long))dlsym(dlopen(argv[1], RTLD_NOW),
								  "plugin_run");
		else if (!strcmp(line, "run\n") && run)
			run(NULL, 0);
		else if (!strcmp(line, "fork\n") && fork())
			return wait(NULL) < 0;
		else if (!strcmp(line, "exec\n") &&
			 !pthread_create(&thread, NULL, replace, argv + 1))
			pthread_join(thread, NULL);
		puts("ok");
	}
	return 0;
}
