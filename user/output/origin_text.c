#include "output/origin_text.h"

#include <string.h>

#include "base/array.h"
#include "base/units.h"

#define LABEL_COLUMNS 10
#define BRIEF_COLUMNS 72
#define FEW_CULPRITS 3
#define MANY_CULPRITS 20
#define MOST_STACKS 10
#define CULPRITS_WITH_STACKS 5
#define SLIGHT_SHARE 0.02

static double origin_text_share(const struct origin_list *list, const struct origin_sums *sums)
{
	return (double)origin_list_weight(list->role, sums) /
	       (double)MAX(origin_list_weight(list->role, &list->total), 1);
}

char *origin_text_amount(const struct origin_list *list, const struct origin_sums *sums)
{
	const struct quantity time = units_duration((double)sums->sum_ns);

	if (list->role == ORIGIN_ROLE_EXPLICIT)
		return g_strdup_printf("%s explicit, %s", units_count(sums->count).text, time.text);
	if (list->role == ORIGIN_ROLE_LATE)
		return g_strdup_printf("%s, %s", units_counted(sums->count, "time", "times").text,
				       time.text);
	return g_strdup_printf("%s of %s", units_percent(origin_text_share(list, sums), 1).text,
			       units_counted(list->total.samples, "sample", "samples").text);
}

struct culprit_row {
	const char *label;
	char *amount;
	const struct origin *origin;
};

static void origin_text_add_rows(GArray *rows, const struct style *style,
				 const struct origin_list *list)
{
	static const char *const labels[ORIGIN_ROLES] = {"triggers", "allocates", "allocates",
							 "late"};
	/* They give way to the other sections. */
	const int rounds = list->role == ORIGIN_ROLE_LATE ? 8 : 3;
	const guint most = style->is_verbose  ? MANY_CULPRITS
			   : style->most_rows ? MIN(style->most_rows / rounds + 1, FEW_CULPRITS)
					      : FEW_CULPRITS;

	for (guint i = 0; i < MIN(list->culprits->len, most); i++) {
		const struct culprit *culprit = list->culprits->pdata[i];
		const char *label =
			origin_list_is_unplaced(culprit->origin) ? "automatic" : labels[list->role];

		if (i && !style->is_verbose &&
		    origin_text_share(list, &culprit->sums) < SLIGHT_SHARE)
			return;
		g_array_append_vals(rows,
				    &(struct culprit_row){i ? "" : label,
							  origin_text_amount(list, &culprit->sums),
							  culprit->origin},
				    1);
	}
}

void origin_text_append_culprits(GString *out, const struct style *style,
				 const struct origins *origins)
{
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct culprit_row));
	g_auto(origin_list) allocations = origin_list_of(origins, ORIGIN_ROLE_ALLOCATION);
	int width = 0;

	for (enum origin_role role = 0; origins && role < ORIGIN_ROLES; role++) {
		g_auto(origin_list) list = origin_list_of(origins, role);

		/* Samples of allocation tell the same as automatic triggers do, and better. */
		if (role != ORIGIN_ROLE_AUTOMATIC || !allocations.origins->len)
			origin_text_add_rows(rows, style, &list);
	}
	for (guint i = 0; i < rows->len; i++)
		width = MAX(width, text_width(g_array_index(rows, struct culprit_row, i).amount));
	for (guint i = 0; i < rows->len; i++) {
		const struct culprit_row *row = &g_array_index(rows, struct culprit_row, i);
		g_autofree char *stack = culprit_line(
			row->origin, MAX(style->columns - LABEL_COLUMNS - width - 2, 20));
		g_autoptr(GString) line = g_string_new(NULL);

		text_append_column(line, row->label, LABEL_COLUMNS);
		text_append_column(line, row->amount, -width);
		g_string_append_printf(line, "  %s", stack);
		g_string_append(out, i ? "" : "\n");
		style_append_line(out, style, TONE_PLAIN, 2, line->str);
		g_free(row->amount);
	}
}

/* "4.0 MB of byte[]" for each one, as far as that is known; or NULL. */
static char *origin_text_object(const struct origin *origin)
{
	const char *class = origin->stack ? origin->stack->object_class : "";
	const u64 count = origin->kind == ORIGIN_ALLOCATION ? 1 : origin->sums.count;

	if (!origin->sums.bytes || !count)
		return *class ? g_strdup(class) : NULL;
	return g_strconcat(units_bytes((double)origin->sums.bytes / (double)count).text,
			   *class ? " of " : "", class, NULL);
}

