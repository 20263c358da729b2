#include "resolve/planner.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

#include "resolve/operand.h"
#include "resolve/place.h"
#include "resolve/usdt.h"

#define NOTE_REGISTRY 1

G_GNUC_PRINTF(4, 0)
static void planner_describe(struct planner *planner, const char *purpose, u32 sites,
			     const char *format, va_list arguments)
{
	struct plan *plan = planner->plan;
	struct plan_hook *line;

	if (plan->hook_count == PLAN_HOOKS)
		return;
	line = &plan->hooks[plan->hook_count++];
	line->runtime = planner->runtime->index;
	line->sites = sites;
	g_strlcpy(line->purpose, purpose, sizeof(line->purpose));
	vsnprintf(line->detail, sizeof(line->detail), format, arguments);
}

G_GNUC_PRINTF(4, 5)
static void planner_note(struct planner *planner, const char *purpose, u32 sites,
			 const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	planner_describe(planner, purpose, sites, format, arguments);
	va_end(arguments);
}

void planner_note_unavailable(struct planner *planner, const char *purpose, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	planner_describe(planner, purpose, 0, format, arguments);
	va_end(arguments);
}

void planner_set_version(struct planner *planner, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(planner->runtime->version, sizeof(planner->runtime->version), format, arguments);
	va_end(arguments);
}

void planner_refuse(struct planner *planner, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(planner->runtime->problem, sizeof(planner->runtime->problem), format, arguments);
	va_end(arguments);
}

bool planner_has_probe(const struct planner *planner, const char *name)
{
	for (guint i = 0; i < planner->probes->len; i++)
		if (usdt_is_named(&g_array_index(planner->probes, struct usdt_probe, i), name))
			return true;
	return false;
}

static u64 planner_file_offset(const struct planner *planner, u64 address)
{
	const struct segment *segment = image_segment_at(&planner->plan->segments, address);

	return segment ? address - segment->address + segment->offset : 0;
}

/* Hooks at one address share a site, and so one trap. */
static struct plan_site *planner_site(struct planner *planner, const struct place *place,
				      bool on_goroutine)
{
	u64 semaphore = place->semaphore ? planner_file_offset(planner, place->semaphore) : 0;
	struct plan *plan = planner->plan;
	struct plan_site *site, *own = NULL;
	const void *code;

	for (site = plan->sites; site < plan->sites + plan->site_count; site++) {
		if (site->address != place->address)
			continue;
		/* The kernel refuses probes at one address that differ in their semaphore. */
		if (site->semaphore_offset)
			semaphore = site->semaphore_offset;
		site->semaphore_offset = semaphore;
		if (site->runtime == planner->runtime->index && site->on_goroutine == on_goroutine)
			own = site;
	}
	if (own)
		return own;
	if (plan->site_count == PLAN_SITES) {
		planner_refuse(planner, "it has more than %d probe sites; choose fewer --events",
			       PLAN_SITES);
		return NULL;
	}
	plan->site_count++;
	*site = (struct plan_site){
		.address = place->address,
		.offset = planner_file_offset(planner, place->address),
		.semaphore_offset = semaphore,
		.runtime = planner->runtime->index,
		.on_goroutine = on_goroutine,
	};
	code = image_bytes(planner->image, place->address, sizeof(site->code));
	if (code)
		memcpy(site->code, code, sizeof(site->code));
	return site;
}

static u8 planner_what_it_tells(const struct hook_step *step)
{
	if (step->action == ACTION_COLLECTION || step->action == ACTION_CYCLE_END)
		return TELLS_CYCLES;
	if (step->action != ACTION_BEGIN && step->action != ACTION_RETYPE)
		return 0;
	return TELLS_PAUSES | (step->type == SPAN_OTHER_STOP ? TELLS_OTHER_STOPS : 0);
}

/* `line`, unless it is NULL, is told where they are. */
static void planner_add_steps(struct planner *planner, const struct hook *hook,
			      const struct place *place, struct plan_hook *line)
{
	struct plan_site *site = planner_site(planner, place, hook->on_goroutine);

	if (site && line) {
		line->first_site = site - planner->plan->sites;
		line->first_step = site->step_count;
		line->step_count = hook_length(hook);
	}
	for (int i = 0; site && i < SITE_STEPS && hook->steps[i].action; i++) {
		const struct hook_step *step = &hook->steps[i];

		if (site->step_count == SITE_STEPS) {
			planner_refuse(planner, "too many of its hooks share one address");
			return;
		}
		site->steps[site->step_count++] = (struct step){
			step->action,
			step->type,
			step->flags,
			{step->tag},
			operand_compile(planner, &step->a, place),
			operand_compile(planner, &step->b, place),
			operand_compile(planner, &step->c, place),
		};
		planner->runtime->tells |= planner_what_it_tells(step);
	}
}

static void planner_add_hook(struct planner *planner, const struct hook *hook, const GArray *places)
{
	struct plan *plan = planner->plan;
	struct plan_hook *line =
		plan->hook_count < PLAN_HOOKS ? &plan->hooks[plan->hook_count] : NULL;
	g_autofree char *where = place_describe(hook);

	if (!places->len) {
		planner_note(planner, hook->purpose, 0, "this build has no %s", where);
		return;
	}
	if (!((hook->classes ? hook->classes : CLASS_SPANS) & planner->classes)) {
		planner_note(planner, hook->purpose, 0, "%s; %s", where,
			     hook->classes == CLASS_DETAIL	 ? "needs --events detail"
			     : hook->classes == CLASS_ALLOCATORS ? "needs --events allocs"
								 : "left out by --events");
		return;
	}
	planner_note(planner, hook->purpose, places->len, "%s", where);
	for (guint i = 0; i < places->len && !*planner->runtime->problem; i++)
		planner_add_steps(planner, hook, &g_array_index(places, struct place, i),
				  i ? NULL : line);
	if (line && line > plan->hooks && line[-1].sites && line[-1].runtime == line->runtime &&
	    !strcmp(line[-1].purpose, line->purpose) && !strcmp(line[-1].detail, line->detail)) {
		line[-1].sites += line->sites; /* one hook, given for each of its addresses */
		plan->hook_count--;
	}
}

