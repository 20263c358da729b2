// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Programs that do less than a tracer must, to show what no tuning of its own logic can save. */
#include "vmlinux.h"

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct totals {
	u64 count, sum_ns;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, u64);
} starts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 64);
	__type(key, u64[2]); /* a process and a name */
	__type(value, struct totals);
} rows SEC(".maps");

SEC("uprobe")
int empty(void *registers)
{
	return 0;
}

/* A count and a sum for each process, and no names, nesting, buckets or extremes. */
SEC("uprobe")
int count_and_sum(void *registers)
{
	static const struct totals blank;
	u64 now_ns = bpf_ktime_get_ns();
	struct task_struct *task = bpf_get_current_task_btf();
	u64 *start_ns = bpf_task_storage_get(&starts, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	u64 key[2] = {task->tgid};
	struct totals *row;

	if (!start_ns)
		return 0;
	if (!bpf_get_attach_cookie(registers)) {
		*start_ns = now_ns;
		return 0;
	}
	row = bpf_map_lookup_elem(&rows, key);
	if (row) {
		__sync_fetch_and_add(&row->count, 1);
		__sync_fetch_and_add(&row->sum_ns, now_ns - *start_ns);
	} else {
		bpf_map_update_elem(&rows, key, &blank, BPF_NOEXIST);
	}
	return 0;
}
