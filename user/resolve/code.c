#include "resolve/code.h"

#include <stdlib.h>
#include <string.h>

#include "resolve/suffix.h"

#define LARGEST_FUNCTION (1 << 17)
#define MOST_PARTS 8
#define BLOCK_BYTES 1024
#define MOST_USES 256
#define EPILOGUE_INSTRUCTIONS 8
#define PLT_ENTRY 16
#define LONGEST_INSTRUCTION 15

static GArray *code_new(void)
{
	return g_array_new(false, false, sizeof(struct decoded));
}

/* Appends the instructions that start within `size`; they may use up to `room` bytes. */
static bool code_append(const struct image *image, GArray *code, u64 address, u64 size, u64 room)
{
	const u8 *bytes = size <= LARGEST_FUNCTION ? image_bytes(image, address, room) : NULL;
	struct machine *machine = machine_new();
	struct decoded decoded;
	u64 at = 0;

	while (bytes && at < size &&
	       machine_decode(machine, bytes + at, room - at, address + at, &decoded)) {
		g_array_append_val(code, decoded);
		at += decoded.size;
	}
	machine_free(machine);
	return at >= size;
}

GArray *code_decode(const struct image *image, u64 address, u64 size)
{
	GArray *code = code_new();

	return code_append(image, code, address, size, size) ? code : g_array_set_size(code, 0);
}

bool code_is_emulated(const struct image *image, u64 address)
{
	g_autoptr(GArray) code = code_new();

	return code_append(image, code, address, 1, LONGEST_INSTRUCTION) &&
	       g_array_index(code, struct decoded, 0).is_emulated;
}

bool code_in_section(const struct image *image, const char *name, u64 address)
{
	struct section section;

	return image_section(image, name, &section) && address - section.address < section.size;
}

bool code_in_plt(const struct image *image, u64 address)
{
	return code_in_section(image, ".plt", address) ||
	       code_in_section(image, ".plt.sec", address) ||
	       code_in_section(image, ".plt.got", address);
}

struct parts {
	const char *name;
	int count, namesakes;
	struct function items[MOST_PARTS];
};

static bool code_in_parts(const struct parts *parts, u64 address)
{
	for (int i = 0; i < parts->count; i++)
		if (address - parts->items[i].address < parts->items[i].size)
			return true;
	return false;
}

static void code_note_fragment(void *context, const struct symbol *symbol)
{
	struct parts *parts = context;

	if (*symbol->name != *parts->name)
		return;
	parts->namesakes += !strcmp(symbol->name, parts->name);
	if (parts->count < MOST_PARTS && suffix_is_fragment_of(symbol->name, parts->name) &&
	    !code_in_parts(parts, symbol->address))
		parts->items[parts->count++] = (struct function){symbol->address, symbol->size};
}

/* Only its name tells of a fragment that a switch leads to, or that is entered with no frame. */
static bool code_append_named_fragments(const struct image *image, GArray *code,
					struct parts *parts)
{
	const int known = parts->count;
	struct symbol function;

	parts->name =
		image_function_at(image, parts->items->address, &function) ? function.name : "";
	if (*parts->name)
		image_each_symbol(image, code_note_fragment, parts);
	if (parts->namesakes != 1)
		parts->count = known;
	for (const struct function *part = parts->items + known; part < parts->items + parts->count;
	     part++)
		if (!code_append(image, code, part->address, part->size, part->size))
			return false;
	return true;
}

GArray *code_function(const struct image *image, u64 address, u64 size)
{
	struct parts parts = {.count = 1, .items = {{address, size}}};
	GArray *code = code_decode(image, address, size);
	struct function part;

	for (guint i = 0; i < code->len; i++) {
		const struct decoded jump = g_array_index(code, struct decoded, i);
		bool is_part;

		if ((jump.flow != FLOW_JUMP && jump.flow != FLOW_BRANCH) ||
		    code_in_parts(&parts, jump.target))
			continue;
		if (!parts.name && !code_append_named_fragments(image, code, &parts))
			return g_array_set_size(code, 0);
		if (!jump.target || code_in_parts(&parts, jump.target))
			continue;
		is_part = unwind_function_at(image, jump.target, &part) &&
			  !code_in_plt(image, jump.target) &&
			  (part.is_fragment || part.address != jump.target ||
			   jump.flow == FLOW_BRANCH);
		if (!is_part && jump.flow == FLOW_JUMP)
			continue;
		if (!is_part || parts.count == MOST_PARTS ||
		    !code_append(image, code, part.address, part.size, part.size))
			return g_array_set_size(code, 0);
		parts.items[parts.count++] = part;
	}
	return code;
}

