/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Which of gcbpf's signals its command is owed. One that goes to a whole process group or cgroup
 * reaches the command by itself, just before gcbpf or just after, and must not be passed on again.
 */
#ifndef GCBPF_BPF_RELAY_H
#define GCBPF_BPF_RELAY_H

#include "identity.h"

#define SAME_SENDING_NS (100 * NS_PER_MS)

u32 signals_owed[SIGNALS];
u64 signals_owed_since_ns[SIGNALS];

/* The last that the command got by itself, and that gcbpf has not got as well. */
static struct {
	u64 time_ns, sender;
} direct[SIGNALS];

static __always_inline void relay_owe(u64 number)
{
	if (!signals_owed[number])
		signals_owed_since_ns[number] = bpf_ktime_get_ns();
	__sync_fetch_and_add(&signals_owed[number], 1);
}

SEC("tp_btf/signal_generate")
int on_signal_sent(u64 *args)
{
	struct task_struct *current = bpf_get_current_task_btf();
	/* It stays the same for as long as the sender does not sleep. */
	const u64 sender = (u64)current->nvcsw << 32 | (u32)current->pid;
	const u64 number = state_index((int)args[0], SIGNALS);
	const bool is_for_process = (int)args[3];
	u32 to, from, *owed = &signals_owed[number];

	to = is_for_process ? identity_pid((void *)args[2]) : 0;
	if (to != settings.own_pid && to != settings.command_pid)
		return 0;
	from = identity_pid(current);
	if (to == settings.own_pid) {
		if (direct[number].sender == sender &&
		    bpf_ktime_get_ns() - direct[number].time_ns < SAME_SENDING_NS)
			direct[number].sender = 0;
		else if (from != settings.command_pid)
			relay_owe(number);
	} else if (from != settings.own_pid) {
		u32 seen = *(volatile u32 *)owed;

		if (seen && __sync_val_compare_and_swap(owed, seen, seen - 1) == seen)
			return 0;
		direct[number].sender = sender;
		direct[number].time_ns = bpf_ktime_get_ns();
	}
	return 0;
}

#endif
