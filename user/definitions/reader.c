#include "definitions/reader.h"

#include <errno.h>
#include <ini.h>
#include <string.h>

#include "definitions/nearest.h"
#include "definitions/term.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0" /* as text copied from a web page has */
#define HEADING_BYTES 49	  /* inih cuts a longer one */
#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.+-"
#define SECTION_RUNTIME (SECTION_CYCLE + 1)

/* Sets of the kinds of section. */
#define IN_PAUSE (1U << SPAN_PAUSE)
#define IN_CYCLE (1U << SECTION_CYCLE)
#define IN_RUNTIME (1U << SECTION_RUNTIME)
#define IN_SPAN ((1U << SPAN_TYPES) - 1)
#define IN_TIMED (IN_RUNTIME - 1)

enum key {
	KEY_NAME,
	KEY_TITLE,
	KEY_RECOGNISE,
	KEY_RECOGNIZE,
	KEY_EXPLICIT,
	KEY_FUNCTION,
	KEY_BEGIN,
	KEY_STOPPED,
	KEY_END,
	KEY_NAMES,
	KEY_CAUSE,
	KEY_CAUSES,
	KEY_HEAP_BEFORE,
	KEY_HEAP_AFTER,
	KEY_LIVE,
	KEY_COUNT,
	KEY_KEY,
	KEY_WHEN,
	KEY_OPTIONAL,
	KEY_DETAIL,
	KEYS,
};

static const char *const kinds[] = {
	[SPAN_PAUSE] = "pause",	       [SPAN_CONCURRENT] = "concurrent",
	[SPAN_STALL] = "stall",	       [SPAN_OTHER_STOP] = "other_stop",
	[SPAN_PHASE] = "phase",	       [SECTION_CYCLE] = "cycle",
	[SECTION_RUNTIME] = "runtime",
};

static const struct {
	const char *name;
	u32 kinds;
	u32 excludes; /* a set of other keys */
} keys[KEYS] = {
	[KEY_NAME] = {"name", IN_RUNTIME | IN_TIMED},
	[KEY_TITLE] = {"title", IN_RUNTIME},
	[KEY_RECOGNISE] = {"recognise", IN_RUNTIME, 1U << KEY_RECOGNIZE},
	[KEY_RECOGNIZE] = {"recognize", IN_RUNTIME, 1U << KEY_RECOGNISE},
	[KEY_EXPLICIT] = {"explicit", IN_RUNTIME},
	[KEY_FUNCTION] = {"function", IN_TIMED, 1U << KEY_BEGIN | 1U << KEY_END},
	[KEY_BEGIN] = {"begin", IN_TIMED, 1U << KEY_FUNCTION},
	[KEY_STOPPED] = {"stopped", IN_PAUSE, 1U << KEY_KEY},
	[KEY_END] = {"end", IN_TIMED, 1U << KEY_FUNCTION},
	[KEY_NAMES] = {"names", IN_TIMED},
	[KEY_CAUSE] = {"cause", IN_PAUSE | IN_CYCLE},
	[KEY_CAUSES] = {"causes", IN_PAUSE | IN_CYCLE},
	[KEY_HEAP_BEFORE] = {"heap_before", IN_PAUSE | IN_CYCLE},
	[KEY_HEAP_AFTER] = {"heap_after", IN_PAUSE | IN_CYCLE},
	[KEY_LIVE] = {"live", IN_PAUSE | IN_CYCLE},
	[KEY_COUNT] = {"count", IN_TIMED},
	[KEY_KEY] = {"key", IN_SPAN, 1U << KEY_STOPPED},
	[KEY_WHEN] = {"when", IN_SPAN},
	[KEY_OPTIONAL] = {"optional", IN_TIMED},
	[KEY_DETAIL] = {"detail", IN_TIMED},
};

struct reader {
	struct definition *definition;
	const char *rest, *end;
	u32 line;
	u32 heading_line; /* of one that no key has followed yet */
	bool has_runtime;
	u8 kind;
	struct defined_section *section; /* NULL in [runtime] */
	u32 given;			 /* the set of the section's keys so far */
};

static bool reader_check_not_empty(struct reader *reader)
{
	return !reader->heading_line ||
	       definition_fail(reader->definition, reader->heading_line,
			       "this section is empty; fill it in or remove it");
}

static size_t reader_before_comment(const char *line, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (strchr("#;", line[i]) && (!i || g_ascii_isspace(line[i - 1])))
			return i;
	return length;
}

/*
 * inih tells its handler neither the line nor that a section began, so both are noted here. Lines
 * lose their indent, which inih would take for the rest of the value above.
 */
