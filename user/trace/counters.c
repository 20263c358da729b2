#include "trace/counters.h"

#include <string.h>
#include <sys/uio.h>

#include "base/array.h"
#include "base/guard.h"
#include "resolve/hook.h"

/* Few enough that even the largest counters are read well within the guard's time. */
#define PROCESSES_PER_READ 32

/* A registry and the sum of its slots, each cut to the part in use. */
struct sample {
	GByteArray *registry, *sums;
};

struct source {
	u64 address;
	bool is_absolute, is_closed;
	struct sample counted; /* up to here, it is in the figures */
	struct sample read, folded;
};

struct counters {
	u32 pid;
	unsigned int classes;
	bool is_mute; /* a read of its memory did not return */
	u32 count;
	struct source sources[PROCESS_REGISTRIES];
};

struct read_job {
	u32 pid;
	u64 address;
	struct sample sample;
};

struct read_jobs {
	GArray *jobs;
	gint done;
};

static void counters_clear_sample(struct sample *sample)
{
	g_clear_pointer(&sample->registry, g_byte_array_unref);
	g_clear_pointer(&sample->sums, g_byte_array_unref);
}

/* Makes it at least that long, with zeros. */
static void *counters_grow(GByteArray **bytes, size_t size)
{
	size_t old = *bytes ? (*bytes)->len : 0;

	if (!*bytes)
		*bytes = g_byte_array_new();
	if (size > old)
		memset(g_byte_array_set_size(*bytes, size)->data + old, 0, size - old);
	return (*bytes)->data;
}

static void counters_reset_source(struct source *source, u64 address)
{
	counters_clear_sample(&source->counted);
	counters_clear_sample(&source->read);
	counters_clear_sample(&source->folded);
	*source = (struct source){.address = address};
}

struct counters *counters_new(u32 pid, unsigned int classes)
{
	struct counters *counters = g_new0(struct counters, 1);

	counters->pid = pid;
	counters->classes = classes;
	return counters;
}

void counters_free(struct counters *counters)
{
	for (u32 i = 0; counters && i < counters->count; i++)
		counters_reset_source(&counters->sources[i], 0);
	g_free(counters);
}

struct counters *counters_fork(const struct counters *parent, u32 pid)
{
	struct counters *child = counters_new(pid, parent->classes);

	for (u32 i = 0; i < parent->count; i++)
		if (!parent->sources[i].is_closed)
			child->sources[child->count++].address = parent->sources[i].address;
	return child;
}

static struct source *counters_find(struct counters *counters, u64 address)
{
	for (u32 i = 0; i < counters->count; i++)
		if (counters->sources[i].address == address)
			return &counters->sources[i];
	return NULL;
}

static struct source *counters_add(struct counters *counters, u64 address)
{
	struct source *source = counters_find(counters, address);

	if (!source && counters->count < PROCESS_REGISTRIES)
		source = &counters->sources[counters->count++];
	for (u32 i = 0; !source && i < counters->count; i++)
		if (counters->sources[i].is_closed)
			source = &counters->sources[i];
	if (source)
		counters_reset_source(source, address);
	return source;
}

void counters_open(struct counters *counters, u64 address)
{
	struct source *source = counters_add(counters, address);

	if (source)
		source->is_absolute = true;
}

bool counters_are_absolute(const struct counters *counters)
{
	for (u32 i = 0; i < counters->count; i++)
		if (!counters->sources[i].is_absolute)
			return false;
	return true;
}

struct registry_list counters_list(const struct counters *counters)
{
	struct registry_list list = {0};

	for (u32 i = 0; i < counters->count; i++)
		list.addresses[i] = counters->sources[i].address;
	return list;
}

