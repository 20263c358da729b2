/*
 * Each runtime's naming of a frame. The input gives the runtime, its layout, the frame's words and
 * its fields. It is also the target's memory, at an address that short numbers can reach.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "resolve/naming.h"
#include "resolve/runtime.h"

#define MEMORY_AT 0x10000UL
#define MEMORY_BYTES 0x10000UL

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

struct input {
	const u8 *at, *end;
};

static u64 take(struct input *input, size_t bytes)
{
	u64 value = 0;

	for (size_t i = 0; i < bytes && input->at < input->end; i++)
		value |= (u64)*input->at++ << 8 * i;
	return value;
}

/* Mostly small, as offsets and sizes are; else an address in the memory, or anything. */
static u64 take_number(struct input *input)
{
	const u64 first = take(input, 1);

	if (first < 0xf0)
		return first;
	return first < 0xf8 ? MEMORY_AT + take(input, 2) : take(input, first - 0xf7);
}

static const struct runtime *take_runtime(struct input *input)
{
	const struct runtime *naming[UINT8_MAX];
	unsigned int count = 0;

	for (unsigned int i = 1; runtime_at(i); i++)
		if (runtime_at(i)->name_frame)
			naming[count++] = runtime_at(i);
	return count ? naming[take(input, 1) % count] : NULL;
}

static void check_text(const char *text)
{
	g_autofree char *clean = text_clean(text, TEXT_SIZE);

	if (strnlen(text, TEXT_SIZE) == TEXT_SIZE || strcmp(clean, text) != 0)
		abort();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static u8 *memory;
	struct input input = {data, data + size};
	const struct runtime *runtime = take_runtime(&input);
	struct naming_source source = {getpid()};
	struct field fields[WALK_FIELDS];
	struct naming naming = {&source, .fields = fields, .is_incomplete = take(&input, 1) & 1};
	const u64 layout = take(&input, 1);

	if (!memory)
		memory = mmap((void *)MEMORY_AT, MEMORY_BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	if (!runtime || memory == MAP_FAILED)
		abort();
	memset(memory, 0, MEMORY_BYTES);
	if (size)
		memcpy(memory, data, MIN(size, MEMORY_BYTES));
	for (int i = 0; i < WALK_WORDS; i++)
		naming.words[i] = take_number(&input);
	for (size_t i = 0; layout & 1 && i < PLAN_FACTS; i++)
		source.facts[i] = take_number(&input);
	for (size_t i = 0; layout & 2 && i < WALK_PARAMETERS; i++)
		source.parameters.words[i] = take_number(&input);
	while (input.at < input.end && naming.field_count < WALK_FIELDS) {
		const u64 value = take_number(&input), wanted = take(&input, 1);
		const u32 bytes = MIN(wanted, (u64)(input.end - input.at));

		fields[naming.field_count++] =
			(struct field){value, bytes, bytes ? g_memdup2(input.at, bytes) : NULL};
		input.at += bytes;
	}
	runtime->name_frame(&naming);
	if (naming.call_count > NAMING_CALLS)
		abort();
	check_text(naming.object_class);
	for (u32 i = 0; i < naming.call_count; i++) {
		check_text(naming.calls[i].function);
		check_text(naming.calls[i].file);
	}
	for (u32 i = 0; i < naming.field_count; i++)
		g_free((void *)fields[i].bytes);
	g_free(naming.calls);
	return 0;
}
