#include "scope/sideband.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/say.h"

#define PAGES_PER_CPU 32
/* Each library of each program on the host is news. After a burst, it is read at intervals. */
#define PROMPT_WAKES 50
#define REST_NS (10 * NS_PER_MS)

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
	GPtrArray *events;
	struct event *rested;
	u64 due_ns; /* when it would have had this many wakes, at one for each rest */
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

static void sideband_read(struct sideband *sideband)
{
	sideband->lost = false;
	perf_buffer__consume(sideband->buffers);
	sideband->client.batch_done(sideband->client.context, sideband->lost);
}

static void sideband_rest(struct sideband *sideband)
{
	const struct timeval rest = clock_timeval(REST_NS);

	array_for_each(struct event, event, sideband->events)
		event_del(event);
	sideband->has_news = false;
	event_add(sideband->rested, &rest);
}

static void sideband_on_readable(evutil_socket_t fd, short what, void *context)
{
	struct sideband *sideband = context;
	u64 now_ns = clock_now_ns();

	(void)fd, (void)what;
	sideband_read(sideband);
	sideband->due_ns = MAX(sideband->due_ns, now_ns) + REST_NS;
	if (sideband->due_ns > now_ns + PROMPT_WAKES * REST_NS)
		sideband_rest(sideband);
}

static void sideband_on_rested(evutil_socket_t fd, short what, void *context)
{
	struct sideband *sideband = context;

	(void)fd, (void)what;
	sideband_read(sideband);
	if (sideband->has_news) {
		sideband->due_ns += REST_NS;
		sideband_rest(sideband);
		return;
	}
	array_for_each(struct event, event, sideband->events)
		event_add(event, NULL);
	/* Adding a perf event to the loop clears its readiness. */
	sideband_read(sideband);
}

struct sideband *sideband_new(struct event_base *loop, const struct sideband_client *client)
{
	struct sideband *sideband = g_new0(struct sideband, 1);
	struct perf_event_attr mappings = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(mappings),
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

	sideband->client = *client;
	sideband->events = g_ptr_array_new_with_free_func((GDestroyNotify)event_free);
	sideband->rested = evtimer_new(loop, sideband_on_rested, sideband);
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
		struct event *event =
			event_new(loop, perf_buffer__buffer_fd(sideband->buffers, i),
				  EV_READ | EV_PERSIST, sideband_on_readable, sideband);

		epoll_ctl(perf_buffer__epoll_fd(sideband->buffers), EPOLL_CTL_DEL,
			  event_get_fd(event), NULL);
		event_add(event, NULL);
		g_ptr_array_add(sideband->events, event);
	}
	return sideband;
}

void sideband_free(struct sideband *sideband)
{
	if (!sideband)
		return;
	g_ptr_array_unref(sideband->events);
	event_free(sideband->rested);
	perf_buffer__free(sideband->buffers);
	close(sideband->map);
	g_free(sideband);
}
