/* Origins as flame graphs want them: every one has calls, and none hides what it lacks. */
#ifndef REPORT_OUTLINE_H
#define REPORT_OUTLINE_H

#include "report/analysis.h"

/* Its stack, innermost first, with a made-up call for a class, a cut, or the lack of a stack. */
struct outline {
	u32 depth;
	struct call calls[CALLSTACK_DEPTH + 2];
	char text[TEXT_SIZE + 16]; /* of a made-up call */
};

void outline_fill(struct outline *outline, const struct origin *origin);

/* `service` is NULL unless there are several, and few enough to tell apart. */
typedef void outline_visitor(void *context, const char *service, const struct origin *origin,
			     const struct outline *outline);
void outline_each(const struct analysis *analysis, enum origin_kind kind, outline_visitor *visit,
		  void *context);

#endif
