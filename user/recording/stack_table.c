#include "recording/stack_table.h"

#include <string.h>

#define MOST_STRINGS 65536
#define MOST_CALLS 131072
#define MOST_STACKS 32768
#define MOST_TEXT_BYTES (4 << 20) /* which keeps a block within FORMAT_MESSAGE_LIMIT */
#define STRINGS_PER_STACK (2 * CALLSTACK_DEPTH + 1)

enum list {
	LIST_STRINGS,
	LIST_CALLS,
	LIST_STACKS,
	LISTS,
};

struct stack_writer {
	u32 most_blocks, blocks;
	bool is_used;
	size_t text_bytes;
	Recording__Stacks part;
	GPtrArray *items[LISTS];
	GHashTable *places[LISTS]; /* an item's index plus one */
};

static guint stack_writer_hash_call(const void *data)
{
	const Recording__Call *call = data;

	return (call->caller * 8191 + call->function) * 8191 + call->line;
}

static gboolean stack_writer_same_call(const void *left, const void *right)
{
	const Recording__Call *a = left, *b = right;

	return a->caller == b->caller && a->function == b->function && a->file == b->file &&
	       a->line == b->line && a->is_library == b->is_library;
}

struct stack_writer *stack_writer_new(u32 blocks)
{
	struct stack_writer *writer = g_new(struct stack_writer, 1);

	/* A stack's text is interned, and lasts while the stack is held. */
	*writer = (struct stack_writer){
		blocks, .part = RECORDING__STACKS__INIT,
		.items = {g_ptr_array_new(), g_ptr_array_new_with_free_func(g_free),
			  g_ptr_array_new_with_free_func(g_free)},
		.places = {g_hash_table_new(NULL, NULL),
			   g_hash_table_new(stack_writer_hash_call, stack_writer_same_call),
			   g_hash_table_new_full(NULL, NULL, (GDestroyNotify)callstack_release,
						 NULL)}};
	return writer;
}

void stack_writer_free(struct stack_writer *writer)
{
	for (int list = 0; list < LISTS; list++) {
		g_hash_table_unref(writer->places[list]);
		g_ptr_array_unref(writer->items[list]);
	}
	g_free(writer);
}

static u32 stack_writer_find(const struct stack_writer *writer, enum list list, const void *key)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(writer->places[list], key));
}

static u32 stack_writer_enter(struct stack_writer *writer, enum list list, void *key, void *item)
{
	g_ptr_array_add(writer->items[list], item);
	g_hash_table_insert(writer->places[list], key, GUINT_TO_POINTER(writer->items[list]->len));
	return writer->items[list]->len;
}

static u32 stack_writer_string(struct stack_writer *writer, const char *text)
{
	const u32 place = stack_writer_find(writer, LIST_STRINGS, text);

	if (place)
		return place - 1;
	writer->text_bytes += strlen(text);
	return stack_writer_enter(writer, LIST_STRINGS, (char *)text, (char *)text) - 1;
}

static u32 stack_writer_call(struct stack_writer *writer, const struct call *call, u32 caller)
{
	Recording__Call key = RECORDING__CALL__INIT, *item;
	u32 place;

	key.caller = caller;
	key.function = stack_writer_string(writer, call->function);
	key.file = stack_writer_string(writer, call->file);
	key.line = call->line;
	key.is_library = call->is_library;
	if ((place = stack_writer_find(writer, LIST_CALLS, &key)))
		return place;
	item = g_memdup2(&key, sizeof(key));
	return stack_writer_enter(writer, LIST_CALLS, item, item);
}

/* Whether one more stack is sure to fit in one of so many parts of the limits. */
static bool stack_writer_has_room(const struct stack_writer *writer, u32 parts)
{
	return writer->items[LIST_STRINGS]->len + STRINGS_PER_STACK <= MOST_STRINGS / parts &&
	       writer->items[LIST_CALLS]->len + CALLSTACK_DEPTH <= MOST_CALLS / parts &&
	       writer->items[LIST_STACKS]->len < MOST_STACKS / parts &&
	       writer->text_bytes + STRINGS_PER_STACK * TEXT_SIZE <= MOST_TEXT_BYTES / parts;
}

u32 stack_writer_add(struct stack_writer *writer, struct callstack *stack)
{
	const u32 place = stack_writer_find(writer, LIST_STACKS, stack);
	Recording__Stack item = RECORDING__STACK__INIT;

	writer->is_used = true;
	if (place || !stack_writer_has_room(writer, 1))
		return place;
	for (u32 i = stack->depth; i-- > 0;)
		item.call = stack_writer_call(writer, &stack->calls[i], item.call);
	item.is_cut = stack->is_cut;
	item.object_class = stack_writer_string(writer, stack->object_class);
	return stack_writer_enter(writer, LIST_STACKS, callstack_hold(stack),
				  g_memdup2(&item, sizeof(item)));
}

/* One more tally may add all the stacks of a process. */
bool stack_writer_is_full(const struct stack_writer *writer)
{
	return !stack_writer_has_room(writer, 4);
}

static void *stack_writer_since(const GPtrArray *items, u32 known, size_t *length)
{
	*length = items->len - known;
	return *length ? items->pdata + known : NULL;
}

