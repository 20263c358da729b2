#include "runtimes/hotspot_tables.h"

#include <string.h>

#define LONGEST_NAME 64
#define CHUNK 4096 /* no page is smaller */
#define CHUNKS 64

enum {
	FIELDS,
	TYPES,
	CONSTANTS,
	TABLES
};

/* Exported words: where a table is, its stride, and the offsets of its columns. */
enum {
	FIRST,
	STRIDE,
	NAME,
	VALUE,
	MEMBER,
	ADDRESS,
	EXPORTS
};
static const char *const exports[TABLES][EXPORTS] = {
	[FIELDS] = {"gHotSpotVMStructs", "gHotSpotVMStructEntryArrayStride",
		    "gHotSpotVMStructEntryTypeNameOffset", "gHotSpotVMStructEntryOffsetOffset",
		    "gHotSpotVMStructEntryFieldNameOffset", "gHotSpotVMStructEntryAddressOffset"},
	[TYPES] = {"gHotSpotVMTypes", "gHotSpotVMTypeEntryArrayStride",
		   "gHotSpotVMTypeEntryTypeNameOffset", "gHotSpotVMTypeEntrySizeOffset"},
	[CONSTANTS] = {"gHotSpotVMIntConstants", "gHotSpotVMIntConstantEntryArrayStride",
		       "gHotSpotVMIntConstantEntryNameOffset",
		       "gHotSpotVMIntConstantEntryValueOffset"},
};
#define FACT(table, export) (HOTSPOT_FACT_SAFEPOINT + 1 + (table)*EXPORTS + (export))

/* Thousands of entries and names lie in a few dozen pages. */
struct reader {
	u32 pid;
	u64 addresses[CHUNKS];
	u8 chunks[CHUNKS][CHUNK];
};

void hotspot_tables_plan(struct planner *planner)
{
	struct symbol symbol;

	if (image_symbol(planner->image, "_ZN20SafepointSynchronize6_stateE", &symbol))
		planner->runtime->facts[HOTSPOT_FACT_SAFEPOINT] = symbol.address;
	for (int table = 0; table < TABLES; table++)
		for (int i = 0; i < EXPORTS && exports[table][i]; i++)
			if (image_symbol(planner->image, exports[table][i], &symbol))
				planner->runtime->facts[FACT(table, i)] = symbol.address;
}

u64 hotspot_tables_word(u32 pid, u64 address)
{
	u64 word;

	return sampler_read(pid, address, &word, sizeof(word)) ? word : 0;
}

/* 0 if it cannot be read. */
static u8 hotspot_tables_byte(struct reader *reader, u64 address)
{
	const u64 start = address - address % CHUNK, index = address / CHUNK % CHUNKS;

	if (!start)
		return 0;
	if (reader->addresses[index] != start &&
	    !sampler_read(reader->pid, start, reader->chunks[index], CHUNK))
		memset(reader->chunks[index], 0, CHUNK);
	reader->addresses[index] = start;
	return reader->chunks[index][address % CHUNK];
}

static u64 hotspot_tables_number(struct reader *reader, u64 address)
{
	u64 number = 0;

	for (u64 i = sizeof(number); i-- > 0;)
		number = number << 8 | hotspot_tables_byte(reader, address + i);
	return number;
}

/* Of the string that a pointer at this address names. */
static void hotspot_tables_append(struct reader *reader, u64 address, GString *key)
{
	const u64 string = hotspot_tables_number(reader, address);

	for (u64 i = 0; i < LONGEST_NAME && hotspot_tables_byte(reader, string + i); i++)
		g_string_append_c(key, (char)hotspot_tables_byte(reader, string + i));
}

static void hotspot_tables_read_one(struct reader *reader, int table, const u64 *vm,
				    GHashTable *tables)
{
	g_autoptr(GString) key = g_string_new(NULL);

	for (u64 i = 0; i < HOTSPOT_MOST_ENTRIES; i++) {
		const u64 entry = vm[FIRST] + i * vm[STRIDE];
		u64 value = hotspot_tables_number(reader, entry + vm[VALUE]);

		hotspot_tables_append(reader, entry + vm[NAME], g_string_truncate(key, 0));
		if (!key->len)
			break;
		if (table == FIELDS) {
			hotspot_tables_append(reader, entry + vm[MEMBER],
					      g_string_append(key, "::"));
			value += hotspot_tables_number(reader, entry + vm[ADDRESS]); /* one is 0 */
		}
		if (table == CONSTANTS)
			value = (u64)(s64)(s32)value;
		g_hash_table_insert(tables, g_strdup(key->str), GSIZE_TO_POINTER(value));
	}
}

GHashTable *hotspot_tables_read(const struct sampler *sampler)
{
	g_autoptr(GHashTable) tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree struct reader *reader = g_new0(struct reader, 1);
	u64 vm[EXPORTS];

	reader->pid = sampler->pid;
	for (int table = 0; table < TABLES; table++) {
		for (int i = 0; i < EXPORTS; i++)
			vm[i] = hotspot_tables_number(
				reader, sampler->bias + sampler->facts[FACT(table, i)]);
		hotspot_tables_read_one(reader, table, vm, tables);
		if (!hotspot_tables_word(sampler->pid,
					 hotspot_tables_get(tables, "Universe::_collectedHeap")))
			return NULL;
	}
	return g_steal_pointer(&tables);
}

bool hotspot_tables_find(GHashTable *tables, const char *names, u64 *value)
{
	g_auto(GStrv) each = g_strsplit(names, " ", 0);
	void *found = NULL;
	bool exists = false;

	for (char **name = each; *name && !exists; name++)
		exists = g_hash_table_lookup_extended(tables, *name, NULL, &found);
	*value = GPOINTER_TO_SIZE(found);
	return exists;
}

u64 hotspot_tables_get(GHashTable *tables, const char *names)
{
	u64 value;

	hotspot_tables_find(tables, names, &value);
	return value;
}
