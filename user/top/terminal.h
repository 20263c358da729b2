/* Takes over the terminal with ncurses, on the tracer's event loop. */
#ifndef TOP_TERMINAL_H
#define TOP_TERMINAL_H

#include <event2/event.h>
#include <glib.h>

#include "io/sink.h"

struct terminal_client {
	void *context;
	/* A character, or with `is_special` one of ncurses's KEY_ codes. */
	void (*key)(void *context, gunichar key, bool is_special);
	void (*draw)(void *context); /* after keys and a resize */
};

struct terminal;

/* Says why if it fails. Until terminal_free(), what is written to stderr is held back. */
struct terminal *terminal_new(struct event_base *loop, struct sink *sink,
			      const struct terminal_client *client);
void terminal_free(struct terminal *terminal);

/* In place of curses's refresh(). */
void terminal_refresh(struct terminal *terminal);

/* The last line that was held back, or "". The caller frees it. */
char *terminal_last_message(const struct terminal *terminal);

#endif
