/* How text output is to look. */
#ifndef OUTPUT_STYLE_H
#define OUTPUT_STYLE_H

#include <glib.h>

#include "types.h"

#define STYLE_COLUMNS 80

struct style {
	int columns;
	bool colour;
	int most_rows; /* in each list; 0 for no limit */
};

enum tone {
	TONE_PLAIN,
	TONE_STRONG,
	TONE_FAINT,
	TONE_BAR,
	TONE_ALERT,
};

/* Whether it is a terminal that takes escape sequences. */
bool style_can_redraw(int fd);

/* Colour only for a terminal, and not with $NO_COLOR. */
struct style style_for(int fd);

void style_append(GString *out, const struct style *style, enum tone tone, const char *format, ...)
	G_GNUC_PRINTF(4, 5);

/* Whole lines, broken at spaces, each starting `indent` columns in. */
void style_append_wrapped(GString *out, const struct style *style, enum tone tone, int indent,
			  const char *text);

/* A bar of `fraction` of `columns`, in eighths, and never too short to see. */
void style_append_bar(GString *out, const struct style *style, double fraction, int columns);

#endif
