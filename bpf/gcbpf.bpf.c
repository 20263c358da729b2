// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The program behind every hook: find the site by its cookie, and run the site's steps. */
#include "blind.h"
#include "cputime.h"
#include "goroutine.h"
#include "journal.h"
#include "lifecycle.h"
#include "past.h"
#include "relay.h"
#include "values.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define FIRST_JOURNAL_STEP (1U << 31) /* past all instructions */
#define MOST_REPLAYED (2 * GCBPF_ENTRIES)

u64 hits; /* for the benchmarks */

VERIFIED_ONCE int hook_condition_holds(struct thread *thread, const struct step *step)
{
	u64 a, b;

	if (!thread || !step)
		return false;
	a = operands_number(thread, &step->a);
	b = operands_number(thread, step->type == IF_IN_SET && a >= 64 ? &step->c : &step->b);
	if (thread->unreadable)
		return false;
	switch (step->type) {
	case IF_EQUAL:
		return a == b;
	case IF_DIFFERENT:
		return a != b;
	case IF_LESS:
		return (s64)a < (s64)b;
	case IF_ANY_BIT:
		return (a & b) != 0;
	case IF_NO_BIT:
		return (a & b) == 0;
	case IF_IN_SET:
		return a < 128 && (b >> (a % 64) & 1);
	case IF_OUTERMOST:
		return spans_is_outermost(thread, a);
	case IF_MAIN_THREAD:
		return thread->tid == thread->identity >> IDENTITY_PID_SHIFT;
	case IF_ENDS:
		return spans_would_end(thread, a, b);
	default:
		return !spans_innermost(thread, commit_stack(thread, a)) ==
		       (step->type == IF_CLOSED);
	}
}

VERIFIED_ONCE int hook_set(struct thread *thread, const struct step *step)
{
	struct collector *collector;
	u64 a, b;

	if (!thread || !step)
		return 0;
	a = operands_number(thread, &step->a);
	b = operands_number(thread, &step->b);
	if (thread->unreadable)
		return 0;
	a = step->flags & STEP_SUBTRACT ? a - b : a + b;
	thread->slots[state_index(step->slot, SLOTS)] = a;
	if (step->slot < SLOT_PROCESS_VARIABLE) {
		thread->variables_set_ns = thread->now_ns;
		return 0;
	}
	collector = state_collector(thread);
	if (collector) {
		collector->variables_set_ns = thread->now_ns;
		collector->variables[state_index(step->slot - SLOT_PROCESS_VARIABLE, VARIABLES)] =
			a;
	}
	return 0;
}

/* Returns how many of the next steps to skip. */
VERIFIED_ONCE u32 hook_run_step(struct thread *thread, u32 index)
{
	union instruction *instruction = bpf_map_lookup_elem(&instructions, &index);
	const struct step *step = instruction ? &instruction->step : NULL;

	if (index - FIRST_JOURNAL_STEP < JOURNAL_STEPS)
		step = &journal_steps[state_index(index - FIRST_JOURNAL_STEP, JOURNAL_STEPS)];
	if (!thread || !step)
		return 0;
	thread->unreadable = false;
	if (step->action == ACTION_BEGIN)
		return spans_begin(thread, step);
	if (step->action == ACTION_END)
		return spans_end(thread, step);
	switch (step->action) {
	case ACTION_DECLINE:
		return spans_decline(thread, step);
	case ACTION_COLLECTION:
		return cycles_collection(thread, step,
					 (step->flags & STEP_UNLESS_NESTED) &&
						 thread->stacks[SPAN_PAUSE].depth > 1);
	case ACTION_CYCLE_BEGIN:
		return cycles_begin(thread, step);
	case ACTION_CYCLE_END:
		return cycles_end(thread, step);
	case ACTION_CAUSE:
		thread->stop.cause = operands_name(thread, &step->a);
		return 0;
	case ACTION_HEAP:
		return cycles_heap(thread, step);
	case ACTION_LIVE:
		return cycles_commit_live(thread, step, cycles_heap_size(thread, &step->b));
	case ACTION_COUNT:
		return cycles_count(thread, step);
	case ACTION_SET:
		return hook_set(thread, step);
	case ACTION_IF:
		return hook_condition_holds(thread, step) ? 0 : step->skip;
	case ACTION_VALUE:
		return values_note(thread, step);
	case ACTION_OBJECT:
		return values_object(thread, step);
	case ACTION_REGISTRY_OPEN:
		return registry_open(thread->identity, operands_number(thread, &step->a));
	case ACTION_REGISTRY_CLOSE:
		return registry_fold(thread->identity, operands_number(thread, &step->a));
	case ACTION_ORIGIN:
		return origins_take(thread, step);
	case ACTION_PAST:
		return past_replay(thread, step);
	case ACTION_LOADED:
		return lifecycle_loaded(thread->identity);
	default:
		return spans_amend(thread, step);
	}
}

/* A thread's first hit. Leaves the identity 0 for a process that gcbpf cannot see. */
VERIFIED_ONCE int hook_meet_thread(struct thread *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process *process = state_create(&processes, task->group_leader);
	u32 pid = identity_pid(task);

	if (!thread || !pid)
		return 0;
	thread->identity = identity_of(task, pid);
	thread->tid = identity_tid(task);
	if (process && !__sync_lock_test_and_set(&process->announced, 1)) {
		static const struct member blank;

		if (!bpf_map_update_elem(&members, &pid, &blank, BPF_NOEXIST))
			send_notice(NOTICE_HELLO, 0, thread->identity,
				    identity_pid(task->real_parent));
	}
	if (settings.streams & STREAM_SPANS) {
		struct notice named = {};

		named.head = send_head(thread, MESSAGE_THREAD);
		bpf_get_current_comm(named.comm, COMM_SIZE);
		send_event(&named, sizeof(named));
	}
	return 0;
}

