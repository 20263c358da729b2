/* SystemTap probe notes, and the assembler operands that they give for their arguments. */
#ifndef RESOLVE_USDT_H
#define RESOLVE_USDT_H

#include "resolve/image.h"
#include "step.h"

struct usdt_probe {
	const char *provider, *name, *arguments;
	u64 address, semaphore;
};

/* A GArray of struct usdt_probe, which points into the image. */
GArray *usdt_probes(const struct image *image);

/* `name` is "provider:probe". */
bool usdt_is_named(const struct usdt_probe *probe, const char *name);

/* Argument `number`, from 0. One that cannot be understood is FORM_UNREADABLE, never an error. */
struct operand usdt_argument(const struct image *image, const char *arguments, int number);

#endif
