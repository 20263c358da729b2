/* Compiles a value of a hook table into an operand for the kernel side. */
#ifndef RESOLVE_OPERAND_H
#define RESOLVE_OPERAND_H

#include "resolve/place.h"
#include "resolve/planner.h"

/* One that this file cannot supply is FORM_UNREADABLE. Its labels are added to the plan. */
struct operand operand_compile(struct planner *planner, const struct value *value,
			       const struct place *place);

#endif
