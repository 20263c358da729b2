/* The Stacks of include/recording.proto: a table that grows over a run of blocks. */
#ifndef RECORDING_STACK_TABLE_H
#define RECORDING_STACK_TABLE_H

#include "recording/format.h"

struct stack_writer;

/* A table lasts for at most this many blocks. */
struct stack_writer *stack_writer_new(u32 blocks);
void stack_writer_free(struct stack_writer *writer);

/* Finds or adds it, and gives its index plus one; or 0 if there is no room. */
u32 stack_writer_add(struct stack_writer *writer, struct callstack *stack);

/* Whether the block should end, so that the table can start afresh. */
bool stack_writer_is_full(const struct stack_writer *writer);

/* What the block adds to the table, until the call below. NULL if it has used no stack. */
Recording__Stacks *stack_writer_part(struct stack_writer *writer);
void stack_writer_end_block(struct stack_writer *writer);

/* Whether its indexes are sound, and it keeps to the limits. */
bool stack_table_verify(const Recording__Stacks *part);

struct stack_reader;

struct stack_reader *stack_reader_new(void);
void stack_reader_free(struct stack_reader *reader);

/* Of each verified block that has one. */
void stack_reader_take(struct stack_reader *reader, const Recording__Stacks *part);

/* It belongs to the table. NULL if a skipped block added it, or anything before it. */
struct callstack *stack_reader_at(struct stack_reader *reader, u64 index);

#endif
