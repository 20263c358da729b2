#include "output/headline.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/units.h"
#include "model/live.h"

static double headline_weight(const struct cost *cost, enum burden burden)
{
	const struct cost cpu = {cost->observed_ns, .gc_cpu_ns = cost->gc_cpu_ns,
				 .gc_cpu_share = cost->gc_cpu_share};

	/* GC CPU includes that of the pauses and stalls, so it leads only by a wide margin. */
	if (burden == BURDEN_CPU)
		return cost_severity(&cpu) / 2;
	return burden == BURDEN_PAUSES ? cost->stopped_share : cost->stalled_share;
}

enum burden headline_burden(const struct cost *cost)
{
	enum burden most = BURDEN_PAUSES;

	for (enum burden burden = BURDEN_STALLS; burden < BURDENS; burden++)
		if (headline_weight(cost, burden) > headline_weight(cost, most))
			most = burden;
	return most;
}

struct title headline_title(const struct group *group)
{
	const char *service = snapshot_service(group->worst);
	bool is_one_service = true, has_summed = false;
	struct title title;

	if (group->processes->len == 1)
		return snapshot_title(group->worst);
	array_for_each(struct process, process, group->processes) {
		is_one_service &= !strcmp(snapshot_service(process), service);
		has_summed |= !process->pid;
	}
	g_snprintf(title.text, sizeof(title.text), "%s%sall %s%s processes",
		   is_one_service ? service : "", is_one_service ? ", " : "",
		   units_count(group->processes->len).text, has_summed ? "+" : "");
	return title;
}

static void headline_add_burden(GPtrArray *phrases, const struct cost *cost, enum burden burden)
{
	const struct quantity cpu = units_duration((double)cost->gc_cpu_ns);

	if (burden == BURDEN_PAUSES && cost->open_ns)
		style_add_phrase(phrases,
				 "paused %s of wall time, with the pause that has not ended",
				 units_percent(cost->stopped_share, 1).text);
	else if (burden == BURDEN_PAUSES && cost->paused_ns)
		style_add_phrase(phrases, "paused %s of wall time",
				 units_percent(cost->paused_share, 1).text);
	else if (burden == BURDEN_STALLS && cost->stalled_ns)
		style_add_phrase(phrases, "stalled %s (wall, summed over threads)",
				 units_duration((double)cost->stalled_ns).text);
	else if (burden == BURDEN_CPU && cost->gc_cpu_ns && cost->process_cpu_ns)
		style_add_phrase(phrases, "GC CPU %s, %s of the process's %s", cpu.text,
				 units_percent(cost->gc_cpu_share, 1).text,
				 units_duration((double)cost->process_cpu_ns).text);
	else if (burden == BURDEN_CPU && cost->gc_cpu_ns)
		style_add_phrase(phrases, "GC CPU %s", cpu.text);
}

GPtrArray *headline_cost(const struct group *group)
{
	const enum burden most = headline_burden(&group->cost);
	GPtrArray *phrases = style_new_phrases();

	headline_add_burden(phrases, &group->cost, most);
	for (enum burden burden = 0; burden < BURDENS; burden++)
		if (burden != most)
			headline_add_burden(phrases, &group->cost, burden);
	return phrases;
}

GPtrArray *headline_wait(const struct cost *cost)
{
	static const char *const odds[WAITS] = {"10", "100", "1,000"};
	const enum wait first = cost->wait_ns[WAIT_P99] >= 1 ? WAIT_P99 : WAIT_P999;
	const struct quantity leading = units_duration(cost->wait_ns[first]);
	GPtrArray *phrases = style_new_phrases();

	if (cost->wait_ns[first] < 1 || cost->open_ns)
		return phrases;
	style_add_phrase(phrases, "1 request in %s waits %s or more%s", odds[first], leading.text,
			 headline_burden(cost) == BURDEN_STALLS ? " for a pause" : "");
	for (enum wait wait = 0; wait < WAITS; wait++) {
		const struct quantity other = units_duration(cost->wait_ns[wait]);

		if (cost->wait_ns[wait] >= 1 && strcmp(other.text, leading.text) != 0)
			style_add_phrase(phrases, "1 in %s: %s", odds[wait], other.text);
	}
	return phrases;
}

GPtrArray *headline_worst(const struct group *group, bool of_totals)
{
	const struct cost cost = cost_of(of_totals ? &group->worst->total : &group->worst->recent);
	GPtrArray *phrases = style_new_phrases();

	if (group->processes->len == 1 || !cost_severity(&cost))
		return phrases;
	style_add_phrase(phrases, "worst: %s", snapshot_title(group->worst).text);
	headline_add_burden(phrases, &cost, headline_burden(&cost));
	if (group->idle)
		style_add_phrase(phrases, "%s idle, not in the shares",
				 units_count(group->idle).text);
	return phrases;
}

