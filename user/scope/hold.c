#include "scope/hold.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "scope/procfs.h"

#define SWEEP_NS (20 * NS_PER_MS)
#define SWEEPS 10

struct hold {
	int map;
	int lifeline; /* the rescuer acts when this closes */
	pid_t rescuer;
	volatile u32 *releasing; /* shared with the rescuer */
	struct event *sweep;
	GHashTable *parents; /* of those released lately */
	int sweeps_left;
};

static void hold_release_all(int map)
{
	u32 pid;

	while (!bpf_map_get_next_key(map, NULL, &pid) && !bpf_map_delete_elem(map, &pid))
		kill((pid_t)pid, SIGCONT);
}

G_GNUC_NORETURN static void hold_rescue(int map, int lifeline, const volatile u32 *releasing)
{
	pid_t rescuer = getpid();
	char unused;

	/* A name and a group of its own keep it out of whatever kills gcbpf. */
	prctl(PR_SET_NAME, "gc-resume");
	dup2(map, 0);
	dup2(lifeline, 1);
	close_range(2, ~0U, 0);
	/*
	 * A process group that loses its last tie to the rest of the session while a member is
	 * stopped is sent SIGHUP. So a child stays in the command's group, to be that tie.
	 */
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		close_range(0, ~0U, 0);
		while (getppid() == rescuer)
			pause();
		_exit(0);
	}
	setpgid(0, 0);
	while (read(1, &unused, 1) < 0 && errno == EINTR)
		;
	if (*releasing)
		kill((pid_t)*releasing, SIGCONT);
	/* The kernel takes a while to remove a dead gcbpf's programs, and they hold until then. */
	for (u64 end = clock_now_ns() + 3 * NS_PER_SECOND; clock_now_ns() < end;) {
		hold_release_all(0);
		g_usleep(SWEEP_NS / NS_PER_US);
	}
	_exit(0);
}

static bool hold_is_held(const struct hold *hold, u32 pid)
{
	u32 holds;

	return !bpf_map_lookup_elem(hold->map, &pid, &holds);
}

/* su, runuser and sudo stop themselves when their child stops, and wait to be continued. */
static void hold_continue_parent(void *key, void *value, void *context)
{
	struct procfs_status status;

	(void)value;
	for (u32 pid = GPOINTER_TO_UINT(key);
	     pid > 1 && pid != (u32)getpid() && procfs_read_status(pid, &status) &&
	     status.state == 'T';
	     pid = status.parent)
		if (!hold_is_held(context, pid))
			kill((pid_t)pid, SIGCONT);
}

static void hold_on_sweep(evutil_socket_t fd, short what, void *context)
{
	struct hold *hold = context;

	(void)fd, (void)what;
	g_hash_table_foreach(hold->parents, hold_continue_parent, hold);
	if (--hold->sweeps_left > 0)
		return;
	g_hash_table_remove_all(hold->parents);
	event_del(hold->sweep);
}

struct hold *hold_new(struct event_base *loop, int map)
{
	struct hold *hold = g_new0(struct hold, 1);
	int ends[2];

	hold->releasing =
		mmap(NULL, sizeof(u32), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (hold->releasing == MAP_FAILED || pipe2(ends, O_CLOEXEC) || (hold->rescuer = fork()) < 0)
		g_error("cannot start a process: %s", g_strerror(errno));
	if (!hold->rescuer)
		hold_rescue(map, ends[0], hold->releasing);
	close(ends[0]);
	hold->map = map;
	hold->lifeline = ends[1];
	hold->parents = g_hash_table_new(NULL, NULL);
	hold->sweep = event_new(loop, -1, EV_PERSIST, hold_on_sweep, hold);
	return hold;
}

void hold_free(struct hold *hold)
{
	if (!hold)
		return;
	hold_release_all(hold->map);
	g_hash_table_foreach(hold->parents, hold_continue_parent, hold);
	kill(hold->rescuer, SIGKILL);
	waitpid(hold->rescuer, NULL, 0);
	close(hold->lifeline);
	munmap((void *)hold->releasing, sizeof(u32));
	event_free(hold->sweep);
	g_hash_table_unref(hold->parents);
	g_free(hold);
}

void hold_release(struct hold *hold, u32 pid)
{
	struct timeval period = clock_timeval(SWEEP_NS);
	struct procfs_status status;

	if (procfs_read_status(pid, &status))
		g_hash_table_add(hold->parents, GUINT_TO_POINTER(status.parent));
	/*
	 * Once continued it can be held again, so its entry must go first. The PID is left where
	 * the rescuer finds it, in case gcbpf is killed between the two.
	 */
	*hold->releasing = pid;
	bpf_map_delete_elem(hold->map, &pid);
	kill((pid_t)pid, SIGCONT);
	*hold->releasing = 0;
	if (!evtimer_pending(hold->sweep, NULL))
		event_add(hold->sweep, &period);
	hold->sweeps_left = SWEEPS;
}
