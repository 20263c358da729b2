#include "report/budget.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/say.h"
#include "model/group.h"

#define EXAMPLE "paused=5%,wait=50ms,cpu=20%,stalled=1%"

static double budget_parse_limit(enum metric metric, const char *text)
{
	double fraction;
	u64 ns;

	if (metric == METRIC_WAIT) {
		if (!units_parse_duration(text, 0, &ns))
			say_usage_error("--budget: wait needs a time such as 50ms, not \"%s\"",
					text);
		return (double)ns;
	}
	/* A bare 0.05 could mean two things. Stalls are summed over threads, so can pass 100%. */
	if (!g_str_has_suffix(text, "%") || !metric_parse_percent(text, &fraction) ||
	    (fraction > 1 && metric != METRIC_STALLED))
		say_usage_error("--budget: %s needs a percentage such as 5%%, not \"%s\"",
				metric_name(metric), text);
	return fraction;
}

void budget_parse(struct budget *budget, const char *text)
{
	g_auto(GStrv) items = g_strsplit(*text ? text : ",", ",", 0);

	for (char **item = items; *item; item++) {
		char *limit = strchr(*item, '=');
		enum metric metric;

		if (!limit)
			say_usage_error(
				"--budget: \"%s\" is not NAME=LIMIT; give a list such as %s", *item,
				EXAMPLE);
		*limit++ = '\0';
		metric = metric_named(g_strstrip(*item));
		if (!(COST_METRICS >> metric & 1))
			say_usage_error(
				"--budget: \"%s\" is not one of paused, wait, cpu and stalled",
				*item);
		if (budget->chosen >> metric & 1)
			say_usage_error("--budget: %s is given twice", metric_name(metric));
		budget->chosen |= 1U << metric;
		budget->limits[metric] = budget_parse_limit(metric, g_strstrip(limit));
	}
}

static struct quantity budget_show(enum metric metric, double value)
{
	return metric == METRIC_WAIT ? units_duration(value) : units_percent(value, 1);
}

/* NAN if it is not known. */
static double budget_value(const struct group *group, enum metric metric)
{
	const struct cost *cost = &group->cost;

	if (!cost->observed_ns || figures_are_unreliable(&group->figures))
		return NAN;
	if (metric != METRIC_CPU)
		return metric_of_cost(metric, cost, group->worst->tells_pauses);
	return cost->has_gc_cpu && (cost->process_cpu_ns || !cost->gc_cpu_ns) ? cost->gc_cpu_share
									      : NAN;
}

static json_object *budget_check(struct budget *budget, const struct group *group,
				 enum metric metric, GString *unknown)
{
	const double value = budget_value(group, metric), limit = budget->limits[metric];
	const char *service = snapshot_service(group->worst);
	json_object *check = json_object_new_object();

	json_put_text(check, "service", service);
	json_put_number(check, "worst_pid", group->worst->pid);
	json_put_text(check, "name", metric_name(metric));
	json_put_real(check, "limit", limit);
	json_put_real(check, "value", value);
	if (isnan(value))
		g_string_append_printf(unknown, "Cannot tell: %s is not known for %s.\n",
				       metric_name(metric), service);
	if (!(value > limit))
		return check;
	json_put_real(check, "over_by", value - limit);
	g_string_append_printf(budget->verdict, "Over budget: %s is %s in %s, %s over %s",
			       metric_name(metric), budget_show(metric, value).text, service,
			       budget_show(metric, value - limit).text,
			       budget_show(metric, limit).text);
	if (group->processes->len > 1)
		g_string_append_printf(budget->verdict, "; worst in %s",
				       snapshot_title(group->worst).text);
	g_string_append(budget->verdict, ".\n");
	return check;
}

void budget_judge(struct budget *budget, const struct analysis *analysis)
{
	static const char *const outcomes[] = {"passed", "over", "unknown"};
	g_autoptr(GPtrArray) groups = group_by_service(analysis->snapshot->processes, true);
	g_autoptr(GString) unknown = g_string_new(NULL);
	json_object *checks;

	budget->verdict = g_string_new(NULL);
	budget->json = json_object_new_object();
	checks = json_put_array(budget->json, "checks");
	analysis_append_gaps(unknown, analysis);
	if (!unknown->len && !groups->len)
		g_string_append(unknown, "no process was recorded.");
	if (unknown->len)
		g_string_append_c(g_string_prepend(unknown, "Cannot tell: "), '\n');
	array_for_each(struct group, group, groups)
		for (int metric = 0; metric < METRICS; metric++)
			if (budget->chosen >> metric & 1)
				json_object_array_add(checks,
						      budget_check(budget, group, metric, unknown));
	if (budget->verdict->len)
		budget->outcome = OUTCOME_WORSE;
	else if (unknown->len)
		budget->outcome = OUTCOME_TOO_FEW;
	g_string_append(budget->verdict, budget->outcome ? unknown->str : "Within budget.\n");
	g_string_truncate(budget->verdict, budget->verdict->len - 1);
	json_put_text(budget->json, "outcome", outcomes[budget->outcome]);
	json_put_text(budget->json, "verdict", budget->verdict->str);
}

void budget_release(struct budget *budget)
{
	if (budget->verdict)
		g_string_free(budget->verdict, true);
	json_object_put(budget->json);
}
