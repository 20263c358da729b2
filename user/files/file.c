#include "files/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/fd.h"
#include "files/addresses.h"
#include "resolve/inspect.h"

/* A file that is being written is tried again after this long, and then after twice that. */
#define RETRY_NS (5 * NS_PER_MS)
#define TRIES 7
#define CONSTANTS_PER_INSTRUCTION 16384 /* bytes that count as one against a quota */

struct locating {
	struct job job;
	int fd;
	void *address;
};

void file_put(struct file *file)
{
	if (!--file->users)
		file->idle_since_ns = clock_now_ns();
}

/* So that its file system can be unmounted. */
static void file_close_if_unneeded(struct file *file)
{
	if (!file->holders && !file->plan && !file->problem && file->state >= FILE_READY &&
	    file->fd >= 0)
		close(fd_steal(&file->fd));
}

void file_hold(struct file *file)
{
	file->users++;
	file->holders++;
}

void file_release(struct file *file)
{
	file->holders--;
	file_close_if_unneeded(file);
	file_put(file);
}

static void file_enter(struct file *file, enum file_state state)
{
	file->state = state;
	if (state >= FILE_READY)
		event_active(file->files->changed, EV_TIMEOUT, 0);
}

static void file_drop_gate(struct file *file)
{
	keeper_close(file->files->config.keeper, file->gate);
	g_clear_pointer(&file->gate, g_rc_box_release);
}

static u32 file_charge(struct file *file, int cost)
{
	GHashTable *by_owner = file->files->by_owner;
	void *owner = GUINT_TO_POINTER(file->owner);
	u32 used = GPOINTER_TO_UINT(g_hash_table_lookup(by_owner, owner)) + cost;

	file->cost += cost;
	if (used)
		g_hash_table_insert(by_owner, owner, GUINT_TO_POINTER(used));
	else
		g_hash_table_remove(by_owner, owner);
	return used;
}

static void file_drop_plan(struct file *file)
{
	if (!file->plan)
		return;
	file_drop_gate(file);
	file_charge(file, -(int)file->cost);
	program_free(file->files->config.kernel, g_steal_pointer(&file->program));
	g_hash_table_remove(file->files->by_id, GUINT_TO_POINTER(file->id));
	g_hash_table_unref(file->names);
	g_clear_pointer(&file->plan, plan_free);
}

void file_free(struct file *file)
{
	file_drop_plan(file);
	g_clear_pointer(&file->retry, event_free);
	g_clear_pointer(&file->addresses, addresses_free);
	g_ptr_array_unref(file->links);
	close(file->fd);
	close(file->debug_folder);
	g_free(file->path);
	g_free(file->problem);
	g_free(file);
}

void file_expire(struct file *file)
{
	g_autoptr(GList) others = NULL;

	if (file->state == FILE_EXPIRED)
		return;
	file_enter(file, FILE_EXPIRED);
	file->expired_ns = clock_now_ns();
	file->shared_link = NULL;
	array_for_each(struct handle, link, file->links)
		keeper_close(file->files->config.keeper, link);
	file_drop_gate(file);
	g_clear_pointer(&file->twin, file_put);
	others = g_hash_table_get_values(file->files->by_id);
	for (const GList *other = others; other; other = other->next)
		if (((struct file *)other->data)->twin == file)
			file_expire(other->data);
}

/* A copy that overlayfs has made can differ in its birth alone. */
static bool file_is_version(const struct file *file, const struct file_key *now)
{
	return procfs_same_version(&file->version, now) && file->version.born_ns == now->born_ns;
}

bool file_is_unchanged(const struct file *file)
{
	struct file_key now = file->version;

	procfs_file_key(file->fd, &now);
	return file_is_version(file, &now);
}

static void file_inspect_with(struct file *file, void (*done)(void *, struct plan *, const char *))
{
	const struct files *files = file->files;

	procfs_file_key(file->fd, &file->version);
	inspect_file(files->inspectors, files->config.loop,
		     &(struct inspect_request){file->fd, file->debug_folder, file->owner,
					       files->config.classes, done, file});
}

static void file_on_compared(void *context, struct plan *plan, const char *problem)
{
	struct file *file = context;

	(void)problem;
	if (!plan || !plan_has_same_probes(plan, file->plan))
		file_expire(file);
	plan_free(plan);
	file_put(file);
}

bool file_check(struct file *file, const struct file_key *now)
{
	const struct handle *gate = (file->twin ? file->twin : file)->gate;

	/* Before that, it is compared once it has its gate. */
	if (file->state < FILE_SHARING || file->state == FILE_EXPIRED || file_is_version(file, now))
		return file->state != FILE_EXPIRED;
	if (!keeper_is(gate, HANDLE_OPEN) || now->size != file->version.size ||
	    now->born_ns != file->version.born_ns) {
		file_expire(file);
		return false;
	}
	/* The gate saw no write. So it was touched, or perhaps written through a mapping. */
	file->users++;
	file_inspect_with(file, file_on_compared);
	return true;
}

