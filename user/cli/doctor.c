/* `gcbpf doctor`: tries each thing that tracing needs, on gcbpf's own process. */
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "attach/feature.h"
#include "attach/gate.h"
#include "attach/program.h"
#include "cli/command.h"
#include "scope/procfs.h"
#include "scope/sideband.h"

#define PAGE_BYTES 65536
#define OWN_FILE "/proc/self/exe"
#define NARROW_CAPABILITIES (1ULL << CAP_BPF | 1ULL << CAP_PERFMON | 1ULL << CAP_CHECKPOINT_RESTORE)
#define NARROW_NAMES "CAP_BPF, CAP_PERFMON and CAP_CHECKPOINT_RESTORE"

enum need {
	NEEDED,
	FOR_SOME
};

static bool doctor_report(bool works, enum need need, const char *what, const char *cure)
{
	printf("%-8s %s\n", works ? "ok" : need == NEEDED ? "MISSING" : "limited", what);
	if (!works)
		printf("%-8s %s\n", "", cure);
	fflush(stdout);
	return works;
}

__attribute__((noinline)) static void doctor_probed_function(void)
{
	__asm__ volatile("nop");
}

static void doctor_on_row(void *context, const struct row_key *key, const union row *row)
{
	(void)row;
	*(bool *)context |= (key->what & ROW_KIND_MASK) == ROW_COUNT;
}

/* The one that has the probed function. */
static struct mapping doctor_find_mapping(void)
{
	g_autofree struct mapping *mappings = NULL;
	const u64 address = (uintptr_t)doctor_probed_function;
	u32 count;

	procfs_read_mappings(getpid(), &mappings, &count);
	for (u32 i = 0; i < count; i++)
		if (address >= mappings[i].start && address < mappings[i].end)
			return mappings[i];
	return (struct mapping){0};
}

static bool doctor_can_open_mappings(void)
{
	const struct mapping mapping = doctor_find_mapping();
	int file = procfs_open_mapping(getpid(), &mapping);

	return file >= 0 && !close(file);
}

/* Hooks a function of this process, calls it, and looks for the result in the maps. */
static bool doctor_try_uprobe(struct kernel *kernel)
{
	const struct mapping mapping = doctor_find_mapping();
	struct plan *plan = plan_new();
	struct program *program;
	struct link *link = NULL;
	bool counted = false;

	plan->sites[0].offset = (uintptr_t)doctor_probed_function - mapping.start + mapping.offset;
	plan->site_count = plan->sites[0].step_count = 1;
	plan->sites[0].steps[0].action = ACTION_COUNT;
	program = program_new(kernel, plan, 0);
	if (program)
		link_attach(kernel, OWN_FILE, getpid(), program->probes, program->count, &link);
	doctor_probed_function();
	if (link)
		link_free(link);
	kernel_swap_rows(kernel);
	kernel_drain_rows(kernel, doctor_on_row, &counted);
	program_free(kernel, program);
	plan_free(plan);
	return counted;
}

static struct kernel *doctor_load(struct kernel_config config)
{
	config.settings.rows = config.processes = config.instructions = config.sent_ids = 16;
	config.notice_bytes = config.event_bytes = PAGE_BYTES;
	return kernel_new(&config);
}

static bool doctor_can_load(struct kernel_config config)
{
	struct kernel *kernel = doctor_load(config);
	bool works = kernel;

	g_clear_pointer(&kernel, kernel_free);
	return works;
}

static bool doctor_can_watch_processes(void)
{
	struct event_base *loop = event_base_new();
	struct sideband *sideband = sideband_new(loop, &(struct sideband_client){0});
	bool works = sideband;

	sideband_free(sideband);
	event_base_free(loop);
	return works && doctor_can_load((struct kernel_config){.settings.watch_cgroups = true,
							       .find_inodes = true});
}

static bool doctor_can_gate(void)
{
	int gate = gate_open(OWN_FILE);

	return gate >= 0 && !close(gate);
}