GArray *code_around(const struct image *image, u64 address)
{
	struct function function = {0};

	unwind_function_at(image, address, &function);
	return code_function(image, function.address, function.size);
}

const struct decoded *code_at(const GArray *code, u64 address)
{
	code_for_each(instruction, code)
		if (address - instruction->address < instruction->size)
			return instruction;
	return NULL;
}

/* An indirect jump is a tail call if it follows an epilogue. Otherwise it is a switch. */
static bool code_follows_epilogue(const GArray *code, const struct decoded *jump)
{
	const struct decoded *first = (struct decoded *)code->data;

	for (int back = 1; back <= EPILOGUE_INSTRUCTIONS && back <= jump - first; back++) {
		if (jump[-back].flow != FLOW_NEXT)
			break;
		if (jump[-back].frees_stack)
			return true;
	}
	return jump->reference;
}

static int code_compare(const void *address, const void *instruction)
{
	u64 left = *(const u64 *)address, right = ((const struct decoded *)instruction)->address;

	return (left > right) - (left < right);
}

bool code_is_exit(const GArray *code, const struct decoded *instruction)
{
	if (instruction->flow != FLOW_JUMP)
		return instruction->flow == FLOW_RETURN;
	if (!instruction->target)
		return code_follows_epilogue(code, instruction);
	/* Most jumps stay in the first part, which is in order. */
	if (bsearch(&instruction->target, code->data, code->len, sizeof(*instruction),
		    code_compare))
		return false;
	return !code_at(code, instruction->target);
}

const struct decoded *code_first_call(const GArray *code, u64 target)
{
	code_for_each(call, code)
		if (target && call->target == target)
			return call;
	return NULL;
}

const struct decoded *code_setter(const GArray *code, const struct decoded *call, int slot)
{
	for (const struct decoded *at = call; slot >= 0 && at > (struct decoded *)code->data;) {
		if ((--at)->flow != FLOW_NEXT)
			break;
		if (at->changes == STATE_REGISTER(slot))
			return at;
	}
	return NULL;
}

/* The code names the table, and then what its entries are relative to, if that is another place. */
const struct decoded *code_case(const struct image *image, const GArray *code, u64 number)
{
	u64 table = 0, base = 0, size = 0;
	const u8 *entry = NULL;
	s64 distance = 0;

	code_for_each(at, code) {
		base = at->reference ? at->reference : base;
		if (at->item_size) {
			table = base;
			size = at->item_size;
		}
		if (at->flow != FLOW_JUMP || at->target)
			continue;
		if (table && size <= sizeof(s32))
			entry = image_bytes(image, table + number * size, size);
		break;
	}
	if (!entry)
		return NULL;
	for (u64 i = size; i-- > 0;)
		distance = distance * 256 + (i == size - 1 ? (s8)entry[i] : entry[i]);
	const u64 address = base + (u64)distance * MACHINE_CODE_UNIT;
	const struct decoded *found = code_at(code, address);

	return found && found->address == address ? found : NULL;
}

/* `at` is where a 32-bit distance to `wanted` lies. That may be chance, so decode up to it. */
static void code_confirm_use(const struct image *image, u64 at, u64 wanted, GArray *uses)
{
	g_autoptr(GArray) code = code_new();
	const struct decoded *last;
	struct function function;

	if (code_in_plt(image, at))
		function =
			(struct function){at / PLT_ENTRY * PLT_ENTRY, at % PLT_ENTRY + sizeof(s32)};
	else if (!unwind_function_at(image, at, &function))
		return;
	if (!code_append(image, code, function.address, at + 1 - function.address, function.size) ||
	    !code->len)
		return;
	last = &g_array_index(code, struct decoded, code->len - 1);
	if (last->target == wanted || last->reference == wanted)
		g_array_append_val(uses, *last);
}

