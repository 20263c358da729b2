#include "report/flame.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "output/json.h"
#include "output/origin_text.h"
#include "report/outline.h"

#define MOST_CULPRITS 5
#define CULPRIT_COLUMNS 110

/* A function, by all its callers. */
struct box {
	struct box *caller, *first_callee, *last_callee, *next;
	struct call call; /* with the line of its heaviest stack */
	u64 weight, samples;
};

struct graph {
	struct box root;
	GHashTable *boxes;
	GStringChunk *names;
	u64 least_weight; /* of those that are drawn */
	flame_placer *place;
	void *context;
};

static guint flame_hash(const void *data)
{
	const struct box *box = data;

	return g_direct_hash(box->caller) * 31 + g_str_hash(box->call.function);
}

static gboolean flame_is_same(const void *left, const void *right)
{
	const struct box *a = left, *b = right;

	return a->caller == b->caller && !strcmp(a->call.function, b->call.function) &&
	       !strcmp(a->call.file, b->call.file);
}

static struct box *flame_callee(struct graph *graph, struct box *caller, const struct call *call)
{
	const struct box key = {caller, .call = *call};
	struct box *box = g_hash_table_lookup(graph->boxes, &key);

	if (box)
		return box;
	box = g_memdup2(&key, sizeof(key));
	box->call.function = g_string_chunk_insert_const(graph->names, call->function);
	*(caller->last_callee ? &caller->last_callee->next : &caller->first_callee) = box;
	caller->last_callee = box;
	g_hash_table_add(graph->boxes, box);
	return box;
}

static void flame_add(struct graph *graph, enum origin_role role, const struct origin *origin)
{
	struct box *box = &graph->root;
	struct outline outline;

	outline_fill(&outline, origin);
	for (u32 i = outline.depth; i-- > 0;) {
		box = flame_callee(graph, box, &outline.calls[i]);
		box->weight += origin_list_weight(role, &origin->sums);
		box->samples += origin->sums.samples;
	}
}

static int flame_compare_weights(const void *left, const void *right)
{
	const u64 a = (*(struct box *const *)left)->weight,
		  b = (*(struct box *const *)right)->weight;

	return (a < b) - (a > b);
}

static u64 flame_least_weight(const struct graph *graph, guint most_boxes)
{
	guint count;
	g_autofree struct box **boxes =
		(void *)g_hash_table_get_keys_as_array(graph->boxes, &count);

	if (count <= most_boxes)
		return 1;
	qsort(boxes, count, sizeof(void *), flame_compare_weights);
	return boxes[most_boxes]->weight + (boxes[most_boxes]->weight < G_MAXUINT64);
}

/* A box is its depth, function, file, line, whether it is a library's, weight and samples. */
static void flame_push_callees(const struct graph *graph, json_object *list,
			       const struct box *caller, u64 depth)
{
	for (const struct box *box = caller->first_callee; box; box = box->next) {
		json_object *numbers;

		if (box->weight < graph->least_weight)
			continue;
		const u64 cells[] = {depth,
				     graph->place(graph->context, box->call.function),
				     graph->place(graph->context, box->call.file),
				     box->call.line,
				     box->call.is_library,
				     box->weight,
				     box->samples};

		numbers = json_object_new_array_ext(G_N_ELEMENTS(cells));
		for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
			json_object_array_add(numbers, json_object_new_uint64(cells[i]));
		json_object_array_add(list, numbers);
		flame_push_callees(graph, list, box, depth + 1);
	}
}

static void flame_put_culprits(json_object *item, const struct origin_list *list)
{
	json_object *rows = json_put_array(item, "culprits");

	for (guint i = 0; i < MIN(list->culprits->len, MOST_CULPRITS); i++) {
		const struct culprit *culprit = list->culprits->pdata[i];
		g_autofree char *amount = origin_text_amount(list, &culprit->sums);
		g_autofree char *line = culprit_line(culprit->origin, CULPRIT_COLUMNS);
		json_object *row = json_object_new_object();

		json_put_text(row, "line", line);
		json_put_text(row, "amount", amount);
		json_object_array_add(rows, row);
	}
}

static json_object *flame_of_list(const struct origin_list *list, guint most_boxes,
				  flame_placer *place, void *context)
{
	g_autoptr(GHashTable) boxes =
		g_hash_table_new_full(flame_hash, flame_is_same, g_free, NULL);
	g_autoptr(GStringChunk) names = g_string_chunk_new(4096);
	struct graph graph = {.boxes = boxes, names, .place = place, context};
	json_object *item = json_object_new_object(), *drawn = json_put_array(item, "boxes");

	array_for_each(struct origin, origin, list->origins)
		flame_add(&graph, list->role, origin);
	graph.least_weight = flame_least_weight(&graph, most_boxes);
	flame_push_callees(&graph, drawn, &graph.root, 0);
	json_put_text(item, "role", origin_list_role_name(list->role));
	json_put_number(item, "weight", origin_list_weight(list->role, &list->total));
	json_put_number(item, "samples", list->total.samples);
	json_put_number(item, "left_out",
			g_hash_table_size(boxes) - json_object_array_length(drawn));
	flame_put_culprits(item, list);
	return item;
}

json_object *flame_json(const struct origins *origins, guint most_boxes, flame_placer *place,
			void *context)
{
	json_object *graphs = json_object_new_array();

	for (enum origin_role role = 0; role < ORIGIN_ROLES; role++) {
		g_auto(origin_list) list = origin_list_of(origins, role);

		if (origin_list_weight(role, &list.total))
			json_object_array_add(graphs,
					      flame_of_list(&list, most_boxes, place, context));
	}
	return graphs;
}
