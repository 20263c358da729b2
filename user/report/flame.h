/* The page's figures on stacks, which page/flame.js draws. */
#ifndef REPORT_FLAME_H
#define REPORT_FLAME_H

#include <json-c/json_object.h>

#include "model/origin.h"

/* Gives the place of a text among the page's strings. */
typedef guint flame_placer(void *context, const char *text);

/* A list with a graph and its culprits for each role that has any, in about `most_boxes` each. */
json_object *flame_json(const struct origins *origins, guint most_boxes, flame_placer *place,
			void *context);

#endif
