#include "output/table.h"

#include <string.h>

#include "base/text.h"

#define MOST_COLUMNS 12
#define GAP 2
#define NARROWEST_NAME 18

GPtrArray *table_new(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
}

void table_add(GPtrArray *table, const char *const *cells)
{
	g_ptr_array_add(table, g_strdupv((char **)cells));
}

void table_append(GString *out, const struct style *style, const GPtrArray *table)
{
	const guint most = style->most_rows ? (guint)style->most_rows + 1 : table->len;
	const guint rows = table->len > most + 1 ? most : table->len;
	int widths[MOST_COLUMNS] = {0}, numbers_width = 0, columns = 1;

	if (table->len < 2)
		return;
	for (guint row = 0; row < rows; row++) {
		char **cells = table->pdata[row];

		for (int i = 0; i < MOST_COLUMNS && cells[i]; i++)
			widths[i] = MAX(widths[i], text_width(cells[i]) + (i ? GAP : 0));
	}
	while (columns < MOST_COLUMNS && widths[columns] &&
	       MIN(widths[0], NARROWEST_NAME) + numbers_width + widths[columns] <= style->columns)
		numbers_width += widths[columns++];
	widths[0] = MIN(MAX(widths[0], NARROWEST_NAME), style->columns - numbers_width);
	g_string_append_c(out, '\n');
	for (guint row = 0; row < rows; row++) {
		g_autoptr(GString) line = g_string_new(NULL);
		char **cells = table->pdata[row];
		const char *second = ((char **)table->pdata[0])[1];
		const bool is_heading = !row || (second && *second && !g_strcmp0(cells[1], second));
		const enum tone tone = is_heading ? TONE_FAINT : TONE_PLAIN;
		const bool is_long = text_width(cells[0]) > widths[0];

		/* A name that is too long has a line of its own. */
		if (is_long)
			style_append_line(out, style, tone, (int)strspn(cells[0], " ") + GAP,
					  cells[0]);
		for (int i = 0; i < columns && cells[i]; i++)
			text_append_column(line, i || !is_long ? cells[i] : "",
					   i ? -widths[i] : widths[i]);
		style_append(out, style, tone, "%s", g_strchomp(line->str));
		g_string_append_c(out, '\n');
	}
	if (rows < table->len) {
		style_append(out, style, TONE_FAINT, "… and %u more", table->len - rows);
		g_string_append_c(out, '\n');
	}
}
