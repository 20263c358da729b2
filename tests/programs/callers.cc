// Collects from known places, and prints what backtrace() finds there. Lines of stdin say how.
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gcbpf.h"

#define KEPT extern "C" __attribute__((noinline, visibility("default")))
#define NO_TAIL_CALL __asm__ volatile("")

static bool is_quiet;

KEPT void collect()
{
	void *frames[64];

	GCBPF_PAUSE_BEGIN("young");
	for (int i = 1, depth = is_quiet ? 0 : backtrace(frames, 64); i < depth; i++)
		printf("%p%c", frames[i], i + 1 < depth ? ' ' : '\n');
	GCBPF_PAUSE_END();
}

KEPT void ask(bool is_elsewhere)
{
	pthread_t thread;

	GCBPF_REQUESTED();
	if (!is_elsewhere)
		collect();
	else if (!pthread_create(&thread, NULL, [](void *none) { return collect(), none; }, NULL))
		pthread_join(thread, NULL);
	NO_TAIL_CALL;
}

namespace shop {
template <int kind> __attribute__((noinline)) void order(unsigned path);

static inline __attribute__((always_inline)) void choose(unsigned path)
{
	if (path < 3)
		ask(false);
	else if (path % 3 == 0)
		order<0>(path / 3);
	else if (path % 3 == 1)
		order<1>(path / 3);
	else
		order<2>(path / 3);
}

template <int kind> void order(unsigned path)
{
	choose(path);
	__asm__ volatile("" : : "r"(kind));
}
} // namespace shop

KEPT void often()
{
	collect();
	NO_TAIL_CALL;
}

KEPT void seldom()
{
	collect();
	__asm__ volatile("nop");
}

KEPT void request()
{
	ask(false);
	NO_TAIL_CALL;
}

int main()
{
	char what[16], word[4096];

	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	while (scanf("%15s %4095s", what, word) == 2) {
		is_quiet = strcmp(what, "paths") != 0;
		for (int i = atoi(word); i > 0; i--) {
			if (!strcmp(what, "paths"))
				shop::order<0>(243 + random() % 40);
			else if (!strcmp(what, "elsewhere"))
				ask(true);
			else if (i % 1000 == 0)
				request();
			else
				(random() % 4 ? often : seldom)();
		}
		if (!strcmp(what, "plugin")) {
			void *plugin = dlopen(word, RTLD_NOW);

			((void (*)(void (*)()))dlsym(plugin, "enter"))(request);
			printf("%p\n", dlsym(plugin, "enter"));
			if (scanf("%15s", what) == 1)
				dlclose(plugin);
		}
		puts("done");
	}
}
