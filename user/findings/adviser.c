#include "findings/adviser.h"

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
	const struct callstack *stack = origin ? origin->stack : NULL;
	const struct call *call =
		stack && stack->depth ? &stack->calls[callstack_culprit(stack)] : NULL;

	if (call && *call->file && call->line)
		finding_say(finding, "The costliest caller is %s (%s:%u).", call->function,
			    call->file, call->line);
	else if (call)
		finding_say(finding, "The costliest caller is %s.", call->function);
}
