#include "attach/feature.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "attach/uprobe_multi.h"
#include "base/say.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU

static struct __user_cap_header_struct capability_header = {_LINUX_CAPABILITY_VERSION_3};

u64 feature_capabilities(void)
{
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	syscall(SYS_capget, &capability_header, sets);
	return sets[0].effective | (u64)sets[1].effective << 32;
}

bool feature_use_capabilities(u64 effective)
{
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	if (syscall(SYS_capget, &capability_header, sets))
		return false;
	sets[0].effective = (u32)effective;
	sets[1].effective = effective >> 32;
	return !syscall(SYS_capset, &capability_header, sets);
}

static bool feature_is_capable(int capability)
{
	return feature_capabilities() >> capability & 1;
}

bool feature_has_privileges(void)
{
	return feature_is_capable(CAP_SYS_ADMIN) ||
	       (feature_is_capable(CAP_BPF) && feature_is_capable(CAP_PERFMON));
}

bool feature_has_btf(void)
{
	return !access(FEATURE_BTF_PATH, R_OK);
}

/* libbpf reports a helper as present when the kernel refuses its probe for any other reason. */
bool feature_allows_bpf(void)
{
	const struct bpf_insn read_kernel[] = {
		{.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10},
		{.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8},
		{.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 8},
		{.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3},
		{.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel},
		{.code = BPF_JMP | BPF_EXIT},
	};
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", read_kernel,
				    G_N_ELEMENTS(read_kernel), NULL);

	if (program >= 0)
		close(program);
	return program >= 0;
}

bool feature_has_helpers(void)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_get_attach_cookie, NULL) >
		       0 &&
	       libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_task_storage_get, NULL) > 0;
}

bool feature_has_uprobe_multi(void)
{
	const struct bpf_insn return_zero[] = {
		{.code = BPF_ALU64 | BPF_MOV | BPF_K},
		{.code = BPF_JMP | BPF_EXIT},
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = UPROBE_MULTI_ATTACH_TYPE);
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero, 2, &options);
	const u64 zero = 0;
	struct uprobe_multi probe = {.path = "/", .offsets = &zero, .count = 1};
	bool works;

	if (program < 0)
		return false;
	/* A folder is refused as a bad file only by a kernel that knows this kind of link. */
	works = uprobe_multi_create(program, &probe) == -EBADF;
	/* The fix for filtering by thread, not process, also began to refuse a negative PID. */
	probe.pid = -1;
	works = works && uprobe_multi_create(program, &probe) == -EINVAL;
	close(program);
	return works;
}

u64 feature_pid_namespace(void)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) || status.st_ino == INITIAL_PID_NAMESPACE)
		return 0;
	return status.st_ino;
}

bool feature_proc_is_ours(void)
{
	g_autofree char *self = g_file_read_link("/proc/self", NULL);

	return self && strtol(self, NULL, 10) == getpid();
}

bool feature_require_basics(void)
{
	if (!feature_has_privileges())
		return say_error("no permission to trace; run it as root, with sudo");
	if (!feature_has_btf())
		return say_error("this kernel has no BTF (" FEATURE_BTF_PATH
				 "); use one built with "
				 "CONFIG_DEBUG_INFO_BTF=y, and in a container mount /sys");
	if (!feature_proc_is_ours())
		return say_error("/proc is of another PID namespace; mount this one's, as "
				 "`unshare --mount-proc` does");
	return true;
}
