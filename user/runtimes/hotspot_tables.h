/*
 * HotSpot exports tables of its own types, fields and constants for debuggers, even when stripped.
 * Constructors fill them in, so they are read from the process.
 */
#ifndef RUNTIMES_HOTSPOT_TABLES_H
#define RUNTIMES_HOTSPOT_TABLES_H

#include "resolve/planner.h"
#include "resolve/sampler.h"

#define HOTSPOT_MOST_ENTRIES 4096 /* over twice those of any table */
#define HOTSPOT_FACT_VERSION 0
/* The address of its state, or 0. The tables have the other facts. */
#define HOTSPOT_FACT_SAFEPOINT 1

void hotspot_tables_plan(struct planner *planner);

/*
 * "Type::field" gives an offset, or the address of a static field; "Type" gives a size, and a
 * constant's name its value. NULL while the JVM has no heap yet, and so has not settled its flags.
 */
GHashTable *hotspot_tables_read(const struct sampler *sampler);

/* By the first of some names, separated by spaces, that this version has. */
bool hotspot_tables_find(GHashTable *tables, const char *names, u64 *value);
u64 hotspot_tables_get(GHashTable *tables, const char *names); /* or 0 */

/* 0 if it cannot be read. */
u64 hotspot_tables_word(u32 pid, u64 address);

#endif
