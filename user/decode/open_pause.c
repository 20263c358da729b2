#include "decode/open_pause.h"

#include <string.h>

#define GCBPF_LAYOUT_ONLY
#include "base/ticks.h"
#include "gcbpf.h"
#include "resolve/sampler.h"

/* A read that runs off the end of a mapping still gives what came before. */
static void open_pause_read_name(u32 pid, u64 address, char name[NAME_SIZE])
{
	memset(name, 0, NAME_SIZE);
	sampler_read(pid, address, name, NAME_SIZE - 1);
}

void open_pause_read(u32 pid, u64 registry, u64 since_ticks, struct open_pause *longest)
{
	struct gcbpf_owners owners;

	if (!sampler_read(pid, registry + sizeof(struct gcbpf_registry), &owners, sizeof(owners)))
		return;
	for (u32 i = 1; owners.of[0] && i < GCBPF_SLOTS && owners.of[i]; i++) {
		const u64 ticks = ticks_now();
		struct gcbpf_journal_head head;
		double ns;

		if (!sampler_read(pid, owners.of[0] + i * sizeof(struct gcbpf_journal), &head,
				  sizeof(head)) ||
		    head.magic != GCBPF_JOURNAL_MAGIC || head.paused_ticks <= since_ticks)
			continue;
		ns = ticks_to_ns((double)(s64)(ticks - head.paused_ticks));
		if (ns < (double)MAX(OPEN_PAUSE_SHORTEST_NS, longest->ns))
			continue;
		longest->ns = (u64)ns;
		open_pause_read_name(pid, head.paused_name, longest->name);
	}
}
