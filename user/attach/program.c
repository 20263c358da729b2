#include "attach/program.h"

#include <errno.h>

#include "resolve/runtime.h"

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
	site.after_walks = at;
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

static bool program_has_action(const struct plan *plan, enum action action)
{
	for (u32 site = 0; site < plan->site_count; site++)
		for (u32 step = 0; step < plan->sites[site].step_count; step++)
			if (plan->sites[site].steps[step].action == action)
				return true;
	return false;
}

static void program_append_walks(GArray *code, const struct plan *plan)
{
	g_array_set_size(code, (plan->walk_op_count + INSTRUCTION_OPS - 1) / INSTRUCTION_OPS);
	for (u32 i = 0; i < plan->walk_op_count; i++)
		g_array_index(code, union instruction, i / INSTRUCTION_OPS)
			.ops[i % INSTRUCTION_OPS] = plan->walk_ops[i];
}

struct program *program_new(struct kernel *kernel, const struct plan *plan, u16 file)
{
	g_autoptr(GArray) code = g_array_new(false, true, sizeof(union instruction));
	g_autofree struct program *program =
		g_malloc0(sizeof(*program) + plan->site_count * sizeof(struct probe));
	const struct site common = {.code = {plan->constants_address,
					     plan->constants_address + plan->constants_size, file,
					     program_has_action(plan, ACTION_CYCLE_BEGIN) &&
						     program_has_action(plan, ACTION_ORIGIN)}};
	int first;

	program_append_walks(code, plan);
	for (int order = 0; order <= 2; order++) {
		for (const struct plan_site *site = plan->sites;
		     site < plan->sites + plan->site_count; site++) {
			if (program_attach_order(site) != order)
				continue;
			program->probes[program->count++] =
				(struct probe){site->offset, site->semaphore_offset, code->len};
			program_append_site(code, common, site);
		}
	}
	first = kernel_store_instructions(kernel, (const union instruction *)code->data, code->len);
	if (first < 0) {
		errno = -first;
		return NULL;
	}
	program->first = first;
	program->length = code->len;
	for (u32 i = 0; i < program->count; i++)
		program->probes[i].cookie += first;
	return g_steal_pointer(&program);
}

void program_free(struct kernel *kernel, struct program *program)
{
	if (program)
		kernel_release_instructions(kernel, program->first, program->length);
	g_free(program);
}
