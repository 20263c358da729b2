#include "decode/decode.h"

#include <string.h>

#include "decode/heaps.h"
#include "decode/stacks.h"

/* Of each process. Names past this read as "other". */
#define REMEMBERED 4096

struct instance *decode_new_instance(u8 runtime, struct process *process,
				     const struct instance *sibling)
{
	const struct instance instance = {
		runtime,
		process,
		false,
		NULL,
		g_hash_table_new_full(NULL, NULL, NULL, g_free),
		g_hash_table_new(NULL, NULL),
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
		sibling ? g_hash_table_ref(sibling->threads)
			: g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.source = g_new0(struct naming_source, 1),
	};

	return g_memdup2(&instance, sizeof(instance));
}

void decode_free_instance(void *data)
{
	struct instance *instance = data;

	g_hash_table_unref(instance->names);
	g_hash_table_unref(instance->paths);
	g_hash_table_unref(instance->tentative);
	g_hash_table_unref(instance->threads);
	g_clear_pointer(&instance->heaps, heaps_free);
	g_clear_pointer(&instance->stacks, stacks_free);
	g_free(instance->source);
	g_free(instance);
}

const char *decode_learn_name(const struct decoder *decoder, u64 name, const char *raw)
{
	GHashTable *names = decoder->instance->names;
	char *text = g_hash_table_lookup(names, GSIZE_TO_POINTER(name));

	if (text || g_hash_table_size(names) >= REMEMBERED)
		return text ? text : OTHER_NAME;
	text = text_clean(raw, NAME_SIZE - 1);
	g_hash_table_insert(names, GSIZE_TO_POINTER(name), text);
	return text;
}

static const char *decode_hashed(const struct decoder *decoder, u64 name)
{
	const char *text = g_hash_table_lookup(decoder->instance->names, GSIZE_TO_POINTER(name));
	const struct row_key key = {decoder->identity, name};
	union row row;

	if (text)
		return text;
	if (g_hash_table_size(decoder->instance->names) >= REMEMBERED)
		return OTHER_NAME;
	return kernel_find_row(decoder->kernel, &key, &row)
		       ? decode_learn_name(decoder, name, row.name)
		       : NULL;
}

const char *decode_cause(const struct decoder *decoder, u64 name)
{
	const char *text;

	if (name >> NAME_KIND_SHIFT == NAME_SPECIAL)
		return name == NAME_OTHER ? OTHER_NAME : "";
	text = name >> NAME_KIND_SHIFT == NAME_HASHED ? decode_hashed(decoder, name)
						      : files_name(decoder->files, name);
	return text ? text : "";
}

const char *decode_name(const struct decoder *decoder, u64 name)
{
	const char *text = decode_cause(decoder, name);

	return *text ? text : UNKNOWN_NAME;
}

struct span *decode_path(const struct decoder *decoder, u64 what, const struct span_row *row)
{
	GHashTable *paths = decoder->instance->paths;
	void *path = GSIZE_TO_POINTER(what & ~ROW_KIND_MASK);
	struct span *span = g_hash_table_lookup(paths, path);
	const struct row_key key = {decoder->identity, what};
	union row found;

	if (span)
		return span;
	if (!row && kernel_find_row(decoder->kernel, &key, &found))
		row = &found.span;
	if (!row || !row->depth || row->type >= SPAN_TYPES)
		return NULL;
	span = decoder->instance->process->recent.spans;
	for (int i = 0; i < MIN(row->depth, SPAN_DEPTH); i++)
		span = span_child(span, row->type, decode_name(decoder, row->names[i]));
	g_hash_table_insert(paths, path, span);
	return span;
}

void decode_forget_paths(struct instance *instance)
{
	if (g_hash_table_size(instance->paths) > REMEMBERED)
		g_hash_table_remove_all(instance->paths);
}

static void decode_strings(const struct raw_value *raw, struct reading *reading)
{
	size_t room = sizeof(reading->strings) / (raw->is_array ? VALUE_STRINGS : 1);
	char *at = reading->strings;

	reading->kept = MIN(reading->kept, VALUE_STRINGS);
	for (u32 i = 0; i < reading->kept; i++, at += strlen(at) + 1)
		text_clean_into(at, room, raw->is_array ? raw->data.strings[i] : raw->data.string,
				raw->is_array ? sizeof(raw->data.strings[i]) : VALUE_BYTES);
}

void decode_value(const struct raw_value *raw, struct reading *reading)
{
	*reading = (struct reading){
		.kind = raw->kind,
		.is_array = raw->is_array,
		.is_unreadable = raw->unreadable,
		.length = raw->length,
		.kept = raw->is_array ? MIN(raw->length, VALUE_NUMBERS) : 1,
	};
	if (raw->unreadable || raw->kind == VALUE_MARK)
		reading->kept = 0;
	else if (raw->kind == VALUE_STRING)
		decode_strings(raw, reading);
	else if (raw->kind != VALUE_BOOL || !raw->is_array)
		memcpy(reading->integers, raw->data.numbers, reading->kept * sizeof(u64));
	else
		for (u32 i = 0; i < reading->kept; i++)
			reading->integers[i] = raw->data.bools[i] != 0;
}
