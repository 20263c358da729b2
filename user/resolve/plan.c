#include "resolve/plan.h"

#include <errno.h>
#include <sys/mman.h>

struct plan *plan_new(void)
{
	struct plan *plan = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (plan == MAP_FAILED)
		g_error("out of memory: %s", g_strerror(errno));
	return plan;
}

void plan_free(struct plan *plan)
{
	if (plan)
		munmap(plan, sizeof(*plan));
}

const char *plan_label(const struct plan *plan, u16 table, u32 value)
{
	for (u32 i = 0; i < plan->label_count; i++)
		if (plan->labels[i].table == table && plan->labels[i].value == value)
			return plan->labels[i].text;
	return NULL;
}
