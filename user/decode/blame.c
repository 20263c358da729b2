#include "decode/blame.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

/* A block that is shorter than this, or than this share of its pause, is not worth a stack. */
#define STACK_WORTHY_NS NS_PER_MS
#define STACK_WORTHY_SHARE 10
/* Some thread is always the last to stop. It is late only if it takes this long. */
#define LATE_NS NS_PER_MS

struct kernel_symbol {
	u64 address;
	const char *name;
};

struct blame {
	struct kernel *kernel;
	GArray *symbols; /* by address; read when the first stack is needed */
	GStringChunk *names;
};

static const char *const syscalls[] = {
#include "syscalls.inc"
};

struct blame *blame_new(struct kernel *kernel)
{
	struct blame *blame = g_new0(struct blame, 1);

	blame->kernel = kernel;
	return blame;
}

void blame_free(struct blame *blame)
{
	g_clear_pointer(&blame->symbols, g_array_unref);
	g_clear_pointer(&blame->names, g_string_chunk_free);
	g_free(blame);
}

static int blame_compare_symbols(const void *left, const void *right)
{
	u64 a = ((const struct kernel_symbol *)left)->address;
	u64 b = ((const struct kernel_symbol *)right)->address;

	return (a > b) - (a < b);
}

static void blame_read_symbols(struct blame *blame)
{
	FILE *list = fopen("/proc/kallsyms", "re");
	char line[512];

	blame->symbols = g_array_new(false, false, sizeof(struct kernel_symbol));
	blame->names = g_string_chunk_new(1 << 16);
	while (list && fgets(line, sizeof(line), list)) {
		char *rest;
		struct kernel_symbol symbol = {.address = strtoull(line, &rest, 16)};

		if (!symbol.address || strlen(rest) < 4 || !strchr("tTwW", rest[1]) ||
		    g_str_has_prefix(rest + 3, "__pfx_"))
			continue;
		symbol.name = g_string_chunk_insert_len(blame->names, rest + 3,
							(gssize)strcspn(rest + 3, ".\t\n"));
		g_array_append_val(blame->symbols, symbol);
	}
	if (list)
		fclose(list);
	g_array_sort(blame->symbols, blame_compare_symbols);
}

static const char *blame_function(struct blame *blame, u64 address)
{
	guint low = 0, high;

	if (!blame->symbols)
		blame_read_symbols(blame);
	for (high = blame->symbols->len; low < high;) {
		guint middle = (low + high) / 2;

		if (g_array_index(blame->symbols, struct kernel_symbol, middle).address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? g_array_index(blame->symbols, struct kernel_symbol, low - 1).name : NULL;
}

static void blame_stack(struct blame *blame, u32 id, char *stack, size_t size)
{
	u64 frames[STACK_FRAMES];

	if (!kernel_read_stack(blame->kernel, id, frames))
		return;
	for (int i = 0; i < STACK_FRAMES && frames[i]; i++) {
		const char *name = blame_function(blame, frames[i]);

		/* The innermost frames are the tracer's own and the scheduler's. */
		if (!name ||
		    (!*stack && (strstr(name, "bpf_") || strstr(name, "__traceiter") ||
				 !strcmp(name, "__schedule") || !strcmp(name, "schedule"))))
			continue;
		if (strlen(stack) + strlen(name) + 2 > size)
			return;
		if (*stack)
			g_strlcat(stack, " ", size);
		g_strlcat(stack, name, size);
	}
}

static void blame_syscall(const struct contributor *call, struct ranking *ranking)
{
	struct ranked item = {.ns = call->ns};
	u32 number = call->id - 1;

	if (number < G_N_ELEMENTS(syscalls) && syscalls[number])
		g_strlcpy(item.name, syscalls[number], NAME_SIZE);
	else
		snprintf(item.name, NAME_SIZE, "system call %u", number);
	explain_rank(ranking, item);
}

static void blame_competitor(const struct contributor *competitor, struct ranking *ranking)
{
	struct ranked item = {OWN_THREADS, competitor->ns, competitor->task};

	if (competitor->id != COMPETITOR_OWN)
		text_clean_into(item.name, NAME_SIZE, competitor->comm, COMM_SIZE);
	explain_rank(ranking, item);
}

void blame_pause(struct blame *blame, const struct pause_message *message, struct pause *pause)
{
	const struct raw_explanation *raw = &message->explanation;
	struct explanation *explanation = &pause->explanation;
	const struct time_breakdown *breakdown = &raw->breakdown;

	*explanation = (struct explanation){
		.pauses = 1,
		.fault_io_ns = MIN(breakdown->fault_io_ns, breakdown->ns[ACTIVITY_FAULT]),
		.cpu_ns = message->span.cpu_ns,
		.switches = raw->switches,
		.minor_faults = raw->minor_faults,
		.major_faults = raw->major_faults,
		.quota_ns = breakdown->quota_ns,
		.period_ns = breakdown->period_ns,
		.threads = raw->threads,
	};
	memcpy(explanation->ns, breakdown->ns, sizeof(explanation->ns));
	for (int i = 0; i < BREAKDOWN_CONTRIBUTORS; i++) {
		blame_syscall(&breakdown->syscalls[i], &explanation->syscalls);
		blame_competitor(&breakdown->competitors[i], &explanation->competitors);
	}
	if (raw->late_tid && pause->stopping_ns > MAX(pause->duration_ns / 2, LATE_NS)) {
		struct ranked late = {"", pause->stopping_ns, {pause->stopping_ns, raw->late_tid}};

		text_clean_into(late.name, NAME_SIZE, raw->late_comm, COMM_SIZE);
		explain_rank(&explanation->late_threads, late);
	}
	if (breakdown->longest_block_stack >= 0 && breakdown->longest_block_ns >= STACK_WORTHY_NS &&
	    explain_blocked_ns(explanation) >= pause->duration_ns / STACK_WORTHY_SHARE)
		blame_stack(blame, breakdown->longest_block_stack, pause->stack,
			    sizeof(pause->stack));
}