struct handle *file_attach(struct file *file, u32 pid, u32 thread, u32 owner, bool resumes)
{
	const struct file_identity *identity = &file->identity;
	const struct keeper_request request = {
		.fd = file->fd,
		.owner = owner,
		.count = file->program->count,
		.pid = pid,
		.thread = thread,
		.gate = keeper_is(file->gate, HANDLE_OPEN) ? file->gate->id : 0,
		.inode = file->real_inode ? file->real_inode : identity->inode,
		.resumes = resumes,
	};
	struct handle *link =
		keeper_open(file->files->config.keeper, request, file->program->probes);

	g_ptr_array_add(file->links, link);
	return g_rc_box_acquire(link);
}

/* A shared link would also patch a later process that is going to copy its code. */
static bool file_can_be_shared(const struct file *file)
{
	return file->files->config.sharing && !*file->plan->copying_option &&
	       !file->plan->is_remote;
}

static bool file_may_own_shared_link(const struct file *file)
{
	return file->real_inode && keeper_is(file->gate, HANDLE_OPEN) &&
	       !file->identity.debug_folder &&
	       (file->is_named || file->files->config.sharing == SHARE_ALL);
}

/* The view of its inode whose shared link is to serve it, or NULL. */
static struct file *file_find_owner(const struct file *file, const GList *others)
{
	for (const GList *item = others; item && file->real_inode; item = item->next) {
		struct file *other = item->data;

		/* The gate on an overlay misses a write to the layer beneath. */
		if (other->shared_link && other->real_inode == file->real_inode &&
		    !(other->plan->is_on_overlay && !file->plan->is_on_overlay &&
		      file_may_own_shared_link(file)))
			return other;
	}
	return NULL;
}

static void file_share(struct file *file)
{
	g_autoptr(GList) others = g_hash_table_get_values(file->files->by_id);
	struct file *owner = file_find_owner(file, others);

	if (owner && !plan_has_same_probes(file->plan, owner->plan) &&
	    !file->identity.debug_folder) {
		file_expire(g_steal_pointer(&owner));
	} else if (owner) {
		file->twin = owner;
		owner->users++;
		file_drop_gate(file);
	}
	if (file_may_own_shared_link(file)) {
		/* Two links on one inode would count everything twice. */
		for (const GList *item = others; item; item = item->next)
			if (((struct file *)item->data)->real_inode == file->real_inode &&
			    ((struct file *)item->data)->state >= FILE_SHARING)
				file_expire(item->data);
		file->shared_link = file_attach(file, 0, 0, file->owner, true);
		g_rc_box_release(file->shared_link);
	}
	file_enter(file, FILE_SHARING);
}

static void file_fail(struct file *file, const char *problem)
{
	file->problem = g_strdup(problem);
	file_enter(file, FILE_READY);
}

/* False if it has had its tries. */
static bool file_try_again(struct file *file)
{
	const struct timeval delay = clock_timeval(RETRY_NS << file->tries);

	if (file->tries == TRIES)
		return false;
	file->tries++;
	file_drop_plan(file);
	file_enter(file, FILE_INSPECTING);
	event_add(file->retry, &delay);
	return true;
}

static void file_start_gating(struct file *file)
{
	file_drop_gate(file);
	if (!file->plan->is_remote)
		file->gate = keeper_open(
			file->files->config.keeper,
			(struct keeper_request){.fd = file->fd, .owner = file->owner}, NULL);
}

static void file_finish_gating(struct file *file)
{
	const bool is_being_written = file->gate && file->gate->error == EAGAIN;
	const bool has_changed = !file_is_unchanged(file);

	if ((has_changed || (is_being_written && file->is_rewritten)) && file_try_again(file))
		return;
	if (!has_changed) {
		file_share(file);
		return;
	}
	file_drop_plan(file);
	file_fail(file, "it changed while it was being read");
}

void file_advance(struct file *file)
{
	const struct handle *link;

	if (file->state == FILE_GATING && !keeper_is(file->gate, HANDLE_OPENING))
		file_finish_gating(file);
	if (file->gate && file->gate->error == ESTALE)
		file_expire(file);
	link = file_shared_link(file);
	if (file->state != FILE_SHARING || keeper_is(link, HANDLE_OPENING))
		return;
	if (keeper_is(link, HANDLE_CLOSED))
		file->problem = g_strdup(link_describe_error(link->error));
	file_enter(file, FILE_READY);
}

