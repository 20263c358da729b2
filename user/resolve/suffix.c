#include "resolve/suffix.h"

#include <glib.h>
#include <string.h>

/* '#' is a number. Where one form starts another, the longer is first. */
static const struct {
	const char *form;
	enum suffix_kind kind;
} forms[] = {
	{".lto_priv.#", SUFFIX_RENAMED}, {".llvm.#", SUFFIX_RENAMED},
	{".__uniq.#", SUFFIX_RENAMED},	 {".isra.#", SUFFIX_CLONE},
	{".constprop.#", SUFFIX_CLONE},	 {".specialized.#", SUFFIX_CLONE},
	{".part.#", SUFFIX_PART},	 {".cold.#", SUFFIX_FRAGMENT},
	{".cold", SUFFIX_FRAGMENT},	 {".warm", SUFFIX_FRAGMENT},
	{".__part.#", SUFFIX_FRAGMENT},	 {".org.#", SUFFIX_FRAGMENT},
};

/* The text after a form, or NULL if it does not start with that. */
static const char *suffix_skip(const char *text, const char *form)
{
	size_t letters = strcspn(form, "#"), digits;

	if (strncmp(text, form, letters) != 0)
		return NULL;
	digits = strspn(text + letters, G_CSET_DIGITS);
	return !digits == !form[letters] ? text + letters + digits : NULL;
}

/* SUFFIX_NONE unless the text is all suffixes. */
static enum suffix_kind suffix_kind_of(const char *text)
{
	enum suffix_kind kind = SUFFIX_NONE;

	while (text && *text) {
		const char *rest = NULL;

		for (size_t i = 0; !rest && i < G_N_ELEMENTS(forms); i++) {
			rest = suffix_skip(text, forms[i].form);
			kind = rest ? MAX(kind, forms[i].kind) : kind;
		}
		text = rest;
	}
	return text ? kind : SUFFIX_NONE;
}

struct suffix suffix_parse(const char *name)
{
	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		const enum suffix_kind kind = suffix_kind_of(dot);

		if (kind)
			return (struct suffix){kind, dot - name};
	}
	return (struct suffix){SUFFIX_NONE, strlen(name)};
}

bool suffix_is_fragment_of(const char *name, const char *function)
{
	const char *rest = g_str_has_prefix(name, function) ? name + strlen(function) : NULL;

	/* BOLT gives the last form to the code that it has replaced. */
	for (size_t i = 0; rest && i < G_N_ELEMENTS(forms); i++)
		if (suffix_skip(rest, forms[i].form))
			return forms[i].kind == SUFFIX_FRAGMENT && suffix_kind_of(rest) &&
			       !strstr(rest, ".org.");
	return false;
}
