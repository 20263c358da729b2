/* How text output is to look. */
#ifndef OUTPUT_STYLE_H
#define OUTPUT_STYLE_H

#include <glib.h>

#include "types.h"

#define STYLE_COLUMNS 80
#define STYLE_LINES 23 /* and one for the prompt */

struct style {
	int columns;
	bool colour;
	bool is_verbose;
	int lines;     /* that a view may take; 0 for no limit */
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

/* The same, but it keeps runs of spaces, indents only after a break, and may break a word. */
void style_append_line(GString *out, const struct style *style, enum tone tone, int indent,
		       const char *text);

/* Joins them with " · ", and breaks lines between them. The first has the tone. It frees them. */
void style_append_phrases(GString *out, const struct style *style, enum tone tone,
			  GPtrArray *phrases);
GPtrArray *style_new_phrases(void);
void style_add_phrase(GPtrArray *phrases, const char *format, ...) G_GNUC_PRINTF(2, 3);

int style_count_lines(const char *text);

/* A bar of `fraction` of `columns`, in eighths, and never too short to see. */
void style_append_bar(GString *out, const struct style *style, double fraction, int columns);

#endif
