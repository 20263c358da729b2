/* For each line of stdin it does one thing to argv[1]: "load", "run", "unload" or "exec". */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	void *library = NULL;
	char line[64];

	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	while (argc > 1 && fgets(line, sizeof(line), stdin)) {
		if (!strcmp(line, "load\n"))
			library = dlopen(argv[1], RTLD_NOW);
		else if (library && !strcmp(line, "run\n"))
			((void (*)(const void *, long))dlsym(library, "plugin_run"))(NULL, 0);
		else if (!strcmp(line, "exec\n"))
			execv(argv[1], argv + 1);
		else if (library)
			dlclose(library);
		puts("ok");
	}
	return 0;
}
