#include "model/vitals.h"

#include <glib.h>
#include <string.h>

const struct setting *vitals_find(const struct vitals *vitals, const char *name)
{
	for (u32 i = 0; i < vitals->setting_count; i++)
		if (!strcmp(vitals->settings[i].name, name))
			return &vitals->settings[i];
	return NULL;
}

void vitals_set(struct vitals *vitals, const char *name, s64 value, enum setting_unit unit)
{
	struct setting *setting = (struct setting *)vitals_find(vitals, name);

	if (!setting && vitals->setting_count == VITALS_SETTINGS)
		return;
	if (!setting)
		setting = &vitals->settings[vitals->setting_count++];
	*setting = (struct setting){.value = value, .unit = unit};
	g_strlcpy(setting->name, name, sizeof(setting->name));
}
