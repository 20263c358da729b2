#include "targets/copied.h"

#include <string.h>

#include "scope/procfs.h"

#define EXEC_WITHIN_NS NS_PER_SECOND

/* `name` is "cmdline" or "environ". Only an option's value "off" is harmless. */
static bool copied_is_asked_for(u32 pid, const char *name, const char *option)
{
	size_t size = 0;
	g_autofree char *text = procfs_read_sized(pid, name, &size);

	for (char *word = text; text && word < text + size; word += strlen(word) + 1)
		for (const char *at = g_strdelimit(word, "_", '-'); (at = strstr(at, option));)
			if (!g_str_has_prefix(at += strlen(option), "=off"))
				return true;
	return false;
}

static bool copied_is_undecided(u32 pid)
{
	g_autofree char *command = NULL;
	struct procfs_status status;
	size_t size = 0;

	if (!procfs_read_status(pid, &status) || status.age_ns > EXEC_WITHIN_NS)
		return false;
	/* In the midst of an exec there are no arguments yet. */
	command = procfs_read_sized(pid, "cmdline", &size);
	return status.is_bare_fork || !command || !size;
}

static bool copied_is_done(u32 pid, const struct copied_code *code)
{
	g_autofree struct mapping *mappings = NULL;
	u32 count, kept = 0;
	bool is_mapped = true;

	procfs_read_mappings(pid, &mappings, &count);
	for (u32 i = 0; i < count; i++)
		if (mappings[i].inode == code->inode)
			mappings[kept++] = mappings[i];
	/* With none of the file left, it was unloaded, or the process is ending. */
	for (u32 probe = 0; kept && is_mapped && probe < code->count; probe++) {
		is_mapped = false;
		for (const struct mapping *at = mappings; at < mappings + kept; at++)
			is_mapped |= code->offsets[probe] - at->offset < at->end - at->start;
	}
	return !is_mapped;
}

enum copying copied_check(u32 pid, const struct copied_code *code)
{
	if (*code->option && copied_is_undecided(pid))
		return COPYING_UNDECIDED;
	if (*code->option && (copied_is_asked_for(pid, "cmdline", code->option) ||
			      copied_is_asked_for(pid, "environ", code->option)))
		return COPYING_ASKED_FOR;
	return copied_is_done(pid, code) ? COPYING_DONE : COPYING_NONE;
}
