#include "model/span.h"

#include <string.h>

#include "base/array.h"

#define SEARCHED_CHILDREN 16

struct span *span_new_root(void)
{
	struct span *span = g_new0(struct span, 1);

	span->children = g_ptr_array_new_with_free_func((GDestroyNotify)span_free);
	return span;
}

void span_free(struct span *span)
{
	g_clear_pointer(&span->index, g_hash_table_unref);
	g_ptr_array_unref(span->children);
	stats_clear(&span->stats);
	g_free(span->name);
	g_free(span);
}

static guint span_hash(const void *span)
{
	return g_str_hash(((const struct span *)span)->name);
}

static gboolean span_is_same(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return a->type == b->type && !strcmp(a->name, b->name);
}

static struct span *span_find(const struct span *parent, const struct span *like)
{
	if (parent->index)
		return g_hash_table_lookup(parent->index, like);
	array_for_each(struct span, child, parent->children)
		if (span_is_same(child, like))
			return child;
	return NULL;
}

static void span_adopt(struct span *parent, struct span *child)
{
	g_ptr_array_add(parent->children, child);
	if (parent->children->len <= SEARCHED_CHILDREN)
		return;
	if (!parent->index)
		parent->index = g_hash_table_new(span_hash, span_is_same);
	for (guint i = g_hash_table_size(parent->index); i < parent->children->len; i++)
		g_hash_table_add(parent->index, parent->children->pdata[i]);
}

struct span *span_child(struct span *parent, enum span_type type, const char *name)
{
	struct span *root = parent, *added = span_find(parent, &(struct span){(char *)name, type});

	if (added)
		return added;
	while (root->parent)
		root = root->parent;
	if (root->tree_size >= SPANS_LIMIT && strcmp(name, OTHER_NAME) != 0)
		return span_child(parent, type, OTHER_NAME);
	root->tree_size++;
	added = span_new_root();
	added->name = g_strdup(name);
	added->type = type;
	added->parent = parent;
	added->depth = parent->depth + 1;
	span_adopt(parent, added);
	return added;
}

struct span *span_like(struct span *root, struct span *model)
{
	struct span *parent;

	if (!model->parent)
		return root;
	parent = span_like(root, model->parent);
	return parent == model->parent ? model : span_child(parent, model->type, model->name);
}

void span_add(struct span *span, u64 duration_ns, u64 child_ns, u64 cpu_ns)
{
	stats_add(&span->stats, duration_ns);
	span->child_ns += child_ns;
	span->cpu_ns += cpu_ns;
}

static bool span_is_empty(const struct span *span)
{
	array_for_each(struct span, child, span->children)
		if (!span_is_empty(child))
			return false;
	return !span->stats.count;
}

void span_add_sums(struct span *into, const struct span *from)
{
	stats_merge(&into->stats, &from->stats);
	into->child_ns += from->child_ns;
	into->cpu_ns += from->cpu_ns;
}

void span_merge(struct span *into, const struct span *from)
{
	span_add_sums(into, from);
	array_for_each(struct span, child, from->children)
		if (!span_is_empty(child))
			span_merge(span_child(into, child->type, child->name), child);
}

void span_empty(struct span *span)
{
	stats_clear(&span->stats);
	span->child_ns = span->cpu_ns = 0;
	array_for_each(struct span, child, span->children)
		span_empty(child);
}

struct stats span_total(const struct span *root, enum span_type type)
{
	struct stats total = {0};

	array_for_each(struct span, child, root->children)
		if (child->type == type)
			stats_merge(&total, &child->stats);
	return total;
}

static int span_compare(const void *left, const void *right)
{
	const struct span *a = *(struct span *const *)left, *b = *(struct span *const *)right;

	if (a->type != b->type)
		return (int)a->type - (int)b->type;
	if (a->stats.sum_ns != b->stats.sum_ns)
		return a->stats.sum_ns < b->stats.sum_ns ? 1 : -1;
	return strcmp(a->name, b->name);
}

static void span_append_descendants(const struct span *span, GPtrArray *list)
{
	g_autoptr(GPtrArray) children = g_ptr_array_sized_new(span->children->len);

	g_ptr_array_extend(children, span->children, NULL, NULL);
	g_ptr_array_sort(children, span_compare);
	array_for_each(struct span, child, children) {
		if (span_is_empty(child))
			continue;
		g_ptr_array_add(list, child);
		span_append_descendants(child, list);
	}
}

GPtrArray *span_flatten(const struct span *root)
{
	GPtrArray *list = g_ptr_array_new();

	span_append_descendants(root, list);
	return list;
}

void span_append_path(GString *out, const struct span *span)
{
	if (span->depth > 1) {
		span_append_path(out, span->parent);
		g_string_append(out, " > ");
	}
	g_string_append(out, span->name);
}

const char *span_type_name(enum span_type type)
{
	static const char *const names[SPAN_TYPES] = {"pause", "concurrent", "stall", "other_stop"};

	return names[type];
}
