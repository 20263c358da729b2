#include "resolve/place.h"

#include <elf.h>
#include <string.h>

#include "resolve/usdt.h"

#ifdef __x86_64__
static const u8 nop[] = {0x90};
static const u8 landing_pad[] = {0xf3, 0x0f, 0x1e, 0xfa}; /* endbr64 */
#else
static const u8 nop[] = {0x1f, 0x20, 0x03, 0xd5};
static const u8 landing_pad[] = {0x5f, 0x24, 0x03, 0xd5}; /* bti c */
#endif

static bool place_holds(const struct image *image, u64 address, const u8 *code, size_t size)
{
	const void *bytes = image_bytes(image, address, size);

	return bytes && !memcmp(bytes, code, size);
}

static void place_add(const struct image *image, GArray *places, struct place place)
{
	const struct segment *segment = image_segment_at(image_segments(image), place.address);

	if (segment && segment->executable)
		g_array_append_val(places, place);
}

static void place_find_probes(const struct image *image, const GArray *probes, const char *name,
			      GArray *places)
{
	for (guint i = 0; i < probes->len; i++) {
		const struct usdt_probe *probe = &g_array_index(probes, struct usdt_probe, i);

		/* A note that a later tool left stale could point into an instruction. */
		if (usdt_is_named(probe, name) &&
		    place_holds(image, probe->address, nop, sizeof(nop)))
			place_add(
				image, places,
				(struct place){probe->address, probe->semaphore, probe->arguments});
	}
}

static void place_find_entries(const struct image *image, const char *pattern, GArray *places)
{
	g_autoptr(GArray) symbols = image_symbols(image, pattern);

	for (guint i = 0; i < symbols->len; i++) {
		const struct symbol *symbol = &g_array_index(symbols, struct symbol, i);
		struct place place = {.address = symbol->address};

		if (place_holds(image, place.address, landing_pad, sizeof(landing_pad)))
			place.address += sizeof(landing_pad);
		if (symbol->type == STT_FUNC)
			place_add(image, places, place);
	}
}

GArray *place_find(const struct image *image, const GArray *probes, const struct hook *hook)
{
	GArray *places = g_array_new(false, false, sizeof(struct place));

	if (hook->usdt)
		place_find_probes(image, probes, hook->usdt, places);
	else if (hook->symbol)
		place_find_entries(image, hook->symbol, places);
	else if (hook->address)
		place_add(image, places, (struct place){.address = hook->address});
	return places;
}

char *place_describe(const struct hook *hook)
{
	if (hook->usdt)
		return g_strdup_printf("USDT %s", hook->usdt);
	if (hook->symbol)
		return g_strdup_printf("symbol %s", hook->symbol);
	return g_strdup_printf("address 0x%" G_GINT64_MODIFIER "x", hook->address);
}
