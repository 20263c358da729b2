#include "report/recovery.h"

#include "findings/overview.h"
#include "output/json.h"

#define INDENT 8

enum fate {
	FATE_GONE,
	FATE_UNJUDGED, /* the later recording could not have shown it */
	FATE_REMAINING,
	FATE_NEW,
	FATES,
};

static enum fate recovery_fate(enum finding_kind kind, const struct findings *before,
			       const struct findings *after)
{
	if (findings_find(after, kind))
		return findings_find(before, kind) ? FATE_REMAINING : FATE_NEW;
	if (!findings_find(before, kind))
		return FATES;
	return after->verdict == VERDICT_UNKNOWN || (after->unjudged >> kind & 1) ? FATE_UNJUDGED
										  : FATE_GONE;
}

/* Calls back for each finding of either side, in the order of the fates. */
static void recovery_each(const struct snapshot *earlier, const struct snapshot *later,
			  void (*call)(void *context, enum fate fate,
				       const struct finding *finding),
			  void *context)
{
	struct findings *before = overview_of(earlier->processes);
	struct findings *after = overview_of(later->processes);

	for (enum fate fate = 0; fate < FATES; fate++) {
		const struct findings *side = fate < FATE_REMAINING ? before : after;

		for (u32 i = 0; i < side->count; i++)
			if (recovery_fate(side->items[i].kind, before, after) == fate)
				call(context, fate, &side->items[i]);
	}
	findings_free(before);
	findings_free(after);
}

struct page_of_text {
	GString *out;
	const struct style *style;
};

static void recovery_append_one(void *context, enum fate fate, const struct finding *finding)
{
	static const char *const labels[FATES] = {"gone", "unsure", "remains", "new"};
	const struct page_of_text *text = context;
	g_autofree char *line =
		g_strdup_printf("%-*s%s%s", INDENT, labels[fate], finding->summary->str,
				fate == FATE_UNJUDGED ? " The second recording cannot tell." : "");

	style_append_line(text->out, text->style, fate < FATE_REMAINING ? TONE_PLAIN : TONE_ALERT,
			  INDENT, line);
}

void recovery_append(GString *out, const struct style *style, const struct snapshot *before,
		     const struct snapshot *after)
{
	recovery_each(before, after, recovery_append_one, &(struct page_of_text){out, style});
}

static void recovery_add_one(void *arrays, enum fate fate, const struct finding *finding)
{
	json_object_array_add(((json_object **)arrays)[fate],
			      json_object_new_string(findings_kind_name(finding->kind)));
}

void recovery_put_json(json_object *object, const struct snapshot *before,
		       const struct snapshot *after)
{
	static const char *const keys[FATES] = {"gone", "unjudged", "remaining", "new"};
	json_object *item = json_put_object(object, "findings"), *arrays[FATES];

	for (enum fate fate = 0; fate < FATES; fate++)
		arrays[fate] = json_put_array(item, keys[fate]);
	recovery_each(before, after, recovery_add_one, arrays);
}
