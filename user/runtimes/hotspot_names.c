/*
 * A description is a run of calls, innermost first, or else one class. Compiled code has a sorted
 * table of return addresses. Each entry leads to a chain of scopes, one for each inlined call.
 */
#include "runtimes/hotspot_names.h"

#include <string.h>

#define NO_POSITION (-1)
#define LONG_LINE_ENTRY 0xff

/* A packed number has up to five bytes. One below PACKED_MORE is its last. */
#define PACKED_BYTES 5
#define PACKED_BITS 6
#define PACKED_MORE 192

/* The fields of a call. An unknown one has no bytes. */
enum {
	CALL_CLASS,
	CALL_METHOD,
	CALL_FILE,
	CALL_LINES,
	CALL_POSITION,
	CALL_FIELDS
};

/* From JDK 20, packed numbers have no zero byte. */
static int hotspot_names_packed_bias(u64 version)
{
	return !version || version >= 20;
}

static void hotspot_names_symbol(struct walker *w, struct word symbol)
{
	walker_bytes(w, ADD(symbol, PARAMETER(VM_SYMBOL_BYTES)), LOAD(symbol, VM_SYMBOL_LENGTH, 2));
}

static void hotspot_names_pooled(struct walker *w, struct word pool, struct word index)
{
	WALKER_IF(w, index, WALK_IF_EQUAL, WORD(0)) {
		walker_number(w, WORD(0));
		walker_else(w);
		hotspot_names_symbol(w, LOAD(ADD(pool, WORDS(index)), VM_POOL_HEADER, 8));
	}
}

/* The bytecodes follow the header of a ConstMethod, and the table of lines follows them. */
static void hotspot_names_call(struct walker *w, struct word method, struct word position)
{
	const struct word constant = LOAD(method, VM_METHOD_CONSTANT, 8);
	const struct word pool = LOAD(constant, VM_CONSTANT_POOL, 8);
	const struct word class = LOAD(pool, VM_POOL_CLASS, 8);
	const struct word code_size = LOAD(constant, VM_CONSTANT_CODE_SIZE, 2);
	const struct word lines = ADD(PARAMETER(VM_CONSTANT_HEADER), code_size);

	hotspot_names_symbol(w, LOAD(class, VM_CLASS_NAME, 8));
	hotspot_names_pooled(w, pool, LOAD(constant, VM_CONSTANT_NAME, 2));
	WALKER_IF(w, PARAMETER(VM_POOL_FILE), WALK_IF_DIFFERENT, WORD(0)) {
		hotspot_names_pooled(w, pool, LOAD(pool, VM_POOL_FILE, 2));
		walker_else(w);
		hotspot_names_pooled(w, pool, LOAD(class, VM_CLASS_FILE, 2));
	}
	WALKER_IF(w, LOAD(constant, VM_CONSTANT_FLAGS, 2), WALK_IF_ANY_BIT,
		  PARAMETER(VM_CONSTANT_HAS_LINES)) {
		walker_bytes(w, ADD(constant, lines),
			     walker_do(w, WORDS(LOAD(constant, VM_CONSTANT_WORDS, 4)),
				       WALK_SUBTRACT, lines));
		walker_else(w);
		walker_number(w, WORD(0));
	}
	WALKER_IF(w, position, WALK_IF_BELOW, code_size) {
		walker_number(w, position);
		walker_else(w);
		walker_number(w, WORD(NO_POSITION));
	}
}

void hotspot_names_interpreted(struct walker *w, struct word method, struct word bytecode)
{
	const struct word code =
		ADD(LOAD(method, VM_METHOD_CONSTANT, 8), PARAMETER(VM_CONSTANT_HEADER));

	hotspot_names_call(w, method, walker_do(w, bytecode, WALK_SUBTRACT, code));
}

void hotspot_names_returning(struct walker *w, struct word nmethod)
{
	hotspot_names_call(w, LOAD(nmethod, VM_NMETHOD_METHOD, 8), WORD(NO_POSITION));
}

