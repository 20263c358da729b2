/* Sizes the BPF object, loads it, and attaches its tracepoints. */
#ifndef ATTACH_LOAD_H
#define ATTACH_LOAD_H

#include "message.h"
#include "step.h"

struct gcbpf;

struct kernel_config {
	struct settings settings; /* load_object() fills in what it can tell by itself */
	u32 processes, instructions, sent_ids;
	u32 notice_bytes, event_bytes;
	bool find_inodes;
};

/* `active_rows` is the map of that name. NULL and errno if it fails. */
struct gcbpf *load_object(const struct kernel_config *config, int active_rows,
			  bool has_uprobe_multi);

void load_explain_failure(int error);

#endif
