#include "decode/counters.h"

#include <string.h>

#include "base/clock.h"
#include "base/ticks.h"
#include "decode/open_pause.h"
#include "resolve/hook.h"
#include "resolve/sampler.h"

struct source {
	u64 address;
	bool is_absolute, is_closed;
	bool is_being_read;		/* and has not been replaced since that began */
	struct counters_sample counted; /* up to here, it is in the figures */
	struct counters_sample read, folded;
};

struct counters {
	u32 pid;
	unsigned int classes;
	struct job *reading;
	struct open_pause open_pause;
	u64 since_ticks; /* a pause that began before is not taken to be open */
	u32 count;
	struct source sources[PROCESS_REGISTRIES];
};

struct read_job {
	struct job job;
	struct counters *counters;
	counters_done *done;
	u64 started_ns;
	u32 pid;
	u64 since_ticks;
	struct open_pause open_pause;
	u64 addresses[PROCESS_REGISTRIES];
	struct counters_sample samples[PROCESS_REGISTRIES];
};

void counters_clear_sample(struct counters_sample *sample)
{
	g_free(sample->registry.data);
	g_free(sample->sums.data);
	*sample = (struct counters_sample){0};
}

static void counters_move_sample(struct counters_sample *to, struct counters_sample *from)
{
	counters_clear_sample(to);
	*to = *from;
	*from = (struct counters_sample){0};
}

/* Makes it at least that long, with zeros. */
static void *counters_grow(struct counters_bytes *bytes, size_t size)
{
	if (size > bytes->size) {
		bytes->data = g_realloc(bytes->data, size);
		memset(bytes->data + bytes->size, 0, size - bytes->size);
		bytes->size = size;
	}
	return bytes->data;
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
	if (!counters)
		return;
	workers_cancel(counters->reading);
	for (u32 i = 0; i < counters->count; i++)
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

struct counters_sample counters_read_sample(u32 pid, u64 address)
{
	struct counters_sample sample = {0};
	g_autofree u64 *slot = NULL;
	struct gcbpf_summary summary;
	size_t types, size;
	bool is_whole;
	u64 *sums;

	if (!sampler_read(pid, address, &summary, sizeof(summary)) ||
	    summary.magic != GCBPF_MAGIC || (!summary.slots_used && !summary.allocators_used))
		return sample;
	types = MIN(summary.types_used, GCBPF_TYPES);
	size = GCBPF_REGISTRY_BYTES(types);
	is_whole = sampler_read(pid, address, counters_grow(&sample.registry, size), size);
	size = GCBPF_SLOT_BYTES(types);
	sums = counters_grow(&sample.sums, size);
	slot = g_malloc(size);
	for (u32 i = 0; is_whole && i < MIN(summary.slots_used, GCBPF_SLOTS); i++) {
		is_whole = sampler_read(pid, summary.slots + i * sizeof(struct gcbpf_slot), slot,
					size);
		for (size_t word = 0; is_whole && word < size / sizeof(u64); word++)
			sums[word] += slot[word];
	}
	if (!is_whole)
		counters_clear_sample(&sample);
	return sample;
}

static void counters_run_read(struct job *job)
{
	struct read_job *read = (struct read_job *)job;

	for (int i = 0; i < PROCESS_REGISTRIES; i++) {
		if (!read->addresses[i])
			continue;
		read->samples[i] = counters_read_sample(read->pid, read->addresses[i]);
		open_pause_read(read->pid, read->addresses[i], read->since_ticks,
				&read->open_pause);
	}
}

static void counters_on_read(struct job *job)
{
	struct read_job *read = (struct read_job *)job;
	struct counters *counters = read->counters;

	for (u32 i = 0; i < counters->count; i++)
		if (counters->sources[i].is_being_read)
			counters_move_sample(&counters->sources[i].read, &read->samples[i]);
	counters->open_pause = read->open_pause;
	counters->reading = NULL;
	read->done(job->context, read->started_ns);
}

static void counters_clear_read(struct job *job)
{
	for (int i = 0; i < PROCESS_REGISTRIES; i++)
		counters_clear_sample(&((struct read_job *)job)->samples[i]);
}

bool counters_read(struct counters *counters, struct workers *workers, u32 owner,
		   u64 watched_since_ns, counters_done *done, void *context)
{
	struct read_job read = {{counters_run_read, NULL, counters_on_read, NULL,
				 counters_clear_read, owner, context},
				counters,
				done,
				clock_now_ns(),
				counters->pid};

	if (counters->reading)
		return false;
	if (!counters->since_ticks)
		counters->since_ticks = ticks_at(watched_since_ns);
	read.since_ticks = counters->since_ticks;
	for (u32 i = 0; i < counters->count; i++) {
		struct source *source = &counters->sources[i];

		source->is_being_read = !source->is_closed;
		read.addresses[i] = source->is_closed ? 0 : source->address;
	}
	counters->reading = workers_submit_routine(workers, g_memdup2(&read, sizeof(read)));
	return true;
}

void counters_adopt(struct counters *counters, u64 address, struct counters_sample *so_far)
{
	struct source *source =
		counters_find(counters, address) ? NULL : counters_add(counters, address);

	if (source)
		counters_move_sample(&source->counted, so_far);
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
				  struct counters_sample *sample, struct figures *figures)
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
	g_free(source->counted.registry.data);
	source->counted.registry = sample->registry;
	sample->registry.data = NULL;
	counters_clear_sample(sample);
}

/* Several libraries can report on one allocator, so its level is their sum. */
static void counters_sum_memory(const struct counters *counters, struct figures *figures)
{
	g_clear_pointer(&figures->tables[TABLE_MEMORY], g_hash_table_unref);
	for (u32 i = 0; (counters->classes & CLASS_CHUNKS) && i < counters->count; i++) {
		const struct gcbpf_registry *registry =
			(const void *)counters->sources[i].counted.registry.data;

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

const struct open_pause *counters_open_pause(const struct counters *counters)
{
	return &counters->open_pause;
}

void counters_forget_open_pause(struct counters *counters)
{
	counters->open_pause.ns = 0;
	counters->since_ticks = ticks_now();
}

void counters_apply(struct counters *counters, struct figures *figures)
{
	for (u32 i = 0; i < counters->count; i++)
		if (counters->sources[i].read.registry.data)
			counters_apply_sample(counters, &counters->sources[i],
					      &counters->sources[i].read, figures);
	counters_sum_memory(counters, figures);
}

void counters_take_piece(struct counters *counters, const struct registry_piece *piece)
{
	struct source *source = counters_find(counters, piece->address);
	struct counters_bytes *bytes;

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
	source->is_being_read = false;
}
