#include "resolve/lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <stdlib.h>

struct lines {
	Dwarf *dwarf;
};

/* libdw would unpack all of it at once, or open a path that the file names. */
static bool lines_are_cheap(const struct image *image)
{
	struct section section;
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(image_elf(image), at));)
		if (!gelf_getshdr(at, &header) || header.sh_flags & SHF_COMPRESSED)
			return false;
	return image_section(image, ".debug_info", &section) &&
	       !image_section(image, ".gnu_debugaltlink", &section);
}

struct lines *lines_new(const struct image *image)
{
	const struct lines lines = {lines_are_cheap(image)
					    ? dwarf_begin_elf(image_elf(image), DWARF_C_READ, NULL)
					    : NULL};

	return lines.dwarf ? g_memdup2(&lines, sizeof(lines)) : NULL;
}

void lines_free(struct lines *lines)
{
	if (lines)
		dwarf_end(lines->dwarf);
	g_free(lines);
}

/* clang writes no index of addresses. */
static bool lines_find_unit(Dwarf *dwarf, u64 address, Dwarf_Die *unit)
{
	Dwarf_Off next;
	size_t header;

	if (dwarf_addrdie(dwarf, address, unit) && dwarf_haspc(unit, address) > 0)
		return true;
	for (Dwarf_Off at = 0; !dwarf_nextcu(dwarf, at, &next, &header, NULL, NULL, NULL);
	     at = next)
		if (dwarf_offdie(dwarf, at + header, unit) && dwarf_haspc(unit, address) > 0)
			return true;
	return false;
}

static const char *lines_text(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static u64 lines_number(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

struct position {
	const char *file;
	int line;
};

#define DEEPEST_SCOPE 128

/* Visits the inlined calls within `scope`, and leaves the position of the outermost. */
static bool lines_descend(Dwarf_Die *scope, Dwarf_Files *files, u64 address, int depth,
			  struct position *at, lines_visitor *visit, void *context)
{
	Dwarf_Die child;

	for (int rest = depth < DEEPEST_SCOPE ? dwarf_child(scope, &child) : 1; !rest;
	     rest = dwarf_siblingof(&child, &child)) {
		const bool holds = dwarf_haspc(&child, address) > 0;
		const char *name;

		if (!holds && dwarf_tag(&child) != DW_TAG_namespace)
			continue;
		if (!lines_descend(&child, files, address, depth + 1, at, visit, context) && !holds)
			continue;
		if (dwarf_tag(&child) != DW_TAG_inlined_subroutine)
			return true;
		name = lines_text(&child, DW_AT_linkage_name);
		name = name ? name : lines_text(&child, DW_AT_name);
		visit(context, name ? name : "", at->file ? at->file : "", at->line);
		at->file = dwarf_filesrc(files, lines_number(&child, DW_AT_call_file), NULL, NULL);
		at->line = (int)lines_number(&child, DW_AT_call_line);
		return true;
	}
	return false;
}

void lines_visit(struct lines *lines, u64 address, const char *symbol, lines_visitor *visit,
		 void *context)
{
	struct position at = {0};
	Dwarf_Files *files;
	Dwarf_Line *line;
	Dwarf_Die unit;

	if (lines && lines_find_unit(lines->dwarf, address, &unit) &&
	    !dwarf_getsrcfiles(&unit, &files, NULL) && (line = dwarf_getsrc_die(&unit, address))) {
		at.file = dwarf_linesrc(line, NULL, NULL);
		dwarf_lineno(line, &at.line);
		/* Otherwise the line could be one of a function that is inlined there. */
		if (!lines_descend(&unit, files, address, 0, &at, visit, context))
			at = (struct position){0};
	}
	visit(context, symbol, at.file ? at.file : "", at.line);
}
