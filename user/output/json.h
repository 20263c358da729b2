/* The JSON of docs/json.md. */
#ifndef OUTPUT_JSON_H
#define OUTPUT_JSON_H

#include <json-c/json_object.h>

#include "model/snapshot.h"

/* Appends one line. It has the totals if the snapshot is final, or else the last interval. */
void json_append_snapshot(GString *out, const struct snapshot *snapshot);

/* Parts, for the outputs that build on them. */
json_object *json_of_snapshot(const struct snapshot *snapshot); /* without its processes */
/* These two leave out the origins. */
json_object *json_of_process(const struct process *process, bool final);
json_object *json_of_merged(const struct process *merged, const GPtrArray *processes, bool final);
json_object *json_of_pause(const struct pause *pause);
json_object *json_of_reading(const struct reading *reading);
void json_put_number(json_object *object, const char *key, u64 number);
void json_put_signed(json_object *object, const char *key, s64 number);
void json_put_real(json_object *object, const char *key, double number); /* left out if NAN */
void json_put_boolean(json_object *object, const char *key, bool value);
void json_put_text(json_object *object, const char *key, const char *text);
void json_put_heap(json_object *object, const char *key, u64 bytes);
void json_add_identity(json_object *object, const struct process *process);
json_object *json_add_span(json_object *object, const struct span *span);
json_object *json_append_span(json_object *array, const struct span *span);
json_object *json_put_object(json_object *object, const char *key);
json_object *json_put_array(json_object *object, const char *key);

/* These take over the object. The second adds a newline. */
void json_append_object(GString *out, json_object *object);
void json_append_line(GString *out, json_object *object);

#endif
