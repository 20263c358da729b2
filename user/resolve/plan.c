#include "resolve/plan.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "resolve/runtime.h"

#define IS_ENDED(text) (strnlen(text, sizeof(text)) < sizeof(text))

struct plan *plan_new(void)
{
	struct plan *plan = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (plan == MAP_FAILED)
		g_error("out of memory: %s", g_strerror(errno));
	return plan;
}

void plan_free(struct plan *plan)
{
	if (plan)
		munmap(plan, sizeof(*plan));
}

#define USED(array, count)                                                \
	{                                                                 \
		array, MIN(count, G_N_ELEMENTS(array)) * sizeof(*(array)) \
	}

struct iovec plan_bytes_from(struct plan *plan, size_t skipped)
{
	const struct iovec parts[] = {
		{plan, offsetof(struct plan, hooks)},
		USED(plan->hooks, plan->hook_count),
		USED(plan->labels, plan->label_count),
		USED(plan->sites, plan->site_count),
		USED(plan->walk_ops, plan->walk_op_count),
		/* With the end of a name that starts in its last byte. */
		USED(plan->constants, plan->constants_size ? plan->constants_size + NAME_SIZE : 0),
	};

	for (size_t i = 0; i < G_N_ELEMENTS(parts); skipped -= parts[i++].iov_len)
		if (skipped < parts[i].iov_len)
			return (struct iovec){(char *)parts[i].iov_base + skipped,
					      parts[i].iov_len - skipped};
	return (struct iovec){0};
}

static bool plan_holds(const struct segments *segments, u64 offset, bool executable)
{
	for (const struct segment *at = segments->items; at < segments->items + segments->count;
	     at++)
		if (offset - at->offset < at->size && (executable ? at->executable : at->writable))
			return true;
	return false;
}

/* The kernel side bounds what it takes from a step, and so any operand is safe. */
static bool plan_has_sound_site(const struct plan *plan, const struct plan_site *site)
{
	bool has_runtime = false;

	for (u32 i = 0; i < plan->runtime_count; i++)
		has_runtime |= plan->runtimes[i].index == site->runtime;
	return has_runtime && site->step_count <= SITE_STEPS &&
	       plan_holds(&plan->segments, site->offset, true) &&
	       (!site->semaphore_offset ||
		plan_holds(&plan->segments, site->semaphore_offset, false));
}

bool plan_is_sound(const struct plan *plan)
{
	bool is_sound = plan->segments.count <= IMAGE_SEGMENTS &&
			plan->runtime_count <= PLAN_RUNTIMES && plan->site_count <= PLAN_SITES &&
			plan->label_count <= PLAN_LABELS && plan->hook_count <= PLAN_HOOKS &&
			plan->walk_op_count <= PLAN_WALK_OPS &&
			plan->constants_size <= PLAN_CONSTANTS - NAME_SIZE &&
			plan->constants_address <= NAME_ADDRESS_MASK - PLAN_CONSTANTS &&
			IS_ENDED(plan->copying_option);

	for (const struct plan_runtime *at = plan->runtimes;
	     is_sound && at < plan->runtimes + plan->runtime_count; at++)
		is_sound = runtime_at(at->index) && IS_ENDED(at->version) &&
			   IS_ENDED(at->problem) && IS_ENDED(at->caveat);
	for (u32 i = 0; is_sound && i < plan->hook_count; i++)
		is_sound = IS_ENDED(plan->hooks[i].purpose) && IS_ENDED(plan->hooks[i].detail);
	for (u32 i = 0; is_sound && i < plan->label_count; i++)
		is_sound = IS_ENDED(plan->labels[i].text);
	for (u32 i = 0; is_sound && i < plan->site_count; i++)
		is_sound = plan_has_sound_site(plan, &plan->sites[i]);
	return is_sound;
}

bool plan_has_same_probes(const struct plan *a, const struct plan *b)
{
	bool is_same = a->site_count == b->site_count && a->constants_size == b->constants_size &&
		       !memcmp(a->constants, b->constants, a->constants_size);

	for (const struct plan_site *x = a->sites, *y = b->sites;
	     is_same && x < a->sites + a->site_count; x++, y++)
		is_same = x->offset == y->offset && x->semaphore_offset == y->semaphore_offset &&
			  !memcmp(x->code, y->code, sizeof(x->code));
	return is_same;
}

const struct plan_runtime *plan_find_runtime(const struct plan *plan, u8 runtime)
{
	for (u32 i = 0; plan && i < plan->runtime_count; i++)
		if (plan->runtimes[i].index == runtime)
			return &plan->runtimes[i];
	return NULL;
}

char *plan_describe_runtime(const struct plan_runtime *planned)
{
	return g_strchomp(
		g_strdup_printf("%s %s", runtime_at(planned->index)->title, planned->version));
}

const char *plan_label(const struct plan *plan, u16 table, u32 value)
{
	for (u32 i = 0; i < plan->label_count; i++)
		if (plan->labels[i].table == table && plan->labels[i].value == value)
			return plan->labels[i].text;
	return NULL;
}
