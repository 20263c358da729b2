/* The JSON of docs/json.md. Each function returns one line, with its newline, to be freed. */
#ifndef OUTPUT_JSON_H
#define OUTPUT_JSON_H

#include <json-c/json_object.h>

#include "model/snapshot.h"

/* The totals if the snapshot is final, and otherwise the last interval. */
char *json_render_snapshot(const struct snapshot *snapshot);
char *json_render_pause(const struct process *process, const struct pause *pause);

/* Parts, for the outputs that build on them. */
json_object *json_of_snapshot(const struct snapshot *snapshot);
json_object *json_of_pause(const struct pause *pause);
json_object *json_of_reading(const struct reading *reading);
void json_put_number(json_object *object, const char *key, u64 number);
void json_put_signed(json_object *object, const char *key, s64 number);
void json_put_boolean(json_object *object, const char *key, bool value);
void json_put_text(json_object *object, const char *key, const char *text);
void json_put_heap(json_object *object, const char *key, u64 bytes);
void json_add_identity(json_object *object, const struct process *process);
json_object *json_append_span(json_object *array, const struct span *span);
json_object *json_put_object(json_object *object, const char *key);
json_object *json_put_array(json_object *object, const char *key);

/* Takes over the object. */
char *json_line(json_object *object);

#endif
