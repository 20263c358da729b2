#include "attach/load.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "attach/feature.h"
#include "attach/uprobe_multi.h"
#include "base/say.h"
#include "base/ticks.h"
#include "gcbpf.skel.h"
#include "resolve/runtime.h"

#define WATCHED_THREADS 8192
/* In Linux 6.1 each CPU takes 128 entries of an LRU map at a time, and evicts if none is left. */
#define WATCHES_PER_CPU 256
#define GOROUTINES 4096 /* that have a span open at once */
#define KERNEL_STACKS 1024

G_GNUC_PRINTF(2, 0)
static int load_print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level != LIBBPF_DEBUG && getenv("GCBPF_DEBUG") ? vfprintf(stderr, format, arguments)
							      : 0;
}

static void load_configure(struct gcbpf *object, const struct kernel_config *config,
			   bool has_uprobe_multi)
{
	struct settings settings = config->settings;
	const bool explain = settings.explain;
	const int watches = MAX(WATCHED_THREADS, WATCHES_PER_CPU * libbpf_num_possible_cpus());
	const struct {
		struct bpf_map *map;
		u32 entries;
	} sizes[] = {
		{object->maps.instructions, config->instructions},
		{object->maps.goroutines, runtime_has_added() ? GOROUTINES : 1},
		{object->maps.sent_ids, config->sent_ids},
		{object->maps.members, config->processes},
		{object->maps.registries, config->processes},
		{object->maps.notices, config->notice_bytes},
		{object->maps.events, config->event_bytes},
		{object->maps.task_accounts, explain ? watches : 1},
		{object->maps.stacks, explain ? KERNEL_STACKS : 1},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
		bpf_map__set_max_entries(sizes[i].map, sizes[i].entries);
	settings.pid_namespace = feature_pid_namespace();
	settings.own_pid = getpid();
	settings.count_hits = getenv("GCBPF_DEBUG") != NULL;
	settings.wake_at_bytes = config->event_bytes / 8;
	object->rodata->settings = settings;

	bpf_program__set_autoload(object->progs.on_switch, explain);
	bpf_program__set_autoload(object->progs.on_waking, explain);
	bpf_program__set_autoload(object->progs.on_signal_sent, settings.command_pid);
	bpf_program__set_autoload(object->progs.on_cgroup_move, settings.watch_cgroups);
	bpf_program__set_autoload(object->progs.find_real_inode, config->find_inodes);
	bpf_program__set_autoattach(object->progs.find_real_inode, false);
	bpf_program__set_autoattach(object->progs.before_exec, false);
	if (has_uprobe_multi)
		bpf_program__set_expected_attach_type(object->progs.on_hook,
						      UPROBE_MULTI_ATTACH_TYPE);
}

struct gcbpf *load_object(const struct kernel_config *config, int active_rows,
			  bool has_uprobe_multi)
{
	struct gcbpf *object;
	int error;

	libbpf_set_print(load_print_libbpf);
	ticks_start_timing();
	object = gcbpf__open();
	if (!object)
		return NULL;
	load_configure(object, config, has_uprobe_multi);
	if (bpf_map__reuse_fd(object->maps.active_rows, active_rows) || gcbpf__load(object) ||
	    gcbpf__attach(object)) {
		error = errno;
		gcbpf__destroy(object);
		errno = error;
		return NULL;
	}
	ticks_stop_timing();
	object->bss->tick_ns = (u64)(ticks_to_ns(1 << TICK_BITS) + 0.5);
	/* Its tracepoint is new in Linux 6.10. Without it, exec loses the last counts. */
	object->links.before_exec = bpf_program__attach(object->progs.before_exec);
	malloc_trim(0); /* libbpf has just freed the kernel's BTF */
	return object;
}

void load_explain_failure(int error)
{
	if (error == EPERM || error == EACCES)
		say_error(
			"the kernel refused to load BPF (%s); `gcbpf doctor` shows what it allows",
			g_strerror(error));
	else if (!feature_has_helpers())
		say_error("this kernel is too old; use Linux 6.1 or newer");
	else
		say_error("cannot load the BPF programs (%s); run `gcbpf doctor`, or set "
			  "GCBPF_DEBUG=1 for the kernel's log",
			  g_strerror(error));
}
