#include "definitions/compile.h"

#include <elf.h>
#include <string.h>

#include "base/say.h"
#include "definitions/golang.h"
#include "definitions/lookup.h"
#include "model/span.h"
#include "resolve/native.h"
#include "resolve/tail.h"

/* More than this is a pattern that is too wide, not the copies of one function. */
#define MOST_MATCHES 16

struct compilation {
	struct planner *planner;
	const struct definition *definition;
	const GPtrArray *present; /* the sections that this file has */
	const struct defined_section *section;
	bool has_cycles;     /* otherwise each pause is one */
	bool at_returns;     /* which places are being added */
	bool takes_triggers; /* at the place that is being added */
	struct value walk;
	struct hook hook;
};

G_GNUC_PRINTF(3, 4)
static void compile_refuse(struct compilation *job, u32 line, const char *format, ...)
{
	g_autofree char *origin = definition_origin(job->definition, line);
	g_autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (!*job->planner->runtime->problem)
		planner_refuse(job->planner, "%s%s", origin, text);
}

static void compile_refuse_missing(struct compilation *job, const struct where *where)
{
	g_autofree char *advice = NULL;
	struct nearest nearest = {0};

	lookup_functions(job->planner, where->name, &nearest);
	advice = nearest_describe(&nearest);
	compile_refuse(job, where->line, "there is no %s %s%s",
		       where->is_probe ? "probe" : "function", where->name, advice);
}

static struct value compile_term(struct compilation *job, const struct term *term)
{
	struct value value = term->value;
	g_autofree char *advice = NULL;
	struct nearest nearest = {0};
	struct symbol symbol;

	if (value.source != FROM_ADDRESS)
		return value;
	if (!image_symbol(job->planner->image, value.text, &symbol)) {
		lookup_variables(job->planner, value.text, &nearest);
		advice = nearest_describe(&nearest);
		compile_refuse(job, term->line, "there is no global %s%s", value.text, advice);
	} else if (symbol.type == STT_TLS) {
		compile_refuse(job, term->line, "%s is thread-local; use a global or an argument",
			       value.text);
	} else if (term->is_variable &&
		   (symbol.size == 1 || symbol.size == 2 || symbol.size == 4)) {
		value.size = (s8)symbol.size;
	}
	return value;
}

static struct value compile_name(struct compilation *job, const struct term *term,
				 const struct labels *labels)
{
	struct value value = compile_term(job, term);

	value.labels = *labels;
	return value;
}

static const char *compile_title(const struct defined_section *section)
{
	return section->title ? section->title : section->begin.text;
}

static u8 compile_tag(const struct compilation *job)
{
	return job->section - job->definition->sections + 1;
}

/* The phases of a call that `when` declines have no span around them, and that is no gap. */
static u8 compile_phase_flags(const struct compilation *job)
{
	if (job->section->kind != SPAN_PHASE)
		return 0;
	for (u32 i = 0; i < job->definition->section_count; i++)
		if (job->definition->sections[i].when.left.line)
			return STEP_OPTIONAL;
	return 0;
}

static bool compile_starts_collection(const struct compilation *job)
{
	return job->has_cycles ? job->section->kind == SECTION_CYCLE
			       : job->section->kind == SPAN_PAUSE && !job->section->key.line;
}

static void compile_begin(struct compilation *job)
{
	const struct defined_section *section = job->section;
	const struct condition *when = &section->when;
	struct value name = section->name.line ? compile_name(job, &section->name, &section->names)
					       : TEXT(compile_title(section));
	struct value cause = compile_name(job, &section->cause, &section->causes);
	struct hook_step begin =
		BEGIN(section->kind, name, .b = compile_term(job, &section->key),
		      .flags = STEP_NESTS | compile_phase_flags(job), .tag = compile_tag(job));
	struct hook *hook = &job->hook;

	if (job->takes_triggers && compile_starts_collection(job))
		HOOK_APPEND(hook, NATIVE_SAMPLE(job->walk));
	if (section->kind == SECTION_CYCLE) {
		HOOK_APPEND(hook, CYCLE_BEGIN(name, cause));
	} else if (section->kind == SPAN_PAUSE && !job->has_cycles) {
		/* A pause inside another, of any definition, is part of its collection. */
		HOOK_APPEND(
			hook, begin,
			WHEN(section->key.line ? IS_CLOSED(SPAN_PAUSE) : IS_OUTERMOST(SPAN_PAUSE),
			     COLLECTION(.a = name, .b = cause, .flags = STEP_UNLESS_NESTED)));
	} else {
		HOOK_APPEND(hook, begin);
		if (section->cause.line)
			HOOK_APPEND(hook, CAUSE(cause));
	}
	if (section->heap_before.line)
		HOOK_APPEND(hook, HEAP(compile_term(job, &section->heap_before), NOTHING));
	if (when->left.line)
		hook_enclose(hook, CONDITION(when->comparison, compile_term(job, &when->left),
					     CONSTANT(when->right)));
}

