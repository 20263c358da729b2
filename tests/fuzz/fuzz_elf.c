/*
 * Plans damaged copies of the real file in $GCBPF_FUZZ_FILE, and names addresses in them: its USDT
 * notes, Go tables, symbols, DWARF, unwind tables and code. A file is too large for random changes
 * to find those, so an input is a list of patches, each aimed at one section or at the headers.
 */
#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "resolve/planner.h"
#include "resolve/symbols.h"

#define MOST_PATCHES 64
#define NAMED 64

struct patch {
	u8 region;
	u8 scale; /* small offsets, where a section has its header, must be likely */
	u16 width;
	u32 offset;
	u64 value;
};

struct region {
	u64 offset, size;
};

static GArray *regions;
static u8 *bytes;
static int copy;
static u64 code_offsets[NAMED];

static void add_region(u64 offset, u64 size)
{
	if (size > sizeof(u64))
		g_array_append_vals(regions, &(struct region){offset, size - sizeof(u64)}, 1);
}

static void load(void)
{
	g_autofree char *original = NULL;
	const Elf64_Shdr *sections;
	const Elf64_Ehdr *header;
	u64 most_code = 0;
	gsize size;

	if (!g_file_get_contents(getenv("GCBPF_FUZZ_FILE"), &original, &size, NULL))
		abort();
	copy = memfd_create("fuzz", 0);
	if (write(copy, original, size) != (ssize_t)size)
		abort();
	bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, copy, 0);
	header = (const void *)bytes;
	sections = (const void *)(bytes + header->e_shoff);
	regions = g_array_new(false, false, sizeof(struct region));
	add_region(0, header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr));
	add_region(header->e_shoff, header->e_shnum * sizeof(*sections));
	for (int i = 0; i < header->e_shnum; i++) {
		if (sections[i].sh_type != SHT_NOBITS)
			add_region(sections[i].sh_offset, sections[i].sh_size);
		if (!(sections[i].sh_flags & SHF_EXECINSTR) || sections[i].sh_size < most_code)
			continue;
		most_code = sections[i].sh_size;
		for (int part = 0; part < NAMED; part++)
			code_offsets[part] = sections[i].sh_offset + most_code / NAMED * part;
	}
}

/* Whether it is an answer. */
static bool read_answer(GBytes *answer)
{
	struct named_address named[NAMED];

	if (!symbols_read(answer, named, NAMED))
		return false;
	for (int i = 0; i < NAMED; i++)
		g_free(named[i].what.calls);
	return true;
}

/* The file can take over the child, so the answer is damaged too. */
static void name(const u8 *data, size_t size)
{
	g_autoptr(GBytes) answer = symbols_name(copy, "", code_offsets, NAMED);
	GByteArray *damaged;
	struct patch patch;

	if (!read_answer(answer) && !size)
		abort();
	damaged = g_bytes_unref_to_array(answer);
	for (size_t at = 0; damaged->len && at + sizeof(patch) <= size; at += sizeof(patch)) {
		memcpy(&patch, data + at, sizeof(patch));
		damaged->data[patch.offset % damaged->len] = (u8)patch.value;
	}
	answer = g_byte_array_free_to_bytes(damaged);
	read_answer(answer);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	size_t count = MIN(size / sizeof(struct patch), MOST_PATCHES);
	u64 offsets[MOST_PATCHES], saved[MOST_PATCHES];
	struct plan *plan = plan_new();

	if (!regions)
		load();
	for (size_t i = 0; i < count; i++) {
		const struct region *region;
		struct patch patch;

		memcpy(&patch, data + i * sizeof(patch), sizeof(patch));
		region = &g_array_index(regions, struct region, patch.region % regions->len);
		offsets[i] = region->offset + (patch.offset >> patch.scale % 32) % region->size;
		memcpy(&saved[i], bytes + offsets[i], sizeof(u64));
		memcpy(bytes + offsets[i], &patch.value, 1U << patch.width % 4);
	}
	planner_run(plan, copy, "", ~0U);
	if (!count && !plan->runtime_count)
		abort(); /* the file would test nothing */
	name(data, size);
	while (count--)
		memcpy(bytes + offsets[count], &saved[count], sizeof(u64));
	plan_free(plan);
	return 0;
}
