#include "targets/sample.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/task.h"
#include "decode/heaps.h"
#include "resolve/runtime.h"
#include "resolve/sampler.h"
#include "scope/limits.h"

/*
 * What a runtime has counted since the last read is lost when it exits. So a new process is also
 * read between drains, each time that it is one part in this older.
 */
#define AGE_PARTS 32
#define SOONEST_NS (10 * NS_PER_MS)
#define LATEST_NS NS_PER_SECOND
/* In a wide scope. Limits take a dozen files, so with many processes they last longer still. */
#define LIMIT_LASTS_NS (30 * NS_PER_SECOND)
#define LIMIT_READS_APART_NS (250 * NS_PER_MS)
#define LEAST_RUNNING 0.01

struct sample {
	struct target *target;
	struct instance *instance;
	struct process *process;
	void (*read_runtime)(struct sampler *sampler);
	struct sampler *sampler; /* NULL while a job has it */
	struct job *job;
	struct event *early;
	u64 since_ns, limit_read_ns;
	u64 cpu_ns, gc_cpu_ns; /* as last read */
	bool has_gc_cpu, was_read;
	struct quota quota;
};

struct sample_job {
	struct job job;
	struct sampler *sampler;
	void (*read_runtime)(struct sampler *sampler);
	bool reads_limit;
	struct quota quota;
	u64 asked_ns, cpu_ns, throttled_ns;
	counters_done *done;
	void *context;
};

/* 0 if it is gone. */
static u64 sample_read_cpu(u32 pid)
{
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid((pid_t)pid, &clock) || clock_gettime(clock, &used))
		return 0;
	return used.tv_sec * NS_PER_SECOND + used.tv_nsec;
}

static u64 sample_read_resident(u32 thread)
{
	g_autofree char *pages = procfs_read(thread, "statm");

	return pages ? strtoull(pages + strcspn(pages, " "), NULL, 10) : 0;
}

static void sample_run(struct job *job)
{
	struct sample_job *read = (struct sample_job *)job;
	struct sampler *sampler = read->sampler;
	u64 resident = sample_read_resident(sampler->pid);

	if (!resident)
		resident = sample_read_resident(task_find_live(sampler->pid));
	/* One that is ending keeps its last figures. */
	if (!resident)
		return;
	sampler->vitals.rss = resident * sysconf(_SC_PAGESIZE);
	if (read->reads_limit)
		limits_read(sampler->pid, &sampler->vitals, &read->quota);
	read->throttled_ns = limits_throttled_ns(&read->quota);
	if (read->read_runtime)
		read->read_runtime(sampler);
	read->cpu_ns = sample_read_cpu(sampler->pid);
}

static void sample_take_cpu(struct sample *sample, u64 cpu_ns)
{
	sample->process->recent.process_cpu_ns += cpu_ns - MIN(sample->cpu_ns, cpu_ns);
	sample->cpu_ns = MAX(sample->cpu_ns, cpu_ns);
}

static void sample_add_gc_cpu(struct figures *figures, u64 ns, double running_share)
{
	figures->gc_cpu_ns += ns;
	if (running_share > 0)
		figures->gc_queued_ns +=
			(u64)((double)ns * (1 / MAX(running_share, LEAST_RUNNING) - 1));
}

static void sample_take_parameters(struct sample *sample, const struct walk_parameters *parameters)
{
	struct walk_parameters *known = &sample->instance->source->parameters;

	if (!memcmp(known, parameters, sizeof(*known)))
		return;
	*known = *parameters;
	kernel_set_walk_parameters(sample->target->targets->config.kernel, sample->target->pid,
				   known);
}

static void sample_on_read(struct job *job)
{
	struct sample_job *read = (struct sample_job *)job;
	struct sample *sample = job->context;
	const struct targets_config *config = &sample->target->targets->config;
	struct process *process = sample->process;
	const struct sampler *sampler = sample->sampler = g_steal_pointer(&read->sampler);
	const u64 wait_ns = MAX((clock_now_ns() - sample->since_ns) / AGE_PARTS, SOONEST_NS);
	const struct timeval wait = clock_timeval(wait_ns);

	sample->job = NULL;
	if (!sampler->is_stopped)
		sample->instance->stopped_since_ns = 0;
	else if (!sample->was_read)
		sample->instance->stopped_since_ns = clock_now_ns();
	if (!sample->was_read)
		config->changed(config->context);
	sample->was_read = true;
	process->vitals = sampler->vitals;
	sample_take_cpu(sample, read->cpu_ns);
	sample->quota = read->quota;
	process->recent.throttled_ns += read->throttled_ns;
	sample_take_parameters(sample, &sampler->parameters);
	if (sampler->tells_gc_cpu) {
		if (sample->has_gc_cpu && sampler->gc_cpu_ns > sample->gc_cpu_ns)
			sample_add_gc_cpu(&process->recent, sampler->gc_cpu_ns - sample->gc_cpu_ns,
					  sampler->running_share);
		sample->gc_cpu_ns = MAX(sample->gc_cpu_ns, sampler->gc_cpu_ns);
		sample->has_gc_cpu = process->recent.tells_gc_cpu = true;
	}
	if (sampler->live_objects)
		heaps_take_row(sample->instance,
			       &(struct live_row){.kinds[LIVE_OBJECTS] = {clock_now_ns(),
									  sampler->live_objects}});
	if (sample->early && wait_ns < LATEST_NS &&
	    (sampler->is_starting || !scope_is_wide(config->scope)))
		event_add(sample->early, &wait);
	if (read->done)
		read->done(read->context, read->asked_ns);
}

