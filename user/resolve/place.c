#include "resolve/place.h"

#include <elf.h>
#include <string.h>

#include "resolve/emulated.h"
#include "resolve/locate.h"
#include "resolve/registers.h"
#include "resolve/suffix.h"
#include "resolve/usdt.h"

#define MOST_FUNCTIONS 16
#define MOST_EXITS 128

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

static u64 place_value_needs(const struct value *value)
{
	u64 memory = value->loads ? STATE_MEMORY : 0;

	switch (value->source) {
	case FROM_ARGUMENT:
		return memory | STATE_REGISTER(registers_argument((int)value->number));
	case FROM_RESULT:
		return memory | STATE_REGISTER(registers_result());
	case FROM_REGISTER:
		return memory | STATE_REGISTER(registers_named(value->text));
	default:
		return memory;
	}
}

static u64 place_hook_needs(const struct hook *hook)
{
	u64 needs = 0;

	for (const struct hook_step *step = hook->steps; step < hook->steps + SITE_STEPS; step++)
		needs |= place_value_needs(&step->a) | place_value_needs(&step->b) |
			 place_value_needs(&step->c);
	return needs;
}

static void place_find_entry(const struct image *image, const struct symbol *function, u64 needs,
			     GArray *places)
{
	struct place place = {.address = function->address};
	g_autoptr(GArray) code = NULL;
	struct symbol named = *function;

	if ((named.name || image_function_at(image, function->address, &named)) &&
	    suffix_parse(named.name).kind >= SUFFIX_CLONE)
		place.clone = named.name;
	if (place_holds(image, place.address, landing_pad, sizeof(landing_pad)))
		place.address += sizeof(landing_pad);
	if (!code_is_emulated(image, place.address)) {
		code = code_function(image, function->address, function->size);
		if (code->len)
			place.address =
				MAX(place.address,
				    emulated_forward(code, (struct decoded *)code->data, needs));
	}
	place_add(image, places, place);
}

static void place_find_exits(const struct image *image, const struct symbol *function, u64 needs,
			     GArray *places)
{
	g_autoptr(GArray) code = code_function(image, function->address, function->size);
	g_autoptr(GArray) addresses = g_array_new(false, false, sizeof(u64));
	int exits = 0;

	code_for_each(exit, code) {
		if (!code_is_exit(code, exit))
			continue;
		if (++exits > MOST_EXITS) {
			g_array_set_size(places, 0);
			return;
		}
		emulated_exit(code, exit, needs, g_array_set_size(addresses, 0));
		for (guint i = 0; i < addresses->len; i++)
			place_add(image, places,
				  (struct place){g_array_index(addresses, u64, i),
						 .is_tail_call = exit->flow == FLOW_JUMP});
	}
}

GArray *place_find(const struct image *image, const GArray *probes, const struct hook *hook,
		   bool exact_stack)
{
	GArray *places = g_array_new(false, false, sizeof(struct place));
	struct symbol located = {NULL, hook->address, hook->size, STT_FUNC};
	g_autoptr(GArray) functions = NULL;
	u64 needs = place_hook_needs(hook);

	if (hook->usdt)
		place_find_probes(image, probes, hook->usdt, places);
	else if (hook->symbol)
		functions = locate_functions(image, hook->symbol);
	else if (hook->address && hook->size)
		functions = g_array_append_vals(g_array_new(false, false, sizeof(located)),
						&located, 1);
	else if (hook->address && !hook->at_returns)
		place_add(image, places, (struct place){.address = hook->address});
	if (exact_stack && hook->at_returns)
		needs |= STATE_REGISTER(registers_stack_pointer());
	for (guint i = 0; functions && i < MIN(functions->len, MOST_FUNCTIONS); i++) {
		const struct symbol *function = &g_array_index(functions, struct symbol, i);

		(hook->at_returns ? place_find_exits : place_find_entry)(image, function, needs,
									 places);
	}
	return places;
}

char *place_describe(const struct hook *hook)
{
	const char *part = hook->at_returns ? "returns of " : "";

	if (hook->usdt)
		return g_strdup_printf("USDT %s", hook->usdt);
	if (hook->symbol)
		return g_strdup_printf("%ssymbol %s", part, hook->symbol);
	if (hook->found_as)
		return g_strdup_printf("%s%s", part, hook->found_as);
	return g_strdup_printf("%saddress 0x%" G_GINT64_MODIFIER "x", part, hook->address);
}
