/* Naming the frames of resolve/native.h, from the files that their process has mapped. */
#ifndef DECODE_FRAMES_H
#define DECODE_FRAMES_H

#include "decode/decode.h"
#include "model/callstack.h"

/* Takes over `calls`, which is cut if the stack ends with it. Frames come in their order. */
typedef void frames_named(void *context, u64 id, struct callstack *calls);

/* `done` follows some calls of `named`. */
struct frames *frames_new(const struct decoder *decoder, frames_named *named,
			  void (*done)(void *context), void *context);
void frames_free(struct frames *frames);

/* False if there is no room for it. */
bool frames_take(struct frames *frames, const struct frame_message *message);

#endif
