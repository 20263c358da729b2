#include "report/changes.h"

#include <string.h>

#include "base/array.h"
#include "base/units.h"
#include "model/group.h"

/* Settings are round, so "1 GB". */
static struct quantity changes_bytes(u64 bytes)
{
	struct quantity text = bytes ? units_bytes((double)bytes) : (struct quantity){"no limit"};
	char *zero = strstr(text.text, ".0 ");

	if (zero)
		memmove(zero, zero + 2, strlen(zero + 2) + 1);
	return text;
}

static struct quantity changes_setting(const struct setting *setting)
{
	struct quantity text = {"unset"};

	if (setting && setting->unit == SETTING_BYTES && setting->value > 0)
		return changes_bytes(setting->value);
	if (setting && setting->unit == SETTING_THOUSANDTHS)
		g_snprintf(text.text, sizeof(text.text), "%g", (double)setting->value / 1000);
	else if (setting)
		g_snprintf(text.text, sizeof(text.text), "%lld", (long long)setting->value);
	return text;
}

static void changes_add(GPtrArray *changes, const char *name, const char *before, const char *after)
{
	if (strcmp(before, after) != 0)
		g_ptr_array_add(changes,
				g_strconcat(name, *name ? " " : "", before, " → ", after, NULL));
}

static char *changes_collector(const struct vitals *vitals)
{
	return g_strconcat(vitals->collector, *vitals->collector ? ", " : "",
			   changes_bytes(vitals->heap_limit).text, NULL);
}

static void changes_add_vitals(GPtrArray *changes, const struct vitals *before,
			       const struct vitals *after)
{
	g_autofree char *was = changes_collector(before), *is = changes_collector(after);
	const struct vitals *sides[] = {before, after};

	changes_add(changes, "", was, is);
	for (int side = 0; side < 2; side++) {
		for (u32 i = 0; i < sides[side]->setting_count; i++) {
			const char *name = sides[side]->settings[i].name;
			const struct setting *old = vitals_find(before, name),
					     *new = vitals_find(after, name);

			/* Another collector has other settings, and the limit has been shown. */
			if ((side && old) || !strcmp(name, sides[side]->limit_setting) ||
			    (!(old && new) && strcmp(before->collector, after->collector) != 0))
				continue;
			changes_add(changes, name, changes_setting(old).text,
				    changes_setting(new).text);
		}
	}
}

/* The worst process of the service that `like` is of, or else of the costliest. */
static const struct process *changes_subject(const struct snapshot *snapshot,
					     const struct process *like)
{
	g_autoptr(GPtrArray) groups = group_by_service(snapshot->processes, true);

	array_for_each(struct group, group, groups)
		if (like && !strcmp(snapshot_service(group->worst), snapshot_service(like)))
			return group->worst;
	return groups->len ? ((struct group *)groups->pdata[0])->worst : NULL;
}

static bool changes_are_known(const struct vitals *vitals)
{
	return *vitals->collector || vitals->heap_limit || vitals->setting_count;
}

GPtrArray *changes_between(const struct snapshot *before, const struct snapshot *after)
{
	const struct process *new = changes_subject(after, NULL),
			     *old = changes_subject(before, new);
	GPtrArray *changes = g_ptr_array_new_with_free_func(g_free);

	if (!old || !new)
		return changes;
	if (changes_are_known(&old->vitals) && changes_are_known(&new->vitals))
		changes_add_vitals(changes, &old->vitals, &new->vitals);
	if (old->vitals.rss && new->vitals.rss)
		changes_add(changes, "cgroup", changes_bytes(old->vitals.memory_limit).text,
			    changes_bytes(new->vitals.memory_limit).text);
	changes_add(changes, "", old->description, new->description);
	return changes;
}
