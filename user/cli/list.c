/* `gcbpf list`: what can be traced, and how. It attaches nothing, and loads no BPF. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/fd.h"
#include "base/say.h"
#include "cli/options.h"
#include "cli/steps.h"
#include "definitions/custom.h"
#include "resolve/runtime.h"
#include "targets/scan.h"

struct listing {
	struct event_base *loop;
	struct files *files;
	struct workers *workers;
	GPtrArray *mapped; /* the files of the process being listed */
	int error;	   /* of reading that; EINPROGRESS until it is known */
	GString *out;
	struct tracer_config config;
	bool is_detailed, shows_steps;
	u32 found, traceable, unreadable;
};

static void list_await(const struct listing *listing, const struct file *file)
{
	while (file->state < FILE_READY)
		event_base_loop(listing->loop, EVLOOP_ONCE);
}

G_GNUC_PRINTF(2, 3) static void list_print(struct listing *listing, const char *format, ...)
{
	g_autofree char *raw = NULL;
	g_autofree char *line = NULL;
	va_list arguments;

	va_start(arguments, format);
	raw = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	line = text_clean(raw, G_MAXSIZE);
	g_string_append_printf(listing->out, "%s\n", line);
}

static void list_hooks(struct listing *listing, const struct plan *plan, u8 runtime)
{
	for (int available = true; available >= 0; available--) {
		for (const struct plan_hook *hook = plan->hooks;
		     hook < plan->hooks + plan->hook_count; hook++) {
			g_autofree char *sites = g_strdup_printf(", at %u sites", hook->sites);

			if (hook->runtime != runtime || (hook->sites > 0) != available)
				continue;
			list_print(listing, "  %-11s %-32s %s%s",
				   available ? "hook" : "unavailable", hook->purpose, hook->detail,
				   hook->sites > 1 ? sites : "");
			if (listing->shows_steps)
				steps_append(listing->out, plan, hook);
		}
	}
}

static void list_file(struct listing *listing, const struct file *file, const char *owner)
{
	list_await(listing, file);
	if (file->problem && listing->is_detailed)
		list_print(listing, "%s  cannot read %s: %s", owner, file->path, file->problem);
	for (u32 i = 0; file->plan && i < file->plan->runtime_count; i++) {
		const struct plan_runtime *planned = &file->plan->runtimes[i];
		g_autofree char *description = plan_describe_runtime(planned);

		listing->found++;
		listing->traceable += !*planned->problem;
		list_print(listing, "%s%-16s  %s", owner, description, file->path);
		if (*planned->problem)
			list_print(listing, "  cannot be traced: %s", planned->problem);
		if (listing->is_detailed)
			list_hooks(listing, file->plan, planned->index);
	}
}

static void list_on_scanned(struct job *job)
{
	struct scan *scan = (struct scan *)job;
	struct listing *listing = job->context;

	listing->error = scan->error;
	for (u32 i = 0; i < scan->count; i++) {
		struct file *file =
			scan->fds[i] < 0
				? NULL
				: files_get(listing->files, fd_steal(&scan->fds[i]), &scan->mapper);

		if (file && g_ptr_array_find(listing->mapped, file, NULL))
			file_put(file);
		else if (file)
			g_ptr_array_add(listing->mapped, file);
	}
}

static void list_on_overdue(struct job *job)
{
	((struct listing *)job->context)->error = ETIMEDOUT;
	workers_cancel(job);
}

static void list_process(struct listing *listing, u32 pid)
{
	g_autoptr(GPtrArray) mapped = g_ptr_array_new_with_free_func((GDestroyNotify)file_put);
	g_autofree char *comm = procfs_read_comm(pid);
	g_autofree char *owner = NULL;
	u32 found_before = listing->found, user = 0;

	if (!comm)
		return;
	listing->mapped = mapped;
	listing->error = EINPROGRESS;
	procfs_read_number(pid, "Uid", &user);
	scan_start(listing->workers, (struct scan){{.done = list_on_scanned,
						    .overdue = list_on_overdue,
						    .owner = user,
						    .context = listing},
						   pid});
	while (listing->error == EINPROGRESS)
		event_base_loop(listing->loop, EVLOOP_ONCE);
	if (listing->error == ETIMEDOUT)
		say_error("cannot read %s %u: " SCAN_LOCKED, comm, pid);
	else
		listing->unreadable += listing->error && procfs_is_running(pid);
	owner = g_strdup_printf(listing->is_detailed ? "%u %s  " : "%7u  %-15s  ", pid, comm);
	array_for_each(struct file, file, mapped)
		list_file(listing, file, owner);
	if (listing->is_detailed && !listing->error && listing->found == found_before &&
	    !custom_say_missing(true, ""))
		say_error("no known runtime in %s %u; gcbpf.h or --hook adds one", comm, pid);
}

