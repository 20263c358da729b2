#include "files/files.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/span.h"
#include "resolve/inspect.h"

#define IDLE_NS (300 * NS_PER_SECOND)
#define IDLE_PLANS 32	 /* unused files with a runtime that are kept */
#define KNOWN_FILES 8192 /* past this, all unused ones are forgotten */
#define NAMES_PER_FILE 4096
#define LABEL_TABLE_MASK ((1U << (NAME_FILE_SHIFT - NAME_LABEL_SHIFT)) - 1)

static guint files_hash(const void *identity)
{
	return g_int64_hash(&((const struct file_identity *)identity)->inode);
}

static gboolean files_equal(const void *left, const void *right)
{
	return !memcmp(left, right, sizeof(struct file_identity));
}

static void files_forget(void *data)
{
	struct file *file = data;

	if (g_hash_table_lookup(file->files->latest, &file->identity) == file)
		g_hash_table_remove(file->files->latest, &file->identity);
	file_free(file);
}

static void files_on_changed(evutil_socket_t fd, short what, void *context)
{
	const struct files_config *config = context;

	(void)fd, (void)what;
	if (config->changed)
		config->changed(config->context);
}

struct files *files_new(const struct files_config *config)
{
	struct files *files = g_new0(struct files, 1);

	files->config = *config;
	files->inspectors = inspect_new_workers(config->loop);
	files->changed = event_new(config->loop, -1, 0, files_on_changed, &files->config);
	files->all = g_hash_table_new_full(NULL, NULL, files_forget, NULL);
	files->latest = g_hash_table_new(files_hash, files_equal);
	files->by_id = g_hash_table_new(NULL, NULL);
	files->by_owner = g_hash_table_new(NULL, NULL);
	files->plain = g_hash_table_new(NULL, NULL);
	return files;
}

void files_free(struct files *files)
{
	inspect_free_workers(files->inspectors);
	g_hash_table_unref(files->all);
	g_hash_table_unref(files->latest);
	g_hash_table_unref(files->by_id);
	g_hash_table_unref(files->by_owner);
	g_hash_table_unref(files->plain);
	event_free(files->changed);
	g_free(files);
}

static u64 files_hash_debug_folder(const struct mapper *mapper)
{
	struct file_key key = {0};

	if (mapper->debug_folder < 0)
		return 0;
	procfs_file_key(mapper->debug_folder, &key);
	return (key.device * 0x9e3779b97f4a7c15ULL + key.inode) << 32 | mapper->user | 1ULL << 63;
}

static void *files_hint(u64 inode, const char *path)
{
	const char *name = strrchr(path, '/');

	return GSIZE_TO_POINTER(inode ^ (u64)g_str_hash(name ? name : path) << 32);
}

bool files_had_no_runtime(const struct files *files, u64 inode, const char *path)
{
	return g_hash_table_contains(files->plain, files_hint(inode, path));
}

static void files_note_hint(const struct file *file)
{
	GHashTable *plain = file->files->plain;
	void *hint = files_hint(file->identity.inode, file->path);

	if (g_hash_table_size(plain) >= KNOWN_FILES)
		g_hash_table_remove_all(plain);
	if (file->state != FILE_READY || file->plan || file->problem)
		g_hash_table_remove(plain, hint);
	else
		g_hash_table_add(plain, hint);
}

struct file *files_get(struct files *files, int fd, const struct mapper *mapper)
{
	struct file added = {.files = files, .fd = fd, .owner = mapper->user, .users = 1};
	struct file *file, *plain;

