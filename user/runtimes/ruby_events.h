/* The places where Ruby's collector tells C extensions of its events, or asks whether to. */
#ifndef RUNTIMES_RUBY_EVENTS_H
#define RUNTIMES_RUBY_EVENTS_H

#include "resolve/image.h"

#define RUBY_EVENT_PLACES 16

/* As in <ruby/internal/event.h>. */
enum ruby_event {
	RUBY_EVENT_START = 0x400000,
	RUBY_EVENT_END_MARK = 0x800000,
	RUBY_EVENT_ENTER = 0x2000000,
	RUBY_EVENT_EXIT = 0x4000000,
};

struct ruby_places {
	u32 count; /* 0 unless all are known */
	u64 addresses[RUBY_EVENT_PLACES];
};

/* One of them is passed each time that the event happens, whether or not anything listens. */
struct ruby_places ruby_events_find(const struct image *image, enum ruby_event event);

#endif
