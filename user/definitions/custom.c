#include "definitions/custom.h"

#include <string.h>

#include "base/say.h"
#include "definitions/compile.h"
#include "definitions/reader.h"
#include "definitions/search.h"
#include "definitions/term.h"

/* A name that some file must have, or else the definition did nothing. */
struct expected {
	const struct where *where;
	struct search *search;
	bool was_said;
};

struct custom {
	struct runtime runtime; /* first, so that its callbacks can find the rest */
	struct definition *definition;
	bool is_from_folder;
	u32 expected_count;
	struct expected expected[DEFINITION_SECTIONS];
};

static struct custom *customs[RUNTIMES_ADDED];
static u32 custom_count;
static struct custom *command_line;

static void custom_exit_on_mistake(const struct definition *definition, const char *option)
{
	if (definition->mistake)
		say_usage_error("%s%s", option, definition->mistake);
}

static struct custom *custom_add(struct definition *definition)
{
	struct custom *custom;

	custom_exit_on_mistake(definition, "");
	if (custom_count == RUNTIMES_ADDED)
		say_usage_error("--hooks: there can be at most %d definitions; leave some out",
				RUNTIMES_ADDED);
	custom = customs[custom_count++] = g_new0(struct custom, 1);
	custom->definition = definition;
	return custom;
}

/* The pause of a --begin that has no --end yet, or NULL. */
static struct defined_section *custom_open_section(void)
{
	struct definition *definition = command_line ? command_line->definition : NULL;
	struct defined_section *last =
		definition ? &definition->sections[definition->section_count - 1] : NULL;

	return last && !(last->begin.text && last->end.text) ? last : NULL;
}

static void custom_exit_if_open(void)
{
	const struct defined_section *open = custom_open_section();

	if (open && open->begin.text)
		say_usage_error("--begin %s needs an --end", open->begin.text);
	if (open)
		say_usage_error("--end %s needs a --begin", open->end.text);
}

static struct defined_section *custom_add_pause(void)
{
	struct defined_section *section;

	custom_exit_if_open();
	if (!command_line) {
		command_line = custom_add(definition_new(NULL));
		command_line->definition->name = "custom";
		command_line->definition->title = "Custom hooks";
	}
	section = definition_add_section(command_line->definition, SPAN_PAUSE, 0);
	custom_exit_on_mistake(command_line->definition, "--hook: ");
	return section;
}

void custom_add_function(const char *text)
{
	struct defined_section *section = custom_add_pause();

	term_parse_function(&(struct written){command_line->definition, text}, section);
	custom_exit_on_mistake(command_line->definition, "--hook: ");
}

static void custom_add_place(const char *text, bool is_end)
{
	struct defined_section *section = custom_open_section();

	if (!section || (is_end ? section->end : section->begin).text)
		section = custom_add_pause();
	term_parse_where(&(struct written){command_line->definition, text},
			 is_end ? &section->end : &section->begin);
	custom_exit_on_mistake(command_line->definition, is_end ? "--end: " : "--begin: ");
}

void custom_add_begin(const char *text)
{
	custom_add_place(text, false);
}

void custom_add_end(const char *text)
{
	custom_add_place(text, true);
}

static int custom_compare_paths(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Editors and package managers leave other files beside a definition. */
static bool custom_is_definition(const char *name)
{
	const char *dot = strrchr(name, '.');

	return *name != '.' && dot && !g_ascii_strcasecmp(dot, ".ini");
}

static void custom_add_folder(const char *folder)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GError) error = NULL;
	g_autoptr(GDir) listing = g_dir_open(folder, 0, &error);
	const char *name;

	if (!listing)
		say_usage_error("--hooks: %s", error->message);
	while (paths->len <= RUNTIMES_ADDED && (name = g_dir_read_name(listing)))
		if (custom_is_definition(name))
			g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
	g_ptr_array_sort(paths, custom_compare_paths);
	array_for_each(char, path, paths) {
		if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
			say_usage_error("%s: it is not a regular file; remove it", path);
		custom_add(reader_read(path))->is_from_folder = true;
	}
}

