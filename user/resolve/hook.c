#include "resolve/hook.h"

#include <glib.h>
#include <string.h>

static u32 hook_entries(const struct hook *hook)
{
	u32 count = 0;

	while (count < HOOK_STEPS && hook->steps[count].action)
		count++;
	return count;
}

/* What does not fit is dropped. The table is then full, which hook_flatten() refuses. */
void hook_append(struct hook *hook, const struct hook_step *steps, size_t count)
{
	u32 used = hook_entries(hook);

	memcpy(hook->steps + used, steps, MIN(count, HOOK_STEPS - used) * sizeof(*steps));
}

void hook_enclose(struct hook *hook, struct hook_step condition)
{
	memmove(hook->steps + 1, hook->steps, (HOOK_STEPS - 1) * sizeof(*hook->steps));
	hook->steps[0] = condition;
	HOOK_APPEND(hook, STEP(MARKER_BLOCK_END));
}

u32 hook_length(const struct hook *hook)
{
	u32 length = 0;

	for (u32 i = 0; i < hook_entries(hook); i++)
		length += hook->steps[i].action < MARKER_BLOCK_END;
	return length;
}

const char *hook_flatten(struct hook *hook)
{
	static const char too_long[] = "has more than " G_STRINGIFY(SITE_STEPS) " steps";
	const u32 entries = hook_entries(hook);
	struct {
		u32 first;
		bool is_planned, holds;
	} blocks[HOOK_STEPS];
	u32 depth = 0, length = 0;

	if (entries == HOOK_STEPS)
		return too_long;
	for (u32 i = 0; i < entries; i++) {
		const struct hook_step step = hook->steps[i];

		if (step.action == ACTION_IF || step.action == MARKER_PLANNED)
			blocks[depth++] =
				(typeof(*blocks)){length, step.action == MARKER_PLANNED, step.type};
		if (step.action < MARKER_BLOCK_END)
			hook->steps[length++] = step;
		if (step.action != MARKER_BLOCK_END)
			continue;
		if (!depth--)
			return "has a WHEN with no condition";
		if (blocks[depth].is_planned ? !blocks[depth].holds
					     : length == blocks[depth].first + 1)
			length = blocks[depth].first;
		else if (!blocks[depth].is_planned)
			hook->steps[blocks[depth].first].skip = length - blocks[depth].first - 1;
	}
	memset(hook->steps + length, 0, (HOOK_STEPS - length) * sizeof(*hook->steps));
	if (depth)
		return "has a condition outside a WHEN";
	return length > SITE_STEPS ? too_long : NULL;
}
