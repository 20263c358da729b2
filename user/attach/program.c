#include "attach/program.h"

#include <errno.h>

#include "resolve/runtime.h"

/* The one stretch of read-only segments that a file starts with. */
static void program_find_constants(const struct segments *segments, struct site *site)
{
	for (u32 i = 0; i < segments->count && !segments->items[i].writable; i++) {
		const struct segment *segment = &segments->items[i];

		/* Something else can be mapped in a gap of more than the largest page. */
		if (i && segment->address - site->static_end > 0x10000)
			break;
		if (!i)
			site->static_begin = segment->address;
		site->static_end = MIN(segment->address + segment->size, NAME_ADDRESS_MASK);
	}
}

static bool program_reads_process(const struct operand *operand)
{
	return operand->form >= FORM_NUMBER && operand->base >= SLOT_PROCESS_VARIABLE;
}

static enum family program_family(u8 runtime)
{
	if (runtime == runtime_index("gcbpf"))
		return FAMILY_HEADER;
	return runtime_is_added(runtime) ? FAMILY_DEFINED : FAMILY_BUILT_IN;
}

static void program_append_site(GArray *code, struct site site, const struct plan_site *planned)
{
	guint at = code->len;
	union instruction *instruction;

	g_array_set_size(code, at + 1 + planned->step_count);
	instruction = &g_array_index(code, union instruction, at);
	site.address = planned->address;
	site.runtime = planned->runtime;
	site.family = program_family(planned->runtime);
	site.on_goroutine = planned->on_goroutine;
	site.steps = planned->step_count;
	for (u32 i = 0; i < planned->step_count; i++) {
		const struct step *step = &planned->steps[i];

		instruction[1 + i].step = *step;
		site.uses_process_variables |= program_reads_process(&step->a) ||
					       program_reads_process(&step->b) ||
					       program_reads_process(&step->c);
	}
	instruction->site = site;
}

/* Attaching is not atomic. With the begins last, no span is seen to begin and its end missed. */
static int program_attach_order(const struct plan_site *site)
{
	int order = 0;

	for (u32 i = 0; i < site->step_count; i++)
		if (site->steps[i].action == ACTION_BEGIN ||
		    site->steps[i].action == ACTION_CYCLE_BEGIN)
			order = MAX(order, site->steps[i].type == SPAN_PHASE ? 1 : 2);
	return order;
}

struct program *program_new(struct kernel *kernel, const struct plan *plan, u16 file)
{
	g_autoptr(GArray) code = g_array_new(false, true, sizeof(union instruction));
	struct program *program = g_new0(struct program, 1);
	struct site common = {.file = file};
	int first;

	program->offsets = g_new(u64, plan->site_count);
	program->semaphore_offsets = g_new(u64, plan->site_count);
	program->cookies = g_new(u64, plan->site_count);
	program_find_constants(&plan->segments, &common);
	for (int order = 0; order <= 2; order++) {
		for (u32 i = 0; i < plan->site_count; i++) {
			if (program_attach_order(&plan->sites[i]) != order)
				continue;
			program->offsets[program->sites] = plan->sites[i].offset;
			program->semaphore_offsets[program->sites] =
				plan->sites[i].semaphore_offset;
			program->cookies[program->sites++] = code->len;
			program_append_site(code, common, &plan->sites[i]);
		}
	}
	first = kernel_store_instructions(kernel, (const union instruction *)code->data, code->len);
	if (first < 0) {
		program_free(kernel, program);
		errno = -first;
		return NULL;
	}
	program->first = first;
	program->length = code->len;
	for (u32 i = 0; i < program->sites; i++)
		program->cookies[i] += first;
	return program;
}

void program_free(struct kernel *kernel, struct program *program)
{
	if (!program)
		return;
	kernel_release_instructions(kernel, program->first, program->length);
	g_free(program->offsets);
	g_free(program->semaphore_offsets);
	g_free(program->cookies);
	g_free(program);
}