static void compile_stopped(struct compilation *job)
{
	HOOK_APPEND(&job->hook, STOPPED(STOPPING_NAME));
}

static void compile_end(struct compilation *job)
{
	const struct defined_section *section = job->section;
	bool is_conditional = section->when.left.line;
	struct hook *hook = &job->hook;

	if (section->heap_after.line)
		HOOK_APPEND(hook, HEAP(NOTHING, compile_term(job, &section->heap_after)));
	if (section->live.line)
		HOOK_APPEND(hook, LIVE(LIVE_WHOLE, compile_term(job, &section->live)));
	for (const struct section_count *count = section->counts;
	     count < section->counts + section->count_count; count++)
		HOOK_APPEND(hook, COUNT(TEXT(count->name), compile_term(job, &count->amount)));
	if (is_conditional && !section->key.line)
		hook_enclose(hook, WOULD_END(section->kind, compile_tag(job)));
	HOOK_APPEND(hook, section->kind == SECTION_CYCLE
				  ? CYCLE_END()
				  : END(section->kind, .b = compile_term(job, &section->key),
					.flags = is_conditional ? STEP_OPTIONAL
								: compile_phase_flags(job),
					.tag = compile_tag(job)));
}

static bool compile_is_entry_of(const struct where *where, const char *function)
{
	return where->text && !where->is_return && !strcmp(where->name, function);
}

/* Whether its `when` can decline a call whose return is hooked all the same. */
static bool compile_can_decline(const struct defined_section *section)
{
	return section->when.left.line && !section->key.line && section->end.is_return &&
	       compile_is_entry_of(&section->begin, section->end.name);
}

/* Whether a function's entry has room for its steps, and for one where a section can decline it. */
static bool compile_has_room(const struct compilation *job, const char *function)
{
	struct compilation trial = *job;
	u32 steps = compile_is_entry_of(&job->definition->request, function);

	for (guint i = 0; i < job->present->len; i++) {
		trial.section = job->present->pdata[i];
		trial.hook = (struct hook){0};
		if (compile_is_entry_of(&trial.section->end, function))
			compile_end(&trial);
		else if (compile_is_entry_of(&trial.section->begin, function))
			compile_begin(&trial);
		steps += hook_length(&trial.hook) +
			 (hook_length(&trial.hook) && compile_can_decline(trial.section)) +
			 compile_is_entry_of(&trial.section->stopped, function);
	}
	return steps <= SITE_STEPS;
}

/* The return of a call that `when` declines must not end the span of an earlier call. */
static void compile_guarded_begin(struct compilation *job)
{
	const struct defined_section *section = job->section;

	job->takes_triggers = !section->begin.is_return;
	if (!compile_has_room(job, section->begin.name))
		job->takes_triggers = false;
	compile_begin(job);
	if (!compile_can_decline(section))
		return;
	if (compile_has_room(job, section->begin.name))
		HOOK_APPEND(&job->hook, DECLINE(section->kind, .tag = compile_tag(job)));
	else
		planner_note_unavailable(job->planner, "nested calls that when declines",
					 "too many sections begin at %s", section->begin.text);
}

static bool compile_is_go(const struct compilation *job, const struct where *where)
{
	return !where->is_probe && golang_has(job->planner->image, where->name);
}

static bool compile_add(struct compilation *job, const struct where *where)
{
	const struct defined_section *section = job->section;
	const u8 slot = SLOT_PROCESS_VARIABLE - 1 - (compile_tag(job) - 1) % VARIABLES;
	g_autofree char *origin = definition_origin(job->definition, where->line);
	bool is_early = false, is_added;

	job->hook.on_goroutine = compile_is_go(job, where) && compile_is_go(job, &section->begin) &&
				 compile_is_go(job, &section->end);
	if (compile_is_go(job, where))
		is_added = golang_add(job->planner, &job->hook, &is_early);
	else if (where->is_return)
		is_added = tail_add(job->planner, &job->hook, slot, &is_early);
	else
		is_added = planner_add(job->planner, &job->hook, 1);
	if (is_early)
		say_error("%s%s can end by jumping to another function, whose time is left out; if "
			  "that matters, give a later end",
			  origin, where->name);
	return is_added;
}

static void compile_hook(struct compilation *job, const struct where *where, const char *moment,
			 void (*add_steps)(struct compilation *job))
{
	g_autofree char *purpose = g_strdup_printf("%s %s", compile_title(job->section), moment);
	g_autoptr(GArray) matches = NULL;

	if (!where->text || where->is_return != job->at_returns || *job->planner->runtime->problem)
		return;
	job->hook = (struct hook){purpose, .at_returns = where->is_return,
				  .classes = job->section->is_detail ? CLASS_DETAIL : CLASS_SPANS};
	*(where->is_probe ? &job->hook.usdt : &job->hook.symbol) = where->name;
	add_steps(job);
	matches = image_symbols(job->planner->image, where->name);
	if (matches->len > MOST_MATCHES)
		compile_refuse(job, where->line, "%s matches more than %d symbols; give more of it",
			       where->name, MOST_MATCHES);
	else if (!compile_add(job, where))
		compile_refuse(job, where->line,
			       "no instruction to probe was found for the %s of %s; give another "
			       "begin or end",
			       where->is_return ? "return" : "start", where->name);
}

