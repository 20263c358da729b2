/* A library with probes of its own. */
#include "gcbpf.h"

void plugin_run(gcbpf_type type, long events);

void plugin_run(gcbpf_type type, long events)
{
	GCBPF_PAUSE_BEGIN("plugin");
	while (events--) {
		GCBPF_ALLOC(24);
		GCBPF_OBJECT_NEW(type, 24);
	}
	GCBPF_PAUSE_END();
	GCBPF_MEMORY("plugin", 30, 20, 10);
}
