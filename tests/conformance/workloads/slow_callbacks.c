/* An addon for Node.js, whose callbacks before and after each collection take 30 ms each. */
#include <unistd.h>

#define ALL_COLLECTIONS 31

typedef void callback(void *isolate, int type, int flags);

void *isolate_current(void) __asm__("_ZN2v87Isolate10GetCurrentEv");
void isolate_add_prologue(void *isolate, callback *function, int types) __asm__(
	"_ZN2v87Isolate21AddGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEES2_");
void isolate_add_epilogue(void *isolate, callback *function, int types) __asm__(
	"_ZN2v87Isolate21AddGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEES2_");
void *napi_register_module_v1(void *environment, void *exports);

static void linger(void *isolate, int type, int flags)
{
	(void)isolate, (void)type, (void)flags;
	usleep(30000);
}

void *napi_register_module_v1(void *environment, void *exports)
{
	(void)environment;
	isolate_add_prologue(isolate_current(), linger, ALL_COLLECTIONS);
	isolate_add_epilogue(isolate_current(), linger, ALL_COLLECTIONS);
	return exports;
}
