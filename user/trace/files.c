#include "trace/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/guard.h"
#include "base/text.h"
#include "model/span.h"
#include "resolve/inspect.h"

#define IDLE_NS (300 * NS_PER_SECOND)
#define IDLE_PLANS 32	 /* unused files with a runtime that are kept */
#define KNOWN_FILES 8192 /* past this, all unused ones are forgotten */
#define STRINGS_PER_FILE 4096
#define LABEL_TABLE_MASK ((1U << (NAME_FILE_SHIFT - NAME_LABEL_SHIFT)) - 1)

struct files {
	struct files_client client;
	struct inspector *inspector;
	GHashTable *by_key, *by_id;
	u16 last_id;
};

static guint files_hash_key(const void *key)
{
	return g_int64_hash(&((const struct file_key *)key)->inode);
}

static gboolean files_equal_keys(const void *left, const void *right)
{
	return !memcmp(left, right, sizeof(struct file_key));
}

static void files_free_file(void *data)
{
	struct file *file = data;
	struct files *files = file->owner;

	if (file->plan) {
		if (files->client.evicting)
			files->client.evicting(files->client.context, file);
		g_hash_table_remove(files->by_id, GUINT_TO_POINTER(file->id));
		g_hash_table_unref(file->strings);
		plan_free(file->plan);
	}
	close(file->fd);
	g_free(file->path);
	g_free(file->problem);
	g_free(file);
}

struct files *files_new(struct event_base *loop, unsigned int classes,
			const struct files_client *client)
{
	struct files *files = g_new0(struct files, 1);

	files->client = *client;
	files->inspector = inspect_new(loop, classes);
	files->by_key =
		g_hash_table_new_full(files_hash_key, files_equal_keys, NULL, files_free_file);
	files->by_id = g_hash_table_new(NULL, NULL);
	return files;
}

void files_free(struct files *files)
{
	inspect_free(files->inspector);
	g_hash_table_unref(files->by_key);
	g_hash_table_unref(files->by_id);
	g_free(files);
}

static void files_on_inspected(void *context, struct plan *plan, const char *problem)
{
	struct file *file = context;
	struct files *files = file->owner;

	file->is_inspected = true;
	file->problem = g_strdup(problem);
	file->may_load_code = plan && plan->may_load_code;
	file->is_program = plan && plan->segments.count;
	if (plan && plan->runtime_count && g_hash_table_size(files->by_id) < G_MAXUINT16) {
		do
			file->id = ++files->last_id;
		while (g_hash_table_contains(files->by_id, GUINT_TO_POINTER(file->id)));
		g_hash_table_insert(files->by_id, GUINT_TO_POINTER(file->id), file);
		file->strings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		file->plan = plan;
	} else {
		plan_free(plan);
		close(file->fd);
		file->fd = -1;
	}
	files->client.inspected(files->client.context, file);
	files_put(file);
}

struct file *files_get(struct files *files, int fd, u32 pid)
{
	struct file_key key;
	bool is_regular = procfs_file_key(fd, &key);
	struct file *file = is_regular ? g_hash_table_lookup(files->by_key, &key) : NULL;

	if (file || !is_regular) {
		close(fd);
		if (file)
			file->users++;
		return file;
	}
	file = g_new(struct file, 1);
	/* The inspection is a user too. */
	*file = (struct file){
		.key = key, .fd = fd, .path = procfs_file_path(fd), .users = 2, .owner = files};
	g_hash_table_insert(files->by_key, &file->key, file);
	inspect_file(files->inspector, fd, (int)pid, files_on_inspected, file);
	return file;
}

void files_put(struct file *file)
{
	if (!--file->users)
		file->idle_since_ns = clock_now_ns();
}

struct eviction {
	u64 now_ns;
	bool is_crowded;
	u32 idle_plans;
};

static gboolean files_should_evict(void *key, void *value, void *context)
{
	struct eviction *eviction = context;
	const struct file *file = value;

	(void)key;
	if (file->users)
		return false;
	if (!file->plan && !file->problem)
		return eviction->is_crowded;
	return eviction->now_ns - file->idle_since_ns > IDLE_NS ||
	       ++eviction->idle_plans > IDLE_PLANS;
}

void files_evict_idle(struct files *files)
{
	struct eviction eviction = {clock_now_ns(), g_hash_table_size(files->by_key) > KNOWN_FILES,
				    0};

	g_hash_table_foreach_remove(files->by_key, files_should_evict, &eviction);
}

GList *files_with_plans(struct files *files)
{
	return g_hash_table_get_values(files->by_id);
}

struct string_read {
	char path[32];
	u64 offset;
	char text[NAME_SIZE];
	bool found;
};

static void files_read_string(void *data)
{
	struct string_read *job = data;
	int fd = open(job->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	job->found = fd >= 0 && pread(fd, job->text, NAME_SIZE - 1, (off_t)job->offset) > 0;
	close(fd);
}

static char *files_read_static(struct file *file, u64 address)
{
	const struct segment *segment = image_segment_at(&file->plan->segments, address);
	g_autofree struct string_read *job = g_new0(struct string_read, 1);

	if (!segment || file->is_mute)
		return NULL;
	snprintf(job->path, sizeof(job->path), "/proc/self/fd/%d", file->fd);
	job->offset = address - segment->address + segment->offset;
	if (guard_run(files_read_string, g_free, job))
		return job->found ? text_clean(job->text, NAME_SIZE) : NULL;
	job = NULL;
	file->is_mute = true;
	return NULL;
}

const char *files_name(struct files *files, u64 name)
{
	struct file *file =
		g_hash_table_lookup(files->by_id, GUINT_TO_POINTER((u16)(name >> NAME_FILE_SHIFT)));
	const char *label;
	char *text;

	if (!file)
		return NULL;
	text = g_hash_table_lookup(file->strings, GSIZE_TO_POINTER(name));
	if (text)
		return text;
	if (g_hash_table_size(file->strings) >= STRINGS_PER_FILE)
		return OTHER_NAME;
	if (name >> NAME_KIND_SHIFT == NAME_STATIC) {
		text = files_read_static(file, name & NAME_ADDRESS_MASK);
	} else {
		label = plan_label(file->plan, name >> NAME_LABEL_SHIFT & LABEL_TABLE_MASK,
				   (u32)name);
		text = label ? text_clean(label, NAME_SIZE) : NULL;
	}
	if (text)
		g_hash_table_insert(file->strings, GSIZE_TO_POINTER(name), text);
	return text;
}
