/* The settings are in gc_params, which has no symbol in most builds. Its defaults give it away. */
#include "runtimes/ruby_sampler.h"

#include <math.h>
#include <string.h>

#define LARGEST 1e15 /* of a real number that is believed */

enum {
	FACT_GROWTH, /* addresses, or 0 */
	FACT_MALLOC,
	FACT_VM,
	FACT_SPACE,	/* in rb_vm_t */
	FACT_OLD_LIMIT, /* in rb_objspace_t */
};

/* Two stretches of gc_params. From 3.3 there is one more ratio between them. */
struct growth {
	s64 free_slots;
	double factor;
	s64 max_slots;
	double free_ratios[3];
};

struct limits {
	double old_factor;
	struct {
		s64 limit, most;
		double factor;
	} malloc, oldmalloc;
};

static const struct growth default_growth = {4096, 1.8, 0, {0.2, 0.4, 0.65}};
static const struct limits default_limits = {
	2, {16 << 20, 32 << 20, 1.4}, {16 << 20, 128 << 20, 1.2}};

/* How far old_objects_limit lies after the count of cycles. */
static const struct {
	u32 version;
	s32 distance;
} old_limits[] = {{301, 0x78}, {302, 0x68}, {303, 0x88}, {304, 0x80}, {400, 0x88}};

static u64 ruby_sampler_find_data(const struct image *image, const void *bytes, size_t size)
{
	const u8 *found = NULL;
	struct section data;

	if (image_section(image, ".data", &data))
		found = memmem(data.bytes, data.size, bytes, size);
	return found ? data.address + (found - data.bytes) : 0;
}

static bool ruby_sampler_find_old_limit(const struct ruby_layout *layout, u64 *facts)
{
	for (size_t i = 0; layout->space && i < G_N_ELEMENTS(old_limits); i++) {
		if (old_limits[i].version == layout->version) {
			facts[FACT_VM] = layout->vm;
			facts[FACT_SPACE] = layout->space;
			facts[FACT_OLD_LIMIT] = layout->count + old_limits[i].distance;
		}
	}
	return facts[FACT_VM];
}

void ruby_sampler_plan(struct planner *planner, const struct ruby_layout *layout)
{
	const struct image *image = planner->image;
	const u64 growth = ruby_sampler_find_data(image, &default_growth, sizeof(default_growth));
	const u64 limits = ruby_sampler_find_data(image, &default_limits, sizeof(default_limits));
	u64 *facts = planner->runtime->facts;

	if (!growth || limits - growth - sizeof(default_growth) > sizeof(double)) {
		planner_note_unavailable(planner, "settings, live objects",
					 "this build has other defaults, by which they are found");
		return;
	}
	facts[FACT_GROWTH] = growth;
	facts[FACT_MALLOC] = limits;
	if (!ruby_sampler_find_old_limit(layout, facts))
		planner_note_unavailable(planner, "live objects", UNCHECKED_LAYOUT);
}

/* Each major collection sets the limit to a multiple of the old objects that it has kept. */
static void ruby_sampler_count_old(struct sampler *sampler, double factor)
{
	const u64 offsets[] = {sampler->facts[FACT_VM], sampler->facts[FACT_SPACE],
			       sampler->facts[FACT_OLD_LIMIT]};
	u64 word = sampler->bias;

	for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++)
		if (!sampler_read(sampler->pid, word + offsets[i], &word, sizeof(word)))
			return;
	if (factor > 0 && (double)word / factor < LARGEST)
		sampler->live_objects = (u64)((double)word / factor);
}

static void ruby_sampler_set_factor(struct vitals *vitals, const char *name, double factor)
{
	if (factor >= 0 && factor < LARGEST)
		vitals_set(vitals, name, llround(factor * 1000), SETTING_THOUSANDTHS);
}

void ruby_sampler_run(struct sampler *sampler)
{
	struct vitals *vitals = &sampler->vitals;
	const u64 *facts = sampler->facts;
	struct growth growth;
	struct limits limits;

	g_strlcpy(vitals->collector, "generational", VITALS_NAME);
	if (!facts[FACT_GROWTH] ||
	    !sampler_read(sampler->pid, sampler->bias + facts[FACT_GROWTH], &growth,
			  sizeof(growth)) ||
	    !sampler_read(sampler->pid, sampler->bias + facts[FACT_MALLOC], &limits,
			  sizeof(limits)))
		return;
	ruby_sampler_set_factor(vitals, "RUBY_GC_HEAP_GROWTH_FACTOR", growth.factor);
	ruby_sampler_set_factor(vitals, "RUBY_GC_HEAP_OLDOBJECT_LIMIT_FACTOR", limits.old_factor);
	ruby_sampler_set_factor(vitals, "RUBY_GC_HEAP_FREE_SLOTS_MIN_RATIO", growth.free_ratios[0]);
	vitals_set(vitals, "RUBY_GC_HEAP_FREE_SLOTS", growth.free_slots, SETTING_NUMBER);
	vitals_set(vitals, "RUBY_GC_HEAP_GROWTH_MAX_SLOTS", growth.max_slots, SETTING_NUMBER);
	vitals_set(vitals, "RUBY_GC_MALLOC_LIMIT", limits.malloc.limit, SETTING_BYTES);
	vitals_set(vitals, "RUBY_GC_MALLOC_LIMIT_MAX", limits.malloc.most, SETTING_BYTES);
	vitals_set(vitals, "RUBY_GC_OLDMALLOC_LIMIT", limits.oldmalloc.limit, SETTING_BYTES);
	vitals_set(vitals, "RUBY_GC_OLDMALLOC_LIMIT_MAX", limits.oldmalloc.most, SETTING_BYTES);
	if (facts[FACT_VM])
		ruby_sampler_count_old(sampler, limits.old_factor);
}
