#include "resolve/locate.h"

#include <elf.h>
#include <string.h>

#include "resolve/emulated.h"
#include "resolve/registers.h"
#include "resolve/suffix.h"

#define LONGEST_LEAD 128 /* bytes of a string before the text that is looked for */
#define PLT_ENTRY 16
#define GETTER_BYTES 32
#define MOST_CONSTANTS 64
#define MOST_USERS 256
#define FILTER_SIZE 16384

static bool locate_is_part_of(const struct symbol *part, const struct symbol *parent)
{
	const struct suffix own = suffix_parse(part->name), other = suffix_parse(parent->name);

	return own.kind == SUFFIX_PART && other.kind < SUFFIX_PART && own.stem == other.stem &&
	       !strncmp(part->name, parent->name, own.stem);
}

/* Whether the parent is only a test before the part, which other callers have inlined. */
static bool locate_is_bypassed(const struct image *image, const struct symbol *parent,
			       const struct symbol *part)
{
	g_autoptr(GArray) uses = code_uses_of(image, part->address);
	g_autoptr(GArray) code = code_function(image, parent->address, parent->size);

	code_for_each(use, uses)
		if (!code_at(code, use->address))
			return part->size > parent->size;
	return false;
}

GArray *locate_functions(const struct image *image, const char *pattern)
{
	g_autoptr(GArray) found = image_symbols(image, pattern);
	GArray *functions = g_array_new(false, false, sizeof(struct symbol));
	const struct symbol *all = (struct symbol *)found->data;

	for (guint i = 0; i < found->len; i++) {
		bool is_wanted = all[i].type == STT_FUNC;

		for (guint j = 0; j < found->len; j++)
			if (locate_is_part_of(&all[i], &all[j]))
				is_wanted &= locate_is_bypassed(image, &all[j], &all[i]);
			else if (locate_is_part_of(&all[j], &all[i]))
				is_wanted &= !locate_is_bypassed(image, &all[i], &all[j]);
		if (is_wanted)
			g_array_append_val(functions, all[i]);
	}
	return functions;
}

bool locate_symbol(const struct image *image, const char *pattern, struct function *function)
{
	g_autoptr(GArray) symbols = locate_functions(image, pattern);
	const struct symbol *symbol = (struct symbol *)symbols->data;

	if (symbols->len != 1 || !symbol->size)
		return false;
	*function = (struct function){symbol->address, symbol->size};
	return true;
}

/* Of the string that holds an address, or 0. */
static u64 locate_start(const struct image *image, u64 address)
{
	for (int lead = 0; address && lead < LONGEST_LEAD; lead++, address--) {
		const char *before = image_bytes(image, address - 1, 1);

		if (!before || !*before)
			return address;
	}
	return 0;
}

static u64 locate_string(const struct image *image, const char *text)
{
	return locate_start(image, image_find(image, text, strlen(text)));
}

static bool locate_names(const struct decoded *instruction, u64 address)
{
	return instruction->reference == address || instruction->target == address ||
	       (instruction->sets_constant && (u64)instruction->constant == address);
}

/* Code that is not position-independent has addresses as constants. */
static bool locate_add_constant_uses(const struct image *image, const struct segment *segment,
				     u32 address, GArray *uses)
{
	const u8 *start = image_bytes(image, segment->address, segment->size), *at = start;

	for (int tries = 0; start && tries < MOST_CONSTANTS; tries++, at++) {
		g_autoptr(GArray) code = NULL;
		const struct decoded *use;
		struct function part;

		at = memmem(at, start + segment->size - at, &address, sizeof(address));
		if (!at)
			return true;
		if (!unwind_function_at(image, segment->address + (at - start), &part))
			continue;
		code = code_decode(image, part.address, part.size);
		use = code_at(code, segment->address + (at - start));
		if (use && locate_names(use, address))
			g_array_append_val(uses, *use);
	}
	return !start;
}

/* BOLT keeps the old copy of a function, and may write a jump to the new one over its start. */
static bool locate_is_replaced(const struct image *image, u64 address)
{
	const u8 jump = 0xe9, *first;
	struct function part;

	if (!code_in_section(image, ".bolt.org.text", address) ||
	    !unwind_function_at(image, address, &part))
		return false;
	first = image_bytes(image, part.address, 1);
	return first && *first == jump;
}

static bool locate_is_called(const struct image *image, u64 address)
{
	g_autoptr(GArray) uses = code_uses_of(image, address);

	code_for_each(use, uses)
		if (use->flow == FLOW_CALL)
			return true;
	return false;
}

