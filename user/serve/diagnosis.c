#include "serve/diagnosis.h"

#include "base/array.h"

#define MINUTE_NS (60 * NS_PER_SECOND)
/* A new service is judged each time that it is one part in this older, and later at this pace. */
#define AGE_PARTS 4
#define PACE_NS (10 * NS_PER_SECOND)

static void diagnosis_free_minute(struct figures *figures)
{
	figures_release(figures);
	g_free(figures);
}

void diagnosis_release(struct diagnosis *diagnosis)
{
	g_clear_pointer(&diagnosis->minutes[0], diagnosis_free_minute);
	g_clear_pointer(&diagnosis->minutes[1], diagnosis_free_minute);
}

/* The one whose heap and settings stand for all. A leak or a full heap shows in the largest. */
static const struct process *diagnosis_subject(const GPtrArray *processes)
{
	const struct process *subject = NULL;

	array_for_each(struct process, process, processes) {
		if (!process->exited && process->open_pause.ns)
			return process;
		if (!subject || subject->exited ||
		    (!process->exited && process->vitals.rss > subject->vitals.rss))
			subject = process;
	}
	return subject;
}

static void diagnosis_judge(struct diagnosis *diagnosis, const struct process *subject)
{
	struct findings *findings;
	struct figures window;

	figures_init(&window);
	for (int i = 1; i >= 0; i--)
		if (diagnosis->minutes[i])
			figures_merge(&window, diagnosis->minutes[i]);
	findings = findings_of(subject, &window);
	diagnosis->found = 0;
	for (u32 i = 0; i < findings->count; i++)
		diagnosis->found |= 1U << findings->items[i].kind;
	diagnosis->ever_found |= diagnosis->found;
	findings_free(findings);
	figures_release(&window);
}

void diagnosis_take(struct diagnosis *diagnosis, const GPtrArray *processes, u64 idle_ns,
		    u64 now_ns)
{
	const struct process *subject = diagnosis_subject(processes);
	struct figures **minutes = diagnosis->minutes;

	if (!subject) {
		diagnosis_release(diagnosis);
		diagnosis->found = 0;
		return;
	}
	if (!minutes[0] || diagnosis->minute != now_ns / MINUTE_NS) {
		diagnosis->minute = now_ns / MINUTE_NS;
		g_clear_pointer(&minutes[1], diagnosis_free_minute);
		minutes[1] = minutes[0];
		figures_init(minutes[0] = g_new(struct figures, 1));
	}
	array_for_each(struct process, process, processes)
		figures_merge(minutes[0], &process->recent);
	minutes[0]->idle_ns += idle_ns;
	if (now_ns < diagnosis->judge_at_ns)
		return;
	diagnosis->judge_at_ns = now_ns + MIN(subject->total.observed_ns / AGE_PARTS, PACE_NS);
	diagnosis_judge(diagnosis, subject);
}
