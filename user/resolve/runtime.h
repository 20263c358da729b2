/* A runtime is one file in user/runtimes/ that fills in this struct and registers it. */
#ifndef RESOLVE_RUNTIME_H
#define RESOLVE_RUNTIME_H

#include "base/array.h"
#include "resolve/image.h"

struct naming;
struct planner;
struct sampler;

struct runtime {
	const char *name;  /* in JSON and in labels */
	const char *title; /* for people */
	bool is_internal;  /* its hooks serve gcbpf, and it is never shown */
	/* Its GC CPU is that of threads in its spans, plus any that `sample` tells. */
	bool works_in_spans;
	bool works_mostly_elsewhere; /* then its GC CPU is unknown unless `sample` tells it */
	bool samples_allocations;    /* then --events allocs comes with its spans */
	bool has_native_frames;	     /* its walks are those of native.h */
	/* Runs on every file that a target maps, so it should be quick. */
	bool (*recognise)(const struct planner *planner);
	void (*plan)(struct planner *planner);
	void (*sample)(struct sampler *sampler);   /* or NULL */
	void (*name_frame)(struct naming *naming); /* for a walk of its own */
};

#define RUNTIME(object) REGISTER(runtime, object)

/* Adds one of up to RUNTIMES_ADDED, before any file is inspected. It must last until exit. */
#define RUNTIMES_ADDED 64
void runtime_add(const struct runtime *runtime);
bool runtime_has_added(void);

/* Indexes start at 1, and hold for one run of gcbpf. NULL past the last. */
const struct runtime *runtime_at(unsigned int index);
u8 runtime_index(const char *name);
bool runtime_is_added(unsigned int index);

#endif