static bool doctor_check_needs(void)
{
	struct kernel *kernel;
	bool works = doctor_report(
		feature_has_btf(), NEEDED, "kernel types (BTF)",
		"use a kernel built with CONFIG_DEBUG_INFO_BTF=y; in a container, mount /sys");

	works &= doctor_report(feature_proc_is_ours(), NEEDED, "/proc of this PID namespace",
			       "mount it, as `unshare --mount-proc` does");
	works &= doctor_report(feature_has_privileges(), NEEDED, "permission to trace",
			       "run it as root: sudo gcbpf doctor");
	if (!works ||
	    !doctor_report(feature_allows_bpf() && feature_has_helpers(), NEEDED,
			   "BPF with task storage and attach cookies",
			   "use Linux 6.1 or newer, without a user namespace, "
			   "lockdown=confidentiality or a seccomp filter that bars bpf()"))
		return false;
	kernel = doctor_load((struct kernel_config){0});
	works = doctor_report(kernel, NEEDED, "gcbpf's BPF programs",
			      "GCBPF_DEBUG=1 shows the kernel's log") &&
		doctor_report(
			doctor_try_uprobe(kernel), NEEDED, "uprobes, tried on gcbpf itself",
			"use a kernel with CONFIG_UPROBE_EVENTS=y, and give gcbpf CAP_SYS_ADMIN") &&
		doctor_report(doctor_can_open_mappings(), NEEDED,
			      "opening the files that a process maps",
			      "give gcbpf CAP_CHECKPOINT_RESTORE or CAP_SYS_ADMIN");
	g_clear_pointer(&kernel, kernel_free);
	return works;
}

/* A failure is an answer here, so its message is not shown. */
static bool doctor_can_trace(void)
{
	FILE *shown = stderr, *nowhere = fopen("/dev/null", "we");
	struct kernel *kernel;
	bool works;

	stderr = nowhere ? nowhere : shown;
	kernel = doctor_load((struct kernel_config){0});
	works = kernel && doctor_try_uprobe(kernel) && doctor_can_open_mappings();
	g_clear_pointer(&kernel, kernel_free);
	stderr = shown;
	if (nowhere)
		fclose(nowhere);
	return works;
}

/* It depends on the kernel's version, its distribution's patches and its settings. */
static void doctor_find_capabilities(void)
{
	const u64 own = feature_capabilities();
	bool traces;

	printf("\nCapabilities that suffice:\n");
	if (!feature_use_capabilities(NARROW_CAPABILITIES)) {
		printf("  those that it has; run it as root to try fewer\n");
		return;
	}
	traces = doctor_can_trace();
	printf("  -p and -- COMMAND          %s\n", traces ? NARROW_NAMES : "CAP_SYS_ADMIN");
	printf("  --all, --cgroup and --exe  %s\n",
	       traces && sideband_is_permitted() ? NARROW_NAMES : "CAP_SYS_ADMIN");
	printf("  watching files for writes  %s\n",
	       doctor_can_gate() ? NARROW_NAMES : "CAP_SYS_ADMIN");
	printf("For other users' processes, add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH.\n");
	feature_use_capabilities(own);
}

static int doctor_run(int argc, char **argv)
{
	const struct argp argp = {
		.doc = "Shows what this kernel allows, and the cure for what it does not."};
	struct utsname system;

	command_parse(&argp, argc, argv, NULL);
	uname(&system);
	printf("Linux %s on %s\n", system.release, system.machine);
	if (!doctor_check_needs())
		return EXIT_FAILURE;
	doctor_report(
		feature_has_uprobe_multi(), FOR_SOME, "quick detach (uprobe_multi)",
		"tracing works, but ending takes about 0.1 s for each probe; Linux 6.10 cures it");
	doctor_report(
		doctor_can_load((struct kernel_config){.settings.explain = true}), FOR_SOME,
		"--explain",
		"the scheduler's tracepoints are needed; GCBPF_DEBUG=1 shows the kernel's log");
	doctor_report(doctor_can_load((struct kernel_config){.settings.command_pid = getpid()}),
		      FOR_SOME, "-- COMMAND",
		      "the signal tracepoints are needed; GCBPF_DEBUG=1 shows the kernel's log");
	doctor_report(
		doctor_can_gate(), FOR_SOME, "watching files for writes (fanotify)",
		"--all and --exe trace new processes late; give gcbpf CAP_SYS_ADMIN, on a kernel "
		"with CONFIG_FANOTIFY_ACCESS_PERMISSIONS=y");
	doctor_report(doctor_can_watch_processes(), FOR_SOME, "--all, --cgroup and --exe",
		      "system-wide perf events are needed: CONFIG_PERF_EVENTS=y and CAP_SYS_ADMIN");
	doctor_find_capabilities();
	return EXIT_SUCCESS;
}

static const struct command doctor = {"doctor", 8, "what this kernel allows, and the cure",
				      doctor_run};
COMMAND(doctor);
