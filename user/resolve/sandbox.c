#include "resolve/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HEAP_BYTES (1UL << 30)
/* No distribution assigns it. A daemon that runs as nobody could signal one of that ID. */
#define UNUSED_ID 65533

#ifdef __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define PERMIT BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define ALLOW(call) SKIP_UNLESS(SYS_##call, 1), PERMIT

static bool sandbox_filter_calls(void)
{
	static struct sock_filter rules[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0),
		REFUSE,
		LOAD(nr),
		ALLOW(mmap),
		ALLOW(munmap),
		ALLOW(mremap),
		ALLOW(mprotect),
		ALLOW(madvise),
		ALLOW(brk),
		ALLOW(futex),
		ALLOW(fstat),
		ALLOW(newfstatat),
		ALLOW(close),
		ALLOW(write),
		ALLOW(getpid),
		ALLOW(clock_gettime),
		ALLOW(rt_sigreturn),
		ALLOW(sigaltstack),
		ALLOW(exit_group),
		SKIP_UNLESS(SYS_openat, 3),
		LOAD(args[2]),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_ACCMODE | O_CREAT | O_TRUNC, 1, 0),
		PERMIT,
		REFUSE,
	};

	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		      &(struct sock_fprog){G_N_ELEMENTS(rules), rules});
}

/* The limit counts what was inherited too. */
static void sandbox_limit_memory(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	rlim_t pages = 0, bytes;

	if (!file)
		return;
	if (fscanf(file, "%*u %*u %*u %*u %*u %lu", &pages) == 1) {
		bytes = pages * sysconf(_SC_PAGESIZE) + HEAP_BYTES;
		setrlimit(RLIMIT_DATA, &(struct rlimit){bytes, bytes});
	}
	fclose(file);
}

bool sandbox_enter(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	sandbox_limit_memory();
	/* These are refused if gcbpf is not root in the first place. */
	if (!setgroups(0, NULL) && !setgid(UNUSED_ID) && setuid(UNUSED_ID) && errno != EPERM)
		return false;
	return !syscall(SYS_capset, &header, none) && !prctl(PR_SET_DUMPABLE, 0) &&
	       !prctl(PR_SET_PDEATHSIG, SIGKILL) && sandbox_filter_calls();
}