static bool counters_copy(u32 pid, u64 address, void *into, size_t size)
{
	const struct iovec local = {into, size}, remote = {(void *)address, size};

	return process_vm_readv((pid_t)pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static bool counters_read_one(struct read_job *job)
{
	g_autofree u64 *slot = NULL;
	struct gcbpf_summary summary;
	size_t types, size;
	u64 *sums;

	if (!counters_copy(job->pid, job->address, &summary, sizeof(summary)) ||
	    summary.magic != GCBPF_MAGIC || (!summary.slots_used && !summary.allocators_used))
		return false;
	types = MIN(summary.types_used, GCBPF_TYPES);
	size = GCBPF_REGISTRY_BYTES(types);
	if (!counters_copy(job->pid, job->address, counters_grow(&job->sample.registry, size),
			   size))
		return false;
	size = GCBPF_SLOT_BYTES(types);
	sums = counters_grow(&job->sample.sums, size);
	slot = g_malloc(size);
	for (u32 i = 0; i < MIN(summary.slots_used, GCBPF_SLOTS); i++) {
		if (!counters_copy(job->pid, summary.slots + i * sizeof(struct gcbpf_slot), slot,
				   size))
			return false;
		for (size_t word = 0; word < size / sizeof(u64); word++)
			sums[word] += slot[word];
	}
	return true;
}

static void counters_run_jobs(void *data)
{
	struct read_jobs *batch = data;

	for (guint i = 0; i < batch->jobs->len; i++, g_atomic_int_inc(&batch->done)) {
		struct read_job *job = &g_array_index(batch->jobs, struct read_job, i);

		if (!counters_read_one(job))
			counters_clear_sample(&job->sample);
	}
}

static void counters_release_jobs(void *data)
{
	struct read_jobs *batch = data;

	for (guint i = 0; i < batch->jobs->len; i++)
		counters_clear_sample(&g_array_index(batch->jobs, struct read_job, i).sample);
	g_array_unref(batch->jobs);
}

static void counters_unref_jobs(void *batch)
{
	g_atomic_rc_box_release_full(batch, counters_release_jobs);
}

static void counters_read_some(struct counters **some, guint count)
{
	struct read_jobs *batch = g_atomic_rc_box_new0(struct read_jobs);
	g_autoptr(GPtrArray) owners = g_ptr_array_new();
	bool finished;

	batch->jobs = g_array_new(false, false, sizeof(struct read_job));
	while (count--) {
		struct counters *counters = *some++;

		for (u32 i = 0; i < counters->count && !counters->is_mute; i++) {
			struct read_job job = {counters->pid, counters->sources[i].address, {0}};

			if (counters->sources[i].is_closed)
				continue;
			g_array_append_val(batch->jobs, job);
			g_ptr_array_add(owners, counters);
		}
	}
	finished = !owners->len || guard_run(counters_run_jobs, counters_unref_jobs,
					     g_atomic_rc_box_acquire(batch));
	for (guint i = 0; finished && i < owners->len; i++) {
		struct read_job *job = &g_array_index(batch->jobs, struct read_job, i);
		struct source *source = counters_find(owners->pdata[i], job->address);

		counters_clear_sample(&source->read);
		source->read = job->sample;
		job->sample = (struct sample){0};
	}
	if (!finished) {
		guint stuck = MIN((guint)g_atomic_int_get(&batch->done), owners->len - 1);

		((struct counters *)owners->pdata[stuck])->is_mute = true;
	} else if (owners->len) {
		counters_unref_jobs(batch);
	}
	counters_unref_jobs(batch);
}

void counters_read(GPtrArray *many)
{
	for (guint i = 0; i < many->len; i += PROCESSES_PER_READ)
		counters_read_some((struct counters **)many->pdata + i,
				   MIN(many->len - i, PROCESSES_PER_READ));
}

void counters_adopt(struct counters *counters, u64 address)
{
	struct source *source;

	if (counters_find(counters, address) || !(source = counters_add(counters, address)))
		return;
	counters_read_some(&counters, 1);
	source->counted = source->read;
	source->read = (struct sample){0};
}

/* A reading that is older than the last one adds nothing. */
static void counters_take_new(struct gcbpf_tally *counted, const struct gcbpf_tally *now,
			      struct gcbpf_tally *into)
{
	struct gcbpf_tally fresh = {now->count - MIN(now->count, counted->count),
				    now->bytes - MIN(now->bytes, counted->bytes)};

	counted->count += fresh.count;
	counted->bytes += fresh.bytes;
	into->count += fresh.count;
	into->bytes += fresh.bytes;
}

static struct entry *counters_entry(struct figures *figures, enum table table,
				    const struct gcbpf_name *name)
{
	g_autofree char *text = text_clean(name->text, GCBPF_NAME_SIZE - 1);

	return figures_entry(figures, table, *text ? text : UNKNOWN_NAME);
}

static void counters_apply_sample(const struct counters *counters, struct source *source,
				  struct sample *sample, struct figures *figures)
{
	const struct gcbpf_registry *registry =
		counters_grow(&sample->registry, GCBPF_REGISTRY_BYTES(0));
	size_t types = MIN(registry->summary.types_used, GCBPF_TYPES);
	const struct gcbpf_slot *now = counters_grow(&sample->sums, GCBPF_SLOT_BYTES(types));
	struct gcbpf_slot *counted = counters_grow(&source->counted.sums, GCBPF_SLOT_BYTES(types));

	registry = counters_grow(&sample->registry, GCBPF_REGISTRY_BYTES(types));
	for (int event = 0; (counters->classes & CLASS_CHUNKS) && event < GCBPF_EVENTS; event++)
		for (int size = 0; size < GCBPF_SIZE_CLASSES; size++)
			if (now->sizes[event][size].count)
				counters_take_new(&counted->sizes[event][size],
						  &now->sizes[event][size],
						  &figures_sizes(figures)->classes[event][size]);
	for (size_t type = 0; (counters->classes & CLASS_TYPES) && type < types; type++) {
		struct entry *entry;

		if ((type && !*registry->types[type].text) ||
		    !memcmp(now->types[type], counted->types[type], sizeof(now->types[type])))
			continue;
		entry = counters_entry(figures, TABLE_TYPES, &registry->types[type]);
		for (int event = 0; event < GCBPF_TYPE_EVENTS; event++)
			counters_take_new(&counted->types[type][event], &now->types[type][event],
					  &entry->type[event]);
	}
	g_clear_pointer(&source->counted.registry, g_byte_array_unref);
	source->counted.registry = g_steal_pointer(&sample->registry);
	counters_clear_sample(sample);
}

/* Several libraries can report on one allocator, so its level is their sum. */
static void counters_sum_memory(const struct counters *counters, struct figures *figures)
{
	g_clear_pointer(&figures->tables[TABLE_MEMORY], g_hash_table_unref);
	for (u32 i = 0; (counters->classes & CLASS_CHUNKS) && i < counters->count; i++) {
		const GByteArray *bytes = counters->sources[i].counted.registry;
		const struct gcbpf_registry *registry = bytes ? (const void *)bytes->data : NULL;

		for (u32 at = 0;
		     registry && at < MIN(registry->summary.allocators_used, GCBPF_ALLOCATORS);
		     at++) {
			struct entry *entry =
				counters_entry(figures, TABLE_MEMORY, &registry->allocators[at]);

			for (int kind = 0; kind < MEMORY_KINDS; kind++)
				entry->memory[kind] += registry->memory[at][kind];
		}
	}
}

void counters_apply(struct counters *counters, struct figures *figures)
{
	for (u32 i = 0; i < counters->count; i++)
		if (counters->sources[i].read.registry)
			counters_apply_sample(counters, &counters->sources[i],
					      &counters->sources[i].read, figures);
	counters_sum_memory(counters, figures);
}

void counters_take_piece(struct counters *counters, const struct registry_piece *piece)
{
	struct source *source = counters_find(counters, piece->address);
	GByteArray **bytes;

	if (!source)
		return;
	bytes = piece->of_slots ? &source->folded.sums : &source->folded.registry;
	memcpy((u8 *)counters_grow(bytes, piece->offset + sizeof(piece->words)) + piece->offset,
	       piece->words, sizeof(piece->words));
}

void counters_take_fold(struct counters *counters, u64 address, struct figures *figures)
{
	struct source *source = counters_find(counters, address);

	if (!source)
		return;
	counters_clear_sample(&source->read);
	counters_apply_sample(counters, source, &source->folded, figures);
	counters_sum_memory(counters, figures);
	source->is_closed = true;
}
