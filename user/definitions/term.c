#include "definitions/term.h"

#include <errno.h>
#include <string.h>

#include "resolve/registers.h"

#define RETURN_SUFFIX "%return"
#define SYMBOL_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.$"
#define PROBE_ARGUMENTS 12

static bool term_fail(const struct written *written, const char *what)
{
	return definition_fail(written->definition, written->line, "\"%s\" is not %s",
			       written->text, what);
}

static char *term_copy(const struct written *written, const char *text, size_t length)
{
	return definition_own(written->definition, g_strndup(text, length));
}

/* Heap::collect becomes _ZN4Heap7collect*, which its overloads all start with. */
static char *term_mangle(const char *name)
{
	g_auto(GStrv) parts = g_strsplit(name, "::", 0);
	GString *pattern = g_string_new("_ZN");

	for (char **part = parts; *part; part++)
		g_string_append_printf(pattern, "%zu%s", strlen(*part), *part);
	g_string_append_c(pattern, '*');
	return g_string_free(pattern, false);
}

bool term_parse_where(const struct written *written, struct where *where)
{
	const char *text = written->text;
	bool is_return = g_str_has_suffix(text, RETURN_SUFFIX);
	char *name = term_copy(written, text, strlen(text) - is_return * strlen(RETURN_SUFFIX));
	const char *method = strstr(name, ".(*"); /* as in Go's main.(*Heap).collect */
	const char *star = strchr(method ? method + strlen(".(*") : name, '*');

	if (!*name || strpbrk(name, " \t\n%\",") || star == name || (star && star[1]))
		return term_fail(written, "a place; give FUNCTION, FUNCTION%return or "
					  "PROVIDER:PROBE");
	if (strstr(name, "::"))
		name = definition_own(written->definition, term_mangle(name));
	*where = (struct where){term_copy(written, text, strlen(text)), name, strchr(name, ':'),
				is_return, written->line};
	if (where->is_probe && is_return)
		return term_fail(written, "a place, since a probe has no return");
	return true;
}

bool term_parse_function(const struct written *written, struct defined_section *section)
{
	if (!term_parse_where(written, &section->begin))
		return false;
	if (section->begin.is_probe || section->begin.is_return)
		return term_fail(written, "a function; give it as a begin or an end");
	section->end = section->begin;
	section->end.is_return = true;
	return true;
}

/* Each term_take_ moves `at` past what it names, and past any space after that. */
static bool term_take(const char **at, const char *token)
{
	if (g_ascii_strncasecmp(*at, token, strlen(token)) != 0)
		return false;
	*at += strlen(token);
	*at += strspn(*at, " \t");
	return true;
}

static bool term_take_integer(const char **at, s64 least, s64 most, s64 *number)
{
	char *end;

	errno = 0;
	*number = g_ascii_strtoll(*at, &end, g_ascii_strncasecmp(*at, "0x", 2) ? 10 : 16);
	if (end == *at || errno || *number < least || *number > most)
		return false;
	*at = end + strspn(end, " \t");
	return true;
}

static const char *term_take_word(const struct written *written, const char **at)
{
	const char *word = term_copy(written, *at, strspn(*at, SYMBOL_CHARACTERS));

	term_take(at, word);
	return word;
}

static s8 term_take_type(const char **at)
{
	static const struct {
		const char *name;
		s8 size;
	} types[] = {{"u8", 1},	 {"u16", 2},  {"u32", 4},  {"u64", 8},
		     {"s8", -1}, {"s16", -2}, {"s32", -4}, {"s64", -8}};
	const size_t length = strcspn(*at, " \t");

	/* With no space after it, it is the name of a global. */
	for (size_t i = 0; (*at)[length] && i < G_N_ELEMENTS(types); i++)
		if (strlen(types[i].name) == length && term_take(at, types[i].name))
			return types[i].size;
	return 0;
}

