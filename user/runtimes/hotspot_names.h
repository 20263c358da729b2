/* Describing Java's methods and classes in a walk, and naming them from those descriptions. */
#ifndef RUNTIMES_HOTSPOT_NAMES_H
#define RUNTIMES_HOTSPOT_NAMES_H

#include "resolve/naming.h"
#include "runtimes/hotspot_layout.h"

/* These are for the block of a WALKER_FRAME. `version` is the JDK's. */
void hotspot_names_interpreted(struct walker *w, struct word method, struct word bytecode);
void hotspot_names_compiled(struct walker *w, u32 version, struct word nmethod, struct word pc);
void hotspot_names_returning(struct walker *w, struct word nmethod);

/* Reports the class of what is being allocated. */
void hotspot_names_tell_class(struct walker *w, struct word class);

void hotspot_names_name_frame(struct naming *naming);

#endif