/* Runs the steps from the one after `skip`. */
static __always_inline void hook_run_site(struct thread *thread, const struct site *site, u32 index,
					  u32 skip)
{
	u32 first = index + 1 + skip;
	union instruction *instruction = bpf_map_lookup_elem(&instructions, &first);
	struct collector *collector = site->uses_process_variables ? state_collector(thread) : NULL;

	if (collector)
		__builtin_memcpy(&thread->slots[SLOT_PROCESS_VARIABLE], collector->variables,
				 sizeof(collector->variables));
	if (instruction && shortcut_passes(thread, &instruction->step)) {
		first = index + 1 + ++skip;
		instruction = bpf_map_lookup_elem(&instructions, &first);
	}
	if (instruction && site->steps > skip && shortcut_run(thread, &instruction->step) &&
	    site->steps == ++skip)
		return;
	for (u32 i = 1; i <= SITE_STEPS && i <= site->steps; i++)
		skip = skip ? skip - 1 : hook_run_step(thread, index + i);
}

static __always_inline void hook_replay(struct header_thread *header)
{
	for (u32 i = 0; i < MOST_REPLAYED; i++) {
		const u32 next = journal_next(header);

		if (next == JOURNAL_DONE)
			return;
		if (next != JOURNAL_TAKEN)
			hook_run_step(&header->thread, FIRST_JOURNAL_STEP + next);
	}
	state_count_lost();
}

static __always_inline void hook_note_hit(struct thread *thread, const struct site *site,
					  u64 now_ns, u64 since_ns)
{
	thread->now_ns = now_ns;
	thread->identity = (thread->identity & ~IDENTITY_RUNTIME_MASK) | site->runtime;
	if (since_ns > thread->traced_since_ns)
		blind_forget(thread, since_ns);
}

static __always_inline void hook_note_place(struct thread *thread, const struct site *site,
					    const u64 *registers, u64 stack_top)
{
	thread->code = site->code;
	thread->sp = registers[REGISTER_SP] - stack_top;
	thread->slots[SLOT_BIAS] = registers[REGISTER_IP] - site->address;
}

static __always_inline void hook_copy_registers(struct thread *thread, const u64 *registers)
{
#pragma unroll
	for (int i = 0; i < REGISTER_WORDS; i++)
		thread->slots[i] = ((const volatile u64 *)registers)[i];
}

static __always_inline const struct step *hook_step_at(u32 index)
{
	return bpf_map_lookup_elem(&instructions, &index);
}

SEC("uprobe")
int on_hook(u64 *registers)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u64 cookie = bpf_get_attach_cookie(registers);
	u32 index = cookie & COOKIE_INDEX_MASK;
	union instruction *instruction = bpf_map_lookup_elem(&instructions, &index);
	const struct step *first = hook_step_at(index + 1), *second;
	struct thread *thread, *runner; /* the thread itself, or the goroutine on it */
	struct header_thread *header = NULL;
	const struct site *site;
	u64 now_ns, stack_top = 0;
	u32 skip = 0;

	if (!instruction || !first || stopped)
		return 0;
	if (settings.count_hits)
		__sync_fetch_and_add(&hits, 1);
	site = &instruction->site;
	if (site->family == FAMILY_HEADER)
		thread = (struct thread *)(header = state_create(&header_threads, task));
	else if (site->family == FAMILY_BUILT_IN)
		thread = state_create(&threads, task);
	else
		thread = state_create(&defined_threads, task);
	runner = thread;
	if (!thread) {
		state_count_lost();
		return 0;
	}
	hook_copy_registers(thread, registers);
	now_ns = header ? journal_read_clock(header, first) : bpf_ktime_get_ns();
	thread->cpu_now_ns = cputime_now_ns(task, now_ns);
	if (settings.explain)
		explain_note_hit(now_ns);
	if (!thread->identity) {
		thread->now_ns = now_ns;
		thread->family = site->family;
		hook_meet_thread(thread);
		if (!thread->identity)
			return 0;
	}
	hook_note_hit(thread, site, now_ns, cookie - index);
	if (!header && site->on_goroutine) {
		runner = goroutine_enter(thread, registers[REGISTER_GOROUTINE]);
		if (!runner) {
			state_count_lost();
			return 0;
		}
		hook_copy_registers(runner, registers);
		hook_note_hit(runner, site, now_ns, cookie - index);
		stack_top = goroutine_stack_top(registers[REGISTER_GOROUTINE]);
	}
	runner->walks_at = index - site->after_walks;
	hook_note_place(runner, site, registers, stack_top);
	runner->slots[SLOT_PROBED] = registers[REGISTER_IP];
	runner->slots[SLOT_NOW] = now_ns;
#ifdef __TARGET_ARCH_x86
	runner->slots[SLOT_THREAD_POINTER] = task->thread.fsbase;
#elif defined(__TARGET_ARCH_arm64)
	runner->slots[SLOT_THREAD_POINTER] = task->thread.uw.tp_value; /* as of its last switch */
#endif
	if (header) {
		second = site->steps > 1 ? hook_step_at(index + 2) : first;
		if (!second)
			return 0;
		if (journal_begin_replay(header, task, first, second))
			hook_replay(header);
		skip = (first->action == ACTION_HANDOVER) + (second->action == ACTION_LAST_ENTRY);
		journal_end_replay(header, skip);
		hook_note_place(thread, site, registers, 0);
	}
	hook_run_site(runner, site, index, skip);
	if (runner != thread)
		goroutine_leave(thread, runner, registers[REGISTER_GOROUTINE]);
	return 0;
}
