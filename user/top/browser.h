/* The interactive side of `gcbpf top`: what the keys do, and what is on the screen. */
#ifndef TOP_BROWSER_H
#define TOP_BROWSER_H

#include "top/board.h"
#include "top/terminal.h"

struct browser {
	struct board *board;
	bool shares_terminal; /* with a command, which may write over the screen */
	void (*quit)(void);

	struct terminal *terminal;
	u64 chosen; /* a process's id; 0 until the user picks one */
	int cursor, first_row, first_line;
	bool is_typing, is_open;
};

/* Says why if it fails. */
bool browser_start(struct browser *browser, struct event_base *loop, struct sink *sink);
void browser_stop(struct browser *browser);
void browser_draw(struct browser *browser);

#endif
