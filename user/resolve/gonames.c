#include "resolve/gonames.h"

#include <string.h>

#include "resolve/gotable.h"

#define INLINING_TABLE 2 /* PCDATA_InlTreeIndex */
#define INLINING_DATA 3	 /* FUNCDATA_InlTree */
#define FLAG_WRITES_SP 2
/* moduledata.gofunc is one of these words. Versions keep adding fields before it. */
#define FIRST_CANDIDATE 32
#define LAST_CANDIDATE 56
#define WITNESSES 32
#define RUNTIME_FILE "runtime/proc.go"

struct gonames {
	struct gotable table;
	u64 data;    /* what the offsets of functions' data count from, or 0 */
	int wrapper; /* the kind of function that traces leave out, or -1 */
	const char *root;
	size_t root_length; /* 0 with -trimpath */
};

struct inlined {
	u8 kind;
	u32 name, caller; /* the offset of an instruction that stands for the call */
};

static u32 gonames_word(const struct gotable *table, u64 address, u32 otherwise)
{
	image_read(table->image, address, &otherwise, sizeof(otherwise));
	return otherwise;
}

/* Negative if nothing is inlined there. */
static s32 gonames_inlining_at(const struct gotable *table, const struct go_function *function,
			       u64 address)
{
	if (function->record.more_tables <= INLINING_TABLE || function->data_count <= INLINING_DATA)
		return -1;
	return gotable_value(table, function,
			     gonames_word(table, function->lists + INLINING_TABLE * sizeof(u32), 0),
			     address);
}

static u32 gonames_tree(const struct gotable *table, const struct go_function *function)
{
	const u64 index = (u64)function->record.more_tables + INLINING_DATA;

	return function->data_count > INLINING_DATA
		       ? gonames_word(table, function->lists + index * sizeof(u32), G_MAXUINT32)
		       : G_MAXUINT32;
}

/* runtime.inlinedCall, if what lies there can be one. A call comes after its caller. */
static bool gonames_read_inlined(const struct gotable *table, u64 data,
				 const struct go_function *function, s32 index,
				 struct inlined *inlined)
{
	const size_t size = table->is_before_1_20 ? 20 : 16;
	u32 words[5];
	char before = 0;

	if (!image_read(table->image, data + gonames_tree(table, function) + index * size, words,
			size))
		return false;
	*inlined = table->is_before_1_20 ? (struct inlined){words[0] >> 16, words[3], words[4]}
					 : (struct inlined){words[0], words[1], words[2]};
	if (inlined->name &&
	    !image_read(table->image, table->names + inlined->name - 1, &before, 1))
		return false;
	return !before && inlined->caller < function->size &&
	       gonames_inlining_at(table, function, function->address + inlined->caller) < index;
}

static bool gonames_confirms_data(const struct gotable *table, u64 data)
{
	struct go_function function;
	struct inlined inlined;
	u32 witnesses = 0;

	for (u64 i = 0; i < table->count && witnesses < WITNESSES; i++) {
		if (!gotable_find(table, gotable_start(table, i), &function) ||
		    gonames_tree(table, &function) == G_MAXUINT32)
			continue;
		if (!gonames_read_inlined(table, data, &function, 0, &inlined))
			return false;
		witnesses += inlined.name != 0; /* which the table's first name is, as are zeros */
	}
	return witnesses;
}

static u64 gonames_find_data(const struct gotable *table)
{
	const u64 module = gotable_module(table);

	for (u64 word = FIRST_CANDIDATE; module && word <= LAST_CANDIDATE; word++) {
		const u64 data = image_pointer(table->image, module + word * sizeof(u64));

		if (data && gonames_confirms_data(table, data))
			return data;
	}
	return 0;
}

