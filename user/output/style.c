#include "output/style.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"

#define WIDEST_COLUMNS 120

bool style_can_redraw(int fd)
{
	return isatty(fd) && g_strcmp0(getenv("TERM"), "dumb");
}

struct style style_for(int fd)
{
	const char *no_colour = getenv("NO_COLOR");
	struct style style = {.columns = STYLE_COLUMNS, .lines = STYLE_LINES};
	struct winsize size;

	if (!ioctl(fd, TIOCGWINSZ, &size) && size.ws_col) {
		style.columns = MIN(size.ws_col, WIDEST_COLUMNS);
		style.lines = MAX(size.ws_row - 1, STYLE_LINES);
	}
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

void style_append_line(GString *out, const struct style *style, enum tone tone, int indent,
		       const char *text)
{
	for (int margin = 0; *text; margin = MIN(indent, style->columns / 2)) {
		const char *end = text + strspn(text, " "), *space = NULL;

		for (int width = margin + (int)(end - text); *end;
		     end = g_utf8_find_next_char(end, NULL)) {
			space = *end == ' ' && end[-1] != ' ' ? end : space;
			width += text_character_width(end);
			if (width > style->columns && end > text)
				break;
		}
		end = *end && space ? space : end;
		style_append(out, style, tone, "%*s%.*s", margin, "", (int)(end - text), text);
		g_string_append_c(out, '\n');
		text = end + strspn(end, " ");
	}
}

GPtrArray *style_new_phrases(void)
{
	return g_ptr_array_new_with_free_func(g_free);
}

void style_add_phrase(GPtrArray *phrases, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_ptr_array_add(phrases, g_strdup_vprintf(format, arguments));
	va_end(arguments);
}

void style_append_phrases(GString *out, const struct style *style, enum tone tone,
			  GPtrArray *phrases)
{
	int width = style->columns;

	array_for_each(char, phrase, phrases) {
		width += text_width(" · ") + text_width(phrase);
		if (width <= style->columns) {
			g_string_append_printf(g_string_truncate(out, out->len - 1), " · %s\n",
					       phrase);
			continue;
		}
		style_append_line(out, style, tone, 2, phrase);
		width = text_width(phrase);
		tone = TONE_PLAIN;
	}
	g_ptr_array_unref(phrases);
}

int style_count_lines(const char *text)
{
	int lines = 0;

	for (; (text = strchr(text, '\n')); text++)
		lines++;
	return lines;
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