/* A part of an nmethod, to which it has a pointer in some versions and an offset in the others. */
static struct word hotspot_names_part(struct walker *w, struct word nmethod,
				      enum hotspot_parameter pointer, struct word base,
				      enum hotspot_parameter offset)
{
	const struct word part = walker_variable(w, base);

	WALKER_IF(w, PARAMETER(pointer), WALK_IF_DIFFERENT, WORD(0)) {
		walker_assign(w, part, LOAD(nmethod, pointer, 8));
		walker_else(w);
		walker_assign(w, part, ADD(base, LOAD(nmethod, offset, 4)));
	}
	return part;
}

/* The methods that scopes name by number. */
static struct word hotspot_names_metadata(struct walker *w, struct word nmethod)
{
	const struct word metadata = walker_variable(w, WORD(0));

	WALKER_IF(w, PARAMETER(VM_BLOB_MUTABLE_DATA), WALK_IF_DIFFERENT, WORD(0)) {
		walker_assign(w, metadata,
			      ADD(LOAD(nmethod, VM_BLOB_MUTABLE_DATA, 8),
				  LOAD(nmethod, VM_BLOB_RELOCATIONS_SIZE, 4)));
		walker_else(w);
		WALKER_IF(w, PARAMETER(VM_NMETHOD_IMMUTABLE_DATA), WALK_IF_DIFFERENT, WORD(0)) {
			walker_assign(w, metadata,
				      ADD(ADD(nmethod, LOAD(nmethod, VM_BLOB_DATA_OFFSET, 4)),
					  LOAD(nmethod, VM_NMETHOD_METADATA_OFFSET, 2)));
			walker_else(w);
			walker_assign(w, metadata,
				      ADD(nmethod, LOAD(nmethod, VM_NMETHOD_METADATA_OFFSET, 4)));
		}
	}
	return metadata;
}

/* The offset of the innermost scope at a position in the code, or 0. */
static struct word hotspot_names_find_scope(struct walker *w, struct word table, struct word size,
					    struct word position)
{
	const struct word scope = walker_variable(w, WORD(0)), low = walker_variable(w, WORD(0));
	const struct word stride = PARAMETER(VM_PC_SIZE);
	const struct word step = walker_variable(w, stride);

	WALKER_LOOP(w) {
		walker_break_if(w, step, WALK_IF_NOT_BELOW, size);
		walker_assign(w, step, ADD(step, step));
	}
	WALKER_LOOP(w) {
		walker_assign(w, step, walker_do(w, step, WALK_SHIFT_RIGHT, WORD(1)));
		walker_break_if(w, step, WALK_IF_BELOW, stride);
		const struct word next = ADD(low, step);

		walker_continue_if(w, next, WALK_IF_NOT_BELOW, size);
		walker_continue_if(w, position, WALK_IF_LESS,
				   LOAD(ADD(table, next), VM_PC_OFFSET, -4));
		walker_assign(w, low, next);
	}
	WALKER_IF(w, LOAD(ADD(table, low), VM_PC_OFFSET, -4), WALK_IF_EQUAL, position)
		walker_assign(w, scope, LOAD(ADD(table, low), VM_PC_SCOPE, 4));
	return scope;
}

/* Advances the variable `at`. */
static struct word hotspot_names_load_packed(struct walker *w, u32 version, struct word at)
{
	const struct word sum = walker_variable(w, WORD(0)), shift = walker_variable(w, WORD(0));

	WALKER_LOOP(w) {
		const struct word byte = walker_load(w, at, 0, 1);
		const struct word digit = walker_plus(byte, -hotspot_names_packed_bias(version));

		walker_assign(w, at, walker_plus(at, 1));
		walker_assign(w, sum, ADD(sum, walker_do(w, digit, WALK_SHIFT_LEFT, shift)));
		walker_assign(w, shift, walker_plus(shift, PACKED_BITS));
		walker_break_if(w, byte, WALK_IF_BELOW, WORD(PACKED_MORE));
		walker_break_if(w, shift, WALK_IF_EQUAL, WORD(PACKED_BYTES * PACKED_BITS));
	}
	return sum;
}

