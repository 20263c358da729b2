#include "definitions/definition.h"

#include <string.h>

struct definition *definition_new(const char *path)
{
	struct definition *definition = g_new0(struct definition, 1);

	definition->owned = g_ptr_array_new_with_free_func(g_free);
	definition->path = definition_own(definition, g_strdup(path));
	return definition;
}

void definition_free(struct definition *definition)
{
	g_ptr_array_unref(definition->owned);
	g_free(definition);
}

void *definition_own(struct definition *definition, void *memory)
{
	g_ptr_array_add(definition->owned, memory);
	return memory;
}

char *definition_origin(const struct definition *definition, u32 line)
{
	if (!definition->path)
		return g_strdup("");
	if (!line)
		return g_strdup_printf("%s: ", definition->path);
	return g_strdup_printf("%s:%u: ", definition->path, line);
}

bool definition_fail(struct definition *definition, u32 line, const char *format, ...)
{
	g_autofree char *origin = definition_origin(definition, line);
	g_autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (!definition->mistake)
		definition->mistake = definition_own(definition, g_strconcat(origin, text, NULL));
	return false;
}

struct defined_section *definition_add_section(struct definition *definition, u8 kind, u32 line)
{
	struct defined_section *section = &definition->sections[definition->section_count];

	if (definition->section_count == DEFINITION_SECTIONS) {
		definition_fail(definition, line,
				"a runtime can have at most %d spans; leave some out",
				DEFINITION_SECTIONS);
		return NULL;
	}
	definition->section_count++;
	*section = (struct defined_section){.kind = kind, .line = line};
	return section;
}

/* A register holds something at any time, so one read at the wrong time gives a wrong number. */
static bool definition_check_term(struct definition *definition, const struct term *term,
				  const struct where *where)
{
	if (term->value.source == FROM_RESULT && !where->is_return)
		return definition_fail(definition, term->line,
				       "this is read at %s, which is not a return, so there is no "
				       "result; use an argument or a global",
				       where->text);
	if (term->value.source == FROM_ARGUMENT && where->is_return)
		return definition_fail(definition, term->line,
				       "this is read as %s returns, when its arguments are gone; "
				       "use result or a global",
				       where->name);
	return true;
}

static bool definition_check_labels(struct definition *definition,
				    const struct defined_section *section, const struct term *term,
				    const struct labels *labels, const char *key)
{
	if (labels->names && term->value.source == FROM_TEXT)
		return definition_fail(definition, term->line,
				       "quotes make \"%s\" fixed text, but %ss needs a number to "
				       "look up; remove them",
				       term->value.text, key);
	if (labels->names && !term->line)
		return definition_fail(definition, section->line,
				       "%ss needs a number to look up, as in %s = arg0", key, key);
	return true;
}

static bool definition_check_section(struct definition *definition,
				     const struct defined_section *section)
{
	const struct where *begin = &section->begin, *end = &section->end;

	if (!begin->text || !end->text)
		return definition_fail(definition, section->line,
				       "this section needs a function, or both a begin and an end");
	if (!strcmp(begin->name, end->name) && begin->is_return == end->is_return)
		return definition_fail(definition, end->line,
				       "the begin and the end are both %s; for the time in a "
				       "function, end at FUNCTION%%return",
				       end->text);
	for (u32 i = 0; i < section->count_count; i++)
		definition_check_term(definition, &section->counts[i].amount, end);
	return definition_check_labels(definition, section, &section->name, &section->names,
				       "name") &&
	       definition_check_labels(definition, section, &section->cause, &section->causes,
				       "cause") &&
	       definition_check_term(definition, &section->name, begin) &&
	       definition_check_term(definition, &section->cause, begin) &&
	       definition_check_term(definition, &section->when.left, begin) &&
	       definition_check_term(definition, &section->heap_before, begin) &&
	       definition_check_term(definition, &section->heap_after, end) &&
	       definition_check_term(definition, &section->live, end) &&
	       definition_check_term(definition, &section->key, begin) &&
	       definition_check_term(definition, &section->key, end);
}

bool definition_check(struct definition *definition)
{
	bool has_span = false;

	for (u32 i = 0; i < definition->section_count; i++) {
		definition_check_section(definition, &definition->sections[i]);
		has_span |= definition->sections[i].kind < SPAN_TYPES;
	}
	if (definition->request.is_return)
		definition_fail(
			definition, definition->request.line,
			"a collection has been asked for before %s returns; remove %%return",
			definition->request.name);
	if (!has_span)
		definition_fail(definition, 0,
				"it has nothing to time; add a section such as [pause] with "
				"function = NAME");
	return !definition->mistake;
}
