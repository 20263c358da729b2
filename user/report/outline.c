#include "report/outline.h"

#include "base/array.h"
#include "model/culprit.h"
#include "model/group.h"

/* Merging bounds the number of stacks, so this bounds the output. */
#define MOST_SERVICES 16

static void outline_make_up(struct outline *outline, const char *function)
{
	outline->calls[outline->depth++] = (struct call){function, "", .is_library = true};
}

void outline_fill(struct outline *outline, const struct origin *origin)
{
	const struct callstack *stack = origin->stack;

	outline->depth = 0;
	if (!stack || !stack->depth) {
		g_autofree char *line = culprit_line(origin, TEXT_SIZE);

		text_clean_into(outline->text, sizeof(outline->text), line, G_MAXSIZE);
		outline_make_up(outline, outline->text);
		return;
	}
	g_snprintf(outline->text, sizeof(outline->text), "new %s", stack->object_class);
	if (*stack->object_class)
		outline_make_up(outline, outline->text);
	for (u32 i = 0; i < stack->depth; i++)
		outline->calls[outline->depth++] = stack->calls[i];
	if (stack->is_cut)
		outline_make_up(outline, "(outer calls cut)");
}

static void outline_visit(const char *service, const struct figures *figures, enum origin_kind kind,
			  outline_visitor *visit, void *context)
{
	g_autoptr(GPtrArray) ranked = origins_ranked(figures->origins, kind);
	struct outline outline;

	array_for_each(struct origin, origin, ranked) {
		outline_fill(&outline, origin);
		visit(context, service, origin, &outline);
	}
}

void outline_each(const struct analysis *analysis, enum origin_kind kind, outline_visitor *visit,
		  void *context)
{
	g_autoptr(GPtrArray) services = group_by_service(analysis->snapshot->processes, true);

	if (services->len == 1 || services->len > MOST_SERVICES) {
		outline_visit(NULL, &analysis->merged->total, kind, visit, context);
		return;
	}
	array_for_each(struct group, service, services)
		outline_visit(snapshot_service(service->worst), &service->figures, kind, visit,
			      context);
}
