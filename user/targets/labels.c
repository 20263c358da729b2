#include "targets/labels.h"

#include "base/array.h"
#include "base/clock.h"

#define RETRY_NS (200 * NS_PER_MS)

struct labels_job {
	struct job job;
	u32 pid;
	struct service_names names;
};

void labels_apply(const struct target *target, struct process *process)
{
	const struct service_names *names = target->names;

	if (!names)
		return;
	g_free(process->service);
	process->service = text_clean(names->service, NAME_SIZE);
	process->service_is_given = names->is_given;
	process->kubernetes = names->kubernetes;
	process->awaits_names = names->is_unsettled;
}

static void labels_run(struct job *job)
{
	struct labels_job *read = (struct labels_job *)job;

	service_read_names(read->pid, &read->names);
}

static void labels_on_read(struct job *job)
{
	struct target *target = job->context;

	target->names_job = NULL;
	labels_take(target, &((struct labels_job *)job)->names);
}

static void labels_on_due(evutil_socket_t fd, short what, void *context)
{
	struct target *target = context;
	const struct labels_job read = {
		{labels_run, .done = labels_on_read, .owner = target->uid, .context = target},
		target->pid};

	(void)fd, (void)what;
	target->names_job =
		workers_submit(target->targets->config.workers, g_memdup2(&read, sizeof(read)));
}

void labels_take(struct target *target, const struct service_names *names)
{
	const struct timeval retry = clock_timeval(RETRY_NS);

	if (!*names->service)
		return;
	labels_forget(target);
	target->names = g_memdup2(names, sizeof(*names));
	/* A runtime that it ran before an exec keeps the names that it had. */
	array_for_each(struct instance, instance, target->instances)
		if (instance->process->awaits_names)
			labels_apply(target, instance->process);
	if (!names->is_unsettled)
		return;
	target->names_due = evtimer_new(target->targets->config.loop, labels_on_due, target);
	event_add(target->names_due, &retry);
}

void labels_forget(struct target *target)
{
	workers_cancel(g_steal_pointer(&target->names_job));
	g_clear_pointer(&target->names_due, event_free);
	g_clear_pointer(&target->names, g_free);
}
