#include "resolve/symbols.h"

#include <elf.h>
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "resolve/caller.h"
#include "resolve/gonames.h"
#include "resolve/lines.h"

#define ANSWER_TYPE "a(tba(ssub))"
#define LINES_NS (250 * NS_PER_MS) /* of CPU; the rest of a batch gets symbols alone */

struct batch {
	u32 count;
	u64 addresses[SYMBOLS_BATCH]; /* 0 if it is not code */
	const char *names[SYMBOLS_BATCH];
	u32 sorted[SYMBOLS_BATCH]; /* indexes, by address */
};

static u64 symbols_address(const struct image *image, u64 offset)
{
	const struct segments *segments = image_segments(image);

	for (const struct segment *at = segments->items; at < segments->items + segments->count;
	     at++)
		if (at->executable && offset - at->offset < at->size)
			return at->address + offset - at->offset;
	return 0;
}

static int symbols_compare(const void *left, const void *right, void *context)
{
	const u64 *addresses = context;
	const u64 a = addresses[*(const u32 *)left], b = addresses[*(const u32 *)right];

	return (a > b) - (a < b);
}

/* Of aliases, the public one is nearly always the one with the fewest underscores before it. */
static void symbols_consider(void *context, const struct symbol *symbol)
{
	struct batch *batch = context;
	u32 low = 0, high = batch->count;

	if (symbol->type != STT_FUNC)
		return;
	while (low < high) {
		const u32 middle = (low + high) / 2;

		if (batch->addresses[batch->sorted[middle]] < symbol->address)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < batch->count; low++) {
		const u32 i = batch->sorted[low];

		if (batch->addresses[i] - symbol->address >= symbol->size)
			break;
		if (!batch->names[i] || strspn(symbol->name, "_") < strspn(batch->names[i], "_"))
			batch->names[i] = symbol->name;
	}
}

/* Without parameters, and without a suffix of the compiler's or a version. */
static void symbols_add(void *naming, const char *name, const char *file, u32 line)
{
	g_autofree char *plain = rust_demangle(name, 0);

	if (!plain)
		plain = cplus_demangle_v3(name, 0);
	if (!plain)
		plain = g_strndup(name, strcspn(name, ".@"));
	naming_add(naming, NAMING_TEXT(plain), NAMING_TEXT(file), line, false);
}

static GVariant *symbols_pack(const struct named_address *named)
{
	GVariantBuilder calls;

	g_variant_builder_init(&calls, G_VARIANT_TYPE("a(ssub)"));
	for (u32 i = 0; i < named->what.call_count; i++) {
		const struct named_call *call = &named->what.calls[i];

		g_variant_builder_add(&calls, "(ssub)", call->function, call->file, call->line,
				      call->is_library);
	}
	return g_variant_new("(tba(ssub))", named->code, named->has_frame, &calls);
}

static void symbols_name_batch(const struct image *image, struct batch *batch,
			       GVariantBuilder *answer)
{
	const u64 until_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + LINES_NS;
	struct gonames *go = gonames_new(image);
	struct lines *lines = NULL;
	bool has_symbols = false;

	for (u32 i = 0; i < batch->count; i++) {
		const u64 address = batch->addresses[i];
		struct named_address named = {0};

		image_read(image, address + 1 - sizeof(named.code), &named.code,
			   sizeof(named.code));
		if (!go || !gonames_name(go, address, &named.what, &named.has_frame)) {
			if (!has_symbols) {
				image_each_symbol(image, symbols_consider, batch);
				lines = lines_new(image_debug(image));
				has_symbols = true;
			}
			lines_visit(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns ? lines
										      : NULL,
				    address, batch->names[i] ? batch->names[i] : "", symbols_add,
				    &named.what);
			named.has_frame = caller_has_frame(image, address);
		}
		g_variant_builder_add_value(answer, symbols_pack(&named));
		g_free(named.what.calls);
	}
	lines_free(lines);
	g_free(go);
}

GBytes *symbols_name(int fd, const char *debug_folder, const u64 *offsets, u32 count)
{
	struct image *image = image_new(fd, debug_folder);
	struct batch batch = {MIN(count, SYMBOLS_BATCH)};
	g_autoptr(GVariant) whole = NULL;
	GVariantBuilder answer;

	g_variant_builder_init(&answer, G_VARIANT_TYPE(ANSWER_TYPE));
	if (image) {
		image_load_debug_symbols(image);
		for (u32 i = 0; i < batch.count; i++) {
			batch.addresses[i] = symbols_address(image, offsets[i]);
			batch.sorted[i] = i;
		}
		qsort_r(batch.sorted, batch.count, sizeof(u32), symbols_compare, batch.addresses);
		symbols_name_batch(image, &batch, &answer);
		image_free(image);
	}
	whole = g_variant_ref_sink(g_variant_builder_end(&answer));
	return g_variant_get_data_as_bytes(whole);
}

bool symbols_read(GBytes *answer, struct named_address *named, u32 count)
{
	g_autoptr(GVariant) whole = g_variant_ref_sink(
		g_variant_new_from_bytes(G_VARIANT_TYPE(ANSWER_TYPE), answer, false));

	if (g_variant_n_children(whole) != count || !g_variant_is_normal_form(whole))
		return false;
	for (u32 i = 0; i < count; i++) {
		g_autoptr(GVariant) calls = NULL;
		gboolean has_frame, is_library;
		const char *function, *file;
		guint64 code;
		u32 line;

		g_variant_get_child(whole, i, "(tb@a(ssub))", &code, &has_frame, &calls);
		named[i] = (struct named_address){code, has_frame};
		for (u32 call = 0; call < MIN(g_variant_n_children(calls), NAMING_CALLS); call++) {
			g_variant_get_child(calls, call, "(&s&sub)", &function, &file, &line,
					    &is_library);
			naming_add(&named[i].what, NAMING_TEXT(function), NAMING_TEXT(file), line,
				   is_library);
		}
	}
	return true;
}