static void headline_add_heap(GPtrArray *phrases, const struct process *process)
{
	const struct live_heap live = live_heap_of(process);
	const struct vitals *vitals = &process->vitals;
	const bool is_part = live.is_known && !live.is_objects && vitals->heap_limit;
	g_autoptr(GString) limit = g_string_new(units_bytes((double)vitals->heap_limit).text);
	g_autoptr(GString) trend = g_string_new(live.has_trend ? ", steady" : "");

	if (*vitals->limit_setting)
		g_string_append_printf(limit, " (%s)", vitals->limit_setting);
	if (live.has_trend && !live.is_steady)
		g_string_printf(trend, ", %s %s/s",
				live.growth_per_second > 0 ? "growing" : "shrinking",
				live_quantity(&live, fabs(live.growth_per_second)).text);
	if (live.has_trend)
		g_string_append_printf(trend, " over %s",
				       units_duration((double)live.seen_ns).text);
	if (live.is_known)
		style_add_phrase(phrases, "live heap %s%s%s%s%s", live.is_floor ? "≤ " : "",
				 live_quantity(&live, (double)live.amount).text,
				 is_part ? " of " : "", is_part ? limit->str : "", trend->str);
	if (vitals->heap_limit && !is_part)
		style_add_phrase(phrases, "heap limit %s", limit->str);
}

static GPtrArray *headline_memory(const struct process *process)
{
	const struct vitals *vitals = &process->vitals;
	GPtrArray *phrases = style_new_phrases();

	headline_add_heap(phrases, process);
	if (vitals->rss && vitals->memory_limit)
		style_add_phrase(phrases, "RSS %s of %s (cgroup)",
				 units_bytes((double)vitals->rss).text,
				 units_bytes((double)vitals->memory_limit).text);
	else if (vitals->rss)
		style_add_phrase(phrases, "RSS %s", units_bytes((double)vitals->rss).text);
	return phrases;
}

static GPtrArray *headline_settings(const struct vitals *vitals)
{
	GPtrArray *phrases = style_new_phrases();

	for (u32 i = 0; i < vitals->setting_count; i++) {
		const struct setting *setting = &vitals->settings[i];

		if (setting->unit == SETTING_BYTES)
			style_add_phrase(phrases, "%s %s", setting->name,
					 units_bytes((double)setting->value).text);
		else if (setting->unit == SETTING_THOUSANDTHS)
			style_add_phrase(phrases, "%s %g", setting->name,
					 (double)setting->value / 1000);
		else
			style_add_phrase(phrases, "%s %" G_GINT64_FORMAT, setting->name,
					 setting->value);
	}
	return phrases;
}

static GPtrArray *headline_identity(const struct group *group, bool of_totals)
{
	const struct process *worst = group->worst;
	GPtrArray *phrases = style_new_phrases();
	bool is_one_runtime = true, exited = true;
	u64 observed_ns = 0;

	array_for_each(struct process, process, group->processes) {
		observed_ns = MAX(observed_ns,
				  (of_totals ? &process->total : &process->recent)->observed_ns);
		is_one_runtime &= !strcmp(process->runtime, worst->runtime);
		exited &= process->exited;
	}
	style_add_phrase(phrases, "%s", headline_title(group).text);
	if (is_one_runtime)
		style_add_phrase(phrases, "%s%s%s", worst->description,
				 *worst->vitals.collector ? ", " : "", worst->vitals.collector);
	style_add_phrase(phrases, "%s%s", of_totals ? "" : "last ",
			 units_duration((double)observed_ns).text);
	if (exited)
		style_add_phrase(phrases, "%s", snapshot_ending(worst));
	return phrases;
}

void headline_append(GString *out, const struct style *style, const struct group *group,
		     bool of_totals)
{
	const bool is_one = group->processes->len == 1;
	GPtrArray *memory = headline_memory(group->worst);

	style_append_phrases(out, style, TONE_STRONG, headline_identity(group, of_totals));
	style_append_phrases(out, style, TONE_STRONG, headline_cost(group));
	style_append_phrases(out, style, TONE_PLAIN, headline_wait(&group->cost));
	style_append_phrases(out, style, TONE_PLAIN, headline_worst(group, of_totals));
	if (!is_one && memory->len)
		g_ptr_array_insert(memory, 0, g_strdup_printf("PID %u", group->worst->pid));
	style_append_phrases(out, style, TONE_PLAIN, memory);
	if (style->is_verbose && is_one)
		style_append_phrases(out, style, TONE_PLAIN,
				     headline_settings(&group->worst->vitals));
}
