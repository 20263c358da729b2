#include "scope/workload.h"

#include <string.h>

#define HEX "0123456789abcdef"

/* "ID", "docker-ID.scope", "libpod-ID.scope", "x.slice:cri-containerd:ID" and their like. */
static bool workload_find_container(const char *name, char *id)
{
	/* A container's monitor is named after it, and runs outside it. */
	if (strstr(name, "conmon"))
		return false;
	for (size_t run; *name; name += run ? run : 1) {
		run = strspn(name, HEX);
		if (run == CONTAINER_ID_LENGTH)
			return g_strlcpy(id, name, CONTAINER_ID_LENGTH + 1);
	}
	return false;
}

/* "podUID", or "kubepods-podUID.slice" with _ for -. A static pod's UID is 32 bare digits. */
static bool workload_find_pod(const char *name, char *id)
{
	while ((name = strstr(name, "pod"))) {
		size_t run = strspn(name += strlen("pod"), HEX "-_");

		if (run == POD_ID_LENGTH ||
		    (run == STATIC_POD_ID_LENGTH && strspn(name, HEX) == run)) {
			g_strlcpy(id, name, run + 1);
			g_strdelimit(id, "_", '-');
			return true;
		}
	}
	return false;
}

static struct workload workload_parse(const char *cgroup, u32 uid, bool only_pod)
{
	g_auto(GStrv) names = g_strsplit(cgroup ? cgroup : "", "/", 0);
	struct workload workload = {0};
	const char *manager = NULL;
	bool is_owned = false; /* for good, which a unit's is not: all pods may lie under one */

	for (char **at = names; *at; at++) {
		const char *name = *at;
		bool is_pod = !(only_pod && *workload.pod) && workload_find_pod(name, workload.pod);
		bool is_user = g_pattern_match_simple("user-*.slice", name);
		bool is_container = workload_find_container(name, workload.container);
		bool is_unit = !is_container && (g_str_has_suffix(name, ".service") ||
						 g_str_has_suffix(name, ".scope"));

		if (is_unit) {
			/* A user's own nginx.service must not pass for the system's. */
			g_autofree char *unit = g_strjoin("/", manager ? manager : name,
							  manager ? name : NULL, NULL);

			text_clean_into(workload.unit, sizeof(workload.unit), unit, G_MAXSIZE);
		}
		if (is_unit && !manager && g_str_has_prefix(name, "user@"))
			manager = name;
		if (only_pod && (is_user || (is_container && *workload.pod)))
			break;
		if (is_owned || (*workload.owner && !is_pod))
			continue;
		is_owned = is_pod || is_container || is_user;
		if (is_owned)
			g_strlcpy(workload.owner, is_pod ? workload.pod : name,
				  sizeof(workload.owner));
		else if (is_unit)
			g_snprintf(workload.owner, sizeof(workload.owner), "%u/%s", uid, name);
	}
	if (!*workload.owner)
		g_snprintf(workload.owner, sizeof(workload.owner), "%u/", uid);
	return workload;
}

struct workload workload_of(const char *cgroup, u32 uid)
{
	return workload_parse(cgroup, uid, false);
}

struct workload workload_of_pod(const char *cgroup)
{
	return workload_parse(cgroup, 0, true);
}

bool workload_is_named(const char *cgroup)
{
	const struct workload workload = workload_of(cgroup, 0);

	return *workload.unit || *workload.container || *workload.pod;
}
