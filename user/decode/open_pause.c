#include "decode/open_pause.h"

#define GCBPF_LAYOUT_ONLY
#include "base/clock.h"
#include "base/ticks.h"
#include "gcbpf.h"
#include "resolve/sampler.h"

#define SHORTEST_NS NS_PER_SECOND

static void open_pause_read_name(u32 pid, u64 address, char name[NAME_SIZE])
{
	for (int i = 0; i < NAME_SIZE; i++) {
		if (i == NAME_SIZE - 1 || !sampler_read(pid, address + i, &name[i], 1))
			name[i] = '\0';
		if (!name[i])
			return;
	}
}

void open_pause_read(u32 pid, u64 registry, u64 since_ns, struct open_pause *longest)
{
	struct gcbpf_owners owners;

	if (!sampler_read(pid, registry + sizeof(struct gcbpf_registry), &owners, sizeof(owners)))
		return;
	for (u32 i = 1; owners.of[0] && i < GCBPF_SLOTS && owners.of[i]; i++) {
		const u64 ticks = ticks_now(), watched_ns = clock_now_ns() - since_ns;
		struct gcbpf_journal_head head;
		double ns;

		if (!sampler_read(pid, owners.of[0] + i * sizeof(struct gcbpf_journal), &head,
				  sizeof(head)) ||
		    head.magic != GCBPF_JOURNAL_MAGIC || !head.paused_ticks)
			continue;
		ns = ticks_to_ns((double)(s64)(ticks - head.paused_ticks));
		if (ns < (double)MAX(SHORTEST_NS, longest->ns) || ns > (double)watched_ns)
			continue;
		longest->ns = (u64)ns;
		open_pause_read_name(pid, head.paused_name, longest->name);
	}
}
