#include "output/style.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"

#define WIDEST_COLUMNS 120

bool style_can_redraw(int fd)
{
	return isatty(fd) && g_strcmp0(getenv("TERM"), "dumb");
}

struct style style_for(int fd)
{
	const char *no_colour = getenv("NO_COLOR");
	struct style style = {.columns = STYLE_COLUMNS};
	struct winsize size;

	if (!ioctl(fd, TIOCGWINSZ, &size) && size.ws_col)
		style.columns = MIN(size.ws_col, WIDEST_COLUMNS);
	style.colour = style_can_redraw(fd) && !(no_colour && *no_colour);
	return style;
}

void style_append(GString *out, const struct style *style, enum tone tone, const char *format, ...)
{
	static const char *const codes[] = {"", "\033[1m", "\033[2m", "\033[36m", "\033[33m"};
	va_list arguments;

	if (style->colour)
		g_string_append(out, codes[tone]);
	va_start(arguments, format);
	g_string_append_vprintf(out, format, arguments);
	va_end(arguments);
	if (style->colour && tone)
		g_string_append(out, "\033[m");
}

void style_append_wrapped(GString *out, const struct style *style, enum tone tone, int indent,
			  const char *text)
{
	g_auto(GStrv) words = g_strsplit(text, " ", 0);
	g_autoptr(GString) line = g_string_new(NULL);

	for (char **word = words; *word; word++) {
		g_string_append_printf(line, "%s%s", line->len ? " " : "", *word);
		if (word[1] &&
		    indent + text_width(line->str) + 1 + text_width(word[1]) <= style->columns)
			continue;
		g_string_append_printf(out, "%*s", indent, "");
		style_append(out, style, tone, "%s", line->str);
		g_string_append_c(out, '\n');
		g_string_truncate(line, 0);
	}
}

void style_append_bar(GString *out, const struct style *style, double fraction, int columns)
{
	static const char *const parts[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
	int eighths = MAX((int)(fraction * columns * 8 + 0.5), fraction > 0);
	g_autoptr(GString) bar = g_string_new(NULL);

	for (int i = 0; i < eighths / 8; i++)
		g_string_append(bar, "█");
	style_append(out, style, TONE_BAR, "%s%s", bar->str, parts[eighths % 8]);
}