/*
 * The function that holds an address, perhaps in a fragment. A fragment whose first block has no
 * frame looks like a function, so of two that jump into each other the function is the called one.
 */
static bool locate_holder(const struct image *image, u64 address, struct function *function)
{
	g_autoptr(GArray) code = NULL;
	struct function part, other;

	if (!unwind_function_at(image, address, function))
		return false;
	part = *function;
	code = code_function(image, part.address, part.size);
	code_for_each(at, code) {
		g_autoptr(GArray) whole = NULL;

		if (at->address - part.address < part.size ||
		    at[-1].address + at[-1].size == at->address ||
		    !unwind_function_at(image, at->address, &other) || other.is_fragment)
			continue;
		whole = code_function(image, other.address, other.size);
		if (!code_at(whole, address))
			continue;
		if (!part.is_fragment && locate_is_called(image, part.address))
			return true;
		*function = other;
		if (locate_is_called(image, other.address))
			return true;
	}
	return !part.is_fragment && function->address == part.address;
}

/* The distinct functions that use an address. */
static u32 locate_users_of(const struct image *image, u64 address,
			   GArray *find(const struct image *, u64), struct function *users,
			   u32 most)
{
	g_autoptr(GArray) uses = find(image, address);
	const bool may_be_constant = !uses->len && address && address <= G_MAXINT32;
	const struct segments *segments = image_segments(image);
	struct function user;
	u32 count = 0;

	for (u32 i = 0; may_be_constant && i < segments->count; i++)
		if (segments->items[i].executable &&
		    !locate_add_constant_uses(image, &segments->items[i], address, uses))
			return 0;
	code_for_each(use, uses) {
		u32 known = 0;

		if (locate_is_replaced(image, use->address))
			continue;
		if (!locate_holder(image, use->address, &user))
			return 0;
		while (known < count && users[known].address != user.address)
			known++;
		if (known < count)
			continue;
		if (count == most)
			return 0;
		users[count++] = user;
	}
	return count;
}

u32 locate_users(const struct image *image, const char *text, struct function *users, u32 most)
{
	return locate_users_of(image, locate_string(image, text), code_uses_of, users, most);
}

u32 locate_some_users(const struct image *image, const char *text, struct function *users, u32 most)
{
	return locate_users_of(image, locate_string(image, text), code_some_uses_of, users, most);
}

struct copies {
	GHashTable *texts; /* by address, their bits */
	bool may_be_at[FILTER_SIZE];
};

static void locate_find_copies(const struct image *image, const char *text, u32 bit,
			       struct copies *copies)
{
	struct section all;
	const u8 *at;

	if (!image_constants(image, &all))
		return;
	at = all.bytes;
	for (int found = 0; found < MOST_CONSTANTS; found++, at++) {
		u64 start;

		at = memmem(at, all.bytes + all.size - at, text, strlen(text) + 1);
		if (!at)
			return;
		start = locate_start(image, all.address + (at - all.bytes));
		g_hash_table_insert(copies->texts, GSIZE_TO_POINTER(start), GUINT_TO_POINTER(bit));
		copies->may_be_at[start % FILTER_SIZE] = true;
	}
}

/* `at` may be an operand that names `address`. */
static void locate_note_user(const struct image *image, u64 at, u64 address,
			     const struct copies *copies, GArray *users)
{
	struct located user = {.texts = GPOINTER_TO_UINT(g_hash_table_lookup(
				       copies->texts, GSIZE_TO_POINTER(address)))};
	g_autoptr(GArray) code = NULL;
	struct function part;

	if (!address || !user.texts || users->len == MOST_USERS ||
	    !unwind_function_at(image, at, &part))
		return;
	code = code_decode(image, part.address, part.size);
	if (!code_at(code, at) || !locate_names(code_at(code, at), address) ||
	    locate_is_replaced(image, at) || !locate_holder(image, at, &user.function))
		return;
	for (guint i = 0; i < users->len; i++) {
		struct located *known = &g_array_index(users, struct located, i);

		if (known->function.address == user.function.address) {
			known->texts |= user.texts;
			return;
		}
	}
	g_array_append_val(users, user);
}

