#include "findings/adviser.h"

#include "base/units.h"

static void G_GNUC_PRINTF(2, 0) finding_add(GString *text, const char *format, va_list arguments)
{
	g_string_append_vprintf(g_string_append(text, text->len ? " " : ""), format, arguments);
}

void finding_say(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	finding_add(finding->summary, format, arguments);
	va_end(arguments);
}

void finding_advise(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	finding_add(finding->advice, format, arguments);
	va_end(arguments);
}

void finding_advise_only(struct finding *finding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	finding_add(g_string_truncate(finding->advice, 0), format, arguments);
	va_end(arguments);
}

void finding_name_caller(struct finding *finding, const struct origin *origin)
{
	g_autofree char *place = origin && origin->stack ? evidence_place(origin) : NULL;

	if (place)
		finding_say(finding, "The costliest is %s.", place);
}

void finding_advise_more_memory(const struct evidence *evidence, struct finding *finding,
				const char *setting)
{
	const struct vitals *vitals = evidence->vitals;

	if (vitals->memory_limit)
		finding_advise_only(
			finding,
			"Hold and allocate less, or raise the cgroup's memory limit (now %s) "
			"and then %s.",
			units_bytes((double)vitals->memory_limit).text, setting);
	else
		finding_advise_only(
			finding,
			"Hold and allocate less, or raise %s where there is memory for it.",
			setting);
}
