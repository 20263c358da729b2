/*
 * Structs are copied as they are, and each is followed by what it points to. A pointer that comes
 * back only tells whether there is something. Most of the bytes are zero, so zlib does the rest.
 */
#include "model/archive.h"

#include <string.h>
#include <zlib.h>

#include "base/array.h"

static void archive_put(GByteArray *out, const void *data, size_t bytes)
{
	if (data)
		g_byte_array_append(out, data, bytes);
}

static void archive_put_text(GByteArray *out, const char *text)
{
	archive_put(out, text, text ? strlen(text) + 1 : 0);
}

static void archive_copy(const u8 **in, void *into, size_t bytes)
{
	memcpy(into, *in, bytes);
	*in += bytes;
}

static void *archive_get(const u8 **in, const void *was, size_t bytes)
{
	return was ? g_memdup2((*in += bytes) - bytes, bytes) : NULL;
}

static char *archive_get_text(const u8 **in, const char *was)
{
	return archive_get(in, was, was ? strlen((const char *)*in) + 1 : 0);
}

static void archive_put_origin(GByteArray *out, const struct origin *origin)
{
	const struct callstack *stack = origin->stack;

	archive_put(out, origin, sizeof(*origin));
	archive_put_text(out, origin->name);
	archive_put_text(out, origin->cause);
	archive_put_text(out, origin->thread);
	if (!stack)
		return;
	archive_put(out, stack, sizeof(*stack));
	archive_put(out, stack->calls, stack->depth * sizeof(*stack->calls));
	archive_put_text(out, stack->object_class);
	for (u32 i = 0; i < stack->depth; i++) {
		archive_put_text(out, stack->calls[i].function);
		archive_put_text(out, stack->calls[i].file);
	}
}

static const char *archive_pass_text(const u8 **in)
{
	const char *text = (const char *)*in;

	*in += strlen(text) + 1;
	return text;
}

static void archive_get_origin(const u8 **in, struct figures *figures)
{
	struct call calls[CALLSTACK_DEPTH];
	struct callstack stack;
	struct origin origin;

	archive_copy(in, &origin, sizeof(origin));
	origin.name = archive_pass_text(in);
	origin.cause = archive_pass_text(in);
	origin.thread = archive_pass_text(in);
	if (origin.stack) {
		archive_copy(in, &stack, sizeof(stack));
		archive_copy(in, calls, stack.depth * sizeof(*calls));
		stack.object_class = archive_pass_text(in);
		for (u32 i = 0; i < stack.depth; i++) {
			calls[i].function = archive_pass_text(in);
			calls[i].file = archive_pass_text(in);
		}
		origin.stack = callstack_new(calls, stack.depth, stack.is_cut, stack.object_class);
	}
	origins_restore(&figures->origins, &origin);
	callstack_release(origin.stack);
}

static void archive_put_figures(GByteArray *out, const struct figures *figures)
{
	g_autoptr(GPtrArray) spans = span_flatten(figures->spans);

	archive_put(out, figures->sizes, sizeof(struct sizes));
	archive_put(out, figures->explanation, sizeof(struct explanation));
	for (int i = 0; i < LONGEST_PAUSES && figures->longest[i]; i++)
		archive_put(out, figures->longest[i], figures_pause_size(figures->longest[i]));
	archive_put(out, &spans->len, sizeof(guint));
	array_for_each(struct span, span, spans) {
		archive_put(out, span, sizeof(*span));
		archive_put_text(out, span->name);
		archive_put(out, span->stats.counts, span->stats.length * sizeof(u64));
	}
	for (int table = 0; table < TABLES; table++) {
		g_autoptr(GPtrArray) entries = figures_entries(figures, table);

		archive_put(out, &entries->len, sizeof(guint));
		array_for_each(struct entry, entry, entries) {
			archive_put_text(out, entry->name);
			archive_put(out, &entry->count, figures_payload_size(table));
		}
	}
	for (int kind = 0; kind < ORIGIN_KINDS; kind++) {
		g_autoptr(GPtrArray) origins = origins_ranked(figures->origins, kind);

		archive_put(out, &origins->len, sizeof(guint));
		array_for_each(struct origin, origin, origins)
			archive_put_origin(out, origin);
	}
}

static void archive_get_figures(const u8 **in, struct figures *figures)
{
	struct span *last = figures->spans = span_new_root();
	guint count;

	figures->live = NULL;
	figures->sizes = archive_get(in, figures->sizes, sizeof(struct sizes));
	figures->explanation = archive_get(in, figures->explanation, sizeof(struct explanation));
	for (int i = 0; i < LONGEST_PAUSES && figures->longest[i]; i++) {
		struct pause head;

		memcpy(&head, *in, offsetof(struct pause, explanation.ns));
		figures->longest[i] =
			archive_get(in, figures->longest[i], figures_pause_size(&head));
	}
	for (archive_copy(in, &count, sizeof(count)); count; count--) {
		g_autofree char *name = NULL;
		struct span was;

		archive_copy(in, &was, sizeof(was));
		name = archive_get_text(in, was.name);
		was.stats.counts =
			archive_get(in, was.stats.counts, was.stats.length * sizeof(u64));
		while (last->depth >= was.depth)
			last = last->parent;
		last = span_child(last, was.type, name);
		span_add_sums(last, &was);
		stats_clear(&was.stats);
	}
	for (int table = 0; table < TABLES; table++) {
		figures->tables[table] = NULL;
		for (archive_copy(in, &count, sizeof(count)); count; count--) {
			g_autofree char *name = archive_get_text(in, "");

			archive_copy(in, &figures_entry(figures, table, name)->count,
				     figures_payload_size(table));
		}
	}
	figures->origins = NULL;
	for (int kind = 0; kind < ORIGIN_KINDS; kind++)
		for (archive_copy(in, &count, sizeof(count)); count; count--)
			archive_get_origin(in, figures);
}

#define TEXTS(process)                                                            \
	{                                                                         \
		&(process)->comm, &(process)->runtime, &(process)->description,   \
			&(process)->cgroup, &(process)->host, &(process)->service \
	}

GBytes *archive_pack(const struct process *process)
{
	g_autoptr(GByteArray) plain = g_byte_array_new();
	char *const *texts[] = TEXTS(process);
	g_autofree uLongf *packed = NULL;
	uLongf bytes;

	archive_put(plain, process, sizeof(*process));
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		archive_put_text(plain, *texts[i]);
	archive_put_figures(plain, &process->recent);
	archive_put_figures(plain, &process->total);
	bytes = compressBound(plain->len);
	packed = g_malloc(sizeof(*packed) + bytes);
	*packed = plain->len;
	if (compress2((u8 *)(packed + 1), &bytes, plain->data, plain->len, Z_BEST_SPEED))
		g_error("zlib is out of memory");
	return g_bytes_new(packed, sizeof(*packed) + bytes);
}

struct process *archive_unpack(GBytes *packed)
{
	const uLongf *head = g_bytes_get_data(packed, NULL);
	struct process *process = g_new(struct process, 1);
	g_autofree u8 *plain = g_malloc(*head);
	char **texts[] = TEXTS(process);
	const u8 *in = plain;

	if (uncompress(plain, &(uLongf){*head}, (const u8 *)(head + 1),
		       g_bytes_get_size(packed) - sizeof(*head)))
		g_error("zlib is out of memory");
	archive_copy(&in, process, sizeof(*process));
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		*texts[i] = archive_get_text(&in, *texts[i]);
	archive_get_figures(&in, &process->recent);
	archive_get_figures(&in, &process->total);
	process->history = NULL;
	process->by_cycle = NULL;
	return process;
}