/* Before the rest, so that a collection that begins at the same place finds it waiting. */
static void compile_request(struct compilation *job)
{
	const struct where *where = &job->definition->request;
	struct hook hook = {"explicit trigger", .steps = {NATIVE_REQUEST(job->walk)}};
	bool is_early;

	if (!where->text)
		return;
	*(where->is_probe ? &hook.usdt : &hook.symbol) = where->name;
	if (compile_is_go(job, where) ? !golang_add(job->planner, &hook, &is_early)
				      : !planner_add(job->planner, &hook, 1))
		compile_refuse_missing(job, where);
}

static void compile_check_argument(const struct compilation *job, const struct term *term,
				   const struct where *where)
{
	const int number = (int)term->value.number;
	g_autofree char *origin = NULL;
	const char *clone;

	if (term->value.source != FROM_ARGUMENT)
		return;
	origin = definition_origin(job->definition, term->line);
	clone = lookup_clone(job->planner, where);
	if (!lookup_has_argument(job->planner, where, number))
		say_error("%s%s has no arg%d that gcbpf can read; give another operand", origin,
			  where->text, number);
	else if (clone)
		say_error("%sarg%d is unknown in %s, where the compiler may have dropped or moved "
			  "arguments; give a register or a global",
			  origin, number, clone);
}

/* A `when` that cannot be read never holds, which would look like a collector at rest. */
static void compile_check_arguments(const struct compilation *job)
{
	const struct defined_section *section = job->section;
	const struct term *at_begin[] = {&section->when.left, &section->name, &section->cause,
					 &section->heap_before, &section->key};

	for (size_t i = 0; i < G_N_ELEMENTS(at_begin); i++)
		compile_check_argument(job, at_begin[i], &section->begin);
	compile_check_argument(job, &section->key, &section->end);
	compile_check_argument(job, &section->heap_after, &section->end);
	compile_check_argument(job, &section->live, &section->end);
	for (u32 i = 0; i < section->count_count; i++)
		compile_check_argument(job, &section->counts[i].amount, &section->end);
}

static bool compile_is_present(struct compilation *job)
{
	const struct defined_section *section = job->section;
	const struct where *places[] = {&section->begin, &section->end, &section->stopped};
	const struct where *missing = NULL;
	bool has_any = false;

	for (size_t i = 0; i < G_N_ELEMENTS(places) && places[i]->text; i++) {
		if (lookup_has(job->planner, places[i]))
			has_any = true;
		else if (!missing)
			missing = places[i];
	}
	/* Each hook of the command line may be in a file of its own. */
	if (missing && section->is_optional)
		planner_note_unavailable(job->planner, compile_title(section),
					 "this build has no %s", missing->name);
	else if (missing && (has_any || job->definition->path))
		compile_refuse_missing(job, missing);
	return !missing;
}

/* How deep it lies: cycles hold spans, and spans hold phases. */
static int compile_depth(const struct defined_section *section)
{
	return section->kind == SECTION_CYCLE ? 0 : section->kind == SPAN_PHASE ? 2 : 1;
}

static int compile_compare(const void *left, const void *right)
{
	return compile_depth(*(const struct defined_section *const *)left) -
	       compile_depth(*(const struct defined_section *const *)right);
}

/* Where hooks share a place, ends run first and outwards, and then begins inwards. */
static void compile_places(struct compilation *job)
{
	for (guint i = job->present->len; i-- > 0;) {
		job->section = job->present->pdata[i];
		compile_hook(job, &job->section->end, "ends", compile_end);
	}
	for (guint i = 0; i < job->present->len; i++) {
		job->section = job->present->pdata[i];
		compile_hook(job, &job->section->begin, "begins", compile_guarded_begin);
		compile_hook(job, &job->section->stopped, "has stopped", compile_stopped);
	}
}

void compile_definition(struct planner *planner, const struct definition *definition)
{
	g_autoptr(GPtrArray) present = g_ptr_array_new();
	struct compilation job = {planner, definition, present};

	for (u32 i = 0; i < definition->section_count && !*planner->runtime->problem; i++) {
		job.section = &definition->sections[i];
		if (!compile_is_present(&job))
			continue;
		compile_check_arguments(&job);
		g_ptr_array_add(present, (void *)job.section);
		job.has_cycles |= job.section->kind == SECTION_CYCLE;
	}
	g_ptr_array_sort(present, compile_compare);
	job.walk = native_walk(planner, NULL);
	compile_request(&job);
	/* A function with no call or branch can have one probe for both its entry and its return.
	 */
	compile_places(&job);
	job.at_returns = true;
	compile_places(&job);
}