static void hotspot_names_scopes(struct walker *w, u32 version, struct word scopes,
				 struct word metadata, struct word scope)
{
	WALKER_LOOP(w) {
		const struct word at = ADD(scopes, scope);

		walker_assign(w, scope, hotspot_names_load_packed(w, version, at));
		/* Both count from 1. The position before the first is a method's entry. */
		const struct word method = hotspot_names_load_packed(w, version, at);
		const struct word position = hotspot_names_load_packed(w, version, at);

		WALKER_IF(w, position, WALK_IF_DIFFERENT, WORD(0))
			walker_assign(w, position, walker_plus(position, -1));
		hotspot_names_call(w,
				   walker_load_at(w, metadata, WORDS(walker_plus(method, -1)), 8),
				   position);
		walker_break_if(w, scope, WALK_IF_EQUAL, WORD(0));
	}
}

void hotspot_names_compiled(struct walker *w, u32 version, struct word nmethod, struct word pc)
{
	const struct word data = walker_variable(w, nmethod), scope = walker_variable(w, WORD(0));
	const struct word first = LOAD(nmethod, VM_NMETHOD_PCS, 4);
	const struct word size =
		walker_do(w, LOAD(nmethod, VM_NMETHOD_PCS_END, 4), WALK_SUBTRACT, first);

	WALKER_IF(w, PARAMETER(VM_NMETHOD_IMMUTABLE_DATA), WALK_IF_DIFFERENT, WORD(0))
		walker_assign(w, data, LOAD(nmethod, VM_NMETHOD_IMMUTABLE_DATA, 8));
	/* The wrapper of a native method has no table. */
	WALKER_IF(w, WORD(0), WALK_IF_LESS, size) {
		const struct word code =
			hotspot_names_part(w, nmethod, VM_BLOB_CODE, nmethod, VM_BLOB_CODE_OFFSET);

		walker_assign(w, scope,
			      hotspot_names_find_scope(w, ADD(data, first), size,
						       walker_do(w, pc, WALK_SUBTRACT, code)));
		WALKER_IF(w, scope, WALK_IF_EQUAL, WORD(0))
			for (int i = 0; i < CALL_FIELDS; i++)
				walker_number(w, WORD(0)); /* for what may be inlined there */
	}
	WALKER_IF(w, scope, WALK_IF_EQUAL, WORD(0)) {
		hotspot_names_returning(w, nmethod);
		walker_else(w);
		hotspot_names_scopes(w, version,
				     hotspot_names_part(w, nmethod, VM_NMETHOD_SCOPES, data,
							VM_NMETHOD_SCOPES_OFFSET),
				     hotspot_names_metadata(w, nmethod), scope);
	}
}

/* A symbol starts with a random hash, which tells it from an earlier one at its address. */
void hotspot_names_tell_class(struct walker *w, struct word class)
{
	const struct word name = LOAD(class, VM_CLASS_NAME, 8);

	WALKER_FRAME(w, WORD(0), name, walker_load(w, name, 0, 8))
		hotspot_names_symbol(w, name);
}

struct packed {
	const u8 *at, *end;
	int bias;
};

static s64 hotspot_names_unpack_signed(struct packed *packed)
{
	u32 sum = 0;

	for (int i = 0; i < PACKED_BYTES && packed->at < packed->end; i++) {
		sum += (u32)(*packed->at - packed->bias) << (i * PACKED_BITS);
		if (*packed->at++ < PACKED_MORE)
			break;
	}
	return sum & 1 ? -(s64)(sum / 2) - 1 : sum / 2;
}

