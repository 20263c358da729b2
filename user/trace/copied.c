#include "trace/copied.h"

#include <string.h>

#include "base/clock.h"
#include "scope/procfs.h"
#include "scope/space.h"

#define EXEC_WITHIN_NS NS_PER_SECOND

/* `name` is "cmdline" or "environ". Only an option's value "off" is harmless. */
static bool copied_is_asked_for(u32 pid, const char *name, const char *option)
{
	gsize size = 0;
	g_autofree char *text = space_read_words(pid, name, &size);

	if (!text)
		return false;
	for (char *word = text; word < text + size; word += strlen(word) + 1)
		for (const char *at = g_strdelimit(word, "_", '-'); (at = strstr(at, option));)
			if (!g_str_has_prefix(at += strlen(option), "=off"))
				return true;
	return false;
}

static bool copied_maps(const GArray *mappings, u64 inode, u64 offset)
{
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

		if (mapping->inode == inode &&
		    offset - mapping->offset < mapping->end - mapping->start)
			return true;
	}
	return false;
}

char *copied_objection(u32 pid, const struct plan *plan, u64 inode)
{
	g_autoptr(GArray) mappings = NULL;
	u32 mapped = 0;

	if (!plan->site_count)
		return NULL;
	if (*plan->copying_option && (copied_is_asked_for(pid, "cmdline", plan->copying_option) ||
				      copied_is_asked_for(pid, "environ", plan->copying_option)))
		return g_strdup_printf("it runs its code from a copy; start it without %s",
				       plan->copying_option);
	mappings = space_code_mappings(pid);
	/* With none of the file left, it was unloaded, or the process is ending. */
	for (guint i = 0; mappings && i < mappings->len; i++)
		mapped += g_array_index(mappings, struct mapping, i).inode == inode;
	for (u32 i = 0; mapped && i < plan->site_count; i++)
		if (!copied_maps(mappings, inode, plan->sites[i].offset))
			return g_strdup("it runs its code from a copy; start it without moving its "
					"code to huge pages");
	return NULL;
}

bool copied_is_undecided(u32 pid, const struct plan *plan)
{
	g_autofree char *command = NULL;
	struct procfs_status status;
	gsize size = 0;

	if (!*plan->copying_option || !procfs_read_status(pid, &status) ||
	    status.age_ns > EXEC_WITHIN_NS)
		return false;
	/* In the midst of an exec there are no arguments yet. */
	command = space_read_words(pid, "cmdline", &size);
	return status.is_bare_fork || !command || !size;
}