void custom_add_path(const char *path)
{
	if (g_file_test(path, G_FILE_TEST_IS_DIR))
		custom_add_folder(path);
	else
		custom_add(reader_read(path));
}

/* Half of them are enough, so that the rest can be named as mistakes. */
static bool custom_has_most_places(const struct planner *planner,
				   const struct definition *definition)
{
	u32 found = 0;

	for (u32 i = 0; i < definition->section_count; i++)
		found += lookup_has(planner, &definition->sections[i].begin) +
			 lookup_has(planner, &definition->sections[i].end);
	return found >= definition->section_count;
}

static bool custom_recognise(const struct planner *planner)
{
	const struct custom *custom = (const struct custom *)planner->table;
	const struct definition *definition = custom->definition;
	bool has_any = false;

	image_load_debug_symbols(planner->image);
	for (u32 i = 0; i < custom->expected_count; i++) {
		const struct expected *expected = &custom->expected[i];
		bool has = lookup_has(planner, expected->where);

		if (!has && !definition->recognise.text)
			has = definition->path ? custom_has_most_places(planner, definition)
					       : lookup_has(planner, &definition->sections[i].end);
		if (expected->search && has)
			search_note_found(expected->search);
		else if (expected->search)
			search_note_missing(expected->search, planner, expected->where->name);
		has_any |= has;
	}
	return has_any;
}

static void custom_plan(struct planner *planner)
{
	compile_definition(planner, ((const struct custom *)planner->table)->definition);
}

static void custom_expect(struct custom *custom, bool is_wide)
{
	const struct definition *definition = custom->definition;

	custom->expected_count = definition->path ? 1 : definition->section_count;
	for (u32 i = 0; i < custom->expected_count; i++) {
		custom->expected[i].where = definition->recognise.text
						    ? &definition->recognise
						    : &definition->sections[i].begin;
		if (!is_wide || !custom->is_from_folder)
			custom->expected[i].search = search_new();
	}
}

void custom_register(bool is_wide)
{
	custom_exit_if_open();
	if (command_line && !definition_check(command_line->definition))
		custom_exit_on_mistake(command_line->definition, "");
	for (u32 i = 0; i < custom_count; i++) {
		struct custom *custom = customs[i];
		const struct definition *definition = custom->definition;
		g_autofree char *origin = definition_origin(definition, 0);

		if (runtime_index(definition->name))
			say_usage_error("%sthere is a runtime named %s already; give this one "
					"another name in [runtime]",
					origin, definition->name);
		custom->runtime = (struct runtime){
			.name = definition->name,
			.title = definition->title ? definition->title : definition->name,
			.has_native_frames = true,
			.recognise = custom_recognise,
			.plan = custom_plan,
		};
		custom_expect(custom, is_wide);
		runtime_add(&custom->runtime);
	}
}

static void custom_say(const struct definition *definition, struct expected *expected,
		       const char *ending)
{
	const struct where *where = expected->where;
	g_autofree char *origin = definition_origin(definition, where->line);
	g_autofree char *advice = search_describe(expected->search);

	if (!expected->was_said)
		say_error("%sno file that was loaded has the %s %s%s%s", origin,
			  where->is_probe ? "probe" : "function", where->text, advice, ending);
	expected->was_said = true;
}

/* Says nothing if `ending` is NULL. */
bool custom_say_missing(bool also_folders, const char *ending)
{
	bool is_missing = false;

	for (u32 i = 0; i < custom_count; i++) {
		struct custom *custom = customs[i];

		for (struct expected *expected = custom->expected;
		     expected < custom->expected + custom->expected_count; expected++) {
			if (!expected->search || search_was_found(expected->search) ||
			    (custom->is_from_folder && !also_folders))
				continue;
			if (ending)
				custom_say(custom->definition, expected, ending);
			is_missing = true;
		}
	}
	return is_missing;
}

bool custom_is_missing(void)
{
	return custom_say_missing(false, NULL);
}
