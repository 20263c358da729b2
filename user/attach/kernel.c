#include "attach/kernel.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "attach/feature.h"
#include "base/clock.h"
#include "base/pidfd.h"
#include "gcbpf.skel.h"

#define DRAIN_BATCH 64

struct kernel {
	struct gcbpf *object;
	bool has_uprobe_multi;
	int active_rows;
	int rows[2];
	bool active; /* which of those is being filled */
	u8 *instruction_is_used;
	u32 instructions;
	u64 stopped_ns;
};

static bool kernel_create_rows(struct kernel *kernel, u32 count)
{
	LIBBPF_OPTS(bpf_map_create_opts, options);

	for (int i = 0; i < 2; i++) {
		kernel->rows[i] =
			bpf_map_create(BPF_MAP_TYPE_HASH, "gcbpf_rows", sizeof(struct row_key),
				       sizeof(union row), count, NULL);
		if (kernel->rows[i] < 0)
			return false;
	}
	options.inner_map_fd = kernel->rows[0];
	kernel->active_rows = bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "active_rows", sizeof(u32),
					     sizeof(u32), 1, &options);
	return kernel->active_rows >= 0;
}

/* Updating a map of maps waits for every program that is running. */
static void *kernel_activate_rows(void *data)
{
	const struct kernel *kernel = data;
	u32 only = 0;

	if (bpf_map_update_elem(kernel->active_rows, &only, &kernel->rows[kernel->active], BPF_ANY))
		g_error("cannot swap the kernel's maps: %s", g_strerror(errno));
	return NULL;
}

/* That wait takes about as long as reading the kernel's types, so the two overlap. */
static bool kernel_load(struct kernel *kernel, const struct kernel_config *config)
{
	GThread *activating = g_thread_new("gcbpf-maps", kernel_activate_rows, kernel);
	int error;

	kernel->object = load_object(config, kernel->active_rows, kernel->has_uprobe_multi);
	error = errno;
	g_thread_join(activating);
	errno = error;
	return kernel->object;
}

struct kernel *kernel_new(const struct kernel_config *config)
{
	struct kernel *kernel = g_new0(struct kernel, 1);

	kernel->active_rows = kernel->rows[0] = kernel->rows[1] = -1;
	kernel->instructions = config->instructions;
	kernel->instruction_is_used = g_malloc0(config->instructions);
	kernel->has_uprobe_multi = feature_has_uprobe_multi();
	if (kernel_create_rows(kernel, config->settings.rows) && kernel_load(kernel, config))
		return kernel;
	load_explain_failure(errno);
	kernel_free(kernel);
	return NULL;
}

void kernel_free(struct kernel *kernel)
{
	gcbpf__destroy(kernel->object);
	close(kernel->active_rows);
	close(kernel->rows[0]);
	close(kernel->rows[1]);
	g_free(kernel->instruction_is_used);
	g_free(kernel);
}

void kernel_stop(struct kernel *kernel)
{
	kernel->object->bss->stopped = true;
	kernel->stopped_ns = clock_now_ns();
}

u64 kernel_stopped_ns(const struct kernel *kernel)
{
	return kernel->stopped_ns ? kernel->stopped_ns : G_MAXUINT64;
}

bool kernel_has_uprobe_multi(const struct kernel *kernel)
{
	return kernel->has_uprobe_multi;
}

const struct bpf_program *kernel_hook_handler(const struct kernel *kernel)
{
	return kernel->object->progs.on_hook;
}

int kernel_store_instructions(struct kernel *kernel, const union instruction *code, u32 length)
{
	g_autofree u8 *unused = g_malloc0(length);
	g_autofree u32 *keys = g_new(u32, length);
	u8 *room = memmem(kernel->instruction_is_used, kernel->instructions, unused, length);
	int error;

	if (!room)
		return -ENOSPC;
	for (u32 i = 0; i < length; i++)
		keys[i] = room - kernel->instruction_is_used + i;
	error = bpf_map_update_batch(bpf_map__fd(kernel->object->maps.instructions), keys, code,
				     &length, NULL);
	if (error)
		return error;
	memset(room, true, length);
	return (int)(room - kernel->instruction_is_used);
}

