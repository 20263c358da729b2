#include "trace/files.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "resolve/inspect.h"

#define IDLE_NS (300 * NS_PER_SECOND)
#define IDLE_PLANS 32	 /* unused files with a runtime that are kept */
#define KNOWN_FILES 8192 /* past this, all unused ones are forgotten */
#define WRITER_NS NS_PER_SECOND
#define WRITER_POLL_NS (2 * NS_PER_MS)
#define INSPECTIONS 3 /* of a file that keeps changing */

struct files {
	struct files_client client;
	struct inspector *inspector;
	struct event_base *loop;
	GHashTable *all;
	GHashTable *by_key; /* the latest for each device and inode */
	GHashTable *by_id;
	GQueue expired, unhooked; /* each is a user of its files */
	struct event *expiry;
	u16 last_id;
};

static guint files_hash_key(const void *key)
{
	return g_int64_hash(&((const struct file_key *)key)->inode);
}

static gboolean files_equal_keys(const void *left, const void *right)
{
	const struct file_key *a = left, *b = right;

	return a->device == b->device && a->inode == b->inode;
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
	if (g_hash_table_lookup(files->by_key, &file->key) == file)
		g_hash_table_remove(files->by_key, &file->key);
	g_clear_pointer(&file->waiting, event_free);
	lease_free(file->lease);
	close(file->fd);
	g_free(file->path);
	g_free(file->problem);
	g_free(file);
}

static void files_on_expiry(evutil_socket_t fd, short what, void *context)
{
	struct files *files = context;
	struct file *file;

	(void)fd, (void)what;
	while ((file = g_queue_pop_head(&files->expired))) {
		g_queue_push_tail(&files->unhooked, file);
		if (files->client.expired)
			files->client.expired(files->client.context, file);
	}
}

struct files *files_new(struct event_base *loop, unsigned int classes,
			const struct files_client *client)
{
	struct files *files = g_new0(struct files, 1);

	files->client = *client;
	files->inspector = inspect_new(loop, classes);
	files->loop = loop;
	files->expiry = event_new(loop, -1, 0, files_on_expiry, files);
	files->all = g_hash_table_new_full(NULL, NULL, files_free_file, NULL);
	files->by_key = g_hash_table_new(files_hash_key, files_equal_keys);
	files->by_id = g_hash_table_new(NULL, NULL);
	return files;
}

void files_free(struct files *files)
{
	inspect_free(files->inspector);
	event_free(files->expiry);
	g_queue_clear(&files->expired);
	g_queue_clear(&files->unhooked);
	g_hash_table_unref(files->all);
	g_hash_table_unref(files->by_key);
	g_hash_table_unref(files->by_id);
	g_free(files);
}

void files_expire(struct file *file, bool awaits_writer)
{
	struct files *files = file->owner;

	if (file->is_expired)
		return;
	file->is_expired = true;
	file->writer_until_ns = awaits_writer ? clock_now_ns() + WRITER_NS : 0;
	file->users++;
	g_queue_push_tail(&files->expired, file);
	event_active(files->expiry, EV_TIMEOUT, 0);
}

static void files_on_writer(void *file)
{
	files_expire(file, true);
}

static bool files_take_lease(struct file *file)
{
	if (!file->lease) {
		file->lease = lease_take(file->owner->loop, file->fd, files_on_writer, file);
		file->lease_error = file->lease ? 0 : errno;
	}
	return file->lease;
}

/* What fstat() now says of it, but with the device and inode that it is filed under. */
static struct file_key files_read_key(const struct file *file)
{
	struct file_key key = file->key;

	procfs_file_key(file->fd, &key);
	key.device = file->key.device;
	key.inode = file->key.inode;
	return key;
}

/* Whether `now` is the same content. It expires if that has changed. */
static bool files_compare(struct file *file, const struct file_key *now)
{
	/* Another inode has its number, and its own is as it was. */
	if (now->born_ns != file->key.born_ns)
		return false;
	/* Under a lease, a new time is only that. */
	if (file->lease && !lease_is_on_overlay(file->lease) && !file->is_expired)
		file->key.modified_ns = now->modified_ns;
	if (!procfs_same_version(&file->key, now))
		files_expire(file, false);
	return !file->is_expired;
}

bool files_check(struct file *file)
{
	struct file_key now = files_read_key(file);

	files_compare(file, &now);
	return !file->is_expired;
}

static inspect_done files_on_inspected;