	if (!procfs_file_key(fd, &added.version)) {
		close(fd);
		return NULL;
	}
	added.identity = (struct file_identity){added.version.device, added.version.inode};
	plain = g_hash_table_lookup(files->latest, &added.identity);
	added.is_named = mapper->names_it || (plain && plain->is_named &&
					      plain->version.born_ns == added.version.born_ns);
	added.identity.debug_folder = files_hash_debug_folder(mapper);
	file = g_hash_table_lookup(files->latest, &added.identity);
	/* Only now is it to be shared. */
	if (file && file->program && file->state >= FILE_SHARING && !file->is_named &&
	    added.is_named)
		file_expire(file);
	if (file && file_check(file, &added.version)) {
		if (file->fd < 0 && mapper->holds_it)
			file->fd = fd;
		else
			close(fd);
		file->is_named |= added.is_named;
		file->users++;
		files_note_hint(file);
		return file;
	}
	added.is_rewritten = file && file->version.born_ns == added.version.born_ns;
	added.path = procfs_file_path(fd);
	added.debug_folder = fcntl(mapper->debug_folder, F_DUPFD_CLOEXEC, 0);
	file = g_memdup2(&added, sizeof(added));
	g_hash_table_add(files->all, file);
	g_hash_table_replace(files->latest, &file->identity, file);
	files_note_hint(file);
	file_start(file);
	return file;
}

void files_advance(struct files *files)
{
	g_autoptr(GList) all = g_hash_table_get_values(files->by_id);

	for (const GList *item = all; item; item = item->next)
		file_advance(item->data);
}

static bool files_is_unwanted(const struct file *file, u32 *idle_plans)
{
	const struct files *files = file->files;

	/* Once --exe has moved on from a file, new processes of it are outside the scope. */
	if (file->is_named || file->identity.debug_folder)
		return true;
	if (!file->plan && !file->problem)
		return g_hash_table_size(files->all) > KNOWN_FILES;
	return clock_now_ns() - file->idle_since_ns > IDLE_NS || ++*idle_plans > IDLE_PLANS;
}

void files_review(struct files *files, u64 drained_ns)
{
	g_autoptr(GList) all = g_hash_table_get_keys(files->all);
	u32 idle_plans = 0;

	for (const GList *item = all; item; item = item->next) {
		struct file *file = item->data;

		file_review(file);
		if (file->users || file->state < FILE_READY)
			continue;
		if (file->state == FILE_READY && files_is_unwanted(file, &idle_plans))
			file_expire(file);
		/* Its steps and names are in use until a drain after its last probe. */
		if (file->state == FILE_EXPIRED && !file->links->len &&
		    file->idle_since_ns < drained_ns)
			g_hash_table_remove(files->all, file);
	}
}

const char *files_name(struct files *files, u64 name)
{
	const u16 id = name >> NAME_FILE_SHIFT;
	const struct file *file = g_hash_table_lookup(files->by_id, GUINT_TO_POINTER(id));
	const char *raw = NULL;
	char *text;
	u64 offset;

	if (!file)
		return NULL;
	text = g_hash_table_lookup(file->names, GSIZE_TO_POINTER(name));
	if (text || g_hash_table_size(file->names) >= NAMES_PER_FILE)
		return text ? text : OTHER_NAME;
	offset = (name & NAME_ADDRESS_MASK) - file->plan->constants_address;
	if (name >> NAME_KIND_SHIFT == NAME_LABEL)
		raw = plan_label(file->plan, name >> NAME_LABEL_SHIFT & LABEL_TABLE_MASK,
				 (u32)name);
	else if (offset < file->plan->constants_size)
		raw = file->plan->constants + offset;
	if (!raw)
		return NULL;
	text = text_clean(raw, NAME_SIZE - 1);
	g_hash_table_insert(file->names, GSIZE_TO_POINTER(name), text);
	return text;
}

bool files_guess_runtime(struct files *files, u8 runtime, struct plan_runtime *guess)
{
	g_autoptr(GList) all = g_hash_table_get_values(files->by_id);
	bool is_found = false;

	for (const GList *item = all; item; item = item->next) {
		const struct file *file = item->data;
		const struct plan_runtime *planned = plan_find_runtime(file->plan, runtime);

		if (!planned || !file->links->len)
			continue;
		if (!is_found)
			*guess = *planned;
		else if (strcmp(guess->version, planned->version) != 0)
			*guess->version = '\0';
		is_found = true;
	}
	return is_found;
}