void kernel_release_instructions(struct kernel *kernel, u32 first, u32 length)
{
	memset(kernel->instruction_is_used + first, false, length);
}

static int kernel_members(const struct kernel *kernel)
{
	return bpf_map__fd(kernel->object->maps.members);
}

bool kernel_add_member(struct kernel *kernel, u32 pid)
{
	static const struct member blank;

	return !bpf_map_update_elem(kernel_members(kernel), &pid, &blank, BPF_NOEXIST) ||
	       errno == EEXIST;
}

bool kernel_has_member(struct kernel *kernel, u32 pid)
{
	struct member member;

	return !bpf_map_lookup_elem(kernel_members(kernel), &pid, &member);
}

void kernel_remove_member(struct kernel *kernel, u32 pid)
{
	bpf_map_delete_elem(kernel_members(kernel), &pid);
	bpf_map_delete_elem(bpf_map__fd(kernel->object->maps.registries), &pid);
}

void kernel_stop_holding_for_libraries(struct kernel *kernel, u32 pid)
{
	struct member member;

	if (bpf_map_lookup_elem(kernel_members(kernel), &pid, &member))
		return;
	member.has_hooks = true;
	bpf_map_update_elem(kernel_members(kernel), &pid, &member, BPF_EXIST);
}

void kernel_set_stand_in(struct kernel *kernel, u32 pid, u32 thread)
{
	struct member member;

	if (bpf_map_lookup_elem(kernel_members(kernel), &pid, &member))
		return;
	member.stand_in = thread;
	bpf_map_update_elem(kernel_members(kernel), &pid, &member, BPF_EXIST);
}

void kernel_set_registries(struct kernel *kernel, u32 pid, const struct registry_list *list)
{
	int registries = bpf_map__fd(kernel->object->maps.registries);

	bpf_map_update_elem(registries, &pid, list, BPF_ANY);
	/* If it has exited meanwhile, nothing else would remove the entry. */
	if (!kernel_has_member(kernel, pid))
		bpf_map_delete_elem(registries, &pid);
}

void kernel_read_variables(struct kernel *kernel, u32 pid, u64 variables[VARIABLES])
{
	const struct bpf_map *map = kernel->object->maps.processes;
	g_autofree void *process = g_malloc(bpf_map__value_size(map));
	int key = pidfd_of((pid_t)pid);

	if (key < 0)
		return;
	if (!bpf_map_lookup_elem(bpf_map__fd(map), &key, process))
		memcpy(variables, process, VARIABLES * sizeof(u64));
	close(key);
}

void kernel_set_walk_parameters(struct kernel *kernel, u32 pid,
				const struct walk_parameters *parameters)
{
	int key = pidfd_of((pid_t)pid);

	if (key < 0)
		return;
	bpf_map_update_elem(bpf_map__fd(kernel->object->maps.walk_parameters), &key, parameters,
			    BPF_ANY);
	close(key);
}

void kernel_forget_sent(struct kernel *kernel, u64 id)
{
	bpf_map_delete_elem(bpf_map__fd(kernel->object->maps.sent_ids), &id);
}

u64 kernel_signal_owed_since_ns(const struct kernel *kernel, int number)
{
	return __atomic_load_n(&kernel->object->bss->signals_owed[number], __ATOMIC_ACQUIRE)
		       ? kernel->object->bss->signals_owed_since_ns[number]
		       : 0;
}

u32 kernel_take_owed_signals(struct kernel *kernel, int number)
{
	return __atomic_exchange_n(&kernel->object->bss->signals_owed[number], 0, __ATOMIC_RELAXED);
}

void kernel_hide_maps_from_children(void)
{
	g_autofree char *maps = NULL;
	g_auto(GStrv) lines = g_strsplit(
		g_file_get_contents("/proc/self/maps", &maps, NULL, NULL) ? maps : "", "\n", 0);

	for (char **line = lines; *line; line++) {
		char *rest;
		u64 start = strtoull(*line, &rest, 16);

		if (g_str_has_suffix(*line, "anon_inode:bpf-map"))
			madvise((void *)start, strtoull(rest + 1, NULL, 16) - start, MADV_DONTFORK);
	}
}