/* machine_may_name() at each of BLOCK_BYTES places, in a form that the compiler vectorises. */
static bool code_block_may_name(const u8 *bytes, u32 distance)
{
	u32 count = 0;

	for (u32 shift = 0; shift < sizeof(u32); shift += MACHINE_CODE_UNIT)
		for (u32 i = 0; i < BLOCK_BYTES / sizeof(u32); i++)
			count += machine_may_name(bytes + shift + i * sizeof(u32),
						  distance - shift - i * (u32)sizeof(u32));
	return count;
}

GArray *code_uses_of(const struct image *image, u64 address)
{
	const struct segments *segments = image_segments(image);
	GArray *uses = code_new();
	int candidates = 0;

	for (u32 i = 0; address && i < segments->count; i++) {
		const struct segment *segment = &segments->items[i];
		const u8 *bytes = image_bytes(image, segment->address, segment->size);

		if (!bytes || !segment->executable)
			continue;
		for (u64 at = 0; at + sizeof(u32) <= segment->size; at += MACHINE_CODE_UNIT) {
			const u32 distance = (u32)(address - segment->address);

			while (at % BLOCK_BYTES == 0 &&
			       at + BLOCK_BYTES + sizeof(u32) <= segment->size &&
			       !code_block_may_name(bytes + at, distance - (u32)at))
				at += BLOCK_BYTES;
			if (!machine_may_name(bytes + at, distance - (u32)at))
				continue;
			if (++candidates > MOST_USES)
				return g_array_set_size(uses, 0);
			code_confirm_use(image, segment->address + at, address, uses);
		}
	}
	return uses;
}

GArray *code_some_uses_of(const struct image *image, u64 address)
{
	GArray *uses = code_uses_of(image, address);
	struct section text;
	int candidates = 0;

	if (MACHINE_CODE_UNIT == 1 || !address || !image_section(image, ".text", &text))
		return uses;
	for (u64 at = 0; at + sizeof(u32) <= text.size && candidates < MOST_USES;
	     at += MACHINE_CODE_UNIT) {
		if (!machine_may_complete(text.bytes + at, at, text.address + at, address))
			continue;
		candidates++;
		code_confirm_use(image, text.address + at, address, uses);
	}
	return uses;
}

GArray *code_setters_of(const struct image *image, u32 bit)
{
	const struct segments *segments = image_segments(image);
	GArray *setters = code_new();
	int candidates = 0;

	for (u32 i = 0; i < segments->count; i++) {
		const struct segment *segment = &segments->items[i];
		const u8 *bytes = image_bytes(image, segment->address, segment->size);

		for (u64 at = 0;
		     bytes && segment->executable && at + MACHINE_SETTER_BYTES <= segment->size;
		     at++) {
			g_autoptr(GArray) code = NULL;
			const struct decoded *setter;

			if (!machine_may_set_bit(bytes + at, bit))
				continue;
			if (++candidates > MOST_USES)
				return g_array_set_size(setters, 0);
			code = code_around(image, segment->address + at);
			setter = code_at(code, segment->address + at);
			if (setter && setter->sets_constant && setter->constant == bit)
				g_array_append_val(setters, *setter);
		}
	}
	return setters;
}

GArray *code_calls_of_import(const struct image *image, const char *name)
{
	g_autoptr(GArray) uses = code_uses_of(image, image_import_slot(image, name));
	GArray *calls = code_new();

	code_for_each(use, uses) {
		g_autoptr(GArray) callers = NULL;

		if (!code_in_plt(image, use->address)) {
			if (use->flow != FLOW_NEXT)
				g_array_append_val(calls, *use);
			continue;
		}
		/* An entry is aligned, and may start with endbr64. */
		callers = code_uses_of(image, use->address & ~7ULL);
		g_array_append_vals(calls, callers->data, callers->len);
	}
	return calls;
}