static void origin_text_append_heading(GString *out, const struct style *style,
				       const struct origin_list *list, const struct origin *origin)
{
	static const char *const titles[ORIGIN_ROLES] = {"trigger", "automatic trigger",
							 "allocation", "late thread"};
	g_autofree char *amount = origin_text_amount(list, &origin->sums);
	g_autofree char *object = origin_text_object(origin);
	GPtrArray *phrases = style_new_phrases();

	style_add_phrase(phrases, "%s: %s", titles[list->role], amount);
	if (origin_is_other(origin))
		style_add_phrase(phrases, "stacks that were not kept");
	else if (*origin->name && *origin->cause)
		style_add_phrase(phrases, "%s (%s)", origin->name, origin->cause);
	else if (*origin->name || *origin->cause)
		style_add_phrase(phrases, "%s%s", origin->name, origin->cause);
	if (object)
		style_add_phrase(phrases, "%s", object);
	if (*origin->thread)
		style_add_phrase(phrases, "thread %s", origin->thread);
	g_string_append_c(out, '\n');
	style_append_phrases(out, style, TONE_STRONG, phrases);
}

/* How many outer calls need not be repeated from the stack above. The culprit always is. */
static u32 origin_text_shared(const struct callstack *stack, const struct callstack *above)
{
	const u32 most = above ? MIN(stack->depth - callstack_culprit(stack) - 1, above->depth) : 0;
	u32 shared = 0;

	for (; shared < most; shared++) {
		const struct call *a = &stack->calls[stack->depth - 1 - shared],
				  *b = &above->calls[above->depth - 1 - shared];

		if (a->function != b->function || a->file != b->file || a->line != b->line)
			break;
	}
	return shared > 2 ? shared : 0;
}

static void origin_text_append_calls(GString *out, const struct style *style,
				     const struct callstack *stack, const struct callstack *above)
{
	const u32 culprit = callstack_culprit(stack), shared = origin_text_shared(stack, above);
	g_autoptr(GString) line = g_string_new(NULL);

	for (u32 i = 0; i < stack->depth - shared; i++) {
		const struct call *call = &stack->calls[i];

		g_string_printf(line, "  %s %s", i == culprit ? ">" : " ", call->function);
		if (*call->file)
			g_string_append_printf(line, "  %s", call->file);
		if (*call->file && call->line)
			g_string_append_printf(line, ":%u", call->line);
		style_append_line(out, style, call->is_library ? TONE_FAINT : TONE_PLAIN, 8,
				  line->str);
	}
	g_string_printf(line, "    … and the %u outer calls of the stack above", shared);
	if (shared)
		style_append_line(out, style, TONE_FAINT, 8, line->str);
	if (stack->is_cut)
		style_append_line(out, style, TONE_FAINT, 8, "    … cut here: it has more calls");
}

static bool origin_text_leads_a_culprit(const struct origin_list *list, const struct origin *origin)
{
	for (guint i = 0; i < MIN(list->culprits->len, CULPRITS_WITH_STACKS); i++)
		if (((struct culprit *)list->culprits->pdata[i])->origin == origin)
			return true;
	return false;
}

/* One function can be reached by many paths, which must not crowd out the other top culprits. */
static void origin_text_append_list(GString *out, const struct style *style,
				    const struct origin_list *list)
{
	guint spare = MOST_STACKS - MIN(list->culprits->len, CULPRITS_WITH_STACKS), left_out = 0;
	g_autofree char *amount = NULL, *note = NULL;
	const struct callstack *above = NULL;
	struct origin_sums rest = {0};

	array_for_each(struct origin, origin, list->origins) {
		const bool is_due =
			origin_is_other(origin) || origin_text_leads_a_culprit(list, origin);

		if (!is_due && !spare) {
			origin_add_sums(&rest, &origin->sums);
			left_out++;
			continue;
		}
		spare -= !is_due;
		origin_text_append_heading(out, style, list, origin);
		if (origin->stack && origin->stack->depth)
			origin_text_append_calls(out, style, origin->stack, above);
		above = origin->stack;
	}
	amount = origin_text_amount(list, &rest);
	note = g_strdup_printf("… and %s (%s); see --json",
			       units_counted(left_out, "more stack", "more stacks").text, amount);
	if (left_out)
		style_append_line(g_string_append_c(out, '\n'), style, TONE_FAINT, 2, note);
}

void origin_text_append_stacks(GString *out, const struct style *style,
			       const struct origins *origins)
{
	for (enum origin_role role = 0; origins && role < ORIGIN_ROLES; role++) {
		g_auto(origin_list) list = origin_list_of(origins, role);

		origin_text_append_list(out, style, &list);
	}
}

void origin_text_append_brief(GString *out, const struct origin *origin)
{
	static const char *const labels[ORIGIN_ROLES] = {"explicit", "a sample of who allocates",
							 "allocated by", "late"};
	g_autofree char *stack = NULL, *object = NULL;

	if (!origin)
		return;
	stack = culprit_line(origin, BRIEF_COLUMNS);
	object = origin_text_object(origin);
	g_string_append_printf(out, "  %s: %s",
			       origin_list_is_unplaced(origin) ? "automatic"
							       : labels[origin_list_role(origin)],
			       stack);
	if (object)
		g_string_append_printf(out, ", %s", object);
}
