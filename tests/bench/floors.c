/*
 * floors OBJECT PROGRAM FILE PID [OFFSET SEMAPHORE]...: attaches a program of floors.bpf.c, by the
 * quickest kind of link, until its stdin closes. Every other site ends a span.
 */
#include <bpf/libbpf.h>
#include <stdio.h>
#include <stdlib.h>

#include "attach/uprobe_multi.h"

#define MOST_SITES 256

int main(int argc, char **argv)
{
	struct bpf_object *object = argc >= 7 ? bpf_object__open(argv[1]) : NULL;
	struct bpf_program *program =
		object ? bpf_object__find_program_by_name(object, argv[2]) : NULL;
	u64 offsets[MOST_SITES], semaphores[MOST_SITES], cookies[MOST_SITES];
	struct uprobe_multi probe = {.offsets = offsets,
				     .semaphore_offsets = semaphores,
				     .cookies = cookies,
				     .count = (argc - 5) / 2};

	if (!program || probe.count > MOST_SITES)
		return 2;
	probe.path = argv[3];
	probe.pid = (int)strtol(argv[4], NULL, 10);
	for (u32 i = 0; i < probe.count; i++) {
		offsets[i] = strtoull(argv[5 + 2 * i], NULL, 16);
		semaphores[i] = strtoull(argv[6 + 2 * i], NULL, 16);
		cookies[i] = i % 2;
	}
	bpf_program__set_expected_attach_type(program, UPROBE_MULTI_ATTACH_TYPE);
	if (bpf_object__load(object) || uprobe_multi_create(bpf_program__fd(program), &probe) < 0) {
		perror(argv[2]);
		return 1;
	}
	puts("ready");
	fflush(stdout);
	getchar();
	return 0;
}
