/*
 * The names of the addresses in one file. They are read when first asked for, by one child at a
 * time, and then serve every process that maps it.
 */
#ifndef FILES_ADDRESSES_H
#define FILES_ADDRESSES_H

#include "files/file.h"
#include "model/callstack.h"

struct address {
	u64 code;		 /* as in struct named_address */
	struct callstack *calls; /* cut if the frame pointer does not lead to its caller */
};

/* NULL if it has yet to be read: call addresses_read() and ask again later. */
const struct address *addresses_find(struct file *file, u64 offset);
void addresses_read(struct file *file);

void addresses_free(struct addresses *addresses);

#endif
