/* Findings as lines of text. */
#ifndef OUTPUT_FINDING_TEXT_H
#define OUTPUT_FINDING_TEXT_H

#include "findings/findings.h"
#include "output/style.h"

/*
 * The costliest finding and as many more as fit in `lines`, or all if the style is verbose. With
 * none, the line that says so.
 */
void finding_text_append(GString *out, const struct style *style, const struct findings *findings,
			 int lines);

#endif
