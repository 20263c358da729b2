/*
 * A target that lies. It maps argv[1] as code, if given. Then for each line of stdin it does one
 * thing and says "ok": "names" uses names that would steer a terminal, "scribble" fills its
 * counters with noise, and "flood" makes its mappings slow to read and then loads a library for
 * ever.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "gcbpf.h"

#define NASTY "\033[2J\n\"\\<b>\xff\xc2\x9b%s%n"

static void use_names(void)
{
	static char endless[1 << 16];

	memset(endless, 'x', sizeof(endless));
	GCBPF_GC_BEGIN(NASTY, NASTY);
	GCBPF_PHASE_BEGIN(endless);
	GCBPF_PHASE_BEGIN((const char *)8);
	GCBPF_PHASE_END();
	GCBPF_PHASE_END();
	GCBPF_COUNT(NASTY, 1);
	GCBPF_GC_END();
	GCBPF_STRING(NASTY, NASTY);
	GCBPF_STRINGS("strings", (const char **)endless, -1);
	GCBPF_INTS("ints", NULL, 1ULL << 40);
	GCBPF_OBJECT_NEW(GCBPF_TYPE(NASTY), 1);
	GCBPF_MEMORY(NASTY, 1, 1, 1);
}

static void scribble(void)
{
	struct gcbpf_summary *summary = &gcbpf_shared_.registry.summary;
	unsigned char *byte = (unsigned char *)(summary + 1);

	for (; byte < (unsigned char *)(&gcbpf_shared_ + 1); byte++)
		*byte = random();
	summary->slots_used = summary->types_used = summary->allocators_used = random();
}

static void flood(void)
{
	for (int i = 0; i < 20000; i++)
		(void)!mmap(NULL, 4096, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);
	for (;;)
		dlclose(dlopen("libutil.so.1", RTLD_NOW));
}

int main(int argc, char **argv)
{
	char line[64];

	prctl(PR_SET_NAME, "\033]0;x\a) S 1\n");
	setvbuf(stdout, NULL, _IOLBF, 0);
	if (argc > 1 && mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE,
			     open(argv[1], O_RDONLY), 0) == MAP_FAILED)
		return 1;
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		if (!strcmp(line, "names\n"))
			use_names();
		else if (!strcmp(line, "flood\n"))
			flood();
		else
			scribble();
		puts("ok");
	}
	return 0;
}
