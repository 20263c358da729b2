#include "scope/sideband.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <glib.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/pacer.h"
#include "base/say.h"

#define PAGES_PER_CPU 32

/* A PERF_RECORD_MMAP2. Its last eight bytes are the time. */
struct mmap_record {
	struct perf_event_header header;
	u32 pid, tid;
	u64 address, length, offset;
	u32 major, minor;
	u64 inode, generation;
	u32 protection, flags;
	char path[];
};

struct sideband {
	struct sideband_client client;
	int map; /* libbpf's perf buffers want one, though no program writes to them */
	struct perf_buffer *buffers;
	struct pacer *pacer;
	bool has_news, lost;
};

static enum bpf_perf_event_ret sideband_on_record(void *context, int cpu,
						  struct perf_event_header *header)
{
	const struct mmap_record *record = (const void *)header;
	struct sideband *sideband = context;
	u64 time_ns;

	(void)cpu;
	sideband->has_news = true;
	sideband->lost |= header->type == PERF_RECORD_LOST;
	if (header->type == PERF_RECORD_MMAP2 && record->pid && record->inode) {
		memcpy(&time_ns, (const char *)header + header->size - sizeof(time_ns),
		       sizeof(time_ns));
		sideband->client.mapped(sideband->client.context, record->pid, record->inode,
					record->path, time_ns);
	}
	return LIBBPF_PERF_EVENT_CONT;
}

static enum news sideband_read(void *context)
{
	struct sideband *sideband = context;

	sideband->lost = sideband->has_news = false;
	perf_buffer__consume(sideband->buffers);
	sideband->client.batch_done(sideband->client.context, sideband->lost);
	return sideband->has_news ? NEWS_READ : NEWS_NONE;
}

static const struct perf_event_attr wanted = {
	.type = PERF_TYPE_SOFTWARE,
	.size = sizeof(wanted),
	.config = PERF_COUNT_SW_DUMMY,
	.sample_type = PERF_SAMPLE_TIME,
	.mmap = true,
	.mmap2 = true,
	.sample_id_all = true,
	.use_clockid = true,
	.clockid = CLOCK_MONOTONIC,
	.watermark = true,
	.wakeup_watermark = 1,
};

bool sideband_is_permitted(void)
{
	int event = (int)syscall(SYS_perf_event_open, &wanted, -1, sched_getcpu(), -1,
				 PERF_FLAG_FD_CLOEXEC);

	return event >= 0 && !close(event);
}

struct sideband *sideband_new(struct event_base *loop, const struct sideband_client *client)
{
	struct sideband *sideband = g_new0(struct sideband, 1);
	struct perf_event_attr mappings = wanted;

	sideband->client = *client;
	sideband->pacer = pacer_new(loop, true, sideband_read, sideband);
	sideband->map = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "gcbpf_sideband", sizeof(u32),
				       sizeof(u32), libbpf_num_possible_cpus(), NULL);
	if (sideband->map >= 0)
		sideband->buffers = perf_buffer__new_raw(sideband->map, PAGES_PER_CPU, &mappings,
							 sideband_on_record, sideband, NULL);
	if (!sideband->buffers) {
		say_error("cannot watch for new processes: %s; perf events need CAP_PERFMON, or "
			  "CAP_SYS_ADMIN where kernel.perf_event_paranoid is 3",
			  g_strerror(errno));
		sideband_free(sideband);
		return NULL;
	}
	/* Polling a perf event clears its readiness, so it would be lost in libbpf's nested epoll.
	 */
	for (size_t i = 0; i < perf_buffer__buffer_cnt(sideband->buffers); i++) {
		const int fd = perf_buffer__buffer_fd(sideband->buffers, i);

		epoll_ctl(perf_buffer__epoll_fd(sideband->buffers), EPOLL_CTL_DEL, fd, NULL);
		pacer_watch(sideband->pacer, fd);
	}
	return sideband;
}

bool sideband_is_busy(const struct sideband *sideband)
{
	return pacer_is_resting(sideband->pacer);
}

void sideband_free(struct sideband *sideband)
{
	if (!sideband)
		return;
	pacer_free(sideband->pacer);
	perf_buffer__free(sideband->buffers);
	close(sideband->map);
	g_free(sideband);
}
