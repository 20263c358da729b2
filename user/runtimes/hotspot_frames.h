/* Stepping through the frames of a Java thread that stands still in the JVM. */
#ifndef RUNTIMES_HOTSPOT_FRAMES_H
#define RUNTIMES_HOTSPOT_FRAMES_H

#include "runtimes/hotspot_layout.h"

void hotspot_frames_walk(struct walker *w, u32 version, struct word thread);

/* If the thread waits in `stub`, at a safepoint as a method returns: that method, now frameless. */
void hotspot_frames_tell_returning(struct walker *w, struct word thread, struct word stub);

#endif
