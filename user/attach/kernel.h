/* The loaded BPF object: its programs, and every access to its maps. */
#ifndef ATTACH_KERNEL_H
#define ATTACH_KERNEL_H

#include <glib.h>

#include "attach/load.h"
#include "step.h"

struct kernel;
struct bpf_program;

/* Says why if it fails. With $GCBPF_DEBUG set, libbpf's log goes to stderr. */
struct kernel *kernel_new(const struct kernel_config *config);
void kernel_free(struct kernel *kernel);

/* From now on hooks do nothing, and no process is held. */
void kernel_stop(struct kernel *kernel);
u64 kernel_stopped_ns(const struct kernel *kernel); /* G_MAXUINT64 until then */

bool kernel_has_uprobe_multi(const struct kernel *kernel);
const struct bpf_program *kernel_hook_handler(const struct kernel *kernel);

/* Returns the index of the first, or a negative errno. */
int kernel_store_instructions(struct kernel *kernel, const union instruction *code, u32 length);
void kernel_release_instructions(struct kernel *kernel, u32 first, u32 length);

/* Members are the processes whose fork, exec and exit are reported. */
bool kernel_add_member(struct kernel *kernel, u32 pid);
bool kernel_has_member(struct kernel *kernel, u32 pid);
void kernel_remove_member(struct kernel *kernel, u32 pid);
void kernel_stop_holding_for_libraries(struct kernel *kernel, u32 pid);
void kernel_set_stand_in(struct kernel *kernel, u32 pid, u32 thread);
void kernel_set_registries(struct kernel *kernel, u32 pid, const struct registry_list *list);

/* The process variables of its built-in runtime. They are left as they are if it has none. */
void kernel_read_variables(struct kernel *kernel, u32 pid, u64 variables[VARIABLES]);

void kernel_set_walk_parameters(struct kernel *kernel, u32 pid,
				const struct walk_parameters *parameters);

/* Has that frame or stack sent again when it is next met. */
void kernel_forget_sent(struct kernel *kernel, u64 id);

/* How often gcbpf has got a signal that its command has not; see bpf/relay.h. */
u64 kernel_signal_owed_since_ns(const struct kernel *kernel, int number); /* or 0 */
u32 kernel_take_owed_signals(struct kernel *kernel, int number);

/* Once the rings are mapped: a child that reads a file must not be able to write to any map. */
void kernel_hide_maps_from_children(void);

int kernel_notice_ring(const struct kernel *kernel);
int kernel_event_ring(const struct kernel *kernel);

/* Gives BPF the other map of rows, and returns once no program is in this one. For a worker. */
void kernel_swap_rows(struct kernel *kernel);

/* Empties the map that was swapped out. `visit` sees all names before any other row. */
typedef void row_visitor(void *context, const struct row_key *key, const union row *row);
void kernel_drain_rows(struct kernel *kernel, row_visitor *visit, void *context);
bool kernel_find_row(struct kernel *kernel, const struct row_key *key, union row *row);

/* OPEN_STOPS of them, which change as they are read. */
struct open_stop *kernel_open_stops(struct kernel *kernel);

u64 kernel_lost(const struct kernel *kernel);
u32 kernel_lost_notices(const struct kernel *kernel);
bool kernel_read_stack(struct kernel *kernel, u32 id, u64 frames[STACK_FRAMES]);

/*
 * The address in the kernel of the inode that backs a mapping, beneath any overlay; or 0. Uprobes
 * go by this. A device and a number would not do, since btrfs repeats them in each subvolume.
 */
u64 kernel_real_inode(struct kernel *kernel, u32 pid, u64 address);

#endif