static bool term_take_source(const struct written *written, const char **at, struct value *value)
{
	guint64 argument;
	const char *word;

	if (term_take(at, "%")) {
		word = definition_own(written->definition,
				      g_ascii_strdown(term_take_word(written, at), -1));
		*value = REG(word);
		return registers_named(word) >= 0;
	}
	if (term_take(at, "&")) {
		*value = GLOBAL(term_take_word(written, at));
		return *value->text;
	}
	if (g_ascii_isdigit(**at) || **at == '-') {
		*value = CONSTANT(0);
		return term_take_integer(at, G_MININT64, G_MAXINT64, &value->number);
	}
	word = term_take_word(written, at);
	if (!g_ascii_strcasecmp(word, "result"))
		*value = RESULT();
	else if (!g_ascii_strncasecmp(word, "arg", 3) &&
		 g_ascii_string_to_unsigned(word + 3, 10, 0, PROBE_ARGUMENTS - 1, &argument, NULL))
		*value = ARG((s64)argument);
	else
		*value = GLOBAL(word, FIELD(0));
	return *word;
}

static bool term_take_operand(const struct written *written, const char **at, struct term *term)
{
	struct value *value = &term->value;
	s8 size = term_take_type(at);
	s64 offset;

	if (!term_take_source(written, at, value))
		return false;
	term->line = written->line;
	term->is_variable = value->loads && !size;
	value->size = size;
	while (term_take(at, "->")) {
		if (value->loads == OPERAND_LOADS)
			return definition_fail(written->definition, written->line,
					       "an operand can read memory at most %d times",
					       OPERAND_LOADS);
		if (!term_take_integer(at, G_MININT32, G_MAXINT32, &offset))
			return false;
		value->offsets[value->loads++] = (s32)offset;
		term->is_variable = false;
	}
	return true;
}

bool term_parse_number(const struct written *written, struct term *term)
{
	const char *at = written->text;

	if (term_take_operand(written, &at, term) && !*at)
		return true;
	return term_fail(written, "an operand; give one such as arg0, s32 result, arg1->16, a "
				  "global's name or a register");
}

bool term_parse_name(const struct written *written, struct term *term)
{
	const char *text = written->text;
	size_t length = strlen(text);

	if (*text != '"')
		return term_parse_number(written, term);
	if (length < 3 || text[length - 1] != '"' || length - 2 >= NAME_SIZE)
		return term_fail(written, "a name of 1 to 63 bytes between two quotes");
	*term = (struct term){TEXT(term_copy(written, text + 1, length - 2)),
			      .line = written->line};
	return true;
}

bool term_parse_condition(const struct written *written, struct condition *condition)
{
	static const char *const signs[] = {
		[IF_EQUAL] = "==", [IF_DIFFERENT] = "!=", [IF_LESS] = "<", [IF_ANY_BIT] = "&"};
	const char *at = written->text;
	bool has_left = term_take_operand(written, &at, &condition->left);

	for (u8 i = 0; has_left && i < G_N_ELEMENTS(signs); i++) {
		if (!term_take(&at, signs[i]))
			continue;
		condition->comparison = i;
		if (term_take_integer(&at, G_MININT64, G_MAXINT64, &condition->right) && !*at)
			return true;
		break;
	}
	return term_fail(written, "a condition; give an operand, then ==, !=, < or &, then a "
				  "number");
}

bool term_parse_labels(const struct written *written, struct labels *labels)
{
	char **names = definition_own(written->definition, g_strsplit(written->text, ",", 0));

	*labels = (struct labels){(const char *const *)names, g_strv_length(names)};
	for (u32 i = 0; i < labels->count; i++)
		if (!*g_strstrip(definition_own(written->definition, names[i])))
			names[i] = NULL;
	return true;
}

bool term_parse_flag(const struct written *written, bool *flag)
{
	static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		if (!g_ascii_strcasecmp(written->text, words[i])) {
			*flag = i % 2;
			return true;
		}
	}
	return term_fail(written, "yes or no");
}