static char *reader_next_line(char *buffer, int size, void *stream)
{
	struct reader *reader = stream;
	const char *start = reader->rest + strspn(reader->rest, " \t\v\f");
	size_t length = strcspn(start, "\r\n");

	if (reader->rest >= reader->end || reader->definition->mistake)
		return NULL;
	reader->rest = start + length + (g_str_has_prefix(start + length, "\r\n") ? 2 : 1);
	reader->rest = MIN(reader->rest, reader->end);
	reader->line++;
	length = reader_before_comment(start, length);
	if (length >= (size_t)size - 1)
		definition_fail(reader->definition, reader->line,
				"a line can have at most %d bytes; shorten a symbol to PREFIX*",
				size - 2);
	if (*start == '[' && strcspn(start + 1, "]\r\n") > HEADING_BYTES)
		definition_fail(reader->definition, reader->line,
				"a heading can have at most %d bytes; give name = \"...\" below it",
				HEADING_BYTES);
	if (*start == '[' && reader_check_not_empty(reader))
		reader->heading_line = reader->line;
	g_snprintf(buffer, size, "%.*s", (int)length, start);
	return reader->definition->mistake ? NULL : buffer;
}

/* In lower case, and with "heap before" and "heap-before" as "heap_before". */
static char *reader_fold(const char *word)
{
	return g_strdelimit(g_ascii_strdown(word, -1), " -", '_');
}

static bool reader_open_section(struct reader *reader, const char *raw_heading)
{
	struct definition *definition = reader->definition;
	char *heading = g_strstrip(definition_own(definition, g_strdup(raw_heading)));
	g_autofree char *folded = reader_fold(heading);
	u32 line = reader->heading_line;
	size_t length = 0;

	for (reader->kind = 0; reader->kind < G_N_ELEMENTS(kinds); reader->kind++) {
		length = strlen(kinds[reader->kind]);
		if (g_str_has_prefix(folded, kinds[reader->kind]) && strchr(" \t", heading[length]))
			break;
	}
	if (reader->kind == G_N_ELEMENTS(kinds))
		return definition_fail(definition, line,
				       "[%s] is not a section; start it with runtime, pause, "
				       "phase, concurrent, stall, other_stop or cycle",
				       heading);
	reader->heading_line = reader->given = 0;
	reader->section = NULL;
	if (reader->kind == SECTION_RUNTIME) {
		if (reader->has_runtime || heading[length])
			return definition_fail(
				definition, line,
				"a file has one [runtime], with name = NAME below it");
		return reader->has_runtime = true;
	}
	reader->section = definition_add_section(definition, reader->kind, line);
	if (reader->section && heading[length])
		reader->section->title = g_strchug(heading + length);
	return reader->section;
}

/* KEYS, with a mistake, if the section cannot have it. */
static enum key reader_find_key(struct reader *reader, const char *name)
{
	g_autofree char *folded = reader_fold(name);
	g_autofree char *advice = NULL;
	struct nearest nearest = {0};

	for (enum key key = 0; key < KEYS; key++) {
		if (!(keys[key].kinds >> reader->kind & 1))
			continue;
		if (!strcmp(keys[key].name, folded))
			return key;
		nearest_consider(&nearest, folded, keys[key].name);
	}
	advice = nearest_describe(&nearest);
	definition_fail(reader->definition, reader->line, "[%s] has no key \"%s\"%s",
			kinds[reader->kind], name, advice);
	return KEYS;
}

static bool reader_set_runtime(enum key key, const struct written *written)
{
	struct definition *definition = written->definition;
	const char *text = definition_own(definition, g_strdup(written->text));

	if (key == KEY_EXPLICIT)
		return term_parse_where(written, &definition->request);
	if (key != KEY_NAME && key != KEY_TITLE)
		return term_parse_where(written, &definition->recognise);
	if (strlen(text) >= NAME_SIZE)
		return definition_fail(definition, written->line, "a %s can have at most %d bytes",
				       keys[key].name, NAME_SIZE - 1);
	if (key == KEY_NAME && text[strspn(text, NAME_CHARACTERS)])
		return definition_fail(definition, written->line,
				       "a runtime's name has only letters, digits and _.+-; give "
				       "\"%s\" as its title",
				       text);
	*(key == KEY_NAME ? &definition->name : &definition->title) = text;
	return true;
}

static bool reader_add_count(struct defined_section *section, const struct written *written)
{
	struct section_count *count = &section->counts[section->count_count];
	char *name = definition_own(written->definition, g_strdup(written->text));
	char *comma = strrchr(name, ',');

	if (!comma || comma == name)
		return definition_fail(written->definition, written->line,
				       "give a name and an operand, as in count = freed, result");
	if (section->count_count == SECTION_COUNTS)
		return definition_fail(written->definition, written->line,
				       "a section can have at most %d counts", SECTION_COUNTS);
	section->count_count++;
	*comma = 0;
	count->name = g_strchomp(name);
	return term_parse_number(
		&(struct written){written->definition, g_strchug(comma + 1), written->line},
		&count->amount);
}

