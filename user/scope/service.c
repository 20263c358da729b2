#include "scope/service.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "scope/cgroup.h"
#include "scope/kubelet.h"
#include "scope/procfs.h"
#include "scope/workload.h"

#define MOST_FORKS 8
#define NAMED_WITHIN_NS (10 * NS_PER_SECOND) /* a container, by the kubelet */
#define VARIABLE "OTEL_SERVICE_NAME="
/* What a unit may start its service through. */
#define WRAPPERS " sh bash dash env sudo su runuser npm npx yarn pnpm uv poetry pipenv "
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.$/"

/* Each list has a space on either side of every word. */
static const struct interpreter {
	const char *program;	/* how its name starts */
	const char *naming;	/* options whose value is what it runs */
	const char *with_value; /* other options whose value is the next word */
	const char *last;	/* letters of options after which it runs no file */
	const char *endings;	/* of what it runs, for when a word might be an option's value */
} interpreters[] = {
	{"java", " -jar -m --module ", " -cp -classpath --class-path -p --module-path ", "",
	 " .java "},
	{"python", " -m ", " -W -X -Q ", "c", " .py "},
	{"ruby", "", " -I -r -C -E ", "e", " .rb .ru "},
	{"node", "", " -r --require --import -C ", "ep", " .js .mjs .cjs .ts "},
	{"dotnet", "", " --runtimeconfig --depsfile --roll-forward ", "", " .dll "},
	{"php", " -f ", " -c -d -z -S -t ", "r", " .php "},
	{"julia", "", " -t -p -J -L -C ", "eE", " .jl "},
	{"lua", "", " -l ", "e", " .lua "},
	{"guile", " -s ", " -L -C -x -l -e ", "c", " .scm "},
};

static bool service_is_in(const char *list, const char *word)
{
	g_autofree char *spaced = word && *word ? g_strconcat(" ", word, " ", NULL) : NULL;

	return spaced && !strchr(word, ' ') && strstr(list, spaced);
}

static const char *service_base(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* Such as org.example.Main. */
static bool service_is_class(const char *word)
{
	const char *dot = strrchr(word, '.');

	return !word[strspn(word, NAME_CHARACTERS)] && g_ascii_islower(*word) && dot &&
	       g_ascii_isupper(dot[1]) && dot != strchr(word, '.');
}

/* Python and Ruby take "-uc" for "-u -c", and a value may follow at once. */
static const char *service_find_letter(const char *option, const char *letters)
{
	size_t flags = option[1] == '-' ? 0 : strspn(option + 1, "abdilnqsuvwxBOPS");

	for (const char *at = option + 1; at <= option + 1 + flags; at++)
		if (*at && strchr(letters, *at))
			return at;
	return NULL;
}

static const char *service_find(const struct interpreter *interpreter, const char *word,
				const char *end)
{
	const bool is_python = !strcmp(interpreter->program, "python");
	bool is_sure = true; /* that the next plain word is what it runs */

	for (const char *next; word < end; word = next) {
		const char *module =
			is_python && *word == '-' ? service_find_letter(word, "m") : NULL;

		next = word + strlen(word) + 1;
		if (module && module[1])
			return module + 1;
		if (module || (is_sure && service_is_in(interpreter->naming, word)) ||
		    !strcmp(word, "-jar"))
			return next < end ? service_base(next) : NULL;
		if (!strcmp(word, "-") || !strcmp(word, "--eval") || !strcmp(word, "--print") ||
		    (*word == '-' && service_find_letter(word, interpreter->last)))
			return NULL;
		if (service_is_in(interpreter->with_value, word) && next < end)
			next += strlen(next) + 1;
		else if (*word == '@' || !strcmp(word, "exec") ||
			 (g_str_has_prefix(word, "--") && !strchr(word, '=')))
			is_sure = false;
		else if (*word != '-' && (is_sure || service_is_class(word) ||
					  service_is_in(interpreter->endings, strrchr(word, '.'))))
			return service_base(word);
	}
	return NULL;
}

char *service_from_arguments(const char *words, size_t size)
{
	/* A process can replace its arguments by a title, such as "puma: cluster worker 0". */
	g_autofree char *first = g_strndup(words, strcspn(words, " :"));
	const char *program = service_base(first), *found = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(interpreters) && !words[strlen(first)]; i++) {
		const char *version = program + strlen(interpreters[i].program);

		if (g_str_has_prefix(program, interpreters[i].program) &&
		    (!version[strspn(version, G_CSET_DIGITS ".-t")] || !strcmp(version, "js")))
			found = service_find(&interpreters[i], words + strlen(words) + 1,
					     words + size);
	}
	if (!found || !*found)
		found = program;
	/* A path with a space in it cannot be told from a title. */
	return *found && (found != program || program == first || !words[strlen(first)])
		       ? g_strndup(found, NAME_SIZE - 1)
		       : NULL;
}

