#include "base/say.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

static bool erase_first;

G_GNUC_PRINTF(2, 0) static void say_line(const char *prefix, const char *format, va_list arguments)
{
	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	g_autofree char *line = text_clean(raw, G_MAXSIZE);

	fprintf(stderr, "%s%s%s\n", erase_first ? "\r\033[J" : "", prefix, line);
}

void say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say_line("", format, arguments);
	va_end(arguments);
}

bool say_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say_line("gcbpf: ", format, arguments);
	va_end(arguments);
	return false;
}

void say_usage_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say_line("gcbpf: ", format, arguments);
	va_end(arguments);
	exit(EXIT_USAGE);
}

void say_over_view(bool erase)
{
	erase_first = erase;
}
