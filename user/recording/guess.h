/*
 * Most of a span's numbers follow from the events before it: a phase starts about where the last
 * one ended, and a pause where its first phase started. The file holds only how far off such a
 * guess is.
 */
#ifndef RECORDING_GUESS_H
#define RECORDING_GUESS_H

#include "recording/format.h"

/* Chooses the anchors, and turns the columns that are guessed into differences. */
void guess_subtract(Recording__Block *block);

/* The reverse, for a block whose indexes are sound. False if an anchor or a time is impossible. */
bool guess_add(Recording__Block *block);

#endif
