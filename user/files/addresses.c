#include "files/addresses.h"

#include "model/span.h"
#include "resolve/inspect.h"
#include "resolve/symbols.h"

#define MOST_KNOWN 65536

struct addresses {
	GHashTable *known; /* by offset */
	GHashTable *wanted;
	u64 asked[SYMBOLS_BATCH];
	u32 asked_count;
};

static void addresses_free_one(void *address)
{
	callstack_release(((struct address *)address)->calls);
	g_free(address);
}

void addresses_free(struct addresses *addresses)
{
	g_hash_table_unref(addresses->known);
	g_hash_table_unref(addresses->wanted);
	g_free(addresses);
}

const struct address *addresses_find(struct file *file, u64 offset)
{
	const struct address *address;

	if (!file->addresses) {
		file->addresses = g_new0(struct addresses, 1);
		file->addresses->known =
			g_hash_table_new_full(NULL, NULL, NULL, addresses_free_one);
		file->addresses->wanted = g_hash_table_new(NULL, NULL);
	}
	address = g_hash_table_lookup(file->addresses->known, GSIZE_TO_POINTER(offset));
	if (!address && g_hash_table_size(file->addresses->wanted) < MOST_KNOWN / 2)
		g_hash_table_add(file->addresses->wanted, GSIZE_TO_POINTER(offset));
	return address;
}

static bool addresses_are_of_system(const struct file *file)
{
	return g_str_has_prefix(file->path, "/usr/lib") || g_str_has_prefix(file->path, "/lib");
}

/* Where a call has no source file, that of its code stands in. */
static struct address addresses_make(const struct file *file, const struct named_address *named)
{
	struct call calls[NAMING_CALLS];
	char path[TEXT_SIZE];

	text_clean_into(path, sizeof(path), file->path, PATH_MAX);
	for (u32 i = 0; i < named->what.call_count; i++) {
		const struct named_call *call = &named->what.calls[i];

		calls[i] = (struct call){
			call->function, *call->file ? call->file : path, call->line,
			call->is_library || (!*call->file && addresses_are_of_system(file))};
	}
	return (struct address){
		named->code, callstack_new(calls, named->what.call_count, !named->has_frame, "")};
}

static void addresses_on_named(void *context, GBytes *answer)
{
	struct file *file = context;
	struct addresses *addresses = file->addresses;
	g_autofree struct named_address *named = g_new0(struct named_address, SYMBOLS_BATCH);
	const bool is_read = answer && file_is_unchanged(file) &&
			     symbols_read(answer, named, addresses->asked_count);

	if (g_hash_table_size(addresses->known) >= MOST_KNOWN)
		g_hash_table_remove_all(addresses->known);
	for (u32 i = 0; i < addresses->asked_count; i++) {
		void *offset = GSIZE_TO_POINTER(addresses->asked[i]);
		struct address address;

		if (!is_read)
			naming_add_unknown(&named[i].what);
		address = addresses_make(file, &named[i]);
		g_hash_table_insert(addresses->known, offset, g_memdup2(&address, sizeof(address)));
		g_hash_table_remove(addresses->wanted, offset);
		g_free(named[i].what.calls);
	}
	addresses->asked_count = 0;
	addresses_read(file);
	file_release(file);
}

void addresses_read(struct file *file)
{
	struct addresses *addresses = file->addresses;
	GHashTableIter iterator;
	void *offset;

	if (addresses->asked_count || !g_hash_table_size(addresses->wanted))
		return;
	g_hash_table_iter_init(&iterator, addresses->wanted);
	while (addresses->asked_count < SYMBOLS_BATCH &&
	       g_hash_table_iter_next(&iterator, &offset, NULL))
		addresses->asked[addresses->asked_count++] = GPOINTER_TO_SIZE(offset);
	file_hold(file);
	inspect_file(file->files->inspectors, file->files->config.loop,
		     &(struct inspect_request){file->fd, file->debug_folder, file->owner,
					       .context = file, .named = addresses_on_named,
					       .offsets = addresses->asked,
					       .offset_count = addresses->asked_count});
}
