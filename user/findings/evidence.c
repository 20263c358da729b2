#include "findings/evidence.h"

#include <string.h>

#include "findings/adviser.h"

#define COSTLY_WAITING 0.05 /* of the time, paused or stalled */
#define COSTLY_CPU 0.1
#define COSTLY_WAIT_NS (100 * NS_PER_MS) /* of 1 request in 100 */
#define USABLE_MEMORY 0.9
#define LEAST_GROWTH 1.5

REGISTERED(adviser);

static const struct adviser *evidence_adviser(const char *runtime)
{
	static const struct adviser none;

	registry_for_each(adviser, adviser)
		if (!strcmp(adviser->runtime, runtime))
			return adviser;
	return &none;
}

static u64 evidence_room(const struct vitals *vitals)
{
	const u64 usable = (u64)((double)vitals->memory_limit * USABLE_MEMORY);
	const u64 of_host = (u64)((double)vitals->host_available * USABLE_MEMORY);

	return vitals->memory_limit ? MIN(of_host, usable - MIN(usable, vitals->rss)) : of_host;
}

struct evidence evidence_of(const struct process *process, const struct figures *figures)
{
	const char *version = process->description + strcspn(process->description, "0123456789");
	const struct cost cost = cost_of(figures);
	struct evidence evidence = {
		.process = process,
		.figures = figures,
		.vitals = &process->vitals,
		.adviser = evidence_adviser(process->runtime),
		.cost = cost,
		.severity = cost_severity(&cost),
		.seconds = (double)cost.observed_ns / NS_PER_SECOND,
		.live = live_heap_of(process),
		.room = evidence_room(&process->vitals),
	};
	char *end;

	evidence.is_costly = cost.paused_share + cost.stalled_share >= COSTLY_WAITING ||
			     evidence.severity >= COSTLY_CPU ||
			     cost.wait_ns[WAIT_P99] >= COSTLY_WAIT_NS;
	evidence.major = g_ascii_strtoull(version, &end, 10);
	evidence.minor = *end == '.' ? g_ascii_strtoull(end + 1, NULL, 10) : 0;
	return evidence;
}

static bool evidence_matches(const char *const patterns[ADVISER_CAUSES], const char *name)
{
	for (int i = 0; i < ADVISER_CAUSES && patterns[i]; i++)
		if (g_pattern_match_simple(patterns[i], name))
			return true;
	return false;
}

static struct cycles evidence_sum(const struct evidence *evidence,
				  const char *const patterns[ADVISER_CAUSES])
{
	g_autoptr(GPtrArray) entries = figures_entries(evidence->figures, TABLE_CYCLES);
	struct cycles cycles = {0};
	u64 all_ns = 0;

	array_for_each(struct entry, entry, entries) {
		all_ns += entry->cycles.sum_ns;
		if (evidence_matches(patterns, entry->name)) {
			cycles.count += entry->cycles.count;
			cycles.sum_ns += entry->cycles.sum_ns;
		}
	}
	cycles.part = (double)cycles.sum_ns / (double)MAX(all_ns, 1);
	return cycles;
}

struct cycles evidence_cycles(const struct evidence *evidence, const char *pattern)
{
	return evidence_sum(evidence, (const char *[ADVISER_CAUSES]){pattern});
}

struct cycles evidence_cycles_of(const struct evidence *evidence, enum finding_kind kind)
{
	return evidence_sum(evidence, evidence->adviser->kinds[kind].causes);
}

static u64 evidence_sum_spans(const struct span *parent, const char *pattern)
{
	u64 ns = 0;

	array_for_each(struct span, span, parent->children)
		if (span->type != SPAN_OTHER_STOP)
			ns += g_pattern_match_simple(pattern, span->name)
				      ? span->stats.sum_ns
				      : evidence_sum_spans(span, pattern);
	return ns;
}

u64 evidence_span_ns(const struct evidence *evidence, const char *pattern)
{
	return evidence_sum_spans(evidence->figures->spans, pattern);
}

const struct origin *evidence_trigger(const struct evidence *evidence, enum finding_kind kind)
{
	g_autoptr(GPtrArray) triggers = origins_ranked(evidence->figures->origins, ORIGIN_TRIGGER);

	array_for_each(struct origin, trigger, triggers) {
		g_autofree char *name = g_strdup_printf("%s (%s)", trigger->name, trigger->cause);

		if (evidence_matches(evidence->adviser->kinds[kind].causes, name) ||
		    (kind == FINDING_EXPLICIT && trigger->is_explicit))
			return trigger;
	}
	return NULL;
}

s64 evidence_setting(const struct evidence *evidence, const char *name, s64 otherwise)
{
	const struct setting *setting = vitals_find(evidence->vitals, name);

	return setting ? setting->value : otherwise;
}

u64 evidence_fit(const struct evidence *evidence, u64 now, u64 wanted)
{
	const u64 most = now + evidence->room;
	u64 step = MEGABYTE, size;

	while (step * 8 < MIN(wanted, most) && step < G_MAXUINT64 / 16)
		step *= 2;
	size = MIN((wanted + step - 1) / step, most / step) * step;
	return (double)size >= (double)now * LEAST_GROWTH ? size : 0;
}
