#include "definitions/survey.h"

#include <elf.h>
#include <string.h>

#include "resolve/registers.h"
#include "resolve/usdt.h"

struct survey {
	const char *wanted;
	u8 type;
	struct nearest *nearest;
};

bool survey_has(const struct planner *planner, const struct where *where)
{
	g_autoptr(GArray) symbols = NULL;

	if (where->is_probe)
		return planner_has_probe(planner, where->name);
	symbols = image_symbols(planner->image, where->name);
	for (guint i = 0; i < symbols->len; i++)
		if (g_array_index(symbols, struct symbol, i).type == STT_FUNC)
			return true;
	return false;
}

bool survey_has_argument(const struct planner *planner, const struct where *where, int number)
{
	if (!where->is_probe)
		return registers_argument(number) >= 0;
	for (guint i = 0; i < planner->probes->len; i++) {
		const struct usdt_probe *probe =
			&g_array_index(planner->probes, struct usdt_probe, i);

		if (usdt_is_named(probe, where->name) &&
		    usdt_argument(planner->image, probe->arguments, number).form != FORM_NUMBER)
			return false;
	}
	return true;
}

static void survey_visit(void *context, const struct symbol *symbol)
{
	const struct survey *survey = context;

	if (symbol->type == survey->type && !strstr(symbol->name, ".cold"))
		nearest_consider(survey->nearest, survey->wanted, symbol->name);
}

void survey_functions(const struct planner *planner, const char *wanted, struct nearest *nearest)
{
	for (guint i = 0; i < planner->probes->len; i++) {
		const struct usdt_probe *probe =
			&g_array_index(planner->probes, struct usdt_probe, i);
		char name[NEAREST_LENGTH];

		g_snprintf(name, sizeof(name), "%s:%s", probe->provider, probe->name);
		nearest_consider(nearest, wanted, name);
	}
	image_each_symbol(planner->image, survey_visit,
			  &(struct survey){wanted, STT_FUNC, nearest});
}

void survey_variables(const struct planner *planner, const char *wanted, struct nearest *nearest)
{
	image_each_symbol(planner->image, survey_visit,
			  &(struct survey){wanted, STT_OBJECT, nearest});
}
