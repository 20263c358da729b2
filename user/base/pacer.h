/*
 * Reads news at once while there is little, and at intervals while it keeps coming. On a host that
 * starts many programs, waking up costs more than what is done about each.
 */
#ifndef BASE_PACER_H
#define BASE_PACER_H

#include <event2/event.h>
#include <stdbool.h>

enum news {
	NEWS_NONE,
	NEWS_READ,
	NEWS_LEFT, /* to be read in the loop's next turn */
};

typedef enum news pacer_reader(void *context);

/* Unless it `may_rest`, all news is read at once. */
struct pacer *pacer_new(struct event_base *loop, bool may_rest, pacer_reader *read, void *context);
void pacer_watch(struct pacer *pacer, int fd);
void pacer_free(struct pacer *pacer);

/* If so, it reads again when the rest is over, news or not. */
bool pacer_is_resting(const struct pacer *pacer);

#endif
