/*
 * empty_probes FILE PID OFFSET...: the floor for any tracer. It attaches a program that does
 * nothing, by the quickest kind of link, until its stdin closes. With -DREAD_CLOCK the program
 * reads the clock, as any that times a pause must.
 */
#include <bpf/bpf.h>
#include <stdio.h>
#include <stdlib.h>

#include "attach/uprobe_multi.h"

int main(int argc, char **argv)
{
	const struct bpf_insn code[] = {
#ifdef READ_CLOCK
		{.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_ktime_get_ns},
#endif
		{.code = BPF_ALU64 | BPF_MOV | BPF_K},
		{.code = BPF_JMP | BPF_EXIT},
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = UPROBE_MULTI_ATTACH_TYPE);
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", code,
				    sizeof(code) / sizeof(*code), &options);
	u64 offsets[8];
	struct uprobe_multi probe = {
		.path = argv[1], .offsets = offsets, .pid = (int)strtol(argv[2], NULL, 10)};

	for (; (int)probe.count + 3 < argc && probe.count < 8; probe.count++)
		offsets[probe.count] = strtoull(argv[probe.count + 3], NULL, 16);
	if (uprobe_multi_create(program, &probe) < 0) {
		perror("uprobe_multi");
		return 1;
	}
	puts("ready");
	fflush(stdout);
	getchar();
	return 0;
}