/* Each entry moves the position and the line, and they come in any order. 0 if it is unknown. */
static u32 hotspot_names_line(struct field table, s64 wanted, int bias)
{
	struct packed packed = {table.bytes, table.bytes + table.size, bias};
	s64 position = 0, line = 0, best_position = 0, best = 0;

	while (packed.at < packed.end) {
		const u8 entry = *packed.at++;

		if (!entry)
			return (u16)best;
		position += entry == LONG_LINE_ENTRY ? hotspot_names_unpack_signed(&packed)
						     : entry >> 3;
		line += entry == LONG_LINE_ENTRY ? hotspot_names_unpack_signed(&packed) : entry & 7;
		if (position == wanted && packed.at < packed.end)
			return (u16)line;
		if (position < wanted && position >= best_position) {
			best_position = position;
			best = line;
		}
	}
	return 0;
}

static char *hotspot_names_dotted(struct field name)
{
	return g_strdelimit(g_strndup(name.size ? (const char *)name.bytes : "", name.size), "/",
			    '.');
}

static bool hotspot_names_match(const char *class, const char *const *patterns)
{
	while (*patterns && !g_pattern_match_simple(*patterns, class))
		patterns++;
	return *patterns;
}

static void hotspot_names_add_call(struct naming *naming, const struct field *call)
{
	/* The glue that the JVM generates, and leaves out of its own stack traces. */
	static const char *const hidden[] = {"*$$Lambda*", "java.lang.invoke.LambdaForm$*",
					     "java.lang.invoke.*$Holder", NULL};
	static const char *const library[] = {"java.*", "javax.*",   "jdk.*",
					      "sun.*",	"com.sun.*", NULL};
	g_autofree char *class = hotspot_names_dotted(call[CALL_CLASS]);
	g_autofree char *method = hotspot_names_dotted(call[CALL_METHOD]);
	g_autofree char *function = g_strconcat(class, ".", method, NULL);
	const int bias = hotspot_names_packed_bias(naming->source->facts[HOTSPOT_FACT_VERSION]);
	const s64 position = (s64)call[CALL_POSITION].value;

	if (!*class || !*method)
		naming_add_unknown(naming);
	else if (!hotspot_names_match(class, hidden))
		naming_add(naming, NAMING_TEXT(function), NAMING_FIELD(call[CALL_FILE]),
			   position >= 0 && call[CALL_LINES].size
				   ? hotspot_names_line(call[CALL_LINES], position, bias)
				   : 0,
			   hotspot_names_match(class, library));
}

/* As Java's source has it: "[[B" is byte[][]. */
static void hotspot_names_set_class(struct naming *naming)
{
	static const char *const primitives[] = {"Bbyte", "Cchar", "Ddouble", "Ffloat",
						 "Iint",  "Jlong", "Sshort",  "Zboolean"};
	g_autofree char *raw = hotspot_names_dotted(naming_field(naming, 0));
	const size_t dimensions = strspn(raw, "[");
	const char *element = raw + dimensions;
	g_autoptr(GString) name = g_string_new(element);

	if (dimensions && *element == 'L' && g_str_has_suffix(element, ";"))
		g_string_erase(g_string_truncate(name, name->len - 1), 0, 1);
	for (size_t i = 0; dimensions && i < G_N_ELEMENTS(primitives); i++)
		if (*element == *primitives[i])
			g_string_assign(name, primitives[i] + 1);
	for (size_t i = 0; i < dimensions; i++)
		g_string_append(name, "[]");
	naming_set_class(naming, NAMING_TEXT(name->str));
}

void hotspot_names_name_frame(struct naming *naming)
{
	if (!naming->words[0]) {
		hotspot_names_set_class(naming);
		return;
	}
	for (u32 i = 0; i + CALL_FIELDS <= naming->field_count; i += CALL_FIELDS)
		hotspot_names_add_call(naming, naming->fields + i);
	if (naming->is_incomplete || !naming->field_count || naming->field_count % CALL_FIELDS)
		naming_add_unknown(naming);
}
