#include "scope/limits.h"

#include <sched.h>
#include <string.h>

#include "base/array.h"
#include "scope/cgroup.h"
#include "scope/procfs.h"

#define NO_MEMORY_LIMIT (1ULL << 60)

/* Empty if it cannot be read. */
static char *limits_text(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	char *text = procfs_read_path(path);

	return text ? text : g_strdup("");
}

/* The number that follows `key` at the start of a line, or 0. "max" and -1 are 0 too. */
static u64 limits_number(const char *text, const char *key)
{
	while (text && !g_str_has_prefix(text, key))
		text = strchr(text, '\n') ? strchr(text, '\n') + 1 : NULL;
	text = text ? text + strlen(key) + strspn(text + strlen(key), " ") : "";
	return g_ascii_isdigit(*text) ? g_ascii_strtoull(text, NULL, 10) : 0;
}

static u64 limits_file_number(const char *folder, const char *name, const char *key)
{
	g_autofree char *text = limits_text(folder, name);

	return limits_number(text, key);
}

static void limits_read_memory(u32 pid, struct vitals *vitals)
{
	bool is_v2;
	g_autoptr(GPtrArray) folders = cgroup_lineage(pid, "memory", &is_v2);
	g_autofree char *stat = NULL;
	const char *lowest = NULL;

	vitals->memory_limit = vitals->cgroup_used = 0;
	array_for_each(char, folder, folders) {
		const u64 limit = limits_file_number(
			folder, is_v2 ? "memory.max" : "memory.limit_in_bytes", "");

		if (limit && limit < NO_MEMORY_LIMIT && (!lowest || limit < vitals->memory_limit)) {
			vitals->memory_limit = limit;
			lowest = folder;
		}
	}
	if (!lowest)
		return;
	stat = limits_text(lowest, "memory.stat");
	vitals->cgroup_used = limits_number(stat, is_v2 ? "anon " : "total_rss ") +
			      limits_number(stat, is_v2 ? "shmem " : "total_shmem ");
}

static struct quota limits_find_quota(u32 pid)
{
	struct quota lowest = {0};
	g_autoptr(GPtrArray) folders = cgroup_lineage(pid, "cpu", &lowest.is_v2);

	array_for_each(char, folder, folders) {
		g_autofree char *text =
			limits_text(folder, lowest.is_v2 ? "cpu.max" : "cpu.cfs_quota_us");
		const u64 quota_us = limits_number(text, "");
		u64 period_us = 0;

		if (quota_us)
			period_us = lowest.is_v2
					    ? limits_number(strchr(text, ' '), "")
					    : limits_file_number(folder, "cpu.cfs_period_us", "");
		if (!period_us || (lowest.period_us &&
				   quota_us * lowest.period_us >= lowest.quota_us * period_us))
			continue;
		lowest.quota_us = quota_us;
		lowest.period_us = period_us;
		g_snprintf(lowest.stat_path, sizeof(lowest.stat_path), "%s/cpu.stat", folder);
	}
	return lowest;
}

void limits_read(u32 pid, struct vitals *vitals, struct quota *quota)
{
	const struct quota found = limits_find_quota(pid);
	cpu_set_t cpus;

	limits_read_memory(pid, vitals);
	vitals->host_available = limits_file_number("/proc", "meminfo", "MemAvailable:") * 1024;
	vitals->cpus = sched_getaffinity((pid_t)pid, sizeof(cpus), &cpus) ? 0 : CPU_COUNT(&cpus);
	vitals->millicpu_limit = found.period_us ? found.quota_us * 1000 / found.period_us : 0;
	if (strcmp(found.stat_path, quota->stat_path) != 0)
		*quota = found;
	quota->quota_us = found.quota_us;
	quota->period_us = found.period_us;
}

/*
 * The cgroup sums its throttled time over CPUs. In a throttled period, k CPUs run until the quota Q
 * is gone and then stand for T in all. So k periods are Q + T, and the wall time is T / k.
 */
u64 limits_throttled_ns(struct quota *quota)
{
	g_autofree char *stat = *quota->stat_path ? limits_text(quota->stat_path, NULL) : NULL;
	const struct quota before = *quota;
	double periods, summed_ns;

	if (!stat || !*stat)
		return 0;
	quota->was_read = true;
	quota->periods = limits_number(stat, "nr_throttled ");
	quota->throttled_ns = quota->is_v2 ? limits_number(stat, "throttled_usec ") * NS_PER_US
					   : limits_number(stat, "throttled_time ");
	if (!before.was_read || quota->periods <= before.periods ||
	    quota->throttled_ns <= before.throttled_ns)
		return 0;
	periods = (double)(quota->periods - before.periods);
	summed_ns = (double)(quota->throttled_ns - before.throttled_ns);
	return (u64)(summed_ns /
		     MAX(1, (summed_ns / periods / NS_PER_US + (double)quota->quota_us) /
				    (double)quota->period_us));
}
