#include "report/growth.h"

#include <math.h>

#include "base/array.h"
#include "base/units.h"
#include "model/cost.h"
#include "model/origin_list.h"
#include "output/json.h"
#include "output/origin_json.h"
#include "output/table.h"

#define MOST_OF_A_ROLE 3
#define LEAST_RATIO 1.25 /* two runs differ by about this much */
#define LEAST_SHARE 0.02
#define ERRORS 3 /* many culprits are compared, so two would be passed by chance */
#define NUMBER_COLUMNS 31

/* Rates are of origin_list_weight(), in each second. */
struct growth {
	enum origin_role role;
	const struct origin *origin;
	double before, after;
	u64 samples_before, samples_after;
};

static double growth_rate(const struct origin_list *list, const struct origin_sums *sums,
			  const struct cost *cost)
{
	return (double)origin_list_weight(list->role, sums) * NS_PER_SECOND /
	       (double)MAX(cost->observed_ns, 1);
}

/* Samples come at random. Explicit calls are all seen, so a new one is no chance. */
static bool growth_is_sure(const struct growth *growth)
{
	const double error =
		sqrt(growth->before * growth->before / (double)MAX(growth->samples_before, 1) +
		     growth->after * growth->after / (double)MAX(growth->samples_after, 1));

	return growth->after > growth->before * LEAST_RATIO &&
	       (growth->after - growth->before > ERRORS * error ||
		(growth->role == ORIGIN_ROLE_EXPLICIT && !growth->samples_before));
}

static int growth_compare(const void *left, const void *right)
{
	const struct growth *a = left, *b = right;
	const double more = (b->after - b->before) - (a->after - a->before);

	return (more > 0) - (more < 0);
}

/* Against a recording that was made without stacks, every one would look new. */
static bool growth_can_tell(const struct figures *before, const struct origin_list *earlier)
{
	if (earlier->role == ORIGIN_ROLE_ALLOCATION)
		return earlier->origins->len;
	return before->origins || !before->spans->children->len;
}

static void growth_add_role(GArray *all, enum origin_role role, const struct figures *before,
			    const struct figures *after)
{
	g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct growth));
	g_auto(origin_list) earlier = origin_list_of(before->origins, role);
	g_auto(origin_list) later = origin_list_of(after->origins, role);
	const struct cost costs[] = {cost_of(before), cost_of(after)};

	if (!growth_can_tell(before, &earlier))
		return;
	array_for_each(struct culprit, culprit, earlier.culprits)
		g_hash_table_insert(known, culprit_key(culprit->origin), culprit);
	array_for_each(struct culprit, culprit, later.culprits) {
		g_autofree char *key = culprit_key(culprit->origin);
		const struct culprit *was = g_hash_table_lookup(known, key);
		const struct growth growth = {role,
					      culprit->origin,
					      was ? growth_rate(&earlier, &was->sums, costs) : 0,
					      growth_rate(&later, &culprit->sums, costs + 1),
					      was ? was->sums.samples : 0,
					      culprit->sums.samples};

		if (growth_is_sure(&growth) &&
		    growth.after - growth.before >=
			    LEAST_SHARE * growth_rate(&later, &later.total, costs + 1))
			g_array_append_val(found, growth);
	}
	g_array_sort(found, growth_compare);
	g_array_append_vals(all, found->data, MIN(found->len, MOST_OF_A_ROLE));
}

static GArray *growth_between(const struct figures *before, const struct figures *after)
{
	GArray *all = g_array_new(false, false, sizeof(struct growth));

	for (enum origin_role role = 0; role < ORIGIN_ROLES; role++)
		growth_add_role(all, role, before, after);
	return all;
}

static struct quantity growth_show(enum origin_role role, double rate)
{
	struct quantity count = {"-"};

	if (rate > 0 && role == ORIGIN_ROLE_AUTOMATIC)
		g_snprintf(count.text, sizeof(count.text), "%.*f", (rate < 100) + (rate < 1), rate);
	else if (rate > 0)
		return role == ORIGIN_ROLE_ALLOCATION ? units_bytes(rate) : units_duration(rate);
	return count;
}

void growth_append(GString *out, const struct style *style, const struct figures *before,
		   const struct figures *after)
{
	static const char *const headings[ORIGIN_ROLES] = {
		"explicit triggers that grew (GC time a second)",
		"automatic triggers that grew (times a second)",
		"allocations that grew (a second)",
		"late threads that grew (wait a second)",
	};
	g_autoptr(GArray) all = growth_between(before, after);
	g_autoptr(GPtrArray) table = table_new();

	for (guint i = 0; i < all->len; i++) {
		const struct growth *growth = &g_array_index(all, struct growth, i);
		g_autofree char *line =
			culprit_line(growth->origin, MAX(style->columns - NUMBER_COLUMNS, 20));
		g_autofree char *samples =
			g_strdup_printf("%s → %s", units_rough((double)growth->samples_before).text,
					units_rough((double)growth->samples_after).text);

		if (!i || growth[-1].role != growth->role)
			TABLE_ADD(table, headings[growth->role], "before", "after", "samples");
		TABLE_ADD(table, line, growth_show(growth->role, growth->before).text,
			  growth_show(growth->role, growth->after).text, samples);
	}
	table_append(out, style, table);
}

json_object *growth_json(const struct figures *before, const struct figures *after)
{
	g_autoptr(GArray) all = growth_between(before, after);
	json_object *list = json_object_new_array();

	for (guint i = 0; i < all->len; i++) {
		const struct growth *growth = &g_array_index(all, struct growth, i);
		json_object *item = json_object_new_object();

		json_put_text(item, "kind", origin_list_role_name(growth->role));
		json_put_real(item, "before", growth->before);
		json_put_real(item, "after", growth->after);
		json_put_number(item, "samples_before", growth->samples_before);
		json_put_number(item, "samples_after", growth->samples_after);
		origin_json_add_stack(item, growth->origin->stack);
		if (!growth->origin->stack)
			json_put_text(item, "thread", growth->origin->thread);
		json_object_array_add(list, item);
	}
	return list;
}
