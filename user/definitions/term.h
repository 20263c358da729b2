/* The values in a definition: places, operands and conditions. False comes with a mistake. */
#ifndef DEFINITIONS_TERM_H
#define DEFINITIONS_TERM_H

#include "definitions/definition.h"

/* A value as the user wrote it, with no space around it. */
struct written {
	struct definition *definition;
	const char *text;
	u32 line;
};

bool term_parse_where(const struct written *written, struct where *where);

/* Sets the section's begin and end. */
bool term_parse_function(const struct written *written, struct defined_section *section);

bool term_parse_number(const struct written *written, struct term *term);

/* The same, or text in quotes. */
bool term_parse_name(const struct written *written, struct term *term);

bool term_parse_condition(const struct written *written, struct condition *condition);
bool term_parse_labels(const struct written *written, struct labels *labels);
bool term_parse_flag(const struct written *written, bool *flag);

#endif