static const char *gonames_file(const struct gotable *table, const struct go_function *function,
				u64 address)
{
	const s32 number = gotable_value(table, function, function->record.file_table, address);
	const u32 offset = gonames_word(
		table, table->units + ((u64)function->record.unit + number) * sizeof(u32), -1);
	const char *file = number < 0 || offset == G_MAXUINT32
				   ? NULL
				   : image_string(table->image, table->files + offset);

	return file ? file : "";
}

struct gonames *gonames_new(const struct image *image)
{
	struct gonames names = {.wrapper = -1};
	const struct gotable *table = &names.table;
	struct go_function function;

	if (!gotable_open(image, &names.table))
		return NULL;
	names.data = gonames_find_data(table);
	/* Its number changes between versions. This function has always had it. */
	if (gotable_find(table, gotable_function(table, "runtime.deferreturn").address,
			 &function) &&
	    function.kind)
		names.wrapper = function.kind;
	if (gotable_find(table, gotable_function(table, "runtime.main").address, &function)) {
		names.root = gonames_file(table, &function, function.address);
		if (g_str_has_suffix(names.root, RUNTIME_FILE))
			names.root_length = strlen(names.root) - strlen(RUNTIME_FILE);
	}
	return g_memdup2(&names, sizeof(names));
}

/* A module's name need have no dot, so with -trimpath only a list tells them apart. */
static bool gonames_is_standard(const struct gonames *names, const char *file)
{
	static const char folders[] =
		" archive bufio bytes cmp compress container context crypto database debug embed "
		"encoding errors expvar flag fmt go hash html image index internal io iter log "
		"maps "
		"math mime net os path plugin reflect regexp runtime slices sort strconv strings "
		"sync "
		"syscall testing text time unicode unique vendor weak ";
	g_autofree char *folder = NULL;

	if (names->root_length)
		return !strncmp(file, names->root, names->root_length);
	folder = g_strdup_printf(" %.*s ", (int)MIN(strcspn(file, "/"), NAME_SIZE), file);
	return strstr(folders, folder);
}

/* Go shows a generic function with "[...]" in place of its types. */
static void gonames_add(const struct gonames *names, const struct go_function *function,
			u64 address, u32 name_offset, struct naming *naming)
{
	const struct gotable *table = &names->table;
	const char *name = image_string(table->image, table->names + name_offset);
	const char *open = name ? strchr(name, '[') : NULL,
		   *close = open ? strrchr(open, ']') : NULL;
	const char *file = gonames_file(table, function, address);
	const s32 line = gotable_value(table, function, function->record.line_table, address);
	g_autofree char *shown =
		close ? g_strdup_printf("%.*s[...%s", (int)MIN(open - name, TEXT_SIZE), name, close)
		      : NULL;

	naming_add(naming, NAMING_TEXT(shown ? shown : name), NAMING_TEXT(file), MAX(line, 0),
		   gonames_is_standard(names, file));
}

bool gonames_name(const struct gonames *names, u64 address, struct naming *naming, bool *has_frame)
{
	const struct gotable *table = &names->table;
	struct go_function function;
	struct inlined inlined;
	s32 index;

	/* The table has the C of a program that Go's own linker made, without lines. */
	if (!gotable_find(table, address, &function) || !function.record.line_table)
		return false;
	/* Of those that switch stacks, only this one comes back to the goroutine that it left. */
	*has_frame = !(function.flags & FLAG_WRITES_SP) ||
		     !g_strcmp0(gotable_name_at(table, function.address), "runtime.systemstack");
	while ((index = gonames_inlining_at(table, &function, address)) >= 0) {
		if (!names->data ||
		    !gonames_read_inlined(table, names->data, &function, index, &inlined)) {
			naming_add_unknown(naming);
			return true;
		}
		if (inlined.kind != names->wrapper)
			gonames_add(names, &function, address, inlined.name, naming);
		address = function.address + inlined.caller;
	}
	if (function.kind != names->wrapper)
		gonames_add(names, &function, address, function.record.name, naming);
	return true;
}