static char *service_read_program(u32 pid)
{
	g_autofree char *link = g_strdup_printf("/proc/%u/exe", pid);
	char path[256] = "";

	return readlink(link, path, sizeof(path) - 1) > 0 ? g_strdup(path) : NULL;
}

static u32 service_find_master(u32 pid)
{
	g_autofree char *program = service_read_program(pid);
	struct procfs_status status;
	u32 parent;

	for (int i = 0; i < MOST_FORKS && procfs_read_status(pid, &status) && status.is_bare_fork &&
			procfs_read_number(pid, "PPid", &parent);
	     i++) {
		g_autofree char *its = service_read_program(parent);

		if (!program || g_strcmp0(program, its) != 0)
			break;
		pid = parent;
	}
	return pid;
}

static char *service_read_arguments(u32 pid)
{
	size_t size = 0;
	g_autofree char *words = procfs_read_sized(pid, "cmdline", &size);

	return words && size ? service_from_arguments(words, size) : NULL;
}

static char *service_read_variable(u32 pid)
{
	size_t size = 0;
	g_autofree char *words = procfs_read_sized(pid, "environ", &size);

	for (const char *word = words; words && word < words + size; word += strlen(word) + 1)
		if (g_str_has_prefix(word, VARIABLE) && word[strlen(VARIABLE)])
			return g_strdup(word + strlen(VARIABLE));
	return NULL;
}

char *service_from_unit(const char *unit)
{
	const char *base = service_base(unit), *instance = strchr(base, '@');
	size_t length = strlen(base) - strlen(".service");

	/* systemd-run makes up names such as run-u12 and run-r3f9c. */
	if (!g_str_has_suffix(base, ".service") || g_str_has_prefix(base, "user@") ||
	    (g_str_has_prefix(base, "run-") &&
	     4 + strspn(base + 4, "0123456789abcdefipru-") == length))
		return NULL;
	if (instance && instance + 1 + strspn(instance + 1, G_CSET_DIGITS) == base + length)
		length = instance - base;
	return length ? g_strndup(base, length) : NULL;
}

/* A unit such as cron or supervisor runs others' programs, and does not tell them apart. */
static bool service_leads_unit(u32 pid, const char *runs, const char *cgroup)
{
	for (int i = 0; i < MOST_FORKS && procfs_read_number(pid, "PPid", &pid) && pid; i++) {
		g_autofree char *its_cgroup = cgroup_path_of(pid);
		g_autofree char *its = NULL;

		if (g_strcmp0(its_cgroup, cgroup) != 0)
			return its_cgroup;
		its = service_read_arguments(pid);
		if (g_strcmp0(its, runs) != 0 && !service_is_in(WRAPPERS, its))
			break;
	}
	return false;
}

static char *service_from_cgroup(u32 pid, const char *runs, const char *cgroup,
				 const struct pod_names *pod)
{
	const struct workload workload = workload_of(cgroup, 0);
	const char *node = getenv("NODE_NAME");
	g_autofree char *unit = service_from_unit(workload.unit);
	char host[HOST_NAME_MAX + 1] = "";

	if (*pod->pod && strlen(workload_of_pod(cgroup).pod) != STATIC_POD_ID_LENGTH)
		return kubelet_workload(pod, NULL);
	if (*pod->pod) {
		gethostname(host, sizeof(host) - 1);
		return kubelet_workload(pod, node ? node : host);
	}
	/* The unit above a container is its engine's. */
	if (!unit || (*workload.container && !g_str_has_suffix(cgroup, ".service")))
		return NULL;
	return service_leads_unit(pid, runs, cgroup) ? g_steal_pointer(&unit) : NULL;
}

void service_read_names(u32 pid, struct service_names *names)
{
	const u32 master = service_find_master(pid);
	g_autofree char *cgroup = cgroup_path_of(pid);
	g_autofree char *runs = service_read_arguments(master);
	g_autofree char *given = service_read_variable(master);
	struct procfs_status status;

	*names = (struct service_names){0};
	names->is_unsettled = kubelet_find(KUBELET_LOGS, cgroup, &names->kubernetes) &&
			      procfs_read_status(pid, &status) && status.age_ns < NAMED_WITHIN_NS;
	if (!given && cgroup)
		given = service_from_cgroup(master, runs, cgroup, &names->kubernetes);
	names->is_given = given;
	names->is_runc = !g_strcmp0(runs, "runc");
	if (given || runs)
		g_strlcpy(names->service, given ? given : runs, sizeof(names->service));
}
