#include "resolve/usdt.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "resolve/registers.h"

#define NOTE_STAPSDT 3
#define SYMBOL_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.$"

struct usdt_reader {
	GArray *probes;
	u64 base; /* of .stapsdt.base; it differs from the notes' in a prelinked file */
};

static void usdt_read_note(void *context, const char *owner, u32 type, const u8 *data, size_t size)
{
	const struct usdt_reader *reader = context;
	const char *strings[3], *at, *end = (const char *)data + size;
	u64 addresses[3], moved;
	struct usdt_probe probe;

	if (strcmp(owner, "stapsdt") != 0 || type != NOTE_STAPSDT || size < sizeof(addresses))
		return;
	memcpy(addresses, data, sizeof(addresses));
	at = (const char *)data + sizeof(addresses);
	for (int i = 0; i < 3; i++) {
		strings[i] = at;
		at = memchr(at, 0, end - at);
		if (!at)
			return;
		at++;
	}
	moved = reader->base && addresses[1] ? reader->base - addresses[1] : 0;
	probe = (struct usdt_probe){strings[0], strings[1], strings[2], addresses[0] + moved,
				    addresses[2] ? addresses[2] + moved : 0};
	/* The linker leaves the notes of code that it discarded, with an address near zero. */
	if (addresses[0] >= sizeof(Elf64_Ehdr))
		g_array_append_val(reader->probes, probe);
}

GArray *usdt_probes(const struct image *image)
{
	struct usdt_reader reader = {g_array_new(false, false, sizeof(struct usdt_probe)), 0};
	struct section base;

	if (image_section(image, ".stapsdt.base", &base))
		reader.base = base.address;
	image_notes(image, ".note.stapsdt", usdt_read_note, &reader);
	return reader.probes;
}

bool usdt_is_named(const struct usdt_probe *probe, const char *name)
{
	size_t length = strlen(probe->provider);

	return !strncmp(name, probe->provider, length) && name[length] == ':' &&
	       !strcmp(name + length + 1, probe->name);
}

static bool usdt_skip(const char **at, const char *expected)
{
	if (!g_str_has_prefix(*at, expected))
		return false;
	*at += strlen(expected);
	return true;
}

static bool usdt_number(const char **at, s64 *number)
{
	char *end;

	*number = (s64)strtoull(*at, &end, 0);
	if (end == *at)
		return false;
	*at = end;
	return true;
}

static bool usdt_register(const char **at, u8 *slot)
{
	size_t length = strspn(*at, SYMBOL_CHARACTERS);
	g_autofree char *name = g_strndup(*at, length);
	int found = registers_named(name);

	*at += length;
	*slot = found;
	return found >= 0;
}

#ifdef __x86_64__

static bool usdt_symbol(const struct image *image, const char **at, u64 *value)
{
	size_t length = strspn(*at, SYMBOL_CHARACTERS);
	g_autofree char *name = g_strndup(*at, length);
	g_autoptr(GArray) found = length && image ? image_symbols(image, name) : NULL;
	s64 tls = 0;

	*at += length;
	/* Two static variables can share a name, and the note does not say which it means. */
	if (!found || found->len != 1 ||
	    (usdt_skip(at, "@tpoff") && !image_tls_offset(image, &tls)))
		return false;
	*value = g_array_index(found, struct symbol, 0).address + tls;
	return true;
}

/* A sum of numbers and symbols, which may be empty. */
static bool usdt_displacement(const struct image *image, const char **at, struct operand *operand,
			      bool *has_symbol)
{
	while (**at && **at != '(') {
		s64 term;

		usdt_skip(at, "+");
		if (!usdt_number(at, &term)) {
			if (!usdt_symbol(image, at, (u64 *)&term))
				return false;
			*has_symbol = true;
		}
		operand->offset = (s64)((u64)operand->offset + (u64)term);
	}
	return true;
}

static bool usdt_parse_location(const struct image *image, const char *at, struct operand *operand)
{
	bool in_tls = usdt_skip(&at, "%fs:"), has_symbol = false;
	s64 scale = 1;

	if (!in_tls && usdt_skip(&at, "%"))
		return usdt_register(&at, &operand->base) && !*at;
	operand->loads = !usdt_skip(&at, "$");
	if (!*at || !usdt_displacement(image, &at, operand, &has_symbol))
		return false;
	if (usdt_skip(&at, "(%rip)")) {
		operand->base = SLOT_BIAS;
		return has_symbol && !in_tls && !*at;
	}
	if (usdt_skip(&at, "(")) {
		if (usdt_skip(&at, "%") && !usdt_register(&at, &operand->base))
			return false;
		if (usdt_skip(&at, ",%")) {
			if (!usdt_register(&at, &operand->index) ||
			    (usdt_skip(&at, ",") && !usdt_number(&at, &scale)))
				return false;
			operand->scale = scale;
		}
		if (!usdt_skip(&at, ")"))
			return false;
	}
	if (in_tls && operand->base != SLOT_ZERO) {
		if (operand->scale)
			return false;
		operand->index = operand->base;
		operand->scale = 1;
	}
	if (in_tls)
		operand->base = SLOT_THREAD_POINTER;
	return !*at;
}

#else

static bool usdt_parse_location(const struct image *image, const char *at, struct operand *operand)
{
	(void)image;
	if (usdt_number(&at, &operand->offset) || usdt_skip(&at, "xzr") || usdt_skip(&at, "wzr"))
		return !*at;
	operand->loads = usdt_skip(&at, "[");
	if (!usdt_register(&at, &operand->base))
		return false;
	if (operand->loads && usdt_skip(&at, ",")) {
		usdt_skip(&at, " ");
		usdt_skip(&at, "#");
		if (!usdt_number(&at, &operand->offset)) {
			operand->scale = 1;
			if (!usdt_register(&at, &operand->index))
				return false;
		}
	}
	return (!operand->loads || usdt_skip(&at, "]")) && !*at;
}

#endif

/* Arguments are apart by spaces, but an arm64 address has spaces within its brackets. */
static char *usdt_split(const char *arguments, int number)
{
	for (;; number--) {
		const char *end;
		bool in_brackets = false;

		arguments += strspn(arguments, " ");
		for (end = arguments; *end && (*end != ' ' || in_brackets); end++)
			in_brackets = (in_brackets || *end == '[') && *end != ']';
		if (number <= 0 || !*end)
			return g_strndup(arguments, number ? 0 : end - arguments);
		arguments = end;
	}
}

struct operand usdt_argument(const struct image *image, const char *arguments, int number)
{
	const struct operand unreadable = {.form = FORM_UNREADABLE};
	struct operand operand = {.form = FORM_NUMBER, .base = SLOT_ZERO};
	g_autofree char *text = usdt_split(arguments, number);
	const char *at = text;
	s64 size;

	if (!usdt_number(&at, &size) || size < -8 || size > 8 || !size)
		return unreadable;
	/* A float in an integer register or in memory has its bits there. */
	usdt_skip(&at, "f");
	operand.size = (s8)size;
	return usdt_skip(&at, "@") && usdt_parse_location(image, at, &operand) ? operand
									       : unreadable;
}
