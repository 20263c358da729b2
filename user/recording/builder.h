/* A block that is being filled, and the tables that its events and tallies refer to. */
#ifndef RECORDING_BUILDER_H
#define RECORDING_BUILDER_H

#include "recording/format.h"

struct builder;

/* Its blocks share a table of stacks in runs of this many. */
struct builder *builder_new(u32 stack_blocks);
void builder_free(struct builder *builder);

/* Each finds or adds one, and gives its index. */
u32 builder_string(struct builder *builder, const char *text);
u32 builder_process(struct builder *builder, struct process *process);
u32 builder_path(struct builder *builder, struct process *process, const struct span *span);

/* The same, plus one; or 0 if there is no room. */
u32 builder_stack(struct builder *builder, struct callstack *stack);

/* What these return lasts until the builder is packed. */
void *builder_message(struct builder *builder, const ProtobufCMessageDescriptor *type);
void *builder_copy(struct builder *builder, const void *data, size_t bytes);
Recording__Value *builder_value(struct builder *builder, const struct reading *reading);

void builder_add_event(struct builder *builder, const struct gc_event *event);
void builder_add_tally(struct builder *builder, Recording__Tally *tally);
bool builder_is_full(const struct builder *builder);

/* Appends `block`, with all that was added, to `out`, and starts afresh. */
void builder_pack(struct builder *builder, Recording__Block block, GByteArray *out);

/* Appends any message after its length, and a block with its checksum. */
void builder_append_message(GByteArray *out, const ProtobufCMessage *message);

#endif