int kernel_notice_ring(const struct kernel *kernel)
{
	return bpf_map__fd(kernel->object->maps.notices);
}

int kernel_event_ring(const struct kernel *kernel)
{
	return bpf_map__fd(kernel->object->maps.events);
}

void kernel_swap_rows(struct kernel *kernel)
{
	kernel->active = !kernel->active;
	kernel->object->bss->rows_in_epoch = 0;
	kernel->object->bss->epoch++;
	kernel_activate_rows(kernel);
}

static void kernel_drain_hot_rows(struct kernel *kernel, row_visitor *visit, void *context)
{
	struct hot_row *rows = kernel->object->bss->hot_rows[!(kernel->object->bss->epoch & 1)];

	for (struct hot_row *hot = rows; hot < rows + HOT_ROWS; hot++) {
		if (!hot->key.what)
			continue;
		visit(context, &hot->key, &(union row){.span = hot->span});
		*hot = (struct hot_row){0};
	}
}

void kernel_drain_rows(struct kernel *kernel, row_visitor *visit, void *context)
{
	g_autoptr(GArray) keys = g_array_new(false, false, sizeof(struct row_key));
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(union row));
	u32 cursor = 0, total = 0, room = DRAIN_BATCH;
	int error;

	do {
		u32 count = room;

		g_array_set_size(keys, total + room);
		g_array_set_size(rows, total + room);
		error = bpf_map_lookup_and_delete_batch(
			kernel->rows[!kernel->active], &cursor, &cursor,
			&g_array_index(keys, struct row_key, total),
			&g_array_index(rows, union row, total), &count, NULL);
		total += !error || error == -ENOENT ? count : 0;
		room *= 2;
	} while (!error || error == -ENOSPC);
	for (int names = true; names >= 0; names--) {
		for (u32 i = 0; i < total; i++) {
			const struct row_key *key = &g_array_index(keys, struct row_key, i);

			if (((key->what & ROW_KIND_MASK) == ROW_NAME) == names)
				visit(context, key, &g_array_index(rows, union row, i));
		}
	}
	kernel_drain_hot_rows(kernel, visit, context);
}

bool kernel_find_row(struct kernel *kernel, const struct row_key *key, union row *row)
{
	return !bpf_map_lookup_elem(kernel->rows[0], key, row) ||
	       !bpf_map_lookup_elem(kernel->rows[1], key, row);
}

struct open_stop *kernel_open_stops(struct kernel *kernel)
{
	return kernel->object->bss->open_stops;
}

u64 kernel_lost(const struct kernel *kernel)
{
	return kernel->object->bss->lost;
}

u32 kernel_lost_notices(const struct kernel *kernel)
{
	return kernel->object->bss->lost_notices;
}

bool kernel_read_stack(struct kernel *kernel, u32 id, u64 frames[STACK_FRAMES])
{
	return !bpf_map_lookup_elem(bpf_map__fd(kernel->object->maps.stacks), &id, frames);
}

u64 kernel_real_inode(struct kernel *kernel, u32 pid, u64 address)
{
	const struct bpf_program *finder = kernel->object->progs.find_real_inode;
	union bpf_iter_link_info only = {.task.pid = pid};
	LIBBPF_OPTS(bpf_iter_attach_opts, options, .link_info = &only,
		    .link_info_len = sizeof(only));
	struct bpf_link *link = bpf_program__attach_iter(finder, &options);
	int iterator;
	u64 inode;

	/* Before Linux 6.1 an iterator cannot be confined to one process. */
	if (!link)
		link = bpf_program__attach_iter(finder, NULL);
	if (!link)
		return 0;
	kernel->object->bss->sought_pid = pid;
	kernel->object->bss->sought_address = address;
	iterator = bpf_iter_create(bpf_link__fd(link));
	if (iterator < 0 || read(iterator, &inode, sizeof(inode)) != sizeof(inode))
		inode = 0;
	close(iterator);
	bpf_link__destroy(link);
	return inode;
}