static void sample_clear_job(struct job *job)
{
	sampler_free(((struct sample_job *)job)->sampler);
}

static bool sample_start(struct sample *sample, counters_done *done, void *context)
{
	const struct targets_config *config = &sample->target->targets->config;
	struct sample_job *running = (struct sample_job *)sample->job;
	struct sample_job read = {{sample_run, NULL, sample_on_read, NULL, sample_clear_job,
				   sample->target->uid, sample},
				  sample->sampler,
				  sample->read_runtime,
				  .quota = sample->quota,
				  .asked_ns = clock_now_ns(),
				  .done = done,
				  .context = context};

	/* A read between drains that has only just begun serves this drain too. */
	if (running && done && !running->done && read.asked_ns - running->asked_ns < LATEST_NS) {
		running->done = done;
		running->context = context;
		running->asked_ns = read.asked_ns;
		return true;
	}
	if (running)
		return false;
	read.reads_limit =
		!sample->limit_read_ns ||
		read.asked_ns - sample->limit_read_ns >
			MAX(LIMIT_LASTS_NS, g_hash_table_size(sample->target->targets->live) *
						    LIMIT_READS_APART_NS) ||
		(done && !scope_is_wide(config->scope));
	if (read.reads_limit)
		sample->limit_read_ns = read.asked_ns;
	if (sample->read_runtime)
		kernel_read_variables(config->kernel, sample->target->pid, read.sampler->variables);
	sample->sampler = NULL;
	sample->job = workers_submit_routine(config->workers, g_memdup2(&read, sizeof(read)));
	return true;
}

static void sample_on_early(evutil_socket_t fd, short what, void *sample)
{
	(void)fd, (void)what;
	sample_start(sample, NULL, NULL);
}

void sample_stop(struct instance *instance)
{
	struct sample *sample = g_steal_pointer(&instance->sample);

	if (!sample)
		return;
	workers_cancel(sample->job);
	g_clear_pointer(&sample->early, event_free);
	sampler_free(sample->sampler);
	g_free(sample);
}

void sample_follow(struct target *target, struct instance *instance,
		   const struct plan_runtime *planned, u64 bias)
{
	const struct targets_config *config = &target->targets->config;
	struct sample *sample = g_new(struct sample, 1);

	*sample = (struct sample){target,
				  instance,
				  instance->process,
				  runtime_at(planned->index)->sample,
				  g_new0(struct sampler, 1),
				  .since_ns = clock_now_ns(),
				  .cpu_ns = instance->sample ? instance->sample->cpu_ns
							     : sample_read_cpu(target->pid)};
	sample->sampler->pid = target->pid;
	sample->sampler->bias = bias;
	memcpy(sample->sampler->facts, planned->facts, sizeof(planned->facts));
	*instance->source = (struct naming_source){target->pid, bias};
	memcpy(instance->source->facts, planned->facts, sizeof(planned->facts));
	if (sample->read_runtime)
		sample->early = evtimer_new(config->loop, sample_on_early, sample);
	sample_stop(instance);
	instance->sample = sample;
	sample_start(sample, NULL, NULL);
}

u32 sample_read(struct target *target, counters_done *done, void *context)
{
	u32 started = 0;

	array_for_each(struct instance, instance, target->instances)
		started += instance->sample && sample_start(instance->sample, done, context);
	return started;
}

bool sample_is_awaited(const struct target *target)
{
	array_for_each(struct instance, instance, target->instances)
		if (instance->sample && instance->sample->read_runtime &&
		    !instance->sample->was_read &&
		    clock_now_ns() - instance->sample->since_ns < LATEST_NS)
			return true;
	return false;
}

void sample_end(struct target *target, u64 cpu_ns)
{
	array_for_each(struct instance, instance, target->instances) {
		/* It was gone before it could be read. */
		if (!instance->sample)
			instance->process->recent.process_cpu_ns += cpu_ns;
		else
			sample_take_cpu(instance->sample, cpu_ns);
		sample_stop(instance);
	}
}
