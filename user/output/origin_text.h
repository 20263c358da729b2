/* Triggers, late threads and allocating stacks as text. */
#ifndef OUTPUT_ORIGIN_TEXT_H
#define OUTPUT_ORIGIN_TEXT_H

#include "model/origin_list.h"
#include "output/style.h"

/* "17 explicit, 3.2 s" or "71% of 284 samples", to be freed. */
char *origin_text_amount(const struct origin_list *list, const struct origin_sums *sums);

/* A blank line and a line for each of the top culprits, if there are any. `origins` may be NULL. */
void origin_text_append_culprits(GString *out, const struct style *style,
				 const struct origins *origins);

/* The same for the top stacks, each in full. */
void origin_text_append_stacks(GString *out, const struct style *style,
			       const struct origins *origins);

/* "  explicit: System.gc < Shop.report (Shop.java:41)", for one event. Nothing for NULL. */
void origin_text_append_brief(GString *out, const struct origin *origin);

#endif
