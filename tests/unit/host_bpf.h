/*
 * The program of bpf/ as ordinary C, with hash tables for its maps. The headers that read the
 * kernel's structures are left out, by their guards, and stand-ins note what is asked of them.
 */
#ifndef TESTS_HOST_BPF_H
#define TESTS_HOST_BPF_H

#include <glib.h>
#include <linux/bpf.h>
#include <string.h>

#include "types.h"

/* NOLINTBEGIN(bugprone-suspicious-include) */
#define __BPF_HELPERS__
#define __BPF_CORE_READ_H__
#define GCBPF_VMLINUX_H
#define GCBPF_BPF_SEND_H
#define GCBPF_BPF_IDENTITY_H
#define GCBPF_BPF_CPUTIME_H
#define GCBPF_BPF_EXPLAIN_H
#define GCBPF_BPF_LIFECYCLE_H
#define GCBPF_BPF_RELAY_H

#define REGISTER_WORDS 21
#define REGISTER_GOROUTINE 1
#define REGISTER_IP 16
#define REGISTER_SP 19

#define VERIFIED_ONCE static
#define FIXED_AT_LOAD
#define SEC(name)
#define __uint(name, value) int(*name)[value]
#define __type(name, value) typeof(value) *name
#define __array(name, value) typeof(value) *name
#define barrier_var(variable)

#define STORAGE_BYTES 16384

struct task_struct {
	struct task_struct *group_leader, *real_parent;
	u32 tid;
	u64 nvcsw, nivcsw;
	u32 explained_pauses; /* that have begun, and neither ended nor been abandoned */
};

static struct {
	GHashTable *entries; /* of every map, by the map's address and then the key */
	GByteArray *sent;    /* a struct pause_message for each event, whatever its kind */
	struct task_struct *task;
	u64 now_ns, cpu_now_ns, cookie;
} host;

static GBytes *host_key(const void *map, const void *key, size_t size)
{
	GByteArray *bytes = g_byte_array_append(g_byte_array_new(), (u8 *)&map, sizeof(map));

	return g_byte_array_free_to_bytes(g_byte_array_append(bytes, key, size));
}

static void *host_lookup(const void *map, const void *key, size_t size)
{
	g_autoptr(GBytes) whole = host_key(map, key, size);

	return g_hash_table_lookup(host.entries, whole);
}

static long host_update(const void *map, const void *key, size_t size, const void *value,
			size_t bytes, u64 flags)
{
	if (flags == BPF_NOEXIST && host_lookup(map, key, size))
		return -1;
	g_hash_table_insert(host.entries, host_key(map, key, size), g_memdup2(value, bytes));
	return 0;
}

static long host_delete(const void *map, const void *key, size_t size)
{
	g_autoptr(GBytes) whole = host_key(map, key, size);

	return !g_hash_table_remove(host.entries, whole);
}

#define bpf_map_lookup_elem(map, key) host_lookup(map, key, sizeof(*(key)))
#define bpf_map_update_elem(map, key, value, flags) \
	host_update(map, key, sizeof(*(key)), value, sizeof(*(value)), flags)
#define bpf_map_delete_elem(map, key) host_delete(map, key, sizeof(*(key)))
#define bpf_for_each_map_elem(map, visit, context, flags) \
	(void)(visit) /* no map here is ever full */
#define bpf_task_storage_delete(map, task) bpf_map_delete_elem(map, &(task)->tid)
#define bpf_get_current_task_btf() host.task
#define bpf_ktime_get_ns() host.now_ns
#define cputime_now_ns(task, now_ns) host.cpu_now_ns
#define bpf_get_attach_cookie(registers) host.cookie
#define bpf_get_current_comm(comm, size) memset(comm, 0, size)
#define bpf_probe_read_user_str(to, size, from) ((long)g_strlcpy((char *)(to), from, size) + 1)

static long bpf_probe_read_user(void *to, u32 size, const void *from)
{
	memcpy(to, from, size);
	return 0;
}

static void *bpf_task_storage_get(void *map, struct task_struct *task, void *value, u64 flags)
{
	static const u8 blank[STORAGE_BYTES];

	if (!bpf_map_lookup_elem(map, &task->tid))
		bpf_map_update_elem(map, &task->tid, &blank, BPF_ANY);
	return bpf_map_lookup_elem(map, &task->tid);
}

#include "state.h"

G_STATIC_ASSERT(sizeof(struct thread) <= STORAGE_BYTES && sizeof(struct process) <= STORAGE_BYTES);

static struct message send_head(const struct thread *thread, u8 kind)
{
	return (struct message){.kind = kind,
				.tid = thread->tid,
				.process = thread->identity,
				.time_ns = thread->now_ns};
}

static void *bpf_ringbuf_reserve(void *ring, size_t size, u64 flags)
{
	const size_t room = sizeof(struct pause_message);

	g_assert(size <= room);
	g_byte_array_set_size(host.sent, host.sent->len + room);
	return memset(host.sent->data + host.sent->len - room, 0, room);
}

static long host_ignore(u64 first, ...)
{
	return 0;
}

#define bpf_get_prandom_u32() g_random_int()
#define bpf_ringbuf_output(ring, message, size, flags) (send_event(message, size), 0)
#define bpf_ringbuf_submit(message, flags) (void)(flags)
#define send_event(message, size) memcpy(bpf_ringbuf_reserve(&events, size, 0), message, size)
#define send_wake_flag host_ignore
#define send_notice host_ignore
#define send_reserve_notice(kind, identity, detail) NULL
#define registry_open host_ignore
#define registry_fold(identity, address) host_ignore(address)
#define lifecycle_loaded host_ignore

#define identity_tid(task) (task)->tid
#define identity_name_thread(comm, tid) memset(comm, 0, COMM_SIZE)
#define identity_pid(task) (task)->group_leader->tid
#define identity_of(task, pid) ((u64)(pid) << IDENTITY_PID_SHIFT)

#define explain_begin(thread) ((thread)->stop.explained = true, host.task->explained_pauses++)
#define explain_end(thread) host.task->explained_pauses--
#define explain_abandon() host.task->explained_pauses--
#define explain_note_hit host_ignore
#define explain_cpu_ns host_ignore
#define explain_stopped(thread, cpu_start_ns) 0
#define explain_report(explanation) false

#include "gcbpf.bpf.c"
/* NOLINTEND(bugprone-suspicious-include) */

static void host_load(struct settings chosen)
{
	const u32 only = 0;

	g_clear_pointer(&host.entries, g_hash_table_unref);
	g_clear_pointer(&host.sent, g_byte_array_unref);
	host.entries = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
					     (GDestroyNotify)g_bytes_unref, g_free);
	host.sent = g_byte_array_new();
	bpf_map_update_elem(&active_rows, &only, &only, BPF_ANY);
	settings = chosen;
	lost = 0;
	memset(hot_rows, 0, sizeof(hot_rows));
	memset(open_stops, 0, sizeof(open_stops));
}

/* The values of a map, in no order. */
static inline GPtrArray *host_values(const void *map)
{
	GPtrArray *values = g_ptr_array_new();
	GHashTableIter iterator;
	void *key, *value;

	g_hash_table_iter_init(&iterator, host.entries);
	while (g_hash_table_iter_next(&iterator, &key, &value))
		if (!memcmp(g_bytes_get_data(key, NULL), &map, sizeof(map)))
			g_ptr_array_add(values, value);
	return values;
}

#endif
