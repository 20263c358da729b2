#include "definitions/lookup.h"

#include <elf.h>
#include <string.h>

#include "definitions/golang.h"
#include "resolve/locate.h"
#include "resolve/registers.h"
#include "resolve/suffix.h"
#include "resolve/usdt.h"

struct lookup {
	const char *wanted;
	u8 type;
	struct nearest *nearest;
};

bool lookup_has(const struct planner *planner, const struct where *where)
{
	g_autoptr(GArray) symbols = NULL;

	if (where->is_probe)
		return planner_has_probe(planner, where->name);
	symbols = image_symbols(planner->image, where->name);
	for (guint i = 0; i < symbols->len; i++)
		if (g_array_index(symbols, struct symbol, i).type == STT_FUNC)
			return true;
	return golang_has(planner->image, where->name);
}

const char *lookup_clone(const struct planner *planner, const struct where *where)
{
	g_autoptr(GArray) functions = locate_functions(planner->image, where->name);

	for (guint i = 0; i < functions->len; i++)
		if (suffix_parse(g_array_index(functions, struct symbol, i).name).kind >=
		    SUFFIX_CLONE)
			return g_array_index(functions, struct symbol, i).name;
	return NULL;
}

bool lookup_has_argument(const struct planner *planner, const struct where *where, int number)
{
	if (!where->is_probe)
		return golang_has(planner->image, where->name) ? golang_argument(number) != NULL
							       : registers_argument(number) >= 0;
	for (guint i = 0; i < planner->probes->len; i++) {
		const struct usdt_probe *probe =
			&g_array_index(planner->probes, struct usdt_probe, i);

		if (usdt_is_named(probe, where->name) &&
		    usdt_argument(planner->image, probe->arguments, number).form != FORM_NUMBER)
			return false;
	}
	return true;
}

static void lookup_visit(void *context, const struct symbol *symbol)
{
	const struct lookup *lookup = context;

	if (symbol->type == lookup->type && suffix_parse(symbol->name).kind != SUFFIX_FRAGMENT)
		nearest_consider(lookup->nearest, lookup->wanted, symbol->name);
}

void lookup_functions(const struct planner *planner, const char *wanted, struct nearest *nearest)
{
	for (guint i = 0; i < planner->probes->len; i++) {
		const struct usdt_probe *probe =
			&g_array_index(planner->probes, struct usdt_probe, i);
		char name[NEAREST_LENGTH];

		g_snprintf(name, sizeof(name), "%s:%s", probe->provider, probe->name);
		nearest_consider(nearest, wanted, name);
	}
	image_each_symbol(planner->image, lookup_visit,
			  &(struct lookup){wanted, STT_FUNC, nearest});
}

void lookup_variables(const struct planner *planner, const char *wanted, struct nearest *nearest)
{
	image_each_symbol(planner->image, lookup_visit,
			  &(struct lookup){wanted, STT_OBJECT, nearest});
}
