/*
 * floors OBJECT PROGRAM FILE PID BEGIN END: attaches a program of floors.bpf.c at two offsets, by
 * the quickest kind of link, until its stdin closes.
 */
#include <bpf/libbpf.h>
#include <stdio.h>
#include <stdlib.h>

#include "attach/uprobe_multi.h"

int main(int argc, char **argv)
{
	struct bpf_object *object = argc == 7 ? bpf_object__open(argv[1]) : NULL;
	struct bpf_program *program =
		object ? bpf_object__find_program_by_name(object, argv[2]) : NULL;
	u64 offsets[2], cookies[] = {0, 1};
	struct uprobe_multi probe = {.offsets = offsets, .cookies = cookies, .count = 2};

	if (!program)
		return 2;
	probe.path = argv[3];
	probe.pid = (int)strtol(argv[4], NULL, 10);
	for (int i = 0; i < 2; i++)
		offsets[i] = strtoull(argv[5 + i], NULL, 16);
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
