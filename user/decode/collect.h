/* Moves what the kernel side has aggregated into a process's recent figures. */
#ifndef DECODE_COLLECT_H
#define DECODE_COLLECT_H

#include "decode/decode.h"

void collect_row(const struct decoder *decoder, u64 what, const union row *row);

#endif
