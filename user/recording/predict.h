/*
 * Most of a span's numbers follow from the events before it: a phase starts about where the last
 * one ended, and a pause where its first phase started. The file holds only how far off such a
 * prediction is.
 */
#ifndef RECORDING_PREDICT_H
#define RECORDING_PREDICT_H

#include "recording/format.h"

/* Chooses the anchors, and turns the columns that are predicted into differences. */
void predict_subtract(Recording__Block *block);

/* The reverse, for a block whose indexes are sound. False if an anchor or a time is impossible. */
bool predict_add(Recording__Block *block);

#endif