static bool planner_compares_stacks(const struct hook *hooks, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (int step = 0; step < SITE_STEPS; step++)
			if (hooks[i].steps[step].flags & STEP_REENTRANT)
				return true;
	return false;
}

bool planner_add(struct planner *planner, const struct hook *table, size_t count)
{
	g_autofree struct hook *hooks = g_memdup2(table, count * sizeof(*table));
	g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	g_autoptr(GHashTable) tables = g_hash_table_new(NULL, NULL);
	bool exact_stack = planner_compares_stacks(hooks, count);

	for (size_t i = 0; i < count; i++) {
		const char *fault = hook_flatten(&hooks[i]);
		GArray *found;

		if (fault) {
			planner_refuse(planner, "its hook \"%s\" %s", hooks[i].purpose, fault);
			return true;
		}
		found = place_find(planner->image, planner->probes, &hooks[i], exact_stack);
		g_ptr_array_add(places, found);
		if (!found->len && !hooks[i].optional) {
			planner_add_hook(planner, &hooks[i], found);
			return false;
		}
	}
	planner->tables_by_names = tables;
	for (size_t i = 0; i < count; i++)
		planner_add_hook(planner, &hooks[i], places->pdata[i]);
	planner->tables_by_names = NULL;
	return true;
}

static void planner_read_registry_note(void *context, const char *owner, u32 type, const u8 *data,
				       size_t size)
{
	struct plan *plan = context;

	if (!strcmp(owner, "gcbpf") && type == NOTE_REGISTRY && size == sizeof(plan->registry))
		memcpy(&plan->registry, data, size);
}

static bool planner_may_load_code(const struct image *image)
{
	static const char *const calls[] = {"exec*",   "fexecve",      "dlopen",
					    "dlmopen", "posix_spawn*", "system",
					    "popen",   "fork",	       "vfork"};

	for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
		if (image_imports(image, calls[i]))
			return true;
	return false;
}

static void planner_plan_runtime(struct planner *planner, const struct runtime *runtime, u8 index)
{
	struct plan *plan = planner->plan;
	const unsigned int classes = planner->classes;
	u32 sites_before = plan->site_count;

	if (runtime->samples_allocations && (classes & CLASS_ALLOCATORS))
		planner->classes |= CLASS_SPANS;
	planner->runtime = &plan->runtimes[plan->runtime_count++];
	planner->runtime->index = index;
	if (!runtime->is_internal)
		image_load_debug_symbols(planner->image);
	runtime->plan(planner);
	planner->classes = classes;
	if (*planner->runtime->problem)
		plan->site_count = sites_before;
	else if (plan->site_count == sites_before && !runtime->is_internal)
		planner_refuse(planner, "none of the classes given to --events applies to it");
}

static bool planner_reads_name(const struct step *step)
{
	const bool has_cause =
		step->action == ACTION_COLLECTION || step->action == ACTION_CYCLE_BEGIN;
	const bool has_name = has_cause || step->action == ACTION_BEGIN ||
			      step->action == ACTION_RENAME || step->action == ACTION_CAUSE ||
			      step->action == ACTION_COUNT || step->action == ACTION_VALUE;

	return step->action == ACTION_PAST || (has_name && step->a.form == FORM_NUMBER) ||
	       (has_cause && step->b.form == FORM_NUMBER);
}

static void planner_copy_constants(const struct image *image, struct plan *plan)
{
	struct section constants;
	bool are_read = false;

	for (u32 site = 0; site < plan->site_count; site++)
		for (u32 step = 0; step < plan->sites[site].step_count; step++)
			are_read |= planner_reads_name(&plan->sites[site].steps[step]);
	if (!are_read || !image_constants(image, &constants) ||
	    constants.address > NAME_ADDRESS_MASK - PLAN_CONSTANTS)
		return;
	plan->constants_address = constants.address;
	plan->constants_size = MIN(constants.size, PLAN_CONSTANTS - NAME_SIZE);
	memcpy(plan->constants, constants.bytes, MIN(constants.size, PLAN_CONSTANTS - 1));
}

void planner_run(struct plan *plan, int fd, const char *debug_folder, unsigned int classes)
{
	struct planner planner = {
		.image = image_new(fd, debug_folder), .plan = plan, .classes = classes};
	const struct runtime *runtime;

	if (planner.image) {
		planner.probes = usdt_probes(planner.image);
		plan->segments = *image_segments(planner.image);
		plan->may_load_code = planner_may_load_code(planner.image);
		if (classes & (CLASS_CHUNKS | CLASS_TYPES | CLASS_CLOCK))
			image_notes(planner.image, ".note.gcbpf", planner_read_registry_note, plan);
		for (u8 index = 1; (planner.table = runtime = runtime_at(index)); index++)
			if (plan->runtime_count < PLAN_RUNTIMES && runtime->recognise(&planner))
				planner_plan_runtime(&planner, runtime, index);
		planner_copy_constants(planner.image, plan);
		g_array_unref(planner.probes);
		image_free(planner.image);
	}
	plan->complete = true;
}
