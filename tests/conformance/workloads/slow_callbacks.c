/*
 * An addon for Node.js, whose callbacks before and after each collection take 30 ms each. With
 * $COLLECT_AGAIN they start further collections instead.
 */
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#define ALL_COLLECTIONS 31

typedef void callback(void *isolate, int type, int flags);

void *isolate_current(void) __asm__("_ZN2v87Isolate10GetCurrentEv");
void isolate_add_prologue(void *isolate, callback *function, int types) __asm__(
	"_ZN2v87Isolate21AddGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEES2_");
void isolate_add_epilogue(void *isolate, callback *function, int types) __asm__(
	"_ZN2v87Isolate21AddGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEES2_");
void isolate_low_memory(void *isolate) __asm__("_ZN2v87Isolate21LowMemoryNotificationEv");
void *napi_register_module_v1(void *environment, void *exports);

static void linger(void *isolate, int type, int flags)
{
	static bool is_collecting;

	(void)type, (void)flags;
	if (!getenv("COLLECT_AGAIN")) {
		usleep(30000);
	} else if (!is_collecting) {
		is_collecting = true;
		isolate_low_memory(isolate);
		is_collecting = false;
	}
}

void *napi_register_module_v1(void *environment, void *exports)
{
	(void)environment;
	isolate_add_prologue(isolate_current(), linger, ALL_COLLECTIONS);
	isolate_add_epilogue(isolate_current(), linger, ALL_COLLECTIONS);
	return exports;
}