static bool reader_set(struct defined_section *section, enum key key, const struct written *written)
{
	switch (key) {
	case KEY_FUNCTION:
		return term_parse_function(written, section);
	case KEY_BEGIN:
		return term_parse_where(written, &section->begin);
	case KEY_STOPPED:
		return term_parse_where(written, &section->stopped);
	case KEY_END:
		return term_parse_where(written, &section->end);
	case KEY_NAME:
		return term_parse_name(written, &section->name);
	case KEY_NAMES:
		return term_parse_labels(written, &section->names);
	case KEY_CAUSE:
		return term_parse_name(written, &section->cause);
	case KEY_CAUSES:
		return term_parse_labels(written, &section->causes);
	case KEY_HEAP_BEFORE:
		return term_parse_number(written, &section->heap_before);
	case KEY_HEAP_AFTER:
		return term_parse_number(written, &section->heap_after);
	case KEY_LIVE:
		return term_parse_number(written, &section->live);
	case KEY_KEY:
		return term_parse_number(written, &section->key);
	case KEY_WHEN:
		return term_parse_condition(written, &section->when);
	case KEY_OPTIONAL:
		return term_parse_flag(written, &section->is_optional);
	case KEY_DETAIL:
		return term_parse_flag(written, &section->is_detail);
	default:
		return reader_add_count(section, written);
	}
}

static bool reader_take_key(struct reader *reader, const char *name, const char *value)
{
	g_autofree char *text = g_strdup(value);
	const struct written written = {reader->definition, text, reader->line};
	enum key key = reader_find_key(reader, name);
	u32 clashes;

	if (key == KEYS)
		return false;
	/* Quotes mean something only where they tell fixed text from an operand. */
	if (!reader->section || (key != KEY_NAME && key != KEY_CAUSE))
		g_strstrip(g_strdelimit(text, "\"", ' '));
	clashes = reader->given & (keys[key].excludes | (key == KEY_COUNT ? 0 : 1U << key));
	reader->given |= 1U << key;
	if (clashes)
		return definition_fail(reader->definition, reader->line,
				       "this section has %s already; remove it or this line",
				       keys[g_bit_nth_lsf(clashes, -1)].name);
	if (!*text)
		return definition_fail(reader->definition, reader->line, "%s needs a value",
				       keys[key].name);
	return reader->section ? reader_set(reader->section, key, &written)
			       : reader_set_runtime(key, &written);
}

static int reader_on_key(void *user, const char *heading, const char *name, const char *value)
{
	struct reader *reader = user;

	if (reader->heading_line && !reader_open_section(reader, heading))
		return false;
	if (!reader->section && !reader->has_runtime)
		return definition_fail(reader->definition, reader->line,
				       "%s is in no section; put [runtime] or [pause] above it",
				       name);
	return reader_take_key(reader, name, value);
}

static void reader_name_after_file(struct definition *definition)
{
	char *name = definition_own(definition, g_path_get_basename(definition->path));
	char *dot = strrchr(name, '.');

	if (dot && dot != name)
		*dot = 0;
	name[strnlen(name, NAME_SIZE - 1)] = 0;
	definition->name = g_strcanon(name, NAME_CHARACTERS, '_');
}

static void reader_parse_text(struct definition *definition, const char *raw, size_t size)
{
	g_autoptr(GString) text = g_string_new_len(raw, (gssize)size);
	struct reader reader;
	int bad_line;

	g_string_replace(text, BYTE_ORDER_MARK, "", 0);
	g_string_replace(text, NO_BREAK_SPACE, " ", 0);
	reader = (struct reader){definition, text->str, text->str + text->len};
	bad_line = ini_parse_stream(reader_next_line, &reader, reader_on_key, &reader);
	/* inih goes on past a line that it cannot split, and later mistakes may follow from it. */
	if (bad_line > 0 && (!definition->mistake || (u32)bad_line < reader.line)) {
		definition->mistake = NULL;
		definition_fail(definition, bad_line,
				"expected [SECTION], KEY = VALUE, or a comment after #");
	}
	reader_check_not_empty(&reader);
	definition_check(definition);
}

struct definition *reader_parse(const char *path, const char *text, size_t size)
{
	struct definition *definition = definition_new(path);

	reader_name_after_file(definition);
	if (size > READER_FILE_BYTES)
		definition_fail(definition, 0, "a definition can have at most %lu KB; is it one?",
				READER_FILE_BYTES / 1024);
	else if (memchr(text, 0, size))
		definition_fail(definition, 0, "it is not UTF-8 text; save it as that");
	else
		reader_parse_text(definition, text, size);
	return definition;
}

struct definition *reader_read(const char *path)
{
	g_autofree char *text = g_malloc(READER_FILE_BYTES + 1);
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(text, 1, READER_FILE_BYTES + 1, file) : 0;
	int error = !file || ferror(file) ? errno : 0;
	struct definition *definition =
		error ? definition_new(path) : reader_parse(path, text, size);

	if (error)
		definition_fail(definition, 0, "cannot read it: %s", g_strerror(error));
	if (file)
		fclose(file);
	return definition;
}
