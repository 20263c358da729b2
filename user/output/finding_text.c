#include "output/finding_text.h"

#define ADVICE_INDENT 2

static void finding_text_append_rest(GString *out, const struct style *style,
				     const struct findings *findings, u32 first)
{
	g_autoptr(GString) note = g_string_new("also found:");

	for (u32 i = first; i < findings->count; i++)
		g_string_append_printf(note, "%s %s", i > first ? "," : "",
				       findings_kind_name(findings->items[i].kind));
	style_append_line(out, style, TONE_FAINT, ADVICE_INDENT, note->str);
}

void finding_text_append(GString *out, const struct style *style, const struct findings *findings,
			 int lines)
{
	const size_t start = out->len;

	if (findings->all_clear)
		style_append_line(out, style, TONE_PLAIN, 0, findings->all_clear);
	for (u32 i = 0; i < findings->count; i++) {
		const size_t before = out->len;

		style_append_line(out, style, TONE_ALERT, 0, findings->items[i].summary->str);
		style_append_wrapped(out, style, TONE_STRONG, ADVICE_INDENT,
				     findings->items[i].advice->str);
		if (i && !style->is_verbose &&
		    style_count_lines(out->str + start) + (i + 1 < findings->count) > lines) {
			finding_text_append_rest(g_string_truncate(out, before), style, findings,
						 i);
			break;
		}
	}
}