static void files_inspect(struct file *file)
{
	file->key = files_read_key(file);
	file->inspections++;
	inspect_file(file->owner->inspector, file->fd, (int)file->first_pid, files_on_inspected,
		     file);
}

/* A writer that would not wait was turned away, and has until the end to try again. */
static void files_on_waited(evutil_socket_t fd, short what, void *context)
{
	struct file *file = context;
	struct file_key now = files_read_key(file);

	(void)fd, (void)what;
	if (clock_now_ns() < file->writer_until_ns &&
	    (procfs_same_version(&file->key, &now) ||
	     (!files_take_lease(file) && file->lease_error == EAGAIN)))
		return;
	g_clear_pointer(&file->waiting, event_free);
	files_inspect(file);
}

static void files_on_inspected(void *context, struct plan *plan, const char *problem)
{
	struct file *file = context;
	struct files *files = file->owner;
	struct file_key now;

	if (plan && plan->site_count && files->client.expired && !file->is_expired)
		files_take_lease(file);
	now = files_read_key(file);
	if (!procfs_same_version(&file->key, &now) || file->key.born_ns != now.born_ns) {
		g_clear_pointer(&plan, plan_free);
		if (file->inspections < INSPECTIONS && !problem) {
			files_inspect(file);
			return;
		}
		problem = "it changed while it was being read";
	}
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
		g_clear_pointer(&file->lease, lease_free);
	}
	if (!file->plan && !file->problem) {
		close(file->fd);
		file->fd = -1;
	}
	files->client.inspected(files->client.context, file);
	files_put(file);
}

/* `last` is what the inode held before, or NULL. */
static struct file *files_add(struct files *files, struct file added, const struct file *last)
{
	struct file *file = g_memdup2(&added, sizeof(added));
	struct timeval period = clock_timeval(WRITER_POLL_NS);

	g_hash_table_add(files->all, file);
	g_hash_table_replace(files->by_key, &file->key, file);
	if (!last || !last->is_expired || clock_now_ns() >= last->writer_until_ns) {
		files_inspect(file);
		return file;
	}
	file->key = last->key;
	file->writer_until_ns = last->writer_until_ns;
	file->waiting = event_new(files->loop, -1, EV_PERSIST, files_on_waited, file);
	event_add(file->waiting, &period);
	return file;
}

struct file *files_get(struct files *files, int fd, u32 pid)
{
	struct file_key key;
	struct file *file;

	if (!procfs_file_key(fd, &key)) {
		close(fd);
		return NULL;
	}
	file = g_hash_table_lookup(files->by_key, &key);
	/* One that is being inspected is compared afterwards. */
	if (file && !file->is_expired && (!file->is_inspected || files_compare(file, &key))) {
		close(fd);
		file->users++;
		return file;
	}
	/* The inspection is a user too. */
	return files_add(files,
			 (struct file){.key = key,
				       .fd = fd,
				       .path = procfs_file_path(fd),
				       .users = 2,
				       .first_pid = pid,
				       .owner = files},
			 file);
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
	if (file->is_expired)
		return true;
	if (!file->plan && !file->problem)
		return eviction->is_crowded;
	return eviction->now_ns - file->idle_since_ns > IDLE_NS ||
	       ++eviction->idle_plans > IDLE_PLANS;
}

bool files_await_drain(const struct files *files)
{
	return files->unhooked.length;
}

static void files_review_one(void *key, void *value, void *context)
{
	struct file *file = value;

	(void)key, (void)context;
	/* It was open for writing. Once it is not, it can be hooked in the usual way. */
	if (file->is_inspected && file->fd >= 0 && !file->is_expired && files_check(file) &&
	    file->plan && file->lease_error == EAGAIN && files_take_lease(file))
		files_expire(file, false);
}

void files_review(struct files *files)
{
	struct eviction eviction = {clock_now_ns(), g_hash_table_size(files->all) > KNOWN_FILES, 0};
	struct file *file;

	while ((file = g_queue_pop_head(&files->unhooked))) {
		file->is_mute = true;
		g_clear_pointer(&file->lease, lease_free);
		files_put(file);
	}
	g_hash_table_foreach_remove(files->all, files_should_evict, &eviction);
	g_hash_table_foreach(files->all, files_review_one, NULL);
}

GList *files_with_plans(struct files *files)
{
	return g_hash_table_get_values(files->by_id);
}

struct file *files_with_id(struct files *files, u16 id)
{
	return g_hash_table_lookup(files->by_id, GUINT_TO_POINTER(id));
}
