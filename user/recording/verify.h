/* Checks a block once, so that replaying it needs no check. */
#ifndef RECORDING_VERIFY_H
#define RECORDING_VERIFY_H

#include "recording/format.h"

/* What is wrong with it, or NULL. */
const char *verify_block(Recording__Block *block);

#endif
