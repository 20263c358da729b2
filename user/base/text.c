#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static bool text_is_plain(gunichar character)
{
	GUnicodeType type;

	if (character < 0x80)
		return character >= ' ' && character != 0x7f;
	if (!g_unichar_validate(character))
		return false;
	type = g_unichar_type(character);
	return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT &&
	       type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *text_clean(const char *raw, size_t limit)
{
	const char *end = raw + (limit == G_MAXSIZE ? strlen(raw) : strnlen(raw, limit));
	GString *clean = g_string_sized_new(end - raw);

	while (raw < end) {
		gunichar character = g_utf8_get_char_validated(raw, end - raw);

		if (text_is_plain(character)) {
			g_string_append_unichar(clean, character);
			raw = g_utf8_next_char(raw);
		} else {
			g_string_append_printf(clean, "\\x%02x", (u8)*raw++);
		}
	}
	return g_string_free(clean, false);
}

void text_clean_into(char *buffer, size_t size, const char *raw, size_t limit)
{
	g_autofree char *clean = text_clean(raw, limit);
	const char *end;

	g_strlcpy(buffer, clean, size);
	g_utf8_validate(buffer, -1, &end);
	buffer[end - buffer] = '\0';
}

int text_character_width(const char *at)
{
	gunichar character;

	if ((u8)*at < 0x80)
		return 1;
	character = g_utf8_get_char(at);
	return g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
}

int text_width(const char *text)
{
	int width = 0;

	for (; *text; text = g_utf8_next_char(text))
		width += text_character_width(text);
	return width;
}

static void text_append_spaces(GString *out, int count)
{
	const size_t at = out->len;

	memset(g_string_set_size(out, at + count)->str + at, ' ', count);
}

void text_append_column(GString *out, const char *text, int columns)
{
	int spare = abs(columns) - text_width(text);
	const char *end = text;

	if (spare >= 0) {
		text_append_spaces(out, columns < 0 ? spare : 0);
		g_string_append(out, text);
		text_append_spaces(out, columns < 0 ? 0 : spare);
		return;
	}
	if (!columns)
		return;
	for (spare = abs(columns) - 1; text_character_width(end) <= spare;
	     end = g_utf8_next_char(end))
		spare -= text_character_width(end);
	g_string_append_printf(out, "%.*s…%*s", (int)(end - text), text, spare, "");
}