static void list_path(struct listing *listing, const char *path)
{
	int fd = open(path, O_PATH | O_CLOEXEC);
	struct file *file = fd >= 0 ? files_get(listing->files, fd, &(struct mapper){0, -1}) : NULL;

	if (!file) {
		say_error("cannot read %s: %s", path, g_strerror(errno));
		return;
	}
	list_file(listing, file, "");
	file_put(file);
	if (!listing->found && !custom_say_missing(true, ""))
		say_error("no known runtime in %s itself; if it loads one, list it with -p while "
			  "it runs",
			  path);
}

static int list_scope(struct listing *listing, const struct scope *scope)
{
	g_autofree char *program =
		scope->command ? g_find_program_in_path(scope->command[0]) : NULL;
	g_autoptr(GArray) pids = NULL;

	listing->is_detailed = scope->kind != SCOPE_ALL && scope->kind != SCOPE_CGROUP;
	if (listing->shows_steps && !listing->is_detailed)
		say_usage_error("-v shows the hooks of one program; give -p, --exe or a command");
	if (scope->command || scope->kind == SCOPE_EXE) {
		list_path(listing, !scope->command ? scope->path
				   : program	   ? program
						   : scope->command[0]);
		return listing->traceable ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	pids = scope_list(scope);
	if (!listing->is_detailed)
		list_print(listing, "%7s  %-15s  %-16s  %s", "PID", "COMMAND", "RUNTIME", "FILE");
	for (guint i = 0; i < pids->len; i++)
		list_process(listing, g_array_index(pids, u32, i));
	if (listing->unreadable)
		say_error("no permission to read %u of the processes; run it as root, with sudo",
			  listing->unreadable);
	return listing->traceable || !listing->is_detailed ? EXIT_SUCCESS : EXIT_FAILURE;
}

static error_t list_parse(int key, char *text, struct argp_state *state)
{
	struct listing *listing = state->input;

	(void)text;
	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &listing->config;
	else if (key == 'v')
		listing->shows_steps = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static int list_run(int argc, char **argv)
{
	const struct argp argp = {
		.options =
			(struct argp_option[]){
				{"verbose", 'v', .doc = "Also show the steps that each hook runs"},
				{0}},
		.parser = list_parse,
		.args_doc = "[SCOPE]",
		.doc = "Shows what can be traced, and how. It attaches nothing.\v"
		       "Examples:\n"
		       "  sudo gcbpf list             every process with a known runtime\n"
		       "  sudo gcbpf list -p 4312     its hooks, and what is unavailable",
		.children = (struct argp_child[]){{.argp = &options_scope}, {0}}};
	struct listing listing = {0};
	struct tracer_config *config = &listing.config;
	int status = EXIT_FAILURE;

	command_parse(&argp, argc, argv, &listing);
	if (!config->scope.kind)
		config->scope.kind = SCOPE_ALL;
	if (scope_open(&config->scope)) {
		listing.loop = event_base_new();
		listing.files = files_new(
			&(struct files_config){listing.loop, tracer_choose_classes(config)});
		listing.workers = workers_new(listing.loop, SCAN_LIMITS);
		listing.out = g_string_new(NULL);
		status = list_scope(&listing, &config->scope);
		fputs(listing.out->str, stdout);
		if (listing.is_detailed && custom_say_missing(false, ""))
			status = EXIT_FAILURE;
		g_string_free(listing.out, true);
		workers_free(listing.workers);
		files_free(listing.files);
		event_base_free(listing.loop);
	}
	scope_close(&config->scope);
	return status;
}

static const struct command list = {"list", 3, "what can be traced, and how", list_run};
COMMAND(list);
