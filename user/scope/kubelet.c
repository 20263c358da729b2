#include "scope/kubelet.h"

#include <dirent.h>
#include <string.h>

#include "scope/workload.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_DIGITS "-."
#define LONGEST_LINK 255 /* the kubelet cuts the ID short to fit this */
#define SHORTEST_ID 6

/* A controller adds five of these to a prefix, which it first cuts so that the name has 63. */
#define RANDOM_CHARACTERS "bcdfghjklmnpqrstvwxz2456789"
#define RANDOM_LENGTH 5
#define LONGEST_GENERATED 63
#define HASH_CHARACTERS "456789bcdf" /* the digits of a template's hash, in that alphabet */

static bool kubelet_set(char *name, size_t size, const char *text)
{
	return *text && !text[strspn(text, NAME_CHARACTERS)] && g_strlcpy(name, text, size) < size;
}

static bool kubelet_set_pod(struct pod_names *names, const char *namespace, const char *pod)
{
	return kubelet_set(names->namespace, sizeof(names->namespace), namespace) &&
	       kubelet_set(names->pod, sizeof(names->pod), pod);
}

static bool kubelet_parse_link(const char *entry, const char *id, struct pod_names *names)
{
	const char *dash = strrchr(entry, '-');
	const size_t length = dash ? strcspn(dash + 1, ".") : 0;
	g_autofree char *start = NULL;
	g_auto(GStrv) parts = NULL;

	if (length < (strlen(entry) == LONGEST_LINK ? SHORTEST_ID : CONTAINER_ID_LENGTH) ||
	    strncmp(dash + 1, id, length) != 0)
		return false;
	start = g_strndup(entry, dash - entry);
	parts = g_strsplit(start, "_", 0);
	return g_strv_length(parts) == 3 && kubelet_set_pod(names, parts[1], parts[0]) &&
	       kubelet_set(names->container, sizeof(names->container), parts[2]);
}

static bool kubelet_parse_folder(const char *entry, const char *uid, struct pod_names *names)
{
	g_auto(GStrv) parts = g_str_has_suffix(entry, uid) ? g_strsplit(entry, "_", 0) : NULL;

	return parts && g_strv_length(parts) == 3 && !strcmp(parts[2], uid) &&
	       kubelet_set_pod(names, parts[0], parts[1]);
}

/* Returns whether there is such a folder. */
static bool kubelet_search(const char *logs, const char *folder, const char *id,
			   bool (*parse)(const char *, const char *, struct pod_names *),
			   struct pod_names *names)
{
	g_autofree char *path = g_strconcat(logs, folder, NULL);
	DIR *entries = opendir(path);

	if (!entries)
		return false;
	for (const struct dirent *entry; !*names->pod && (entry = readdir(entries));) {
		struct pod_names found = {0};

		if (parse(entry->d_name, id, &found))
			*names = found;
	}
	closedir(entries);
	return true;
}

bool kubelet_find(const char *logs, const char *cgroup, struct pod_names *names)
{
	const struct workload workload = workload_of_pod(cgroup);
	bool has_links;

	*names = (struct pod_names){0};
	if (!*workload.pod)
		return false;
	has_links = *workload.container && kubelet_search(logs, "/containers", workload.container,
							  kubelet_parse_link, names);
	if (!*names->pod)
		kubelet_search(logs, "/pods", workload.pod, kubelet_parse_folder, names);
	return has_links && !*names->container;
}

/* Drops the last part of a name if it has only these characters, and so many of them. */
static bool kubelet_drop(char *name, const char *characters, size_t least, size_t most)
{
	char *dash = strrchr(name, '-');
	const size_t length = dash ? strspn(dash + 1, characters) : 0;

	if (!dash || dash == name || dash[1 + length] || length < least || length > most)
		return false;
	*dash = '\0';
	return true;
}

/* The kubelet appends its node's name, which may be the host's with or without a domain. */
static char *kubelet_static_workload(const struct pod_names *names, const char *node)
{
	g_autofree char *host = g_ascii_strdown(node, (gssize)strcspn(node, "."));
	g_autofree char *suffix = g_strconcat("-", host, NULL);
	const char *at = g_strrstr(names->pod, suffix);
	const size_t container = strlen(names->container);

	if (at && at > names->pod && (!at[strlen(suffix)] || at[strlen(suffix)] == '.'))
		return g_strndup(names->pod, at - names->pod);
	if (g_str_has_prefix(names->pod, names->container) && names->pod[container] == '-')
		return g_strdup(names->container);
	return g_strdup(names->pod);
}

char *kubelet_workload(const struct pod_names *names, const char *node)
{
	const size_t random_at = LONGEST_GENERATED - RANDOM_LENGTH;
	char *name;

	if (node)
		return kubelet_static_workload(names, node);
	name = g_strdup(names->pod);
	if (kubelet_drop(name, RANDOM_CHARACTERS, RANDOM_LENGTH, RANDOM_LENGTH)) {
		/* A CronJob's Job has its time, in minutes since 1970. */
		if (!kubelet_drop(name, HASH_CHARACTERS, 6, 10))
			kubelet_drop(name, G_CSET_DIGITS, 8, 8);
	} else if (strlen(name) == LONGEST_GENERATED &&
		   strspn(name + random_at, RANDOM_CHARACTERS) == RANDOM_LENGTH) {
		name[random_at] = '\0';
		if (!kubelet_drop(name, HASH_CHARACTERS, 1, 10))
			kubelet_drop(name, G_CSET_DIGITS, 1, 8);
	} else {
		kubelet_drop(name, G_CSET_DIGITS, 1, 4);
	}
	return name;
}
