/* Ruby's RUBY_GC_* settings, and the old objects that its last major collection kept. */
#ifndef RUNTIMES_RUBY_SAMPLER_H
#define RUNTIMES_RUBY_SAMPLER_H

#include "resolve/planner.h"
#include "resolve/sampler.h"
#include "runtimes/ruby_layout.h"

void ruby_sampler_plan(struct planner *planner, const struct ruby_layout *layout);
void ruby_sampler_run(struct sampler *sampler);

#endif