static void file_gate(struct file *file)
{
	file_enter(file, FILE_GATING);
	file_start_gating(file);
	file_advance(file);
}

/* Only a mapping shows which inode is beneath an overlay, so gcbpf makes one. */
static void file_map(struct job *job)
{
	struct locating *locating = (struct locating *)job;
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", locating->fd);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	locating->address = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	close(fd);
}

static void file_unmap(struct job *job)
{
	if (((struct locating *)job)->address != MAP_FAILED)
		munmap(((struct locating *)job)->address, 1);
}

static void file_on_mapped(struct job *job)
{
	const void *address = ((struct locating *)job)->address;
	struct file *file = job->context;

	if (address != MAP_FAILED)
		file->real_inode =
			kernel_real_inode(file->files->config.kernel, getpid(), (u64)address);
	if (file->real_inode)
		file_gate(file);
	else
		file_fail(file, "its inode cannot be found");
}

static void file_locate(struct file *file)
{
	const struct locating locating = {
		{file_map, NULL, file_on_mapped, NULL, file_unmap, file->owner, file},
		file->fd,
		MAP_FAILED};

	file_enter(file, FILE_LOCATING);
	workers_submit(file->files->config.workers, g_memdup2(&locating, sizeof(locating)));
}

static void file_keep_plan(struct file *file, struct plan *plan)
{
	struct files *files = file->files;

	do
		file->id = ++files->last_id;
	while (g_hash_table_contains(files->by_id, GUINT_TO_POINTER(file->id)));
	g_hash_table_insert(files->by_id, GUINT_TO_POINTER(file->id), file);
	file->names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	file->plan = plan;
}

static void file_load(struct file *file)
{
	const struct files_config *config = &file->files->config;
	u32 used = 0;

	file->program = program_new(config->kernel, file->plan, file->id);
	if (file->program)
		used = file_charge(file,
				   (int)(file->program->length +
					 file->plan->constants_size / CONSTANTS_PER_INSTRUCTION));
	if (!file->program || (file->owner && used > config->quota)) {
		file_drop_plan(file);
		file_fail(file, used ? "its user has had their share of gcbpf's room for probes"
				     : "gcbpf has no room for more probes");
	} else if (file_can_be_shared(file)) {
		file_locate(file);
	} else {
		file_gate(file);
	}
}

static void file_on_inspected(void *context, struct plan *plan, const char *problem)
{
	struct file *file = context;

	if (!file_is_unchanged(file) && file_try_again(file)) {
		plan_free(plan);
		return;
	}
	if (!plan) {
		file_fail(file, problem);
		return;
	}
	file->may_load_code = plan->may_load_code;
	file->is_program = plan->segments.count;
	if (plan->runtime_count && g_hash_table_size(file->files->by_id) < G_MAXUINT16)
		file_keep_plan(file, plan);
	else
		plan_free(plan);
	if (file->plan && file->plan->site_count && file->files->config.kernel)
		file_load(file);
	else
		file_enter(file, FILE_READY);
	file_close_if_unneeded(file);
}

static void file_inspect(evutil_socket_t fd, short what, void *file)
{
	(void)fd, (void)what;
	file_inspect_with(file, file_on_inspected);
}

void file_start(struct file *file)
{
	file->links = g_ptr_array_new_with_free_func(g_rc_box_release);
	file->retry = evtimer_new(file->files->config.loop, file_inspect, file);
	if (file->is_rewritten)
		file_try_again(file);
	else
		file_inspect(-1, 0, file);
}

void file_review(struct file *file)
{
	struct file_key now;

	for (guint i = file->links->len; i-- > 0;) {
		if (!keeper_is(file->links->pdata[i], HANDLE_CLOSED) ||
		    file->links->pdata[i] == file->shared_link)
			continue;
		g_ptr_array_remove_index_fast(file->links, i);
		file->idle_since_ns = clock_now_ns();
	}
	if (file->state != FILE_READY || !procfs_file_key(file->fd, &now) ||
	    !file_check(file, &now))
		return;
	/* With a gate at last, it can be hooked in the usual way. */
	if (file->awaits_gate && keeper_is(file->gate, HANDLE_OPEN)) {
		file_expire(file);
	} else if (file->gate && file->gate->error == EAGAIN) {
		file->awaits_gate = true;
		file_start_gating(file);
	}
}

const char *file_why_ungated(const struct file *file)
{
	if (file->plan->is_remote)
		return "it is on FUSE or a network file system";
	if (!keeper_is(file->gate, HANDLE_CLOSED))
		return NULL;
	if (file->gate->error == EAGAIN)
		return "it is open for writing";
	return file->gate->error == EPERM ? "fanotify needs CAP_SYS_ADMIN"
					  : g_strerror(file->gate->error);
}
