/* A block that is being filled, and the tables that its events and tallies refer to. */
#ifndef RECORDING_DRAFT_H
#define RECORDING_DRAFT_H

#include "recording/format.h"

struct draft;

struct draft *draft_new(void);
void draft_free(struct draft *draft);

/* Each finds or adds one, and gives its index. A process gets its id in `client_tag`. */
u32 draft_string(struct draft *draft, const char *text);
u32 draft_process(struct draft *draft, struct process *process);
u32 draft_path(struct draft *draft, struct process *process, const struct span *span);

/* What these return lasts until the draft is packed. */
void *draft_message(struct draft *draft, const ProtobufCMessageDescriptor *type);
void *draft_copy(struct draft *draft, const void *data, size_t bytes);
Recording__Value *draft_value(struct draft *draft, const struct reading *reading);

void draft_add_event(struct draft *draft, const struct gc_event *event);
void draft_add_tally(struct draft *draft, Recording__Tally *tally);
bool draft_is_full(const struct draft *draft);

/* Appends `block`, with all that was added, to `out`, and starts afresh. */
void draft_pack(struct draft *draft, Recording__Block block, GByteArray *out);

/* Appends any message after its length. */
void draft_append_message(GByteArray *out, const ProtobufCMessage *message);

#endif
