#include "resolve/locate.h"

#include <elf.h>
#include <string.h>

#include "resolve/nudge.h"

#define LONGEST_LEAD 128 /* bytes of a string before the text that is looked for */
#define GETTER_BYTES 32
#define MOST_CONSTANTS 64

bool locate_symbol(const struct image *image, const char *pattern, struct function *function)
{
	g_autoptr(GArray) symbols = image_symbols(image, pattern);
	const struct symbol *symbol = (struct symbol *)symbols->data;

	if (symbols->len != 1 || symbol->type != STT_FUNC || !symbol->size)
		return false;
	*function = (struct function){symbol->address, symbol->size};
	return true;
}

static u64 locate_string(const struct image *image, const char *text)
{
	u64 address = image_find(image, text, strlen(text));

	for (int lead = 0; address && lead < LONGEST_LEAD; lead++, address--) {
		const char *before = image_bytes(image, address - 1, 1);

		if (!before || !*before)
			return address;
	}
	return 0;
}

static bool locate_names(const struct decoded *instruction, u64 address)
{
	return instruction->reference == address || instruction->target == address ||
	       (instruction->sets_constant && (u64)instruction->constant == address);
}

/* Code that is not position-independent has addresses as constants. */
static void locate_add_constant_uses(const struct image *image, u32 address, GArray *uses)
{
	struct section text;
	const u8 *at;

	if (!image_section(image, ".text", &text))
		return;
	at = text.bytes;
	for (int tries = 0; tries < MOST_CONSTANTS; tries++, at++) {
		struct function function;

		at = memmem(at, text.bytes + text.size - at, &address, sizeof(address));
		if (!at)
			return;
		if (unwind_function_at(image, text.address + (at - text.bytes), &function) &&
		    locate_uses(image, &function, address))
			g_array_append_vals(uses, &(struct decoded){.address = function.address},
					    1);
	}
	g_array_set_size(uses, 0);
}

/* The distinct functions that use an address. */
static u32 locate_users_of(const struct image *image, u64 address, struct function *users, u32 most)
{
	g_autoptr(GArray) uses = code_uses_of(image, address);
	struct function user;
	u32 count = 0;

	if (!uses->len && address && address <= G_MAXINT32)
		locate_add_constant_uses(image, address, uses);
	code_for_each(use, uses) {
		if (!unwind_function_at(image, use->address, &user) || user.is_fragment)
			return 0;
		if (count && users[count - 1].address == user.address)
			continue;
		if (count == most)
			return 0;
		users[count++] = user;
	}
	return count;
}

u32 locate_users(const struct image *image, const char *text, struct function *users, u32 most)
{
	return locate_users_of(image, locate_string(image, text), users, most);
}

bool locate_by_strings(const struct image *image, const char *first, const char *second,
		       struct function *function)
{
	struct function user;

	if (!locate_users(image, first, &user, 1) ||
	    !locate_uses(image, &user, locate_string(image, second)))
		return false;
	*function = user;
	return true;
}

bool locate_only_caller(const struct image *image, const struct function *callee,
			struct function *caller)
{
	return locate_users_of(image, callee->address, caller, 1) &&
	       caller->address != callee->address;
}

bool locate_uses(const struct image *image, const struct function *function, u64 address)
{
	g_autoptr(GArray) code = code_decode(image, function->address, function->size);

	code_for_each(instruction, code)
		if (address && locate_names(instruction, address))
			return true;
	return false;
}

u64 locate_after_call(const struct image *image, const struct function *caller, u64 callee)
{
	g_autoptr(GArray) code = code_function(image, caller->address, caller->size);

	return nudge_after_call(code, code_first_call(code, callee), 0);
}

/* The one instruction of a short function that names a global or a constant. */
static bool locate_getter(const struct image *image, const char *symbol, struct decoded *found)
{
	g_autoptr(GArray) code = NULL;
	struct function function;
	int count = 0;

	if (!locate_symbol(image, symbol, &function) || function.size > GETTER_BYTES)
		return false;
	code = code_decode(image, function.address, function.size);
	code_for_each(instruction, code) {
		if (instruction->flow != FLOW_NEXT && instruction->flow != FLOW_RETURN)
			return false;
		if (instruction->reference || instruction->sets_constant) {
			*found = *instruction;
			count++;
		}
	}
	return count == 1;
}

u64 locate_returned_global(const struct image *image, const char *symbol)
{
	struct decoded load;

	return locate_getter(image, symbol, &load) ? load.reference : 0;
}

bool locate_returned_constant(const struct image *image, const char *symbol, s64 *constant)
{
	struct decoded load;

	if (!locate_getter(image, symbol, &load) || !load.sets_constant)
		return false;
	*constant = load.constant;
	return true;
}