Recording__Stacks *stack_writer_part(struct stack_writer *writer)
{
	Recording__Stacks *part = &writer->part;
	GPtrArray **items = writer->items;

	part->strings =
		stack_writer_since(items[LIST_STRINGS], part->known_strings, &part->n_strings);
	part->calls = stack_writer_since(items[LIST_CALLS], part->known_calls, &part->n_calls);
	part->stacks = stack_writer_since(items[LIST_STACKS], part->known_stacks, &part->n_stacks);
	return writer->is_used ? part : NULL;
}

void stack_writer_end_block(struct stack_writer *writer)
{
	if (++writer->blocks >= writer->most_blocks || stack_writer_is_full(writer)) {
		for (int list = 0; list < LISTS; list++) {
			g_hash_table_remove_all(writer->places[list]);
			g_ptr_array_set_size(writer->items[list], 0);
		}
		writer->blocks = writer->text_bytes = 0;
		writer->part.table++;
	}
	writer->is_used = false;
	writer->part.known_strings = writer->items[LIST_STRINGS]->len;
	writer->part.known_calls = writer->items[LIST_CALLS]->len;
	writer->part.known_stacks = writer->items[LIST_STACKS]->len;
}

bool stack_table_verify(const Recording__Stacks *part)
{
	const size_t strings = part->known_strings + part->n_strings;
	const size_t calls = part->known_calls + part->n_calls;

	for (size_t i = 0; i < part->n_calls; i++)
		if (part->calls[i]->caller > part->known_calls + i ||
		    MAX(part->calls[i]->function, part->calls[i]->file) >= strings)
			return false;
	for (size_t i = 0; i < part->n_stacks; i++)
		if (part->stacks[i]->call > calls || part->stacks[i]->object_class >= strings)
			return false;
	return strings <= MOST_STRINGS && calls <= MOST_CALLS &&
	       part->known_stacks + part->n_stacks <= MOST_STACKS;
}

struct linked_call {
	struct call call;
	u32 caller;
};

struct listed_stack {
	u32 call;
	bool is_cut;
	const char *object_class;
	struct callstack *built; /* once it is used */
};

struct stack_reader {
	u64 table;
	GPtrArray *strings;
	GArray *calls, *stacks;
};

static void stack_reader_clear_stack(void *stack)
{
	callstack_release(((struct listed_stack *)stack)->built);
}

struct stack_reader *stack_reader_new(void)
{
	struct stack_reader *reader = g_new(struct stack_reader, 1);

	*reader = (struct stack_reader){
		0, g_ptr_array_new_with_free_func((GDestroyNotify)g_ref_string_release),
		g_array_new(false, false, sizeof(struct linked_call)),
		g_array_new(false, false, sizeof(struct listed_stack))};
	g_array_set_clear_func(reader->stacks, stack_reader_clear_stack);
	return reader;
}

void stack_reader_free(struct stack_reader *reader)
{
	g_ptr_array_unref(reader->strings);
	g_array_unref(reader->calls);
	g_array_unref(reader->stacks);
	g_free(reader);
}

void stack_reader_take(struct stack_reader *reader, const Recording__Stacks *part)
{
	char text[TEXT_SIZE], **strings;

	if (part->table != reader->table) {
		reader->table = part->table;
		g_ptr_array_set_size(reader->strings, 0);
		g_array_set_size(reader->calls, 0);
		g_array_set_size(reader->stacks, 0);
	}
	if (part->known_strings != reader->strings->len ||
	    part->known_calls != reader->calls->len || part->known_stacks != reader->stacks->len)
		return;
	for (size_t i = 0; i < part->n_strings; i++) {
		text_clean_into(text, sizeof(text), part->strings[i], sizeof(text));
		g_ptr_array_add(reader->strings, g_ref_string_new_intern(text));
	}
	strings = (char **)reader->strings->pdata;
	for (size_t i = 0; i < part->n_calls; i++) {
		const Recording__Call *item = part->calls[i];
		const struct linked_call call = {{strings[item->function], strings[item->file],
						  item->line, item->is_library},
						 item->caller};

		g_array_append_val(reader->calls, call);
	}
	for (size_t i = 0; i < part->n_stacks; i++) {
		const Recording__Stack *item = part->stacks[i];
		const struct listed_stack stack = {item->call, item->is_cut,
						   strings[item->object_class]};

		g_array_append_val(reader->stacks, stack);
	}
}

struct callstack *stack_reader_at(struct stack_reader *reader, u64 index)
{
	struct call calls[CALLSTACK_DEPTH];
	struct listed_stack *stack;
	u32 depth = 0, next;

	if (index >= reader->stacks->len)
		return NULL;
	stack = &g_array_index(reader->stacks, struct listed_stack, index);
	if (stack->built)
		return stack->built;
	for (next = stack->call; next && depth < CALLSTACK_DEPTH; depth++) {
		const struct linked_call *call =
			&g_array_index(reader->calls, struct linked_call, next - 1);

		calls[depth] = call->call;
		next = call->caller;
	}
	stack->built =
		callstack_of_interned(calls, depth, stack->is_cut || next, stack->object_class);
	return stack->built;
}