GArray *locate_all_users(const struct image *image, const char *const *texts, u32 count)
{
	g_autofree struct copies *copies = g_new0(struct copies, 1);
	g_autoptr(GHashTable) table = copies->texts = g_hash_table_new(NULL, NULL);
	GArray *users = g_array_new(false, false, sizeof(struct located));
	const struct segments *segments = image_segments(image);

	for (u32 i = 0; i < count; i++)
		locate_find_copies(image, texts[i], 1U << i, copies);
	for (const struct segment *segment = segments->items;
	     g_hash_table_size(table) && segment < segments->items + segments->count; segment++) {
		const u8 *bytes = image_bytes(image, segment->address, segment->size);

		for (u64 at = 0; bytes && segment->executable && at + 4 <= segment->size; at++) {
			const u64 here = segment->address + at;
			s32 operand;

			memcpy(&operand, bytes + at, sizeof(operand));
			if (copies->may_be_at[(here + 4 + operand) % FILTER_SIZE])
				locate_note_user(image, here, here + 4 + operand, copies, users);
			if (copies->may_be_at[(u32)operand % FILTER_SIZE])
				locate_note_user(image, here, (u32)operand, copies, users);
		}
	}
	return users;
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
	return locate_users_of(image, callee->address, code_uses_of, caller, 1) &&
	       caller->address != callee->address;
}

const char *locate_argument(const struct image *image, u64 function, int among, s64 constant)
{
	g_autoptr(GArray) calls = code_uses_of(image, function);
	int found = -1;

	code_for_each(call, calls) {
		g_autoptr(GArray) code = NULL;
		struct function caller;

		if (call->flow == FLOW_NEXT || !unwind_function_at(image, call->address, &caller))
			continue;
		code = code_decode(image, caller.address, caller.size);
		for (int number = 0; code->len && number < among; number++) {
			const struct decoded *setter = code_setter(
				code, code_at(code, call->address), registers_argument(number));

			if (!setter || !setter->sets_constant || setter->constant != constant)
				continue;
			if (found >= 0 && found != number)
				return NULL;
			found = number;
		}
	}
	return registers_argument_name(found);
}

const struct decoded *locate_use(const struct image *image, const GArray *code, const char *text)
{
	const u64 address = locate_string(image, text);

	code_for_each(instruction, code)
		if (address && locate_names(instruction, address))
			return instruction;
	return NULL;
}

/* The slot through which an entry of the PLT jumps, or 0. */
static u64 locate_slot(const struct image *image, u64 entry)
{
	g_autoptr(GArray) code = code_decode(image, entry, PLT_ENTRY);

	code_for_each(at, code)
		if (at->reference || at->flow != FLOW_NEXT)
			return at->reference;
	return 0;
}

GArray *locate_calls(const struct image *image, const GArray *code, const char *name)
{
	const u64 slot = image_import_slot(image, name);
	GArray *calls = g_array_new(false, false, sizeof(struct decoded));
	struct function callee = {0};

	locate_symbol(image, name, &callee);
	code_for_each(call, code) {
		u64 used = call->reference;

		if (call->flow == FLOW_NEXT)
			continue;
		if (slot && call->target && code_in_plt(image, call->target))
			used = locate_slot(image, call->target);
		if ((slot && used == slot) || (callee.address && call->target == callee.address))
			g_array_append_val(calls, *call);
	}
	return calls;
}

bool locate_uses(const struct image *image, const struct function *function, u64 address)
{
	g_autoptr(GArray) code = code_function(image, function->address, function->size);

	code_for_each(instruction, code)
		if (address && locate_names(instruction, address))
			return true;
	return false;
}

u64 locate_after_call(const struct image *image, const struct function *caller, u64 callee)
{
	g_autoptr(GArray) code = code_function(image, caller->address, caller->size);

	return emulated_after_call(code, code_first_call(code, callee), 0);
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

u32 locate_fields(const struct image *image, const char *symbol, u8 size, s32 *fields, u32 most)
{
	struct function function;

	return locate_symbol(image, symbol, &function)
		       ? locate_fields_in(image, function, size, fields, most)
		       : 0;
}

u32 locate_fields_in(const struct image *image, struct function function, u8 size, s32 *fields,
		     u32 most)
{
	g_autoptr(GArray) code = code_decode(image, function.address, function.size);
	u32 count = 0;

	code_for_each(instruction, code) {
		if (instruction->field_size != size)
			continue;
		if (count == most)
			return 0;
		fields[count++] = instruction->field;
	}
	return count;
}

bool locate_returned_constant(const struct image *image, const char *symbol, s64 *constant)
{
	struct decoded load;

	if (!locate_getter(image, symbol, &load) || !load.sets_constant)
		return false;
	*constant = load.constant;
	return true;
}
