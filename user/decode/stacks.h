/*
 * The stacks of one instance, by the IDs that the kernel side has for them. Their frames are named
 * on a worker. Meanwhile the instance's other messages are held, so that they keep their order.
 */
#ifndef DECODE_STACKS_H
#define DECODE_STACKS_H

#include "decode/decode.h"
#include "model/origin.h"
#include "resolve/naming.h"

struct stacks_config {
	struct workers *workers;
	void *context;
	void (*release)(void *context, const struct message *held);
	void (*released)(void *context); /* after some of those calls */
};

void stacks_free(struct stacks *stacks);

/* False if the caller is to decode it now. `config` must outlast the instance's jobs. */
bool stacks_take(const struct stacks_config *config, const struct decoder *decoder,
		 const struct message *message, size_t size);

/* Whether it holds a message from before that time. */
bool stacks_are_behind(const struct instance *instance, u64 time_ns);

/* Releases those, with what is not yet named as unknown. */
void stacks_catch_up(struct instance *instance, u64 time_ns);

/* Bounds their memory. Call it just after collecting rows. */
void stacks_forget_old(struct instance *instance);

/* It points into `thread` and into the instance, and so lasts until the next message. */
struct origin stacks_origin(const struct decoder *decoder, const struct origin_row *row,
			    char thread[NAME_SIZE]);

#endif
