/* HotSpot's stops. Each of these is false if the file lacks what it needs. */
#ifndef RUNTIMES_HOTSPOT_STOPS_H
#define RUNTIMES_HOTSPOT_STOPS_H

#include "runtimes/hotspot_causes.h"

bool hotspot_stops_plan_symbols(struct planner *planner, const struct causes *causes);

/* For a stripped libjvm.so that has USDT probes. */
bool hotspot_stops_plan_probes(struct planner *planner);

#endif
