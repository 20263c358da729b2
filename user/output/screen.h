/* Redraws a view in place on a terminal. */
#ifndef OUTPUT_SCREEN_H
#define OUTPUT_SCREEN_H

#include "output/style.h"

struct screen {
	int fd;
	bool is_shared; /* with a command, whose output then scrolls above the view */
	int height;	/* of the view beneath a command's output */
};

/* How many lines a view may have. */
int screen_room(const struct screen *screen);

/* What to write to show `view`, cut to fit, in place of the last one. */
void screen_draw(struct screen *screen, GString *out, const char *view);

/* What to write to remove the view and leave the terminal as it was. */
void screen_erase(struct screen *screen, GString *out);

#endif
